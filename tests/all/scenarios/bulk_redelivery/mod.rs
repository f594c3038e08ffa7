//! Recoveries and replays that run concurrently with other operations on a webhook.

mod activation;
mod stopping;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use taskhook_rules::time::{DAY, SECOND};
use taskhook_tests::environment::{Project, START};
use tokio::time::sleep;

use super::{HOST, set_up_webhook, set_webhook_active};

/// Creates a webhook, delivers `count` numbered events to it, and then updates it with `fields`.
async fn set_up_webhook_with_history(count: usize, fields: Value) -> (Project, String) {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    publish_numbered_events(&project, count).await;
    project.env.wait_until_idle().await;
    project.call_api_ok(&format!("PUT {webhook}"), fields).await;
    (project, webhook)
}

/// Creates a reactivated webhook with `count` numbered events held.
async fn set_up_webhook_with_held_events(count: usize, fields: Value) -> (Project, String) {
    let (project, webhook) = set_up_webhook(200, fields).await;
    project.call_api_ok(&format!("POST {webhook}/toggle"), json!({"hold": true})).await;
    publish_numbered_events(&project, count).await;
    project.env.wait_until_idle().await;
    set_webhook_active(&project, &webhook, true).await;
    (project, webhook)
}

async fn publish_numbered_events(project: &Project, count: usize) {
    for number in 0..count {
        project.publish_event(&number.to_string());
        sleep(SECOND / 100).await;
    }
}

async fn start_replay(project: &Project, webhook: &str) {
    project.call_api_ok(&format!("POST {webhook}/replay"), json!({"since": START.to_string()})).await;
}

async fn start_recovery(project: &Project, webhook: &str) {
    project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
}

async fn get_recovery_progress(project: &Project, webhook: &str) -> Value {
    project.get_json(&format!("{webhook}/recovery")).await
}

/// Ignoring the first `skip_count` requests, returns the number of successful requests and of distinct events among
/// them.
fn count_successes_after(skip_count: usize, project: &Project) -> (usize, usize) {
    let requests: Vec<_> =
        project.env.list_requests().into_iter().skip(skip_count).filter(|request| request.succeeded).collect();
    (requests.len(), requests.iter().map(|request| &request.body).collect::<BTreeSet<_>>().len())
}

#[tokio::test(start_paused = true)]
async fn messages_reusing_expired_key_are_separate_events() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    project.call_api_ok(&format!("POST {webhook}/toggle"), json!({"hold": true})).await;
    for title in ["first", "second", "third"] {
        project.env.publish_message(&project.build_event("task.created", title), Some("daily"));
        sleep(5 * DAY).await;
    }
    set_webhook_active(&project, &webhook, true).await;
    assert_eq!(get_recovery_progress(&project, &webhook).await["waiting"], 3);
    start_recovery(&project, &webhook).await;
    project.env.wait_until_idle().await;
    assert_eq!(count_successes_after(0, &project), (3, 3));

    assert_eq!(project.get_json(&format!("{webhook}/replay?since={START}")).await["count"], 3);
    start_replay(&project, &webhook).await;
    project.env.wait_until_idle().await;
    assert_eq!(count_successes_after(3, &project), (3, 3));
}

#[tokio::test(start_paused = true)]
async fn repeated_recovery_request_preserves_queued_count() {
    let (project, webhook) = set_up_webhook_with_held_events(200, json!({})).await;
    project.env.infra.faults.lock().unwrap().max_latency = SECOND / 20;
    for _ in 0..4 {
        start_recovery(&project, &webhook).await;
        sleep(5 * SECOND).await;
    }
    project.env.wait_until_idle().await;
    assert_eq!(count_successes_after(0, &project), (200, 200));
    assert_eq!(get_recovery_progress(&project, &webhook).await["run"]["queued"], 200);
}

#[tokio::test(start_paused = true)]
async fn replay_of_successes_keeps_webhook_healthy() {
    let (project, webhook) = set_up_webhook_with_history(30, json!({"rate_limit_per_minute": 60})).await;
    start_replay(&project, &webhook).await;
    sleep(10 * SECOND).await;
    assert!(get_recovery_progress(&project, &webhook).await["waiting"].as_u64() > Some(10));
    assert_eq!(project.get_json(&format!("{webhook}/health")).await["state"], "healthy");
}

#[tokio::test(start_paused = true)]
async fn rate_limited_recovery_reads_under_20_items_per_delivery() {
    let (project, webhook) = set_up_webhook_with_held_events(100, json!({"rate_limit_per_minute": 30})).await;
    start_recovery(&project, &webhook).await;
    let items_read = || project.env.infra.capacity.lock().unwrap().items_read;
    let before = items_read();
    project.env.wait_until_idle().await;
    assert_eq!(count_successes_after(0, &project), (100, 100));
    assert!(items_read() - before < 100 * 20, "{} items", items_read() - before);
}

#[tokio::test(start_paused = true)]
async fn health_and_counts_respond_before_timeout_on_slow_table() {
    let (project, webhook) = set_up_webhook_with_held_events(3000, json!({})).await;
    project.env.infra.faults.lock().unwrap().max_latency = 3 * SECOND / 2;
    for route in ["health".to_owned(), "recovery".to_owned(), format!("replay?since={START}")] {
        let response = project.call_api_once(&format!("GET {webhook}/{route}"), "").await;
        assert_eq!(response.status, 200, "{route}");
        let response = response.parse_json();
        let counted = [&response["totals"]["held"], &response["waiting"], &response["count"]].map(Value::as_u64);
        assert!(counted.into_iter().flatten().sum::<u64>() < 3000, "{response}");
        assert!(response["waiting_is_exact"] != true && response["count_is_exact"] != true);
    }
    assert_eq!(project.env.list_requests_to(HOST).len(), 0);
}
