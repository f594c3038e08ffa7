//! The deliveries that a pull returns, and their acknowledgement.

use serde_json::json;
use taskhook_rules::request::signing::{compute_standard_signature, compute_task_signature};
use taskhook_rules::time::{DAY, HOUR, SECOND};
use taskhook_services::keys;
use taskhook_services::ports::{Expect, Table};
use tokio::time::sleep;
use uuid::Uuid;

use super::Puller;
use crate::scenarios::{collect_field, set_webhook_active};

#[tokio::test(start_paused = true)]
async fn pull_repeats_oldest_deliveries_until_acknowledged() {
    let puller = Puller::new().await;
    let events = puller.publish_events(30, "a").await;
    for (body, count, wait) in [(json!(null), 25, 0), (json!({"limit": 29}), 29, 0), (json!({"limit": 30}), 30, 5)] {
        let (items, poll_after) = puller.pull_items(body).await;
        assert_eq!((collect_field(&items, "body"), poll_after), (json!(events[..count]), wait));
    }

    let (items, _) = puller.pull_items(json!({"limit": 100})).await;
    let id = |index: usize| items[index]["id"].as_str().unwrap();
    let ack = json!({"ack": [id(0), id(0), id(2).to_uppercase(), Uuid::max(), "no id"], "limit": 2});
    let acknowledged_at = puller.project.env.now().to_utc();
    for _ in 0..2 {
        assert_eq!(collect_field(&puller.pull_items(ack.clone()).await.0, "id"), json!([id(1), id(3)]));
        sleep(SECOND).await;
    }
    let done = puller.project.list_deliveries(&puller.webhook, "status=succeeded").await;
    assert_eq!(collect_field(&done, "delivered_at"), json!([acknowledged_at, acknowledged_at]));
    assert_eq!(puller.pull_items(json!({"ack": collect_field(&items, "id")})).await, (Vec::new(), 5));
    assert!(puller.project.env.list_requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn pulled_items_have_freshly_signed_request_headers() {
    let puller = Puller::new().await;
    let event = puller.publish_events(1, "請求書").await.remove(0);
    let delivery = puller.project.list_deliveries(&puller.webhook, "").await.remove(0);
    let (id, event_id) = (delivery["id"].as_str().unwrap(), delivery["event_id"].as_str().unwrap());
    puller.project.call_api_ok(&format!("POST {}/deliveries/{id}/redeliver", puller.webhook), json!(null)).await;
    sleep(SECOND).await;
    puller.project.call_api_ok(&format!("POST {}/test", puller.webhook), json!(null)).await;
    sleep(HOUR).await;

    let (items, _) = puller.pull_items(json!({})).await;
    let now = puller.project.env.now();
    let expected = json!({
        "Content-Type": "application/json",
        "User-Agent": concat!("Taskhook/", env!("CARGO_PKG_VERSION")),
        "X-Task-Event": "task.created",
        "X-Task-Delivery": id,
        "X-Task-Attempt": "1",
        "X-Task-Signature": compute_task_signature(&puller.secret, event.as_bytes()),
        "X-Task-Queued-At": (now - HOUR - 2 * SECOND).to_string(),
        "webhook-id": event_id,
        "webhook-timestamp": now.seconds().to_string(),
        "webhook-signature": compute_standard_signature(&puller.secret, event_id, now.seconds(), event.as_bytes()),
    });
    assert_eq!(items[0]["headers"], expected);
    assert_eq!(items[1]["headers"]["X-Task-Redelivery-Of"], id);
    assert_eq!(items[2]["headers"]["X-Task-Test"], "true");
}

#[tokio::test(start_paused = true)]
async fn pending_delivery_never_fails_and_survives_deactivation() {
    let puller = Puller::new().await;
    let Puller { project, webhook, .. } = &puller;
    puller.publish_events(1, "a").await;
    sleep(60 * DAY).await;
    assert_eq!(project.get_json(webhook).await["is_active"], true);
    assert_eq!(project.get_json(&format!("{webhook}/recovery")).await["waiting"], 0);

    set_webhook_active(project, webhook, false).await;
    let rejection = puller.send_pull_request(json!({"ack": puller.list_delivery_field("id").await})).await;
    assert_eq!((rejection.status, &rejection.parse_json()["code"]), (409, &json!("webhook_inactive")));
    sleep(HOUR).await;
    assert_eq!(
        (puller.list_delivery_field("status").await, puller.list_delivery_field("waiting_for").await),
        (json!(["pending"]), json!(["pull"]))
    );
    set_webhook_active(project, webhook, true).await;
    assert_eq!(puller.pull_items(json!({})).await.0.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn responses_with_largest_events_fit_lambda_limit() {
    let puller = Puller::new().await;
    let events = puller.publish_events(10, &"\"".repeat(130_000)).await;
    let mut received = Vec::new();
    loop {
        let response = puller.send_pull_request(json!({"ack": collect_field(&received, "id"), "limit": 100})).await;
        assert!(json!(response.text).to_string().len() < 5_000_000);
        received.extend(response.parse_json()["items"].as_array().unwrap().clone());
        if response.parse_json()["poll_after_seconds"] == 5 {
            break;
        }
    }
    assert!(collect_field(&received, "body") == json!(events));
}

#[tokio::test(start_paused = true)]
async fn stale_entries_are_neither_returned_nor_block_queue() {
    let puller = Puller::new().await;
    let table = &puller.project.env.infra.table;
    puller.publish_events(4, "taken").await;
    let mut entries = table.list_items();
    entries.retain(|item| item.key.partition.starts_with("L#"));
    assert_eq!(entries.len(), 4);
    puller.pull_items(json!({"ack": puller.list_delivery_field("id").await})).await;
    for entry in entries {
        table.put_item(entry, Expect::Absent).await.unwrap();
    }

    let events = puller.publish_events(1, "new").await;
    let (items, poll_after) = puller.pull_items(json!({"limit": 1})).await;
    assert_eq!((collect_field(&items, "body"), poll_after), (json!(events), 5));
}

#[tokio::test(start_paused = true)]
async fn empty_pull_costs_two_reads() {
    let puller = Puller::new().await;
    let journal = &puller.project.env.infra.journal;
    journal.lock().unwrap().calls.clear();
    puller.pull_items(json!({})).await;
    assert_eq!(journal.lock().unwrap().calls, ["get", "query"]);
}

#[tokio::test(start_paused = true)]
async fn health_detects_unacknowledged_delivery_older_than_last_success() {
    let puller = Puller::new().await;
    let state = async || puller.project.get_json(&format!("{}/health", puller.webhook)).await["state"].clone();
    puller.publish_events(2, "a").await;
    assert_eq!(state().await, "unproven");
    let newest_first = puller.list_delivery_field("id").await;
    puller.pull_items(json!({"ack": [newest_first[0]]})).await;
    assert_eq!(state().await, "healthy");
    sleep(8 * DAY).await;
    assert_eq!(state().await, "degraded");
    puller.pull_items(json!({"ack": newest_first})).await;
    assert_eq!(state().await, "healthy");
}

#[tokio::test(start_paused = true)]
async fn unreadable_delivery_is_skipped_and_requeued_by_recovery() {
    for key in [keys::build_delivery_key, keys::build_payload_key] {
        let puller = Puller::new().await;
        let (project, webhook) = (&puller.project, &puller.webhook);
        puller.publish_events(3, &"long ".repeat(2000)).await;
        let oldest = puller.list_delivery_field("id").await[2].as_str().unwrap().parse().unwrap();
        let corrupted =
            project.env.corrupt_item(&key(webhook["/webhooks/".len()..].parse().unwrap(), oldest)).await.unwrap();
        let (items, _) = puller.pull_items(json!({})).await;
        assert_eq!(items.len(), 2);
        assert_eq!(project.get_json(&format!("{webhook}/recovery")).await["waiting"], 1);

        project.env.restore_item(corrupted).await;
        project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
        project.env.wait_until_idle().await;
        assert_eq!(puller.pull_items(json!({"ack": collect_field(&items, "id")})).await.0.len(), 1);
    }
}
