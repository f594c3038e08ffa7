//! Deactivation followed by reactivation, by the owner or the operator, leaves no delivery unsent.

use serde_json::json;
use taskhook_rules::time::{MINUTE, SECOND};
use taskhook_tests::environment::QueueName;
use tokio::time::sleep;

use super::{
    HOST, count_successes_after, get_recovery_progress, publish_numbered_events, set_up_webhook,
    set_up_webhook_with_history, set_webhook_active, start_recovery, start_replay,
};

#[tokio::test(start_paused = true)]
async fn reactivation_and_recovery_during_slow_request_leave_nothing_held() {
    // With SQS lag, the queued deliveries become held only after the recovery has scanned and found none.
    for (by_operator, lag) in [(false, 0), (true, 0), (false, 40), (true, 40)] {
        let (project, webhook) = set_up_webhook(200, json!({"max_in_flight": 1})).await;
        project.env.set_response_latency(HOST, 14 * SECOND);
        project.env.infra.table.set_index_lag(3 * SECOND / 2);
        project.env.infra.bus.lock().unwrap()[QueueName::Slow].lag = lag * SECOND;
        publish_numbered_events(&project, 20).await;
        sleep(2 * SECOND).await;
        if by_operator {
            assert!(project.pause_webhook(&webhook).await);
            sleep(SECOND).await;
            assert!(project.resume_webhook(&webhook).await);
        } else {
            set_webhook_active(&project, &webhook, false).await;
            set_webhook_active(&project, &webhook, true).await;
            start_recovery(&project, &webhook).await;
        }
        project.env.wait_until_idle().await;
        assert_eq!(count_successes_after(0, &project), (20, 20));
        assert_eq!(get_recovery_progress(&project, &webhook).await["waiting"], 0);
    }
}

#[tokio::test(start_paused = true)]
async fn finished_recovery_reopens_for_deliveries_held_later() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let env = &project.env;
    assert!(project.pause_webhook(&webhook).await);
    // The job finds the webhook inactive, and its record write is so slow that the recovery finishes first.
    env.infra.faults.lock().unwrap().max_latency = SECOND / 100;
    env.infra.faults.lock().unwrap().slow_operation = Some(("insert_all", 30 * SECOND));
    project.publish_event("late");
    sleep(SECOND).await;
    env.infra.faults.lock().unwrap().slow_operation = None;
    assert!(project.resume_webhook(&webhook).await);
    sleep(10 * SECOND).await;
    assert_eq!(get_recovery_progress(&project, &webhook).await["run"]["state"], "finished");

    env.wait_until_idle().await;
    assert_eq!(count_successes_after(0, &project), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn operator_resume_continues_replay_then_recovers() {
    let (project, webhook) = set_up_webhook_with_history(30, json!({"rate_limit_per_minute": 60})).await;
    start_replay(&project, &webhook).await;
    for title in ["first pause", "second pause"] {
        sleep(6 * SECOND).await;
        assert!(project.pause_webhook(&webhook).await);
        project.publish_event(title);
        sleep(MINUTE).await;
        assert!(project.resume_webhook(&webhook).await);
        assert_eq!(get_recovery_progress(&project, &webhook).await["run"]["kind"], "replay");
    }
    project.env.wait_until_idle().await;
    assert_eq!(count_successes_after(30, &project), (32, 32));
    let ended = get_recovery_progress(&project, &webhook).await;
    assert_eq!(
        json!([ended["waiting"], ended["run"]["kind"], ended["unfinished_replay"]]),
        json!([0, "recovery", null])
    );
}
