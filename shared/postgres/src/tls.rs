//! libpq's TLS options, applied to rustls.

use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls13_signature_with_raw_key};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use taskhook_rules::request::tls::Certificate;
use taskhook_rules::time::Time;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::AddressError;
use crate::connection_string::Options;

/// Loaded on first use: it parses hundreds of files, and most connections do not need it.
static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

#[derive(Clone)]
pub(crate) struct TlsPolicy {
    loopback: (SslMode, MakeRustlsConnect),
    remote: (SslMode, MakeRustlsConnect),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verification {
    None,
    Chain,
    ChainAndName,
}

/// Accepts what libpq accepts from a private CA and rustls alone does not: the server's own certificate as the trust
/// anchor, X.509 version 1, and a host name in the common name. PostgreSQL's manual produces all three.
#[derive(Debug)]
struct Verifier {
    verification: Verification,
    /// The certificates of `sslrootcert`. If there are none, the system's roots apply.
    private_roots: Vec<Certificate>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl TlsPolicy {
    /// Removes the options that it reads.
    pub fn take_from(options: &mut Options) -> Result<Self, AddressError> {
        let root_path = options.remove("sslrootcert");
        let verified = (SslMode::Require, Verification::ChainAndName);
        let opportunistic = (SslMode::Prefer, Verification::None);
        let (loopback, remote) = match options.remove("sslmode").as_deref() {
            None if root_path.is_none() => (opportunistic, verified),
            name => {
                let mode = match name {
                    None | Some("require" | "verify-full") => verified,
                    Some("verify-ca") => (SslMode::Require, Verification::Chain),
                    Some("no-verify") => (SslMode::Require, Verification::None),
                    Some("allow" | "prefer") if root_path.is_some() => (SslMode::Prefer, Verification::Chain),
                    Some("allow" | "prefer") => opportunistic,
                    Some("disable") => (SslMode::Disable, Verification::None),
                    Some(_) => {
                        let modes = "must be verify-full, require, verify-ca, no-verify, prefer, allow or disable";
                        return Err(AddressError::from_option("sslmode (or PGSSLMODE)", modes));
                    }
                };
                (mode, mode)
            }
        };
        let private_roots = match root_path.as_deref() {
            Some("system") if remote.0 != SslMode::Require => {
                return Err(AddressError::from_option("sslrootcert=system", "needs TLS: set sslmode=verify-full"));
            }
            Some(path) if path != "system" && remote.1 != Verification::None => read_certificates("sslrootcert", path)?,
            _ => Vec::new(),
        };

        let provider = Arc::new(aws_lc_rs::default_provider());
        let identity = take_identity(options, &provider)?;
        let mut versions = vec![&TLS12, &TLS13];
        if options.remove("ssl_min_protocol_version").is_some_and(|min| min.eq_ignore_ascii_case("TLSv1.3")) {
            versions.remove(0);
        }
        let build_connector = |(mode, verification)| {
            let algorithms = provider.signature_verification_algorithms;
            let verifier = Verifier { verification, private_roots: private_roots.clone(), algorithms };
            let builder = ClientConfig::builder_with_provider(provider.clone()).with_protocol_versions(&versions);
            let builder = builder.expect("the provider supports TLS 1.2 and 1.3");
            let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
            let mut config = match identity.clone() {
                Some(identity) => builder.with_client_cert_resolver(identity),
                None => builder.with_no_client_auth(),
            };
            // `sslnegotiation=direct` requires it.
            config.alpn_protocols = vec![b"postgresql".into()];
            (mode, MakeRustlsConnect::new(config))
        };
        Ok(Self { loopback: build_connector(loopback), remote: build_connector(remote) })
    }

    pub fn select(&self, peer_address: IpAddr) -> (SslMode, MakeRustlsConnect) {
        if peer_address.to_canonical().is_loopback() { self.loopback.clone() } else { self.remote.clone() }
    }
}

fn take_identity(
    options: &mut Options,
    provider: &CryptoProvider,
) -> Result<Option<Arc<SingleCertAndKey>>, AddressError> {
    let (certificate_path, key_path) = match (options.remove("sslcert"), options.remove("sslkey")) {
        (None, None) => return Ok(None),
        (Some(certificate_path), Some(key_path)) => (certificate_path, key_path),
        _ => return Err(AddressError::from_option("sslcert and sslkey", "must be set together")),
    };
    let chain = read_certificates("sslcert", &certificate_path)?;
    let bytes = read_file("sslkey", &key_path)?;
    let key = PrivateKeyDer::from_pem_slice(&bytes).ok().or_else(|| PrivateKeyDer::try_from(bytes).ok());
    let key = key.and_then(|key| provider.key_provider.load_private_key(key).ok());
    let key =
        key.ok_or_else(|| AddressError::from_option("sslkey", "must be an unencrypted RSA, EC or Ed25519 key"))?;
    if key.public_key().is_some_and(|public_key| *public_key != *chain[0].public_key()) {
        return Err(AddressError::from_option("sslkey", "is not the key of the first certificate in sslcert"));
    }
    let chain = chain.into_iter().map(|certificate| certificate.der).collect();
    Ok(Some(Arc::new(CertifiedKey::new(chain, key).into())))
}

/// Returns at least one certificate.
fn read_certificates(option: &str, path: &str) -> Result<Vec<Certificate>, AddressError> {
    let pem = read_file(option, path)?;
    let certificates: Vec<_> =
        CertificateDer::pem_slice_iter(&pem).filter_map(|der| Certificate::parse(der.ok()?.to_vec())).collect();
    if certificates.is_empty() {
        return Err(AddressError::from_option(option, "must name a file of PEM certificates"));
    }
    Ok(certificates)
}

fn read_file(option: &str, path: &str) -> Result<Vec<u8>, AddressError> {
    std::fs::read(path).map_err(|error| AddressError::from_option(option, format_args!("cannot be read: {error}")))
}

fn parse_certificate(der: &CertificateDer<'_>) -> Result<Certificate, Error> {
    Ok(Certificate::parse(der.to_vec()).ok_or(CertificateError::BadEncoding)?)
}

impl Verifier {
    fn verify_chain(&self, leaf: &Certificate, intermediates: &[CertificateDer], now: UnixTime) -> Result<(), Error> {
        let time = Time::from_millis(now.as_secs().cast_signed() * 1000);
        let is_anchor_of_leaf = |root: &Certificate| {
            root.der == leaf.der
                || leaf.is_version_1() && root.validity.contains(&time) && leaf.is_signed_by(root, self.algorithms.all)
        };
        if self.private_roots.iter().any(is_anchor_of_leaf) {
            return if leaf.validity.contains(&time) { Ok(()) } else { Err(CertificateError::Expired.into()) };
        }
        let mut private_roots = RootCertStore::empty();
        private_roots.add_parsable_certificates(self.private_roots.iter().map(|root| root.der.clone()));
        let roots = if self.private_roots.is_empty() { &*SYSTEM_ROOTS } else { &private_roots };
        let parsed = ParsedCertificate::try_from(&leaf.der)?;
        verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, self.algorithms.all)
    }

    fn verify_name(&self, leaf: &Certificate, server_name: &ServerName<'_>) -> Result<(), Error> {
        let Some(common_name) = leaf.get_legacy_host_name().filter(|_| !self.private_roots.is_empty()) else {
            return verify_server_name(&ParsedCertificate::try_from(&leaf.der)?, server_name);
        };
        let host_name = server_name.to_str();
        let wildcard = host_name.split_once('.').map(|(_, domain)| format!("*.{domain}"));
        let is_match = common_name.eq_ignore_ascii_case(&host_name)
            || matches!(server_name, ServerName::DnsName(_))
                && wildcard.is_some_and(|wildcard| common_name.eq_ignore_ascii_case(&wildcard));
        if is_match { Ok(()) } else { Err(CertificateError::NotValidForName.into()) }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let leaf = parse_certificate(end_entity)?;
        if self.verification != Verification::None {
            self.verify_chain(&leaf, intermediates, now)?;
        }
        if self.verification == Verification::ChainAndName {
            self.verify_name(&leaf, server_name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signature.scheme);
        let algorithms = algorithms.map_or(&[][..], |(_, algorithms)| algorithms);
        match parse_certificate(certificate)?.verify_signature(algorithms, message, signature.signature()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = parse_certificate(certificate)?;
        verify_tls13_signature_with_raw_key(message, &certificate.public_key().into(), signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
