//! Checks that the API can verify the tracker's tokens with the keys at `JwksUrl`.

use std::time::Duration;

use anyhow::{Context, Result};
use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, PublicKeyUse};
use serde::Deserialize;
use serde_json::Value;
use taskhook_rules::request::headers::TASKHOOK_USER_AGENT;

use super::CheckResult;

const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

pub async fn check_key_set(url: &str) -> Result<CheckResult> {
    // Uses the API's user agent and timeout, so that a firewall treats both requests the same.
    let client = reqwest::Client::builder().user_agent(TASKHOOK_USER_AGENT).timeout(TIMEOUT).build()?;
    let problem = match fetch_key_set(&client, url).await {
        Ok(key_set) if key_set.keys.iter().any(can_verify_tokens) => {
            return Ok(CheckResult::Passed("JwksUrl returns a key for RS256 or ES256".into()));
        }
        Ok(_) => "it contains no signing key for RS256 or ES256".to_owned(),
        Err(error) => format!("{error:#}"),
    };
    Ok(CheckResult::Failed {
        problem: format!("the API can accept no token: {problem}"),
        remedy: format!(
            "Check that {url} is the key set itself (a provider's `jwks_uri`), and that it is reachable from the internet \
             with no login, also for the User-Agent {TASKHOOK_USER_AGENT}."
        ),
    })
}

async fn fetch_key_set(client: &reqwest::Client, url: &str) -> Result<KeySet> {
    let response = client.get(url).send().await?.error_for_status()?;
    response.json().await.context("the response is not a key set")
}

fn can_verify_tokens(key: &Value) -> bool {
    let Ok(key) = Jwk::deserialize(key) else { return false };
    if key.common.public_key_use == Some(PublicKeyUse::Encryption) {
        return false;
    }
    match key.algorithm {
        AlgorithmParameters::RSA(_) => true,
        AlgorithmParameters::EllipticCurve(key) => key.curve == EllipticCurve::P256,
        _ => false,
    }
}
