//! A lenient PEM parser for pasted input: accepts any line endings or none, indentation, and surrounding text or other
//! blocks.

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::PrivateKeyDer;

use super::Certificate;

const CERTIFICATE: &str = "CERTIFICATE";
const PKCS8: &str = "PRIVATE KEY";
const PKCS1: &str = "RSA PRIVATE KEY";
const SEC1: &str = "EC PRIVATE KEY";
const LINE_CHARS: usize = 64;

/// Each message is phrased to follow "which".
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PemError {
    #[error(
        "is not PEM, the text that starts with -----BEGIN. Convert a PKCS#12 file (.p12 or .pfx) with \
         `openssl pkcs12 -in client.p12 -nodes -out client.pem`"
    )]
    NotPem,
    #[error("is encrypted. Remove its passphrase with `openssl pkey -in client.key -out plain.key`")]
    Encrypted,
    #[error("has no -----BEGIN CERTIFICATE----- block")]
    NoCertificate,
    #[error("must have exactly one private key, in PKCS#8, PKCS#1 or SEC1")]
    NotOneKey,
    #[error("is damaged or cut short; copy it again, from its BEGIN line to its END line")]
    Corrupt,
    #[error("is not a usable key: it must be RSA of 2,048 bits or more, ECDSA on P-256, P-384 or P-521, or Ed25519")]
    UnsupportedKey,
    #[error("does not belong to the certificate")]
    KeyMismatch,
}

struct Block<'a> {
    label: &'a str,
    /// The text after the BEGIN line, up to the next BEGIN line.
    rest: &'a str,
}

pub fn read_certificates(text: &str) -> Result<Vec<Certificate>, PemError> {
    let blocks = split_blocks(text)?.into_iter().filter(|block| block.label == CERTIFICATE);
    let certificates = blocks.map(|block| Certificate::parse(block.decode()?).ok_or(PemError::Corrupt));
    let certificates = certificates.collect::<Result<Vec<_>, _>>()?;
    if certificates.is_empty() { Err(PemError::NoCertificate) } else { Ok(certificates) }
}

pub fn read_key(text: &str) -> Result<PrivateKeyDer<'static>, PemError> {
    let keys: Vec<_> = split_blocks(text)?.into_iter().filter(|block| block.label.ends_with(PKCS8)).collect();
    let [key] = &keys[..] else { return Err(PemError::NotOneKey) };
    if key.label.starts_with("ENCRYPTED") || key.rest.contains("Proc-Type: 4,ENCRYPTED") {
        return Err(PemError::Encrypted);
    }
    match key.label {
        PKCS8 => Ok(PrivateKeyDer::Pkcs8(key.decode()?.into())),
        PKCS1 => Ok(PrivateKeyDer::Pkcs1(key.decode()?.into())),
        SEC1 => Ok(PrivateKeyDer::Sec1(key.decode()?.into())),
        _ => Err(PemError::NotOneKey),
    }
}

pub fn write_certificates(certificates: &[Certificate]) -> String {
    certificates.iter().map(|certificate| write_block(CERTIFICATE, &certificate.der)).collect()
}

pub fn write_key(key: &PrivateKeyDer) -> String {
    let label = match key {
        PrivateKeyDer::Pkcs1(_) => PKCS1,
        PrivateKeyDer::Sec1(_) => SEC1,
        _ => PKCS8,
    };
    write_block(label, key.secret_der())
}

fn write_block(label: &str, der: &[u8]) -> String {
    let lines: String = der.chunks(LINE_CHARS / 4 * 3).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

fn split_blocks(text: &str) -> Result<Vec<Block<'_>>, PemError> {
    let starts = text.split("-----BEGIN ").skip(1).filter_map(|block| block.split_once("-----"));
    let blocks: Vec<_> =
        starts.map(|(label, rest)| Block { label, rest }).filter(|block| block.label != "PKCS12").collect();
    if blocks.is_empty() { Err(PemError::NotPem) } else { Ok(blocks) }
}

impl Block<'_> {
    fn decode(&self) -> Result<Vec<u8>, PemError> {
        let (body, _) = self.rest.split_once("-----END ").ok_or(PemError::Corrupt)?;
        // PEM copied from a JSON file has escaped line endings.
        let base64: String = body.replace("\\n", "").replace("\\r", "").split_whitespace().collect();
        BASE64_STANDARD.decode(base64).or(Err(PemError::Corrupt))
    }
}
