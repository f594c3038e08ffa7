use serde_json::json;
use taskhook_rules::time::{MINUTE, SECOND};
use taskhook_tests::environment::Project;
use tokio::time::sleep;

use super::{HOST, set_up_webhook};

/// Counts the items in all partitions of `webhook`.
fn count_webhook_items(project: &Project, webhook: &str) -> usize {
    let id = &webhook["/webhooks/".len()..];
    project.env.infra.table.list_keys().iter().filter(|key| key.partition.contains(id)).count()
}

/// The first purge ends before the response arrives, so only the last purge can delete the delivery record.
#[tokio::test(start_paused = true)]
async fn in_flight_attempt_leaves_no_items_after_webhook_deletion() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    project.env.set_response_latency(HOST, 12 * SECOND);
    project.publish_event("in flight");
    sleep(SECOND / 2).await;
    project.call_api_ok(&format!("DELETE {webhook}"), json!(null)).await;

    sleep(15 * SECOND).await;
    assert!(
        count_webhook_items(&project, &webhook) > 0,
        "expected the attempt to write its record after the first purge"
    );
    sleep(3 * MINUTE).await;
    assert_eq!(count_webhook_items(&project, &webhook), 0);
}

/// The project's deletion marker is written before its webhook items are deleted, and the dispatcher reads only the
/// webhook items.
#[tokio::test(start_paused = true)]
async fn purge_before_webhook_deletion_does_not_send_cancelled_delivery() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let env = &project.env;
    env.stall_jobs(MINUTE);
    project.publish_event("cancelled while it is queued");
    sleep(SECOND).await;
    let queued = project.get_json("/events").await["items"][0]["webhooks"][0]["delivery_id"].take();
    project.call_api_ok(&format!("POST {webhook}/deliveries/{}/cancel", queued.as_str().unwrap()), json!(null)).await;

    let (services, key) = (env.create_operator().services, project.build_webhook_key(&webhook));
    services.store.webhooks.mark_scope_deleted(key.scope()).await.unwrap();
    services.purge_webhook(key).await.unwrap();
    env.wait_until_idle().await;
    assert!(env.list_requests().is_empty());

    services.delete_scope(key.scope()).await.unwrap();
    env.wait_until_idle().await;
    assert_eq!(count_webhook_items(&project, &webhook), 0);
}
