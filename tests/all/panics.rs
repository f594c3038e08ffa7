//! A panic fails only the request or the loop iteration in which it occurs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use async_trait::async_trait;
use axum::body::Body;
use http::Request;
use taskhook_api::App;
use taskhook_api::auth::Verifier;
use taskhook_server::supervision::restart_on_panic;
use taskhook_services::ports::{Unavailable, Vault};
use taskhook_tests::environment::{TOKEN_SECRET, TestEnvironment};
use tower::ServiceExt;

/// Panics on the first read of the token secrets.
#[derive(Default)]
struct PanickingVault {
    has_panicked: AtomicBool,
}

#[async_trait]
impl Vault for PanickingVault {
    async fn get_sealing_keys(&self) -> Result<String, Unavailable> {
        unreachable!()
    }

    async fn save_sealing_keys(&self, _: &str) -> Result<(), Unavailable> {
        unreachable!()
    }

    async fn get_token_secrets(&self) -> Result<Vec<String>, Unavailable> {
        assert!(self.has_panicked.swap(true, Ordering::Relaxed), "injected panic");
        Ok(vec![TOKEN_SECRET.into()])
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_that_panics_gets_a_500_and_the_next_succeeds() {
    let env = TestEnvironment::without_faults();
    let services = env.create_operator().services;
    let (key, verifier) =
        (services.load_key().await.unwrap(), Verifier::from_shared_secrets(Arc::<PanickingVault>::default()));
    let api = taskhook_api::build_router(App { services, key, verifier });
    for expected_status in [500, 200] {
        let request = Request::get("/webhooks")
            .header("authorization", format!("Bearer {}", env.create_project().create_token()));
        assert_eq!(api.clone().oneshot(request.body(Body::empty()).unwrap()).await.unwrap().status(), expected_status);
    }
}

#[tokio::test(start_paused = true)]
async fn a_background_loop_is_restarted_until_it_returns() {
    let start_count = AtomicUsize::new(0);
    restart_on_panic(|| async { assert!(start_count.fetch_add(1, Ordering::Relaxed) >= 2, "injected panic") }).await;
    assert_eq!(start_count.into_inner(), 3);
}

/// Tests always unwind, so only the manifest shows what a release build does.
#[test]
fn no_profile_aborts_on_panic() {
    assert!(!include_str!("../../Cargo.toml").lines().any(|line| line.starts_with("panic")));
}
