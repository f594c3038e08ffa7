//! A bulk redelivery keeps few entries in the webhook queue, so it can be stopped and does not block live events.

use serde_json::{Value, json};
use taskhook_rules::time::{MINUTE, SECOND};
use tokio::time::sleep;

use super::{
    HOST, count_successes_after, get_recovery_progress, set_up_webhook_with_history, set_webhook_active,
    start_recovery, start_replay,
};

#[tokio::test(start_paused = true)]
async fn stop_and_live_event_take_effect_within_five_deliveries() {
    for fields in [json!({"max_in_flight": 1}), json!({"rate_limit_per_minute": 30})] {
        let (project, webhook) = set_up_webhook_with_history(120, fields.clone()).await;
        let env = &project.env;
        env.set_response_latency(HOST, 3 * SECOND / 2);
        start_replay(&project, &webhook).await;
        sleep(20 * SECOND).await;

        let before = env.list_requests().len();
        project.publish_event("live");
        sleep(20 * SECOND).await;
        assert!(
            env.list_requests()[before..=before + 5].iter().any(|request| request.body.contains("live")),
            "{fields}"
        );

        project.call_api_ok(&format!("DELETE {webhook}/recovery"), json!(null)).await;
        let before = env.list_requests().len();
        env.wait_until_idle().await;
        assert!(env.list_requests().len() <= before + 5, "{fields}");
    }
}

#[tokio::test(start_paused = true)]
async fn stopped_replay_can_be_resumed_after_recovery() {
    let (project, webhook) = set_up_webhook_with_history(30, json!({"rate_limit_per_minute": 60})).await;
    start_replay(&project, &webhook).await;
    sleep(10 * SECOND).await;
    assert_eq!(get_recovery_progress(&project, &webhook).await["unfinished_replay"], Value::Null);
    project.call_api_ok(&format!("DELETE {webhook}/recovery"), json!(null)).await;
    start_recovery(&project, &webhook).await;
    sleep(MINUTE).await;
    assert!(count_successes_after(30, &project).0 < 15);

    let rest = get_recovery_progress(&project, &webhook).await["unfinished_replay"].take();
    project.call_api_ok(&format!("POST {webhook}/replay"), rest).await;
    project.env.wait_until_idle().await;
    assert_eq!(count_successes_after(30, &project), (30, 30));
    assert_eq!(get_recovery_progress(&project, &webhook).await["unfinished_replay"], Value::Null);
}

#[tokio::test(start_paused = true)]
async fn unfinished_replay_includes_deliveries_held_by_deactivation() {
    let (project, webhook) = set_up_webhook_with_history(30, json!({"max_in_flight": 1})).await;
    project.env.set_response_latency(HOST, 5 * SECOND);
    start_replay(&project, &webhook).await;
    sleep(30 * SECOND).await;
    set_webhook_active(&project, &webhook, false).await;
    project.env.wait_until_idle().await;
    assert!(!project.list_deliveries(&webhook, "status=held").await.is_empty());

    set_webhook_active(&project, &webhook, true).await;
    let rest = get_recovery_progress(&project, &webhook).await["unfinished_replay"].take();
    project.call_api_ok(&format!("POST {webhook}/replay"), rest).await;
    project.env.wait_until_idle().await;
    assert_eq!(count_successes_after(30, &project).1, 30);
}
