//! The entity tag with which an edit detects a concurrent modification.

use sha2::{Digest, Sha256};

use super::{Webhook, audit};
use crate::sealing::{Nonce, SealingKey, WrongKey};

const TAG_BYTES: usize = 16;

/// A key rotation changes the ciphertext but no visible field, so the previous tag is preserved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PreservedEtag {
    /// `etag` applies for as long as the webhook has this digest.
    pub digest: String,
    pub etag: String,
}

impl Webhook {
    /// Returns a tag that changes only when a writable field changes.
    pub fn compute_etag(&self) -> String {
        let digest = self.compute_digest();
        let preserved = self.preserved_etag.as_ref().filter(|preserved| preserved.digest == digest);
        preserved.map_or_else(|| format!("\"{digest}\""), |preserved| preserved.etag.clone())
    }

    /// Re-encrypts `destination` with the active key. Returns `false` if it is already sealed with that key.
    pub fn reencrypt_destination(&mut self, key: &SealingKey, nonce: Nonce) -> Result<bool, WrongKey> {
        let Some(renewed) = key.reencrypt(&self.destination, self.key.id, nonce)? else { return Ok(false) };
        let etag = self.compute_etag();
        self.destination = renewed;
        self.preserved_etag = Some(PreservedEtag { digest: self.compute_digest(), etag });
        Ok(true)
    }

    /// Hashes the ciphertext of the secrets, since a hash of their plaintext would allow offline guessing.
    fn compute_digest(&self) -> String {
        let writable = (audit::serialize_settings(&self.settings), &self.destination, self.is_active());
        let digest = Sha256::new_with_prefix(serde_json::to_vec(&writable).expect("settings serialise"));
        let digest = digest.chain_update(self.options.map(|id| id.to_string()).unwrap_or_default()).finalize();
        hex::encode(&digest[..TAG_BYTES])
    }

    /// Whether `if_match` lists the webhook's tag. Ignores a weak prefix and an encoding suffix, which a compressing
    /// proxy may add, and missing quotation marks, which a shell may strip.
    pub fn matches_etag(&self, if_match: &str) -> bool {
        let etag = self.compute_etag();
        if_match.split(',').map(|tag| tag.trim().trim_start_matches("W/")).any(|tag| {
            let suffix = tag.trim_matches('"').strip_prefix(etag.trim_matches('"'));
            tag == "*" || matches!(suffix.map(|suffix| suffix.trim_matches('"')), Some("" | "-gzip" | "-br" | "-zstd"))
        })
    }
}
