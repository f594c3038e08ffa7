//! A webhook queue survives function crashes and unreadable items.

use serde_json::json;
use taskhook_rules::ids::DeliveryId;
use taskhook_rules::time::{HOUR, MINUTE, SECOND};
use taskhook_services::keys;
use taskhook_services::ports::Key;
use taskhook_tests::environment::{Project, QueueName, SEALING_KEY};
use tokio::time::sleep;

use super::{
    assert_duration_at_most, create_realistic_env, list_requests_with_title, measure_max_idle_gap, publish_events,
    set_up_tenant,
};
use crate::scenarios::{HOST, set_webhook_active};

/// Returns the key of the oldest pending delivery's record, or of its payload if `is_payload`.
async fn get_queue_head_key(project: &Project, webhook: &str, is_payload: bool) -> Key {
    let history = project.list_deliveries(webhook, "status=pending").await;
    let id: DeliveryId = history.last().unwrap()["id"].as_str().unwrap().parse().unwrap();
    let key = if is_payload { keys::build_payload_key } else { keys::build_delivery_key };
    key(webhook["/webhooks/".len()..].parse().unwrap(), id)
}

#[tokio::test(start_paused = true)]
async fn queue_resumes_within_90_seconds_after_function_is_killed() {
    for (latency, kill_after) in [(SECOND / 2, 3 * SECOND), (SECOND / 2, MINUTE), (2 * SECOND, 10 * SECOND)] {
        let env = create_realistic_env();
        let (project, webhook) = set_up_tenant(&env, HOST, json!({"max_in_flight": 1})).await;
        env.set_response_latency(HOST, latency);
        publish_events(&project, 150, "burst");
        sleep(kill_after).await;
        assert!(env.kill_running_functions() > 0);
        env.wait_until_idle().await;

        assert_eq!(project.list_deliveries(&webhook, "status=succeeded").await.len(), 150);
        assert!(measure_max_idle_gap(&env.list_requests()) > 10 * SECOND);
        assert_duration_at_most(measure_max_idle_gap(&env.list_requests()), 90 * SECOND);
    }
}

/// If a lease began before any watchdog was enqueued, a crash would stall the queue until the visibility timeout.
#[tokio::test(start_paused = true)]
async fn queue_survives_kill_at_any_point_of_wake_up() {
    for half_seconds in [5, 7, 9] {
        let env = create_realistic_env();
        let (project, _) = set_up_tenant(&env, HOST, json!({"max_in_flight": 1})).await;
        env.set_response_latency(HOST, 5 * SECOND);
        env.infra.faults.lock().unwrap().slow_operation = Some(("send", SECOND));
        project.publish_event("one");
        sleep(SECOND / 2 * half_seconds).await;
        assert!(env.kill_running_functions() > 0);
        sleep(90 * SECOND).await;
        assert!(
            env.list_requests().last().is_some_and(|request| request.succeeded),
            "killed after {half_seconds} half seconds"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn worker_resumes_automatically_after_hours_of_failures() {
    let env = create_realistic_env();
    let (project, _) = set_up_tenant(&env, HOST, json!({"rate_limit_per_minute": 6})).await;
    publish_events(&project, 10, "burst");
    sleep(5 * SECOND).await;
    env.restart_with_key("the wrong key");
    sleep(3 * HOUR).await;
    env.restart_with_key(SEALING_KEY);
    sleep(2 * MINUTE).await;
    assert_eq!((env.list_requests().len(), env.count_dead_letters()), (10, 0));
}

#[tokio::test(start_paused = true)]
async fn unreadable_record_or_payload_is_isolated_and_recoverable() {
    for is_payload in [false, true] {
        let env = create_realistic_env();
        let (project, webhook) = set_up_tenant(&env, HOST, json!({"rate_limit_per_minute": 6})).await;
        publish_events(&project, 5, &"long ".repeat(2000));
        sleep(5 * SECOND).await;
        let key = get_queue_head_key(&project, &webhook, is_payload).await;
        let corrupted = env.corrupt_item(&key).await.unwrap();
        let recover = async || {
            project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
            env.wait_until_idle().await;
            (env.list_requests().len(), project.get_json(&format!("{webhook}/recovery")).await["waiting"].clone())
        };
        assert_eq!(recover().await, (4, json!(1)));
        assert_eq!(recover().await, (4, json!(1)));
        env.restore_item(corrupted).await;
        assert_eq!(recover().await, (5, json!(0)));
        assert_eq!(env.count_dead_letters(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn unreadable_payload_does_not_stall_recovery_or_replay() {
    for (action, sent) in [("recover", 3), ("replay", 4)] {
        let env = create_realistic_env();
        let (project, webhook) = set_up_tenant(&env, HOST, json!({"rate_limit_per_minute": 6})).await;
        publish_events(&project, 5, &"long ".repeat(2000));
        sleep(5 * SECOND).await;
        env.corrupt_item(&get_queue_head_key(&project, &webhook, true).await).await.unwrap();
        set_webhook_active(&project, &webhook, false).await;
        env.wait_until_idle().await;

        set_webhook_active(&project, &webhook, true).await;
        project.call_api_ok(&format!("POST {webhook}/{action}"), json!({"since": "2026-01-01T00:00:00Z"})).await;
        env.wait_until_idle().await;
        assert_eq!(env.list_requests().len(), 1 + sent, "{action}");
        assert_eq!(project.get_json(&format!("{webhook}/recovery")).await["run"]["state"], "finished");
    }
}

#[tokio::test(start_paused = true)]
async fn duplicate_reservations_cause_no_held_deliveries() {
    let env = create_realistic_env();
    let (project, webhook) = set_up_tenant(&env, HOST, json!({"rate_limit_per_minute": 1})).await;
    publish_events(&project, 8, "first");
    sleep(5 * SECOND).await;

    // Each of these deliveries reserves a permit twice: once in its job, and once in a concurrent duplicate of the job.
    env.stall_jobs(SECOND);
    publish_events(&project, 4, "twice");
    sleep(SECOND / 2).await;
    env.infra.faults.lock().unwrap().batch_sizes = 4..=4;
    env.duplicate_visible_jobs(QueueName::Deliveries);
    sleep(20 * SECOND).await;

    publish_events(&project, 3, "last");
    env.wait_until_idle().await;
    assert_eq!(
        (
            list_requests_with_title(&env, HOST, "last").len(),
            project.list_deliveries(&webhook, "status=held").await.len()
        ),
        (3, 0)
    );
}
