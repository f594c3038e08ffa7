use serde_json::{Value, json};
use taskhook_rules::ids::ProjectId;
use taskhook_rules::time::{DAY, HOUR, MINUTE, SECOND};
use taskhook_services::operations::health::HealthReader;
use taskhook_tests::environment::Project;
use tokio::time::sleep;

use super::{capture_aws_calls, parse_time, seed_successful_deliveries};
use crate::scenarios::{HOST, set_up_webhook, set_webhook_active};

async fn get_health(project: &Project, webhook: &str) -> Value {
    project.get_json(&format!("{webhook}/health")).await
}

/// Waits one second, then returns the health state of `webhook`, asserting that the API and the CLI's reader agree.
async fn get_health_state(project: &Project, webhook: &str) -> Value {
    sleep(SECOND).await;
    let services = &project.env.get_functions().ingest.services;
    let id = webhook.strip_prefix("/webhooks/").unwrap().parse().unwrap();
    let stored = services.store.webhooks.get(ProjectId(project.id).into(), id).await.unwrap().unwrap();
    let state = json!(HealthReader { services, webhook: &stored }.get_state().await.unwrap());
    assert_eq!(get_health(project, webhook).await["state"], state);
    state
}

fn build_counts(field: &str, value: &str, succeeded: u32, failed: u32) -> Value {
    json!({field: value, "succeeded": succeeded, "failed": failed, "held": 0, "pending": 0})
}

fn reject_deletion_events(project: &Project) {
    let status = |body: &str| if body.contains("task.deleted") { 500 } else { 200 };
    project.env.set_responder(HOST, Box::new(move |request| Some((status(&request.body), None))));
}

/// Makes one delivery fail five times, with successes in between so that the webhook stays active.
async fn exhaust_deletion_event_retries(project: &Project) {
    reject_deletion_events(project);
    project.env.publish_message(&project.build_event("task.deleted", "lost"), None);
    for _ in 0..4 {
        sleep(HOUR).await;
        project.publish_event("fine");
    }
    project.env.wait_until_idle().await;
}

#[tokio::test(start_paused = true)]
async fn webhook_is_unproven_until_current_url_succeeds() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    assert_eq!(get_health_state(&project, &webhook).await, "unproven");
    project.publish_event("first");
    assert_eq!(get_health_state(&project, &webhook).await, "healthy");

    project.call_api_ok(&format!("PUT {webhook}"), json!({"url": format!("https://{HOST}/new")})).await;
    assert_eq!(get_health_state(&project, &webhook).await, "unproven");
    project.call_api_ok(&format!("POST {webhook}/test"), json!(null)).await;
    assert_eq!(get_health_state(&project, &webhook).await, "healthy");
    assert_eq!(get_health(&project, &webhook).await["totals"]["succeeded"], 1);

    sleep(30 * DAY).await;
    assert_eq!(get_health_state(&project, &webhook).await, "healthy");
    set_webhook_active(&project, &webhook, false).await;
    assert_eq!(get_health_state(&project, &webhook).await, "inactive");
}

#[tokio::test(start_paused = true)]
async fn pending_retry_among_successes_reports_degraded() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    reject_deletion_events(&project);
    project.env.publish_message(&project.build_event("task.deleted", "refused"), None);
    assert_eq!(get_health_state(&project, &webhook).await, "failing");
    project.publish_event("fine");
    assert_eq!(get_health_state(&project, &webhook).await, "degraded");
    project.env.set_response_status(HOST, 200);
    sleep(MINUTE).await;
    assert_eq!(get_health_state(&project, &webhook).await, "healthy");
}

#[tokio::test(start_paused = true)]
async fn five_minute_queue_backlog_reports_degraded() {
    let (project, webhook) = set_up_webhook(200, json!({"rate_limit_per_minute": 1})).await;
    (0..10).for_each(|_| project.publish_event("queued"));
    sleep(4 * MINUTE).await;
    assert_eq!(get_health_state(&project, &webhook).await, "healthy");
    sleep(MINUTE).await;
    assert_eq!(get_health_state(&project, &webhook).await, "degraded");
    project.env.wait_until_idle().await;
    assert_eq!(get_health_state(&project, &webhook).await, "healthy");
}

#[tokio::test(start_paused = true)]
async fn statistics_are_grouped_by_day_and_event() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    exhaust_deletion_event_retries(&project).await;
    let requests = project.env.list_requests();
    let last_request = |succeeded: bool| requests.iter().rfind(|request| request.succeeded == succeeded).unwrap();
    let expected = json!({
        "state": "degraded",
        "last_success_at": last_request(true).ended_at.to_utc(),
        "last_failure_at": last_request(false).at.to_utc(),
        "since": (project.env.now() - 7 * DAY).to_utc(),
        "median_ms": 20,
        "p95_ms": 20,
        "totals": {"succeeded": 4, "failed": 1, "held": 0, "pending": 0},
        "days": [build_counts("date", "2026-05-28", 3, 1), build_counts("date", "2026-05-29", 1, 0)],
        "events": [build_counts("event", "task.created", 4, 0), build_counts("event", "task.deleted", 0, 1)],
        "redelivered": [], "last_test_failed": false,
    });
    assert_eq!(get_health(&project, &webhook).await, expected);
}

#[tokio::test(start_paused = true)]
async fn failed_delivery_degrades_health_until_recovered() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    exhaust_deletion_event_retries(&project).await;
    let start = project.env.now();
    sleep(HOUR).await;
    seed_successful_deliveries(&project, &webhook, start, 5100).await;

    let read = get_health(&project, &webhook).await;
    assert_eq!(read["totals"], json!({"succeeded": 5000, "failed": 0, "held": 0, "pending": 0}));
    assert_eq!(parse_time(&read["since"]), start + 10 * SECOND);
    assert_eq!(get_health_state(&project, &webhook).await, "degraded");

    project.env.set_response_status(HOST, 200);
    project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
    project.env.wait_until_idle().await;
    assert_eq!(get_health_state(&project, &webhook).await, "healthy");
}

#[tokio::test(start_paused = true)]
async fn health_skips_old_records_and_performs_no_writes() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let path = format!("{webhook}/health");
    let with_no_history = capture_aws_calls(&project, &path).await;
    seed_successful_deliveries(&project, &webhook, project.env.now() - 8 * DAY, 1000).await;
    assert_eq!(capture_aws_calls(&project, &path).await, with_no_history);
    assert!(with_no_history.iter().all(|call| ["get", "query"].contains(call)));
}

#[tokio::test(start_paused = true)]
async fn health_distinguishes_redelivered_from_held_deliveries() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    project.call_api_ok(&format!("POST {webhook}/toggle"), json!({"is_active": false, "hold": true})).await;
    let date = project.env.now().to_utc().date_naive();
    project.publish_event("held");
    project.env.wait_until_idle().await;
    assert_eq!(get_health(&project, &webhook).await["redelivered"], json!([]));

    set_webhook_active(&project, &webhook, true).await;
    project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
    project.env.wait_until_idle().await;
    let recovered =
        json!({"date": date, "event": "task.created", "succeeded": 0, "failed": 0, "held": 1, "pending": 0});
    assert_eq!(get_health(&project, &webhook).await["redelivered"], json!([recovered]));
}

#[tokio::test(start_paused = true)]
async fn failed_test_is_reported_until_next_attempt() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let get_state_and_test_flag = async || {
        (get_health_state(&project, &webhook).await, get_health(&project, &webhook).await["last_test_failed"].take())
    };
    let send_failing_test =
        async || project.call_api_ok(&format!("POST {webhook}/test"), json!({"event": "task.deleted"})).await;
    reject_deletion_events(&project);
    project.publish_event("fine");
    assert_eq!(get_state_and_test_flag().await, (json!("healthy"), json!(false)));
    send_failing_test().await;
    assert_eq!(get_state_and_test_flag().await, (json!("healthy"), json!(true)));
    project.env.publish_message(&project.build_event("task.deleted", "refused"), None);
    assert_eq!(get_state_and_test_flag().await, (json!("failing"), json!(false)));

    // A retry after the test delivery resets `last_test_failed`, although its own delivery is older.
    send_failing_test().await;
    assert_eq!(get_state_and_test_flag().await.1, true);
    sleep(MINUTE).await;
    assert_eq!(get_state_and_test_flag().await.1, false);
}
