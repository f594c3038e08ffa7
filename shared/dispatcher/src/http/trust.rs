//! TLS client configuration: trusted certificates and the client certificate.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use taskhook_rules::request::tls::{Certificate, Tls};
use taskhook_rules::time::Time;

use super::dial::ClientCertificate;
use super::renegotiation::PROVIDER;

/// For a config with a webhook's own settings, which serves one origin. rustls preallocates the whole cache.
const CACHED_SESSIONS: usize = 32;

/// Each config has its own session cache, so no session is resumed with different settings.
pub fn build_client_config(public_roots: &Arc<RootCertStore>, tls: &Tls) -> ClientConfig {
    let provider = PROVIDER.clone();
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.expect("the provider supports the default protocol versions");
    let own = tls.parse_authorities();
    let builder = if own.is_empty() {
        builder.with_root_certificates(public_roots.clone())
    } else {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(own.iter().map(|certificate| certificate.der.clone()));
        let verifier =
            CustomCaVerifier { roots, public_roots: public_roots.clone(), custom_certificates: own, algorithms };
        builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
    };
    let mut config = builder.with_client_cert_resolver(Arc::new(ClientCertificate(tls.build_identity())));
    if *tls != Tls::default() {
        config.resumption = Resumption::in_memory_sessions(CACHED_SESSIONS);
    }
    config
}

/// Standard verification, except that a server may also present one of the webhook's configured certificates directly.
/// rustls alone rejects a typical self-signed certificate, because it is marked as a CA.
#[derive(Debug)]
struct CustomCaVerifier {
    roots: RootCertStore,
    /// Shared, because a copy for each of 20,000 pools would take over 1 GB.
    public_roots: Arc<RootCertStore>,
    custom_certificates: Vec<Certificate>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for CustomCaVerifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(end_entity)?;
        match self.custom_certificates.iter().find(|own| own.der == *end_entity) {
            Some(own) if own.validity.contains(&Time::from_millis(now.as_secs() as i64 * 1000)) => {}
            Some(_) => return Err(CertificateError::Expired.into()),
            None => {
                let verify_chain = |roots| {
                    verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, self.algorithms.all)
                };
                verify_chain(&self.roots).or_else(|own_error| match verify_chain(&self.public_roots) {
                    Err(Error::InvalidCertificate(CertificateError::UnknownIssuer)) => Err(own_error),
                    result => result,
                })?;
            }
        }
        verify_server_name(&parsed, server_name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
