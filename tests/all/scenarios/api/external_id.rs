use futures_util::future::join_all;
use serde_json::{Value, json};
use taskhook_rules::time::SECOND;

use super::*;

fn build_webhook_body(external_id: Value) -> Value {
    json!({"url": format!("https://{HOST}/"), "events": ["*"], "external_id": external_id})
}

#[tokio::test(start_paused = true)]
async fn external_id_is_searchable_and_unique_within_scope() {
    let (project, other) = set_up_webhook(200, json!({})).await;
    let webhook = project.create_webhook(HOST, build_webhook_body(json!(" 本番/a "))).await;
    let found = project.list_all_items("/webhooks?external_id=%E6%9C%AC%E7%95%AA/a").await;
    assert_eq!(
        (collect_field(&found, "id"), &found[0]["external_id"]),
        (json!([extract_webhook_id(&webhook)]), &json!("本番/a"))
    );
    assert!(project.list_all_items("/webhooks?external_id=").await.is_empty());

    for route in ["POST /webhooks", &format!("PUT {other}")] {
        assert_eq!(get_rejection(&project, route, build_webhook_body(json!("本番/a"))).await, "409 external_id_taken");
    }
    for bad in [json!(" "), json!("あ".repeat(129)), json!(7)] {
        assert_eq!(get_rejection(&project, "POST /webhooks", build_webhook_body(bad)).await, "422 invalid_fields");
    }
    assert_eq!(project.call_api_ok(&format!("PUT {webhook}"), found[0].clone()).await, found[0]);
    project.as_tenant().create_webhook(HOST, build_webhook_body(json!("本番/a"))).await;

    project.call_api_ok(&format!("PUT {webhook}"), json!({"external_id": null})).await;
    project.call_api_ok(&format!("PUT {other}"), json!({"external_id": "本番/a"})).await;
    project.call_api_ok(&format!("DELETE {other}"), json!(null)).await;
    project.create_webhook(HOST, build_webhook_body(json!("本番/a"))).await;
}

#[tokio::test(start_paused = true)]
async fn only_one_concurrent_request_claims_external_id() {
    let project = TestEnvironment::without_faults().create_project();
    let mut routes = vec!["POST /webhooks".to_owned(); 3];
    for _ in 0..5 {
        routes.push(format!("PUT {}", project.create_webhook(HOST, json!({})).await));
    }
    project.env.infra.faults.lock().unwrap().max_latency = SECOND / 100;
    let responses =
        join_all(routes.iter().map(|route| project.call_api(route, build_webhook_body(json!("one"))))).await;
    assert_eq!(responses.iter().filter(|response| response.status == 409).count(), 7);
    assert_eq!(project.list_all_items("/webhooks?external_id=one").await.len(), 1);
}
