use std::sync::Arc;

use serde_json::json;
use taskhook_ingest::Ingest;
use taskhook_rules::time::{DAY, HOUR, MINUTE, SECOND};
use taskhook_services::Services;
use taskhook_services::batch::{BatchHandler, ReceivedMessage};
use taskhook_services::config::Config;
use taskhook_services::metrics::Metric;
use taskhook_services::ports::Ports;
use taskhook_tests::environment::{TestEnvironment, build_default_config};
use taskhook_tests::fakes::{MemoryQueue, MemoryTable};
use tokio::time::{Instant, sleep};

use super::*;

#[tokio::test(start_paused = true)]
async fn project_without_webhooks_costs_no_writes() {
    let project = TestEnvironment::without_faults().create_project();
    project.env.publish_message(&project.build_event("task.created", "unheard"), Some("key"));
    project.env.wait_until_idle().await;
    assert_eq!(project.env.infra.capacity.lock().unwrap().write_units, 0);
}

#[tokio::test(start_paused = true)]
async fn disabled_log_writes_only_matched_events_with_idempotency_key() {
    let (project, _) = set_up_webhook(200, json!({})).await;
    let infra = &project.env.infra;
    let (table, queue) = (Arc::new(MemoryTable::new(infra.system.clone())), Arc::new(MemoryQueue::default()));
    taskhook_services::ports::Table::insert_items(&*table, infra.table.list_items()).await;
    let (system, vault) = (infra.system.clone(), project.env.create_operator().services.vault);
    let ports =
        Ports { table: table.clone(), deliveries: queue.clone(), slow_deliveries: queue.clone(), vault, system };
    let services = Services::new(ports, Config { log_retention: std::time::Duration::ZERO, ..build_default_config() });
    let ingest = Ingest { services, dead_letters: queue.clone(), ordered_dead_letters: queue.clone() };

    let record = |id: &str, name, key: Option<&str>| ReceivedMessage {
        message_id: id.into(),
        body: project.build_event(name, "title"),
        queued_at: project.env.now(),
        attributes: key.map(|key| ("idempotency_key".into(), Attribute::from_text(key))).into_iter().collect(),
        fifo_group: None,
    };
    let records = [
        record("1", "task.created", None),
        record("2", "task.created", Some("a")),
        record("3", "sprint.started", Some("b")),
    ];
    assert!(ingest.handle_batch(records.into(), Instant::now() + MINUTE).await.is_empty());
    assert_eq!((queue.take_messages().len(), table.list_items().len() - infra.table.list_items().len()), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn duplicate_key_with_different_body_is_not_logged_or_sent() {
    for outage in [None, Some("send")] {
        let (project, _) = set_up_webhook(200, json!({})).await;
        project.env.infra.faults.lock().unwrap().outage = outage;
        project.env.publish_message(&project.build_event("task.created", "first"), Some("key"));
        sleep(MINUTE).await;
        project.env.infra.faults.lock().unwrap().outage = None;
        project.env.publish_message(&project.build_event("task.created", "second"), Some("key"));
        project.env.wait_until_idle().await;
        assert_eq!(collect_titles(&list_events(&project, "").await), ["first"]);
        assert!(matches!(&project.env.list_requests()[..], [request] if request.body.contains("first")), "{outage:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn throttled_log_write_delays_enqueue_without_losing_events() {
    let (project, _) = set_up_webhook(200, json!({})).await;
    project.env.infra.capacity.lock().unwrap().writes_throttled_until = project.env.now() + 29 * MINUTE;
    project.publish_event("plain");
    project.env.publish_message(&project.build_event("task.created", "keyed"), Some("key"));
    sleep(28 * MINUTE).await;
    assert!(project.env.list_requests().is_empty());
    project.env.wait_until_idle().await;
    assert_eq!((project.env.list_requests().len(), list_events(&project, "").await.len()), (2, 2));
    assert_eq!(project.env.count_dead_letters(), 0);
}

#[tokio::test(start_paused = true)]
async fn failed_batch_writes_are_counted_and_lose_no_events() {
    let (project, _) = set_up_webhook(200, json!({})).await;
    project.env.infra.faults.lock().unwrap().outage = Some("insert_all");
    let ingest = &project.env.get_functions().ingest;
    let record = ReceivedMessage {
        message_id: "1".into(),
        body: project.build_event("task.created", "written alone"),
        queued_at: project.env.now(),
        attributes: Default::default(),
        fifo_group: None,
    };
    assert!(ingest.handle_batch(vec![record], Instant::now() + MINUTE).await.is_empty());
    assert_eq!(ingest.metrics().take_values()[&Metric::BatchWriteFailures], 1);
    project.env.wait_until_idle().await;
    assert_eq!((project.env.list_requests().len(), list_events(&project, "").await.len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn unreadable_log_entry_blocks_no_deliveries_or_other_entries() {
    let (project, _) = set_up_webhook(200, json!({})).await;
    project.env.infra.faults.lock().unwrap().outage = Some("send");
    project.publish_event("damaged");
    sleep(SECOND).await;
    let key = project.env.infra.table.list_keys().into_iter().find(|key| key.partition.starts_with("E#")).unwrap();
    rewrite_item(&project, &key, |_| "{}".into()).await;
    project.env.infra.faults.lock().unwrap().outage = None;
    project.publish_event("whole");
    project.env.wait_until_idle().await;
    assert_eq!(project.env.list_requests().len(), 2);
    assert_eq!(collect_titles(&list_events(&project, "limit=1").await), ["whole"]);
}

#[tokio::test(start_paused = true)]
async fn sequence_is_sent_on_redelivery_and_ignored_if_invalid() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    project.create_webhook("custom.test", json!({"headers": {"X-Task-Sequence": "mine"}})).await;
    publish_with_attributes(
        &project,
        &project.build_event("task.created", "good"),
        &[("sequence", "9007199254740992")],
    );
    project.env.wait_until_idle().await;
    let redelivery = post_action(&project, &get_newest_delivery_path(&project, &webhook).await, "redeliver").await;
    assert_eq!([&redelivery["sequence"], &list_events(&project, "").await[0]["sequence"]], [&json!(1_u64 << 53); 2]);
    sleep(SECOND).await;
    publish_with_attributes(&project, &project.build_event("task.created", "bad"), &[("sequence", "-1")]);
    project.env.wait_until_idle().await;

    let sent = |host| -> Vec<_> {
        let requests = project.env.list_requests_to(host).into_iter();
        requests
            .map(|request| {
                request
                    .headers
                    .contains_key("x-task-sequence")
                    .then(|| request.get_header("x-task-sequence").to_owned())
            })
            .collect()
    };
    let largest = Some("9007199254740992".to_owned());
    assert_eq!(sent(HOST), [largest.clone(), largest, None]);
    assert_eq!(sent("custom.test"), vec![Some("mine".to_owned()); 2]);
}

#[tokio::test(start_paused = true)]
async fn redriven_dead_letter_preserves_original_enqueue_time() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let first_queued_at = project.env.now();
    project.env.publish_message(&project.build_event("task.moved", "early"), None);
    sleep(HOUR).await;
    let added = json!({"name": "task.moved", "description": {"en": "Moved"}});
    crate::scenarios::api::support::add_event_type(&project, added);
    sleep(2 * DAY).await;
    project.env.infra.enqueue_message(QueueName::Events, project.env.infra.dead_letters.take_messages().remove(0));
    project.env.wait_until_idle().await;
    post_action(&project, &get_newest_delivery_path(&project, &webhook).await, "redeliver").await;
    project.env.wait_until_idle().await;

    let sent: Vec<_> =
        project.env.list_requests().iter().map(|request| request.get_header("x-task-queued-at").to_owned()).collect();
    assert_eq!(sent, vec![first_queued_at.to_string(); 2]);
    assert_eq!(list_events(&project, "").await[0]["queued_at"], json!(first_queued_at.to_utc()));
}
