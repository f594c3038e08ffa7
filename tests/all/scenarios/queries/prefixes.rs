//! `/deliveries` is both a top-level route and the suffix of a webhook's route.

use std::sync::Arc;

use axum::body::Body;
use http::Request;
use serde_json::json;
use taskhook_api::App;
use taskhook_api::auth::Verifier;
use taskhook_rules::sealing::SealingKey;
use taskhook_services::Services;
use taskhook_services::config::Config;
use taskhook_services::ports::Ports;
use taskhook_tests::environment::{SEALING_KEY, START, TOKEN_SECRET, TestEnvironment, build_default_config};
use taskhook_tests::fakes::{MemoryQueue, MemoryTable, MemoryVault, VirtualSystem};
use tower::ServiceExt;

use super::fetch_all_items;
use crate::scenarios::{HOST, set_up_webhook};

#[tokio::test(start_paused = true)]
async fn project_and_webhook_lists_route_correctly_under_any_prefix() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    project.create_webhook(HOST, json!({})).await;
    project.publish_event("a");
    project.env.wait_until_idle().await;
    for prefix in ["/v1", "/webhooks", "/deliveries", "/pull"] {
        assert_eq!(fetch_all_items(&project, &format!("{prefix}/deliveries?")).await.len(), 2, "{prefix}");
        assert_eq!(fetch_all_items(&project, &format!("{prefix}{webhook}/deliveries?")).await.len(), 1, "{prefix}");
    }
    assert_eq!(project.call_api("GET /webhooks/no-id/deliveries", json!(null)).await.status, 404);
}

#[tokio::test(start_paused = true)]
async fn public_api_url_distinguishes_prefix_from_webhook_id() {
    let system = Arc::new(VirtualSystem::new(START, 0));
    let queue = Arc::new(MemoryQueue::default());
    let table = Arc::new(MemoryTable::new(system.clone()));
    let vault = Arc::new(MemoryVault::new(SEALING_KEY, TOKEN_SECRET));
    let ports = Ports { table, deliveries: queue.clone(), slow_deliveries: queue, vault: vault.clone(), system };
    let config = Config { public_api_url: "https://tracker.test/webhooks/v1".into(), ..build_default_config() };
    let verifier = Verifier::from_shared_secrets(vault);
    let api = taskhook_api::build_router(App {
        services: Services::new(ports, config),
        key: SealingKey::from_material(SEALING_KEY),
        verifier,
    });

    let token = TestEnvironment::without_faults().create_project().create_token();
    for (path, status) in [("/webhooks/v1/deliveries", 200), ("/webhooks/v2/deliveries", 404)] {
        let request = Request::get(path).header("authorization", format!("Bearer {token}"));
        assert_eq!(api.clone().oneshot(request.body(Body::empty()).unwrap()).await.unwrap().status(), status);
    }
}
