//! Token verification, with a shared secret and with a published key set.

use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::join_all;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use taskhook_api::auth::{AuthError, Verifier};
use taskhook_rules::time::{MINUTE, SECOND, Time};
use taskhook_tests::environment::{SEALING_KEY, START, TOKEN_SECRET};
use taskhook_tests::fakes::MemoryVault;
use taskhook_tests::receiver::{Receiver, Reply};
use uuid::Uuid;

pub fn build_claims() -> Value {
    let id = Uuid::from_u128(0xabc).to_string().to_uppercase();
    json!({"sub": id, "tenant_id": id, "project_id": id, "aud": "webhooks", "exp": START.seconds() + 3600})
}

pub fn sign_with_shared_secret(claims: &Value) -> String {
    jsonwebtoken::encode(&Header::default(), claims, &EncodingKey::from_secret(TOKEN_SECRET.as_bytes()).unwrap())
        .unwrap()
}

struct Issuer {
    header: Header,
    key: EncodingKey,
}

impl Issuer {
    fn new(algorithm: Algorithm, id: &str) -> Self {
        let kind = if algorithm == Algorithm::RS256 { &rcgen::PKCS_RSA_SHA256 } else { &rcgen::PKCS_ECDSA_P256_SHA256 };
        let der = rcgen::KeyPair::generate_for(kind).unwrap().serialize_der();
        // `from_rsa_der` expects the key without its 26-byte PKCS #8 header.
        let key = if algorithm == Algorithm::RS256 {
            EncodingKey::from_rsa_der(&der[26..])
        } else {
            EncodingKey::from_ec_der(&der)
        };
        Self { header: Header { kid: Some(id.into()), ..Header::new(algorithm) }, key }
    }

    fn build_public_jwk(&self) -> Value {
        let mut key = json!(Jwk::from_encoding_key(&self.key, self.header.alg).unwrap());
        key["kid"] = json!(self.header.kid);
        key
    }

    fn sign_token(&self) -> String {
        jsonwebtoken::encode(&self.header, &build_claims(), &self.key).unwrap()
    }
}

fn build_key_set_reply(issuers: &[&Issuer]) -> Reply {
    let keys: Vec<_> = issuers.iter().map(|issuer| issuer.build_public_jwk()).chain([json!({"kty": 7})]).collect();
    Reply::http(200, &[], json!({"keys": keys}).to_string())
}

pub fn build_shared_secret_verifier() -> Verifier {
    Verifier::from_shared_secrets(Arc::new(MemoryVault::new(SEALING_KEY, TOKEN_SECRET)))
}

async fn verify_token(verifier: &Verifier, token: &str, now: Time) -> &'static str {
    match verifier.verify_token(token, now).await {
        Ok(_) => "good",
        Err(AuthError::InvalidToken(reason)) => reason,
        Err(AuthError::KeysUnavailable(_)) => "unavailable",
    }
}

#[tokio::test]
async fn validates_each_claim_and_names_it_in_rejection() {
    let verifier = build_shared_secret_verifier();
    for (claim, value, expected) in [
        ("aud", json!(["billing", "webhooks"]), "good"),
        ("exp", json!(START.seconds() as f64 + 0.5), "good"),
        ("nbf", json!(START.seconds() + 30), "good"),
        ("nbf", json!(START.seconds() + 90), "not valid yet"),
        ("exp", json!(START.seconds()), "expired"),
        ("exp", json!(null), "`exp`"),
        ("aud", json!("billing"), "`aud`"),
        ("aud", json!(null), "`aud`"),
        ("sub", json!("someone"), "`sub`"),
        ("project_id", json!(null), "`project_id`"),
        ("webhooks_access", json!("read"), "good"),
        ("webhooks_access", json!("write"), "good"),
        ("webhooks_access", json!("admin"), "`webhooks_access`"),
        ("webhooks_access", json!(["read"]), "`webhooks_access`"),
        ("webhooks_access", json!(null), "`webhooks_access`"),
        ("email", json!(7), "good"),
        ("iss", json!("anyone"), "good"),
    ] {
        let mut claims = build_claims();
        claims[claim] = value;
        let result = verify_token(&verifier, &sign_with_shared_secret(&claims), START).await;
        assert!(result.contains(expected), "{claims}: {result}");
    }
    assert!(
        verify_token(&verifier, &Issuer::new(Algorithm::ES256, "a").sign_token(), START).await.contains("algorithm")
    );
}

#[tokio::test]
async fn required_issuer_must_match_exactly() {
    const ISSUER: &str = "https://tracker.test";
    let verifier = build_shared_secret_verifier().with_required_issuer(Some(ISSUER.into()));
    assert!(verify_token(&verifier, &sign_with_shared_secret(&build_claims()), START).await.contains("`iss`"));
    for (issuer, expected) in
        [(json!(ISSUER), "good"), (json!("https://tracker.test/"), "`iss`"), (json!([ISSUER]), "`iss`")]
    {
        let mut claims = build_claims();
        claims["iss"] = issuer;
        assert!(verify_token(&verifier, &sign_with_shared_secret(&claims), START).await.contains(expected), "{claims}");
    }
}

#[tokio::test]
async fn key_set_accepts_only_its_rs256_and_es256_keys() {
    let [rsa, curve] = [Issuer::new(Algorithm::RS256, "rsa"), Issuer::new(Algorithm::ES256, "curve")];
    let tracker = Receiver::with_reply(build_key_set_reply(&[&rsa, &curve])).await;
    let verifier = Verifier::from_key_set_url(&tracker.url()).unwrap();
    for (token, expected) in [
        (rsa.sign_token(), "good"),
        (curve.sign_token(), "good"),
        (Issuer::new(Algorithm::ES256, "curve").sign_token(), "signature"),
        (Issuer::new(Algorithm::ES256, "unknown").sign_token(), "signature"),
        (sign_with_shared_secret(&build_claims()), "algorithm"),
    ] {
        assert!(verify_token(&verifier, &token, START).await.contains(expected), "{expected}");
    }
    assert_eq!(tracker.list_requests().len(), 1);
    assert!(tracker.list_requests()[0].get_header("user-agent").starts_with("Taskhook/"));
}

#[tokio::test]
async fn accepts_added_key_and_rejects_removed_key_after_refresh() {
    let [old, new] = ["old", "new"].map(|id| Issuer::new(Algorithm::ES256, id));
    let tracker = Receiver::with_reply(build_key_set_reply(&[&old])).await;
    let verifier = Verifier::from_key_set_url(&tracker.url()).unwrap();
    assert_eq!(verify_token(&verifier, &old.sign_token(), START).await, "good");
    tracker.set_reply(build_key_set_reply(&[&old, &new]));
    assert_eq!(verify_token(&verifier, &new.sign_token(), START + MINUTE).await, "good");
    tracker.set_reply(build_key_set_reply(&[&new]));
    assert!(verify_token(&verifier, &old.sign_token(), START + 11 * MINUTE).await.contains("signature"));
    tracker.set_reply(500);
    assert_eq!(verify_token(&verifier, &new.sign_token(), START + 21 * MINUTE).await, "good");
    assert_eq!(verify_token(&verifier, &new.sign_token(), START + 71 * MINUTE).await, "unavailable");
}

#[tokio::test]
async fn a_failing_key_set_is_fetched_at_most_once_in_five_seconds() {
    let issuer = Issuer::new(Algorithm::ES256, "key");
    let tracker = Receiver::with_reply(500).await;
    let (verifier, token) = (Verifier::from_key_set_url(&tracker.url()).unwrap(), issuer.sign_token());
    for seconds in 0..10 {
        let results = join_all((0..5).map(|_| verify_token(&verifier, &token, START + seconds * SECOND))).await;
        assert_eq!(results, ["unavailable"; 5]);
    }
    assert_eq!(tracker.list_requests().len(), 2);
    tracker.set_reply(build_key_set_reply(&[&issuer]));
    assert_eq!(verify_token(&verifier, &token, START + 10 * SECOND).await, "good");
}

#[tokio::test]
async fn a_hanging_fetch_delays_no_request_whose_key_is_cached() {
    let [cached, unknown] = ["cached", "unknown"].map(|id| Issuer::new(Algorithm::ES256, id));
    let tracker = Receiver::with_reply(build_key_set_reply(&[&cached])).await;
    let verifier = Verifier::from_key_set_url(&tracker.url()).unwrap();
    assert_eq!(verify_token(&verifier, &cached.sign_token(), START).await, "good");

    tracker.set_reply(Reply::Hang);
    let unknown_token = unknown.sign_token();
    let mut blocked_request = pin!(verify_token(&verifier, &unknown_token, START + MINUTE));
    assert_eq!(blocked_request.as_mut().now_or_never(), None);
    tracker.wait_for_requests(2).await;
    for age in [MINUTE, 11 * MINUTE, 12 * MINUTE] {
        assert_eq!(verify_token(&verifier, &cached.sign_token(), START + age).now_or_never(), Some("good"));
    }
}

#[tokio::test]
async fn secret_change_takes_effect_within_five_minutes() {
    let other = "another secret, which is also at least as long as a hash";
    let vault = Arc::new(MemoryVault::new(SEALING_KEY, other));
    let (verifier, token) = (Verifier::from_shared_secrets(vault.clone()), sign_with_shared_secret(&build_claims()));
    assert!(verify_token(&verifier, &token, START).await.contains("signature"));
    vault.token_secrets.lock().unwrap().push(TOKEN_SECRET.into());
    assert_eq!(verify_token(&verifier, &token, START + 5 * MINUTE).await, "good");
    vault.token_secrets.lock().unwrap().pop();
    assert!(verify_token(&verifier, &token, START + 10 * MINUTE).await.contains("signature"));
}
