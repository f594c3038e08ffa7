use serde_json::json;
use taskhook_rules::time::{DAY, HOUR, MINUTE, SECOND};
use taskhook_tests::environment::START;
use tokio::time::sleep;

use super::*;

const PRIVATE: &str = "private-words";

fn build_long_private_title() -> String {
    "長い".repeat(3000) + PRIVATE
}

async fn erase_event(project: &Project, event: &str) {
    assert_eq!(project.call_api(&format!("DELETE {event}"), json!(null)).await.status, 204);
}

#[tokio::test(start_paused = true)]
async fn erasure_immediately_clears_deliveries_and_idempotency_records() {
    let (project, done) = set_up_webhook(200, json!({})).await;
    project.env.set_response_body(HOST, PRIVATE);
    let paused = project.create_webhook("paused.test", json!({})).await;
    project.call_api_ok(&format!("POST {paused}/toggle"), json!({"is_active": false, "hold": true})).await;
    project.publish_event(&build_long_private_title());
    project.env.wait_until_idle().await;
    let (event, delivery) = (get_newest_event_path(&project).await, get_newest_delivery_path(&project, &done).await);
    let keyed = project.with_header("idempotency-key", "again");
    let redelivery = post_action(&keyed, &delivery, "redeliver").await;
    project.env.wait_until_idle().await;

    let reader = project.with_claims(json!({"webhooks_access": "read"}));
    assert_eq!(get_rejection(&reader, &format!("DELETE {event}"), json!(null)).await, "403 read_only");
    assert_eq!(
        get_rejection(&project.env.create_project(), &format!("DELETE {event}"), json!(null)).await,
        "404 not_found"
    );
    erase_event(&project, &event).await;
    assert!(!dump_table(&project).contains(PRIVATE));
    let repeated = post_action(&keyed, &delivery, "redeliver").await;
    assert!(repeated["id"] == redelivery["id"] && !repeated.to_string().contains(PRIVATE));
    erase_event(&project, &event).await;

    let entry = project.get_json(&event).await;
    assert!(entry["payload"].as_object().unwrap().keys().eq(["event", "project_id", "timestamp"]));
    let deliveries = project.list_all_items("/deliveries?").await;
    assert!(deliveries.iter().all(|one| one["payload"] == entry["payload"] && one["erased_at"].is_string()));
    assert_eq!(collect_field(&project.list_deliveries(&done, "").await, "status"), json!(["succeeded", "succeeded"]));
    assert!(project.list_deliveries(&paused, "").await[0]["cancelled_at"].is_string());
    assert_eq!(get_rejection(&project, &format!("GET {delivery}/payload"), json!(null)).await, "410 erased");
    assert_eq!(get_rejection(&project, &format!("POST {delivery}/redeliver"), json!(null)).await, "409 erased");
    let audit = project.list_all_items("/audit?").await;
    assert_eq!(collect_field(&audit[..2], "action"), json!(["event_erased", "redelivered"]));
    assert_eq!((&audit[0]["webhook_id"], &audit[0]["event_id"]), (&json!(uuid::Uuid::nil()), &entry["event_id"]));

    set_webhook_active(&project, &paused, true).await;
    post_action(&project, &paused, "recover").await;
    project.call_api_ok(&format!("POST {done}/replay"), json!({"since": START.to_string()})).await;
    project.env.wait_until_idle().await;
    assert_eq!(project.env.list_requests().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn queued_job_or_duplicate_message_does_not_restore_erased_event() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    project.env.stall_jobs(HOUR);
    let body = project.build_event("task.created", &build_long_private_title());
    project.env.publish_message(&body, Some("key"));
    sleep(SECOND).await;
    erase_event(&project, &get_newest_event_path(&project).await).await;
    project.create_webhook("later.test", json!({})).await;
    sleep(2 * HOUR).await;
    project.env.publish_message(&body, Some("key"));
    project.env.wait_until_idle().await;
    assert!(project.env.list_requests().is_empty() && !dump_table(&project).contains(PRIVATE));
    assert_eq!(collect_field(&project.list_deliveries(&webhook, "").await, "status"), json!(["failed"]));
}

#[tokio::test(start_paused = true)]
async fn in_flight_response_body_is_not_stored_after_erasure() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    project.env.set_response_latency(HOST, 10 * SECOND);
    project.env.set_response_body(HOST, PRIVATE);
    project.publish_event(PRIVATE);
    sleep(2 * SECOND).await;
    erase_event(&project, &get_newest_event_path(&project).await).await;
    sleep(10 * SECOND).await;
    assert_eq!(project.list_deliveries(&webhook, "").await[0]["status"], "succeeded");
    assert!(!dump_table(&project).contains(PRIVATE));
}

#[tokio::test(start_paused = true)]
async fn erasure_covers_redeliveries_beyond_lineage_limit() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    project.publish_event(PRIVATE);
    project.env.wait_until_idle().await;
    let (event, first) = (get_newest_event_path(&project).await, get_newest_delivery_path(&project, &webhook).await);
    let keyed = |number: u32| project.with_header("idempotency-key", &number.to_string());
    for number in 0..140 {
        post_action(&keyed(number), &first, "redeliver").await;
        sleep(SECOND).await;
    }
    erase_event(&project, &event).await;
    assert!(!dump_table(&project).contains(PRIVATE));
    assert!(!post_action(&keyed(0), &first, "redeliver").await.to_string().contains(PRIVATE));
}

#[tokio::test(start_paused = true)]
async fn erasure_preserves_later_event_with_same_key() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let mut paths = Vec::new();
    for title in [PRIVATE, "innocent"] {
        project.env.publish_message(&project.build_event("task.created", title), Some("key"));
        sleep(DAY).await;
        post_action(&project, &get_newest_delivery_path(&project, &webhook).await, "redeliver").await;
        paths.push(get_newest_event_path(&project).await);
        sleep(DAY).await;
    }
    erase_event(&project, &paths[0]).await;
    assert!(!dump_table(&project).contains(PRIVATE));
    assert_eq!(collect_titles(&project.list_deliveries(&webhook, "").await[..2]), ["innocent"; 2]);
}

#[tokio::test(start_paused = true)]
async fn purge_completes_interrupted_erasure() {
    let (project, _) = set_up_webhook(200, json!({})).await;
    project.publish_event(&build_long_private_title());
    project.env.wait_until_idle().await;
    let route = format!("DELETE {}", get_newest_event_path(&project).await);
    project.env.infra.faults.lock().unwrap().outage = Some("put");
    assert_eq!(project.call_api_once(&route, "").await.status, 503);
    project.env.infra.faults.lock().unwrap().outage = None;
    assert!(dump_table(&project).contains(PRIVATE));
    sleep(2 * MINUTE).await;
    assert!(!dump_table(&project).contains(PRIVATE));
}
