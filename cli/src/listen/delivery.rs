//! Prints a delivery and the result of verifying its signatures.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use axum::body::Bytes;
use axum::http::HeaderMap;
use taskhook_rules::request::signing::{compute_standard_signature, compute_task_signature};
use taskhook_rules::time::Time;

use crate::terminal;

/// The maximum clock skew that Standard Webhooks libraries allow for a request's timestamp.
const TOLERANCE_SECONDS: u64 = 300;
const MISMATCH: &str = "it does not match this secret and body";
const OLD_SECRET: &str = "it is made with the old secret until the rotation's overlap ends";

pub struct Delivery {
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub struct Printer<'a> {
    secrets: &'a [String],
    allows_old_secret: bool,
    has_seen_bad_signature: bool,
}

/// The result of verifying a signature. The error is the reason for the failure.
type VerificationResult = Result<(), &'static str>;

impl<'a> Printer<'a> {
    pub fn new(secrets: &'a [String]) -> Self {
        Self { secrets, allows_old_secret: false, has_seen_bad_signature: false }
    }

    /// A pull needs only one secret, so during a rotation a signature by the old secret is not reported as a failure.
    pub fn for_pull(secrets: &'a [String]) -> Self {
        Self { allows_old_secret: true, ..Self::new(secrets) }
    }

    pub fn print_delivery(&mut self, delivery: &Delivery, out: &mut dyn Write) -> io::Result<()> {
        let now = Time::from(chrono::Utc::now());
        let format_header = |name| terminal::escape_line(delivery.get_header(name).unwrap_or("?"));
        writeln!(out, "\n{now}  {}  attempt {}", format_header("X-Task-Event"), format_header("X-Task-Attempt"))?;
        writeln!(out, "  delivery {}, event {}", format_header("X-Task-Delivery"), format_header("webhook-id"))?;
        let results = [
            ("X-Task-Signature", delivery.check_task_signature(self.secrets, now)),
            ("webhook-signature", delivery.check_standard_signature(self.secrets, now)),
        ];
        for (header, result) in results {
            match result {
                _ if self.secrets.is_empty() => writeln!(out, "  {header}: not checked (pass --secret)")?,
                Ok(()) => writeln!(out, "  {header}: valid")?,
                Err(OLD_SECRET) if self.allows_old_secret => writeln!(out, "  {header}: not checked ({OLD_SECRET})")?,
                Err(reason) => {
                    self.has_seen_bad_signature = true;
                    writeln!(out, "  {header}: FAILED, {reason}")?;
                }
            }
        }
        write!(out, "{}", terminal::quote_lines(&String::from_utf8_lossy(&delivery.body)))
    }

    pub fn ensure_signatures_valid(&self) -> Result<()> {
        ensure!(!self.has_seen_bad_signature, "a delivery's signature did not hold");
        Ok(())
    }
}

impl Delivery {
    fn check_task_signature(&self, secrets: &[String], now: Time) -> VerificationResult {
        let received = self.get_header("X-Task-Signature").ok_or("it is missing")?;
        if secrets.iter().any(|secret| compute_task_signature(secret, &self.body) == received) {
            return Ok(());
        }
        // During a rotation's overlap, `webhook-signature` has one signature for each secret.
        let is_signed_twice = self.get_header("webhook-signature").is_some_and(|signatures| signatures.contains(' '));
        let is_in_overlap = is_signed_twice && self.check_standard_signature(secrets, now).is_ok();
        Err(if is_in_overlap { OLD_SECRET } else { MISMATCH })
    }

    fn check_standard_signature(&self, secrets: &[String], now: Time) -> VerificationResult {
        let received: Vec<_> = self.get_header("webhook-signature").ok_or("it is missing")?.split(' ').collect();
        let id = self.get_header("webhook-id").ok_or("webhook-id is missing")?;
        let timestamp = self.get_header("webhook-timestamp").and_then(|seconds| seconds.parse().ok());
        let timestamp = timestamp.ok_or("webhook-timestamp is missing or not a number")?;
        let has_signed = |secret: &String| {
            compute_standard_signature(secret, id, timestamp, &self.body)
                .split(' ')
                .any(|entry| received.contains(&entry))
        };
        if !secrets.iter().any(has_signed) {
            return Err(MISMATCH);
        }
        if now.seconds().abs_diff(timestamp) > TOLERANCE_SECONDS {
            return Err("its timestamp is over five minutes from this machine's clock");
        }
        Ok(())
    }

    fn get_header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}
