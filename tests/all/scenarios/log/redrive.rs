//! What a dead letter preserves for its redrive.

use taskhook_aws::lambda::handle_sqs_event;
use taskhook_rules::ids::{EventId, ProjectId};
use taskhook_rules::time::{HOUR, SECOND};
use taskhook_tests::environment::START;
use tokio::time::{Instant, sleep};

use super::*;

#[tokio::test(start_paused = true)]
async fn an_event_without_a_key_keeps_its_id_through_repeated_redrives() {
    let (project, _) = set_up_webhook(200, json!({})).await;
    let outside = &project.env.infra;
    project.env.publish_message(&project.build_event("task.moved", "early"), None);
    let message_id =
        outside.bus.lock().unwrap()[QueueName::Events].iter_messages().next().unwrap().record.message_id.clone();
    project.env.wait_until_idle().await;
    outside.enqueue_message(QueueName::Events, outside.dead_letters.take_messages().remove(0));
    project.env.wait_until_idle().await;
    let added = json!({"name": "task.moved", "description": {"en": "Moved"}});
    crate::scenarios::api::support::add_event_type(&project, added);
    project.env.wait_until_idle().await;
    outside.enqueue_message(QueueName::Events, outside.dead_letters.take_messages().remove(0));
    project.env.wait_until_idle().await;

    let expected = EventId::from_message_id(ProjectId(project.id), &message_id);
    assert_eq!(collect_field(&list_events(&project, "").await, "event_id"), json!([expected]));
}

#[tokio::test(start_paused = true)]
async fn ingest_dead_letters_a_fifo_message_on_its_last_receive_with_its_id_and_enqueue_time() {
    let (project, _) = set_up_webhook(200, json!({})).await;
    let (outside, functions) = (&project.env.infra, project.env.get_functions());
    sleep(HOUR).await;
    outside.faults.lock().unwrap().outage = Some("query");
    let max_receives = QueueName::OrderedEvents.get_limits().max_receives;
    let records = [("last", max_receives), ("earlier", max_receives - 1)].map(|(id, receive_count)| {
        json!({
            "messageId": id,
            "body": project.build_event("task.created", id),
            "eventSourceARN": "arn:aws:sqs:us-east-1:123456789012:events.fifo",
            "attributes": {
                "MessageGroupId": "project",
                "SentTimestamp": START.millis().to_string(),
                "ApproximateReceiveCount": receive_count.to_string(),
            },
        })
    });
    let event = serde_json::from_value(json!({"Records": records})).unwrap();
    assert_eq!(handle_sqs_event(&functions.ingest, event, Instant::now() + 29 * SECOND).await, ["earlier"]);

    outside.faults.lock().unwrap().outage = None;
    let [dead_letter] = outside.dead_letters.take_messages().try_into().unwrap();
    outside.enqueue_message(QueueName::OrderedEvents, dead_letter);
    project.env.wait_until_idle().await;
    let entry = list_events(&project, "").await.remove(0);
    assert_eq!(entry["event_id"], json!(EventId::from_message_id(ProjectId(project.id), "last")));
    assert_eq!(entry["queued_at"], json!(START.to_utc()));
}
