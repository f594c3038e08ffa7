use serde_json::json;
use taskhook_rules::time::{DAY, HOUR, MINUTE, SECOND};
use taskhook_services::batch::{BatchHandler, ReceivedMessage};
use taskhook_services::metrics::Metric;
use taskhook_services::ports::{Attribute, AttributeValue, MAX_BATCH_BYTES};
use taskhook_tests::environment::{SEALING_KEY, TestEnvironment};
use tokio::time::{Instant, sleep};

use super::{HOST, set_up_deactivated_webhook, set_up_webhook, set_webhook_active};

fn build_received_message(env: &TestEnvironment, id: &str, body: &str) -> ReceivedMessage {
    ReceivedMessage {
        message_id: id.into(),
        body: body.into(),
        queued_at: env.now(),
        attributes: Default::default(),
        fifo_group: None,
    }
}

#[tokio::test(start_paused = true)]
async fn idempotency_key_deduplicates_for_one_day_including_new_subscribers() {
    let (project, _) = set_up_webhook(200, json!({})).await;
    let body = project.build_event("task.created", "once");
    (0..3).for_each(|_| project.env.publish_message(&body, Some("key")));
    sleep(DAY).await;
    project.create_webhook("second.test", json!({})).await;
    project.env.publish_message(&body, Some("key"));
    project.env.wait_until_idle().await;
    assert_eq!(project.env.list_requests().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn events_are_held_for_30_days_after_automatic_deactivation() {
    let (project, webhook) = set_up_deactivated_webhook(json!({})).await;
    sleep(29 * DAY).await;
    project.publish_event("in time");
    sleep(DAY).await;
    project.publish_event("too late");
    project.env.wait_until_idle().await;
    let held = project.list_deliveries(&webhook, "status=held").await;
    assert_eq!(held.iter().map(|record| &record["payload"]["task"]["title"]).collect::<Vec<_>>(), ["in time"]);
}

#[tokio::test(start_paused = true)]
async fn backlogged_event_uses_activation_state_at_enqueue_time() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let mut backlog = Vec::new();
    for (title, is_active_afterwards) in [("before", false), ("during", true), ("after", true)] {
        backlog.push(build_received_message(&project.env, title, &project.build_event("task.created", title)));
        sleep(SECOND).await;
        set_webhook_active(&project, &webhook, is_active_afterwards).await;
    }
    project.env.get_functions().ingest.handle_batch(backlog, Instant::now() + MINUTE).await;
    project.env.wait_until_idle().await;
    let history = project.list_deliveries(&webhook, "").await;
    assert_eq!(
        history.iter().map(|record| &record["payload"]["task"]["title"]).collect::<Vec<_>>(),
        ["after", "before"]
    );
}

#[tokio::test(start_paused = true)]
async fn dead_letter_preserves_body_and_attributes_within_limits() {
    let env = TestEnvironment::without_faults();
    let mut with_max_attributes = build_received_message(&env, "crowded", "nonsense");
    with_max_attributes.attributes = (0..9).map(|n| (format!("a{n}"), Attribute::from_text("v"))).collect();
    with_max_attributes.attributes.insert("idempotency_key".into(), Attribute::from_text("key"));
    let mut binary_key = build_received_message(&env, "binary", &env.create_project().build_event("task.created", "x"));
    let binary = Attribute { data_type: "Binary".into(), value: AttributeValue::Binary(vec![1]) };
    binary_key.attributes.insert("idempotency_key".into(), binary);
    let full = build_received_message(&env, "full", &"x".repeat(MAX_BATCH_BYTES));

    let records = vec![with_max_attributes, binary_key, full];
    assert!(env.get_functions().ingest.handle_batch(records.clone(), Instant::now() + MINUTE).await.is_empty());
    let dead_letters = env.infra.dead_letters.take_messages();
    assert!(dead_letters.iter().map(|dead_letter| &dead_letter.body).eq(records.iter().map(|record| &record.body)));
    assert_eq!(dead_letters.iter().map(|dead_letter| dead_letter.attributes.len()).collect::<Vec<_>>(), [10, 4, 0]);
    assert!(dead_letters[..2].iter().all(|dead_letter| {
        ["reason", "idempotency_key"].iter().all(|name| dead_letter.attributes.contains_key(*name))
    }));
}

#[tokio::test(start_paused = true)]
async fn wrong_sealing_key_raises_metric_and_loses_no_events() {
    let (project, _) = set_up_webhook(200, json!({})).await;
    project.env.restart_with_key("another key");
    project.publish_event("one");
    sleep(2 * HOUR).await;
    assert!(project.env.list_requests().is_empty());
    assert!(project.env.get_functions().dispatcher.metrics().take_values()[&Metric::UnreadableSecrets] > 0);
    let creation = json!({"url": format!("https://{HOST}/"), "events": ["*"]});
    assert_eq!(project.call_api("POST /webhooks", creation).await.status, 500);

    project.env.restart_with_key(SEALING_KEY);
    assert_eq!(project.env.redrive_dead_letters().len(), 1);
    project.env.wait_until_idle().await;
    assert_eq!(project.env.list_requests().len(), 1);
}
