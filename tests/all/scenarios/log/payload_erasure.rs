//! `DELETE /webhooks/{id}/deliveries/{did}/payload`.

use std::time::Duration;

use taskhook_rules::time::{DAY, HOUR, SECOND};
use taskhook_services::ports::Table;
use tokio::time::sleep;

use super::*;

const PRIVATE: &str = "private-words";

async fn erase_payload(project: &Project, delivery: &str) {
    assert_eq!(project.call_api(&format!("DELETE {delivery}/payload"), json!(null)).await.status, 204);
}

async fn count_erasure_audit_entries(project: &Project) -> usize {
    project.list_all_items("/audit?").await.iter().filter(|entry| entry["action"] == "event_erased").count()
}

#[tokio::test(start_paused = true)]
async fn a_redelivery_of_a_redriven_event_erases_every_copy_with_or_without_a_log_entry() {
    for age in [Duration::ZERO, 40 * DAY] {
        let (project, webhook) = set_up_webhook(200, json!({})).await;
        let other_webhook = project.create_webhook("other.test", json!({})).await;
        let queued_at = project.env.now().to_string();
        sleep(HOUR).await;
        let body = project.build_event("task.created", &PRIVATE.repeat(500));
        publish_with_attributes(&project, &body, &[("taskhook_queued_at", &queued_at)]);
        project.env.wait_until_idle().await;
        for _ in 0..2 {
            post_action(&project, &get_newest_delivery_path(&project, &webhook).await, "redeliver").await;
            project.env.wait_until_idle().await;
        }
        sleep(age).await;
        let delivery = get_newest_delivery_path(&project, &webhook).await;

        let (route, reader) =
            (format!("DELETE {delivery}/payload"), project.with_claims(json!({"webhooks_access": "read"})));
        assert_eq!(get_rejection(&reader, &route, json!(null)).await, "403 read_only");
        assert_eq!(get_rejection(&project.as_tenant(), &route, json!(null)).await, "404 not_found");
        erase_payload(&project, &delivery).await;
        assert!(!dump_table(&project).contains(PRIVATE), "{age:?}");
        let other_delivery = get_newest_delivery_path(&project, &other_webhook).await;
        assert_eq!(get_rejection(&project, &format!("GET {other_delivery}/payload"), json!(null)).await, "410 erased");

        sleep(3 * DAY).await;
        erase_payload(&project, &delivery).await;
        assert_eq!(count_erasure_audit_entries(&project).await, 1);
        assert_eq!(list_events(&project, "").await.len(), usize::from(age.is_zero()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_queued_copy_is_cancelled_though_the_log_has_no_entry() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let (env, table) = (&project.env, &project.env.infra.table);
    let delayed_webhook = project.create_webhook("delayed.test", json!({})).await;
    let unsubscribed_webhook = project.create_webhook("unsubscribed.test", json!({"events": ["sprint.*"]})).await;
    env.set_job_lag(HOUR);
    project.publish_event(PRIVATE);
    sleep(SECOND).await;
    env.set_job_lag(Duration::ZERO);
    let job = env.infra.bus.lock().unwrap()[QueueName::Deliveries]
        .iter_messages()
        .find(|message| message.record.body.contains(extract_webhook_id(&webhook)))
        .map(|message| message.record.body.clone());
    env.infra.enqueue_message(QueueName::Deliveries, Message { body: job.unwrap(), ..Message::default() });
    sleep(SECOND).await;
    table
        .delete_items(table.list_keys().into_iter().filter(|key| key.partition.starts_with("E#")).collect())
        .await
        .unwrap();

    erase_payload(&project, &get_newest_delivery_path(&project, &webhook).await).await;
    env.wait_until_idle().await;
    assert_eq!(env.list_requests().len(), 1);
    assert_eq!(collect_field(&project.list_deliveries(&delayed_webhook, "").await, "status"), json!(["failed"]));
    assert!(project.list_deliveries(&unsubscribed_webhook, "").await.is_empty());
    assert!(!dump_table(&project).contains(PRIVATE));
}

#[tokio::test(start_paused = true)]
async fn a_delivery_that_is_still_queued_is_erased_by_its_id_in_the_log() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    project.env.set_job_lag(HOUR);
    project.publish_event(PRIVATE);
    sleep(SECOND).await;
    let entry = list_events(&project, "").await.remove(0);
    erase_payload(&project, &format!("{webhook}/deliveries/{}", expect_str(&entry["webhooks"][0]["delivery_id"])))
        .await;
    project.env.wait_until_idle().await;
    assert!(project.env.list_requests().is_empty() && !dump_table(&project).contains(PRIVATE));
    let unknown = format!("DELETE {webhook}/deliveries/{}/payload", expect_str(&entry["id"]));
    assert_eq!(get_rejection(&project, &unknown, json!(null)).await, "404 not_found");
}

#[tokio::test(start_paused = true)]
async fn a_test_delivery_is_erased_without_a_log_entry() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    project.env.set_response_body(HOST, PRIVATE);
    post_action(&project, &webhook, "test").await;
    project.env.wait_until_idle().await;
    let delivery = get_newest_delivery_path(&project, &webhook).await;
    erase_payload(&project, &delivery).await;
    assert_eq!(get_rejection(&project, &format!("GET {delivery}/payload"), json!(null)).await, "410 erased");
    assert!(list_events(&project, "").await.is_empty() && !dump_table(&project).contains(PRIVATE));
}
