//! The deliveries in a webhook queue: their order, and how the API shows them.

use serde_json::{Value, json};
use taskhook_rules::time::{HOUR, MINUTE, SECOND};
use taskhook_tests::environment::{JobChannel, PostedJob};
use tokio::time::sleep;

use super::{assert_duration_at_most, create_realistic_env, list_requests_with_title, publish_events, set_up_tenant};
use crate::scenarios::{HOST, collect_field, set_webhook_active};

fn is_awaiting_permit(record: &Value) -> bool {
    record["status"] == "pending" && record["waiting_for"] == "turn" && record["attempts"] == json!([])
}

#[tokio::test(start_paused = true)]
async fn queued_deliveries_appear_in_history_and_are_held_on_deactivation() {
    let reasons = [json!({"rate_limit_per_minute": 10}), json!({"max_in_flight": 1}), json!({})];
    for fields in reasons {
        let env = create_realistic_env();
        let (project, webhook) = set_up_tenant(&env, HOST, fields.clone()).await;
        env.set_response_latency(HOST, 14 * SECOND);
        project.publish_event("turns it slow");
        sleep(MINUTE).await;

        publish_events(&project, 130, "waits");
        sleep(10 * SECOND).await;
        let history = project.list_deliveries(&webhook, "limit=100").await;
        assert_eq!(history.iter().filter(|record| is_awaiting_permit(record)).count(), 130, "{fields}");

        set_webhook_active(&project, &webhook, false).await;
        sleep(5 * SECOND).await;
        let sent = list_requests_with_title(&env, HOST, "waits").len();
        env.wait_until_idle().await;
        let held = project.list_deliveries(&webhook, "status=held").await;
        assert_eq!(collect_field(&held, "held_reason"), json!(vec!["inactive"; 130 - sent]), "{fields}");
        assert!(!held.is_empty() && held.iter().all(|record| record["waiting_for"].is_null()), "{fields}");
    }
}

#[tokio::test(start_paused = true)]
async fn queue_sends_oldest_delivery_first() {
    let env = create_realistic_env();
    let (project, _) = set_up_tenant(&env, HOST, json!({"rate_limit_per_minute": 60})).await;
    for _ in 0..40 {
        project.publish_event("one");
        sleep(SECOND / 5).await;
    }
    env.wait_until_idle().await;
    let requests = env.list_requests();
    assert_eq!(requests.len(), 40);
    assert!(requests.is_sorted_by_key(|request| request.get_delivery_id()));
}

#[tokio::test(start_paused = true)]
async fn backlog_neither_delays_retries_and_deactivation_nor_becomes_overdue() {
    let env = create_realistic_env();
    let (project, webhook) = set_up_tenant(&env, HOST, json!({"max_in_flight": 1})).await;
    env.make_host_hang(HOST);
    project.publish_event("oldest");
    sleep(SECOND).await;
    publish_events(&project, 400, "backlog");

    sleep(MINUTE / 3).await;
    assert_eq!(project.list_deliveries(&webhook, "limit=100").await[400]["waiting_for"], "retry");
    sleep(HOUR + 10 * MINUTE).await;
    assert!(is_awaiting_permit(&project.get_json(&format!("{webhook}/deliveries")).await["items"][0]));
    assert_eq!(project.get_json(&format!("{webhook}/recovery")).await["waiting"], 0);

    sleep(95 * MINUTE).await;
    assert_eq!(project.get_json(&webhook).await["deactivated_reason"], "failures");
    let requests = list_requests_with_title(&env, HOST, "oldest");
    assert_eq!(requests.len(), 5);
    for (pair, wait) in requests.windows(2).zip([30, 300, 1800, 7200]) {
        // A retry waits for the request in flight, and for retries that were due earlier.
        assert_duration_at_most(pair[1].at.duration_since(pair[0].ended_at + SECOND * wait), MINUTE);
    }
}

#[tokio::test(start_paused = true)]
async fn jobs_use_new_tenant_group_after_project_moves() {
    let env = create_realistic_env();
    let (project, _) = set_up_tenant(&env, HOST, json!({"rate_limit_per_minute": 6})).await;
    env.set_response_status(HOST, 500);
    publish_events(&project, 5, "fails");
    let new_tenant = env.create_project().tenant;
    let moved = json!({"event": "project.moved", "timestamp": env.now().to_string(), "project_id": project.id, "tenant_id": new_tenant});
    env.publish_message(&moved.to_string(), None);
    sleep(SECOND).await;
    let before = env.infra.journal.lock().unwrap().posted_jobs.len();
    sleep(2 * MINUTE).await;

    let posted = &env.infra.journal.lock().unwrap().posted_jobs[before..];
    assert!(posted.iter().any(|posted| posted.job.task.as_attempt().is_some()));
    for PostedJob { job, channel, .. } in posted {
        assert!(
            matches!(channel, JobChannel::Queue { group, .. } if *group == Some(new_tenant.to_string())),
            "{job:?}"
        );
    }
}
