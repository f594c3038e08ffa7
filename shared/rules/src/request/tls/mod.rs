//! A webhook's TLS settings: the certificate authorities that it trusts in addition to the public ones, and its client
//! certificate.

mod certificate;
pub mod pem;

use std::sync::Arc;

use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::sign::CertifiedKey;
use serde::{Deserialize, Serialize};

pub use self::certificate::Certificate;
use self::pem::PemError;
use crate::secret::Secret;

pub const MAX_BYTES: usize = 16 * 1024;

/// Each field is PEM as re-encoded by [`pem`], so a certificate field never contains a private key that was pasted with
/// it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tls {
    pub ca_certificates: Option<String>,
    /// The leaf certificate first, then its chain.
    pub client_certificate: Option<String>,
    pub client_key: Option<Secret>,
}

impl Tls {
    pub fn parse_authorities(&self) -> Vec<Certificate> {
        parse_stored_certificates(self.ca_certificates.as_deref())
    }

    pub fn parse_client_chain(&self) -> Vec<Certificate> {
        parse_stored_certificates(self.client_certificate.as_deref())
    }

    /// Builds the client certificate chain and signing key for a TLS handshake.
    pub fn build_identity(&self) -> Option<Arc<CertifiedKey>> {
        let key = any_supported_type(&pem::read_key(self.client_key.as_ref()?.expose()).ok()?).ok()?;
        let chain = self.parse_client_chain().into_iter().map(|certificate| certificate.der).collect();
        Some(Arc::new(CertifiedKey::new(chain, key)))
    }

    /// Accepts `chain` in any order, provided that `key_pem` matches one of its certificates, which is moved to the
    /// front.
    pub fn set_identity(&mut self, mut chain: Vec<Certificate>, key_pem: &str) -> Result<(), PemError> {
        let key = pem::read_key(key_pem)?;
        let signer = any_supported_type(&key).or(Err(PemError::UnsupportedKey))?;
        let public_key = signer.public_key().ok_or(PemError::UnsupportedKey)?;
        let leaf_index = chain.iter().position(|certificate| certificate.public_key == *public_key);
        chain[..=leaf_index.ok_or(PemError::KeyMismatch)?].rotate_right(1);
        self.client_certificate = Some(pem::write_certificates(&chain));
        self.client_key = Some(Secret::new(pem::write_key(&key)));
        Ok(())
    }

    pub fn count_bytes(&self) -> usize {
        let key = self.client_key.as_ref().map(Secret::expose);
        [self.ca_certificates.as_deref(), self.client_certificate.as_deref(), key]
            .into_iter()
            .flatten()
            .map(str::len)
            .sum()
    }
}

fn parse_stored_certificates(stored: Option<&str>) -> Vec<Certificate> {
    stored.and_then(|text| pem::read_certificates(text).ok()).unwrap_or_default()
}
