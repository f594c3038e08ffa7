//! The two signatures on every request, and their signing secrets.

use std::time::Duration;

use base64::alphabet;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::secret::Secret;
use crate::time::Time;

const STANDARD_PREFIX: &str = "whsec_";
/// Decodes base64 as leniently as the Standard Webhooks libraries do.
const LENIENT_BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

/// Computes the value of `X-Task-Signature`.
pub fn compute_task_signature(secret: &str, body: &[u8]) -> String {
    format!("sha256={}", hex::encode(compute_hmac(secret.as_bytes(), &[body])))
}

/// Computes the part of Standard Webhooks' `webhook-signature` for `secret`: one space-separated entry for each key
/// derived from it.
pub fn compute_standard_signature(secret: &str, id: &str, timestamp: i64, body: &[u8]) -> String {
    let prefix = format!("{id}.{timestamp}.");
    let entry = |key: &Vec<u8>| format!("v1,{}", BASE64_STANDARD.encode(compute_hmac(key, &[prefix.as_bytes(), body])));
    derive_standard_keys(secret).iter().map(entry).collect::<Vec<_>>().join(" ")
}

fn derive_standard_keys(secret: &str) -> Vec<Vec<u8>> {
    let decode = |engine: &GeneralPurpose| {
        let encoded = secret.strip_prefix(STANDARD_PREFIX)?;
        engine.decode(encoded).ok().filter(|key| !key.is_empty())
    };
    if let Some(key) = decode(&BASE64_STANDARD) {
        return vec![key];
    }
    // Receivers differ on unpadded base64: some use the secret as text, and libraries decode it. Sign with both keys.
    let mut keys = vec![secret.as_bytes().to_vec()];
    keys.extend(decode(&LENIENT_BASE64));
    keys
}

pub fn generate_secret(random: [u8; 32]) -> Secret {
    Secret::new(format!("{STANDARD_PREFIX}{}", BASE64_STANDARD.encode(random)))
}

/// A webhook's signing secret, and the previous secret during a rotation's overlap.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secrets {
    pub current: Secret,
    outgoing: Option<PreviousSecret>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct PreviousSecret {
    secret: Secret,
    until: Time,
}

impl Secrets {
    pub fn new(current: Secret) -> Self {
        Self { current, outgoing: None }
    }

    /// A second rotation during an overlap keeps the oldest secret, the only one that the receiver is certain to have.
    pub fn rotate(&self, new: Secret, overlap: Duration, now: Time) -> Self {
        let outgoing = PreviousSecret { secret: self.get_oldest_active(now).clone(), until: now + overlap };
        Self { current: new, outgoing: (!overlap.is_zero()).then_some(outgoing) }
    }

    pub fn get_overlap_end(&self, now: Time) -> Option<Time> {
        self.get_active_previous(now).map(|outgoing| outgoing.until)
    }

    /// Returns the oldest active secret, for a header that holds only one signature.
    pub fn get_oldest_active(&self, now: Time) -> &Secret {
        self.get_active_previous(now).map_or(&self.current, |outgoing| &outgoing.secret)
    }

    pub fn iter_active(&self, now: Time) -> impl Iterator<Item = &Secret> {
        std::iter::once(&self.current).chain(self.get_active_previous(now).map(|outgoing| &outgoing.secret))
    }

    fn get_active_previous(&self, now: Time) -> Option<&PreviousSecret> {
        self.outgoing.as_ref().filter(|outgoing| now < outgoing.until)
    }
}

fn compute_hmac(key: &[u8], parts: &[&[u8]]) -> [u8; 32] {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    for part in parts {
        mac.update(part);
    }
    mac.finalize().into_bytes().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{HOUR, MINUTE};

    #[test]
    fn signatures_match_values_computed_with_pythons_hmac() {
        assert_eq!(
            compute_task_signature("鍵", b"{}"),
            "sha256=fcee04ab77308627e92a10f7cdff0df8b0bef83e1e9b63f760e1c783221586e5"
        );
        assert_eq!(
            compute_standard_signature("whsec_AAECAw==", "id", 17, b"{}"),
            "v1,INxZYJdSl6WFChk0ge2ooS9hqoi0VV9/vD5nCospqrs="
        );
        assert_eq!(
            compute_standard_signature("whsec_not base64", "id", 17, b"{}"),
            "v1,dkYuwMYJHS9TPKts+QtT+P/t21IRYr1Czjb808ipsZI="
        );
    }

    #[test]
    fn unpadded_secret_signs_as_both_text_and_base64() {
        let sign = |secret: &str| compute_standard_signature(secret, "id", 17, b"{}");
        for short in ["whsec_AAECAw", "whsec_AAECAw="] {
            let as_text = format!("whsec_{}", BASE64_STANDARD.encode(short));
            assert_eq!(sign(short), format!("{} {}", sign(&as_text), sign("whsec_AAECAw==")));
        }
        for other in ["whsec_", "whsec_A", "whsec_AAEC", "whsec_AAECAw===", "AAECAw"] {
            assert!(!sign(other).contains(' '), "{other}");
        }
    }

    #[test]
    fn second_rotation_keeps_oldest_secret() {
        let start = Time::default();
        let [old, middle, new] = ["old", "middle", "new"].map(Secret::new);
        let secrets = Secrets::new(old.clone()).rotate(middle, HOUR, start).rotate(new.clone(), HOUR, start + MINUTE);
        assert_eq!(secrets.get_oldest_active(start + HOUR), &old);
        assert_eq!(secrets.iter_active(start + HOUR).collect::<Vec<_>>(), [&new, &old]);
        assert_eq!(secrets.iter_active(start + HOUR + MINUTE).collect::<Vec<_>>(), [&new]);
        assert_eq!(secrets.get_overlap_end(start + HOUR + MINUTE), None);
    }
}
