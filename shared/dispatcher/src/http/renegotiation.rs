//! Detects a TLS 1.2 server's request for renegotiation.
//!
//! rustls declines it with a warning alert and reports nothing. The server then sends `handshake_failure`, resets the
//! connection or hangs, all of which have other causes too. Only the record decrypter sees the `HelloRequest` itself.

use std::sync::{Arc, LazyLock};

use rustls::crypto::aws_lc_rs::default_provider;
use rustls::crypto::cipher::{
    AeadKey, InboundOpaqueMessage, InboundPlainMessage, KeyBlockShape, MessageDecrypter, MessageEncrypter,
    Tls12AeadAlgorithm, UnsupportedOperationError,
};
use rustls::crypto::{CipherSuiteCommon, CryptoProvider};
use rustls::{ConnectionTrafficSecrets, ContentType, Error, SupportedCipherSuite, Tls12CipherSuite};

use super::dial::{self, SharedDial};

/// Handshake type 0 with a length of 0.
const HELLO_REQUEST: [u8; 4] = [0; 4];

/// The default provider with the same cryptography, whose TLS 1.2 suites record a `HelloRequest` in the dial.
pub static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    let mut provider = default_provider();
    for suite in &mut provider.cipher_suites {
        if let SupportedCipherSuite::Tls12(original) = *suite {
            *suite = SupportedCipherSuite::Tls12(Box::leak(Box::new(Tls12CipherSuite {
                common: CipherSuiteCommon { ..original.common },
                aead_alg: Box::leak(Box::new(ObservedAlgorithm(original.aead_alg))),
                ..*original
            })));
        }
    }
    Arc::new(provider)
});

struct ObservedAlgorithm(&'static dyn Tls12AeadAlgorithm);

struct ObservedDecrypter {
    inner: Box<dyn MessageDecrypter>,
    /// Captured during the handshake, because later records are decrypted in the connection's own task.
    dial: SharedDial,
}

impl Tls12AeadAlgorithm for ObservedAlgorithm {
    fn decrypter(&self, key: AeadKey, iv: &[u8]) -> Box<dyn MessageDecrypter> {
        Box::new(ObservedDecrypter { inner: self.0.decrypter(key, iv), dial: dial::get_current() })
    }

    fn encrypter(&self, key: AeadKey, iv: &[u8], extra: &[u8]) -> Box<dyn MessageEncrypter> {
        self.0.encrypter(key, iv, extra)
    }

    fn key_block_shape(&self) -> KeyBlockShape {
        self.0.key_block_shape()
    }

    fn extract_keys(
        &self,
        key: AeadKey,
        iv: &[u8],
        explicit: &[u8],
    ) -> Result<ConnectionTrafficSecrets, UnsupportedOperationError> {
        self.0.extract_keys(key, iv, explicit)
    }
}

impl MessageDecrypter for ObservedDecrypter {
    fn decrypt<'a>(
        &mut self,
        record: InboundOpaqueMessage<'a>,
        sequence: u64,
    ) -> Result<InboundPlainMessage<'a>, Error> {
        let message = self.inner.decrypt(record, sequence)?;
        if message.typ == ContentType::Handshake && message.payload == HELLO_REQUEST {
            self.dial.update(|dial| dial.was_asked_to_renegotiate = true);
        }
        Ok(message)
    }
}
