//! Computes both signatures as a receiver would, independently of the sender's code.

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::{Request, sort_strings};

/// Asserts that both signatures of `request` were made with `secret` and no other secret.
#[track_caller]
pub fn assert_signed(request: &Request, secret: &str) {
    assert_eq!(request.get_header("x-task-signature"), compute_task_signature(request, secret));
    assert_eq!(request.get_header("webhook-signature"), compute_standard_signature(request, secret));
}

#[track_caller]
pub fn assert_signed_in_overlap(request: &Request, old: &str, new: &str) {
    assert_eq!(request.get_header("x-task-signature"), compute_task_signature(request, old));
    let both = [old, new].map(|secret| compute_standard_signature(request, secret));
    assert_eq!(sort_strings(request.get_header("webhook-signature").split(' ')), sort_strings(both));
}

fn compute_task_signature(request: &Request, secret: &str) -> String {
    format!("sha256={}", hex::encode(compute_hmac(secret.as_bytes(), &request.body)))
}

fn compute_standard_signature(request: &Request, secret: &str) -> String {
    let decoded = secret.strip_prefix("whsec_").and_then(|rest| BASE64_STANDARD.decode(rest).ok());
    let signed = format!(
        "{}.{}.{}",
        request.get_header("webhook-id"),
        request.get_header("webhook-timestamp"),
        request.as_text()
    );
    format!("v1,{}", BASE64_STANDARD.encode(compute_hmac(&decoded.unwrap_or(secret.into()), signed.as_bytes())))
}

fn compute_hmac(key: &[u8], message: &[u8]) -> Vec<u8> {
    Hmac::<Sha256>::new_from_slice(key).unwrap().chain_update(message).finalize().into_bytes().to_vec()
}
