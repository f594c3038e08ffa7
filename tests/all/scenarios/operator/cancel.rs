//! Bulk cancellation of events, such as those from a faulty deployment.

use futures_util::TryStreamExt;
use serde_json::json;
use taskhook_rules::delivery::search::Fragment;
use taskhook_rules::event::EventName;
use taskhook_rules::time::{DAY, MINUTE, SECOND};
use taskhook_services::admin::{Cancellation, CancellationFilter, Mode, Selector};
use taskhook_tests::environment::TestEnvironment;
use tokio::time::sleep;

use crate::scenarios::{HOST, collect_field, set_up_deactivated_webhook, set_up_webhook, set_webhook_active};

async fn cancel_deliveries(env: &TestEnvironment, criteria: &CancellationFilter, mode: Mode) -> usize {
    let operator = env.create_operator();
    let key = operator.services.load_key().await.unwrap();
    let cancellation = Cancellation { operator: &operator, key: &key, filter: criteria, mode };
    let counts = cancellation.cancel_deliveries(Selector::default()).await.unwrap().try_concat().await.unwrap();
    counts.iter().map(|(_, count)| count).sum()
}

#[tokio::test(start_paused = true)]
async fn cancels_only_matching_retrying_and_queued_deliveries_once() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let env = &project.env;
    let publish = |name, title| env.publish_message(&project.build_event(name, title), None);
    publish("task.deleted", "a bug, but delivered");
    sleep(SECOND).await;
    env.set_response_status(HOST, 500);
    publish("task.deleted", "a bug, retrying");
    sleep(SECOND).await;
    env.set_response_status(HOST, 200);
    env.stall_jobs(5 * MINUTE);
    publish("task.deleted", "a bug, queued");
    publish("task.deleted", "meant");
    publish("task.created", "a bug in another event");
    sleep(SECOND).await;

    let criteria = CancellationFilter {
        event: EventName::parse("task.deleted"),
        containing: Fragment::new("A BUG"),
        ..CancellationFilter::default()
    };
    for (mode, count) in [(Mode::DryRun, 2), (Mode::Commit, 2), (Mode::Commit, 0)] {
        assert_eq!(cancel_deliveries(env, &criteria, mode).await, count);
    }
    env.wait_until_idle().await;
    assert_eq!(env.list_requests().len(), 4);
    assert_eq!(project.list_deliveries(&webhook, "status=failed").await.len(), 2);
    let trail = project.list_all_items("/audit?").await;
    assert_eq!(collect_field(&trail, "action"), json!(["cancelled", "cancelled", "created"]));
    assert!(trail[0]["user_id"].is_null() && !json!(trail).to_string().to_lowercase().contains("a bug"));
}

#[tokio::test(start_paused = true)]
async fn time_range_uses_event_time_after_log_entry_expires() {
    let (project, webhook) = set_up_deactivated_webhook(json!({})).await;
    let env = &project.env;
    let mut times = Vec::new();
    for title in ["bad", "after"] {
        times.push(env.now());
        project.publish_event(title);
        sleep(MINUTE).await;
    }
    sleep(31 * DAY).await;
    set_webhook_active(&project, &webhook, true).await;
    project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
    sleep(10 * SECOND).await;

    let criteria = CancellationFilter { since: Some(times[0]), until: Some(times[1]), ..CancellationFilter::default() };
    assert_eq!(cancel_deliveries(env, &criteria, Mode::Commit).await, 2, "the held delivery, and its redelivery");
    env.set_response_status(HOST, 200);
    env.wait_until_idle().await;
    let delivered = project.list_deliveries(&webhook, "status=succeeded").await;
    let mut titles: Vec<_> =
        delivered.iter().map(|delivery| delivery["payload"]["task"]["title"].as_str().unwrap()).collect();
    titles.sort_unstable();
    assert_eq!(titles, ["after", "fatal"]);
}

#[tokio::test(start_paused = true)]
async fn cancelling_head_unblocks_ordered_queue_before_retry() {
    let env = super::set_up_blocked_ordered_queue("a bug").await.env;
    let criteria = CancellationFilter { containing: Fragment::new("a bug"), ..CancellationFilter::default() };
    assert_eq!(cancel_deliveries(&env, &criteria, Mode::Commit).await, 1);
    sleep(5 * SECOND).await;
    assert!(env.list_requests().last().unwrap().succeeded);
}
