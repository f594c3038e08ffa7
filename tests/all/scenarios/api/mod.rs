//! API scenarios. This file covers behaviour common to all routes, and each submodule covers one feature.

mod audit;
mod editing;
mod event_types;
mod external_id;
mod idempotency;
mod legacy_forms;
mod operator;
mod replay;
mod sizes;
pub mod support;
mod unreadable;

use axum::body::Body;
use futures_util::future::join_all;
use http::Request;
use serde_json::json;
use taskhook_rules::time::SECOND;
use taskhook_tests::environment::TestEnvironment;

use self::support::*;
use super::{HOST, collect_field, set_up_deactivated_webhook, set_up_webhook, set_webhook_active};

#[tokio::test(start_paused = true)]
async fn concurrent_creations_stop_at_50_and_never_reuse_ids() {
    let project = TestEnvironment::without_faults().create_project();
    project.env.infra.faults.lock().unwrap().max_latency = SECOND / 100;
    let create = || project.call_api("POST /webhooks", json!({"url": format!("https://{HOST}/"), "events": ["*"]}));
    let responses = join_all((0..55).map(|_| create())).await;
    assert_eq!(responses.iter().filter(|response| response.status == 201).count(), 50);
    assert_eq!(responses.iter().filter(|response| response.parse_json()["code"] == "webhook_limit").count(), 5);

    let oldest = format!("/webhooks/{}", project.get_json("/webhooks").await["items"][0]["id"].as_str().unwrap());
    project.call_api_ok(&format!("DELETE {oldest}"), json!(null)).await;
    let newest = create().await.parse_json();
    assert_eq!(project.get_json("/webhooks").await["items"][49]["id"], newest["id"]);
    assert_eq!(project.call_api(&format!("DELETE {oldest}"), json!(null)).await.status, 404);
}

#[tokio::test(start_paused = true)]
async fn concurrent_edits_of_different_fields_both_apply() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    project.env.infra.faults.lock().unwrap().max_latency = SECOND / 100;
    let route = format!("PUT {webhook}");
    join_all([json!({"description": "new"}), json!({"events": ["*"]})].map(|body| project.call_api_ok(&route, body)))
        .await;
    let read = project.get_json(&webhook).await;
    assert_eq!((&read["description"], &read["events"]), (&json!("new"), &json!(["*"])));
}

#[tokio::test(start_paused = true)]
async fn accepts_byte_order_mark_and_uppercase_id() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let route = format!("PUT /webhooks/{}", webhook["/webhooks/".len()..].to_uppercase());
    assert_eq!(
        project.call_api_once(&route, "\u{feff}{\r\n\"description\": \"本番\"\r\n}\r\n").await.parse_json()["description"],
        "本番"
    );
}

#[tokio::test(start_paused = true)]
async fn errors_are_problem_documents_with_stable_codes() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let put = format!("PUT {webhook}");
    for (route, body, status, code) in [
        (&*put, b"".to_vec(), 400, "malformed_json"),
        (&put, b"[]".to_vec(), 400, "malformed_json"),
        (&put, b"{\"description\":\"\xff\"}".to_vec(), 400, "malformed_json"),
        (&put, format!("{{\"filter\":{}", "[".repeat(60_000)).into_bytes(), 400, "malformed_json"),
        (&put, vec![b' '; 65_537], 413, "body_too_large"),
        (&put, b"{\"evnets\":[]}".to_vec(), 422, "invalid_fields"),
        ("GET /nowhere", Vec::new(), 404, "not_found"),
        ("GET /webhooks/%ff", Vec::new(), 404, "not_found"),
        ("PATCH /webhooks", Vec::new(), 405, "method_not_allowed"),
    ] {
        let response = project.call_api_once(route, body).await;
        assert_eq!((response.status, &response.parse_json()["code"]), (status, &json!(code)), "{route}");
        assert_eq!(response.headers["content-type"], "application/problem+json");
    }
    project.env.infra.faults.lock().unwrap().outage = Some("query");
    assert_eq!(project.call_api_once("GET /webhooks", "").await.parse_json()["code"], "unavailable");
}

#[tokio::test(start_paused = true)]
async fn routes_accept_any_path_prefix() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    for prefix in ["", "/hooks/v1", "/webhooks"] {
        assert_eq!(project.get_json(&format!("{prefix}{webhook}")).await["project_id"], json!(project.id));
        let service = json!({
            "source_addresses": [], "retention_days": 90, "event_log_days": 30, "holding_days": 30,
            "has_ordered_events": taskhook_tests::environment::build_default_config().has_ordered_events,
        });
        assert_eq!(project.get_json(&format!("{prefix}/service")).await, service);
        assert_eq!(project.get_json(&format!("{prefix}/events")).await["items"], json!([]));
        assert_eq!(project.get_json(&format!("{prefix}/audit")).await["items"][0]["action"], "created");
        let page = project.call_api_once(&format!("GET {prefix}/tenants/t/projects/p/settings/webhooks"), "").await;
        assert!(
            page.headers["content-security-policy"].to_str().unwrap().ends_with("frame-ancestors https://tracker.test")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn cors_allows_only_tracker_origin() {
    let env = TestEnvironment::without_faults();
    for (origin, is_allowed) in [("https://tracker.test", true), ("https://elsewhere.test", false)] {
        let request =
            Request::options("/webhooks").header("origin", origin).header("access-control-request-method", "PUT");
        let response = env.send_request(request.body(Body::empty()).unwrap()).await;
        assert_eq!(response.headers.contains_key("access-control-allow-origin"), is_allowed);
    }
}
