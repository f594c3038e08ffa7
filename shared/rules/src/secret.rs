//! A string type that is masked in debug output.

use std::fmt;

use hmac::digest::CtOutput;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The placeholder that is shown instead of a secret.
pub const MASK: &str = "********";

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Compares the secret with `candidate` in constant time.
    pub fn is_equal_to(&self, candidate: &str) -> bool {
        let digest = |text: &str| CtOutput::<Sha256>::new(Sha256::digest(text));
        digest(&self.0) == digest(candidate)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}
