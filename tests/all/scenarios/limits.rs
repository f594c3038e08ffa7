use serde_json::json;
use taskhook_rules::delivery::Delivery;
use taskhook_rules::event::EventName;
use taskhook_rules::ids::{DeliveryId, EventId, JobId, ProjectId, TenantId, WebhookKey};
use taskhook_rules::time::{MINUTE, SECOND};
use taskhook_services::batch::{BatchHandler, ReceivedMessage};
use taskhook_services::jobs::{Job, Task};
use taskhook_tests::environment::Project;
use tokio::time::{Instant, sleep};

use super::{HOST, collect_field, set_up_webhook};

#[tokio::test(start_paused = true)]
async fn rate_limit_spreads_burst_and_holds_deliveries_beyond_15_minutes() {
    let (project, webhook) = set_up_webhook(200, json!({"rate_limit_per_minute": 2})).await;
    (0..35).for_each(|_| project.publish_event("burst"));
    project.env.wait_until_idle().await;
    let requests = project.env.list_requests();
    assert_eq!(requests.len(), 31);
    assert!(requests.windows(2).all(|pair| (29..=31).contains(&pair[1].at.duration_since(pair[0].at).as_secs())
        && pair[1].get_attempt_number() == 1));
    assert_eq!(
        collect_field(&project.list_deliveries(&webhook, "status=held").await, "held_reason"),
        json!(vec!["rate_limit"; 4])
    );
}

#[tokio::test(start_paused = true)]
async fn test_bypasses_queue_and_raised_limit_applies_to_queued_deliveries() {
    let (project, webhook) = set_up_webhook(200, json!({"rate_limit_per_minute": 1})).await;
    (0..10).for_each(|_| project.publish_event("burst"));
    sleep(SECOND).await;
    project.call_api_ok(&format!("POST {webhook}/test"), json!(null)).await;
    sleep(SECOND).await;
    assert_eq!(project.env.list_requests().len(), 2);
    project.call_api_ok(&format!("PUT {webhook}"), json!({"rate_limit_per_minute": 600})).await;
    project.publish_event("new");
    sleep(5 * SECOND).await;
    assert_eq!(project.env.list_requests().len(), 12);
}

fn build_first_attempt_message(project: &Project, webhook: &str, title: &str) -> ReceivedMessage {
    let id = webhook["/webhooks/".len()..].parse().unwrap();
    let webhook_key = WebhookKey { tenant: TenantId(project.tenant), project: Some(ProjectId(project.id)), id };
    let (now, event) = (project.env.now(), EventId::from_message_id(webhook_key.scope(), title));
    let delivery =
        Delivery::new(DeliveryId::from_event(now, event, id), EventName::parse("task.created").unwrap(), event);
    let job = Job::new(Task::new_first_attempt(
        webhook_key,
        delivery,
        project.build_event("task.created", title).into(),
        JobId(1),
    ));
    ReceivedMessage {
        message_id: title.into(),
        body: job.encode(),
        queued_at: now,
        attributes: Default::default(),
        fifo_group: None,
    }
}

#[tokio::test(start_paused = true)]
async fn batch_near_deadline_releases_only_unfinished_messages() {
    let (project, active) = set_up_webhook(200, json!({})).await;
    let inactive = project.create_webhook(HOST, json!({"is_active": false})).await;
    let records = vec![
        build_first_attempt_message(&project, &active, "needs a request"),
        build_first_attempt_message(&project, &inactive, "needs a write"),
    ];
    let released_ids = project.env.get_functions().dispatcher.handle_batch(records, Instant::now() + 10 * SECOND).await;
    assert_eq!(released_ids, ["needs a request"]);
    assert!(project.env.list_requests().is_empty());
    assert_eq!(collect_field(&project.list_deliveries(&inactive, "").await, "status"), json!(["held"]));
}

#[tokio::test(start_paused = true)]
async fn unreadable_and_duplicate_jobs_do_not_fail_batch() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let good = build_first_attempt_message(&project, &webhook, "good");
    let future = ReceivedMessage {
        message_id: "future".into(),
        body: good.body.replacen(r#""v":1"#, r#""v":2"#, 1),
        ..good.clone()
    };
    let duplicate = ReceivedMessage { message_id: "double".into(), ..good.clone() };
    let released_ids = project
        .env
        .get_functions()
        .dispatcher
        .handle_batch(vec![future, good, duplicate], Instant::now() + MINUTE)
        .await;
    project.env.wait_until_idle().await;
    assert_eq!((released_ids, project.env.list_requests().len()), (vec!["future".to_owned()], 1));
}
