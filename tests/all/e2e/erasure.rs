//! Deleting a webhook or a project. These are the slowest tests, because the final purge is delayed until any in-flight
//! attempt has ended.

use serde_json::json;

use super::harness::*;

#[tokio::test]
async fn deleted_webhook_is_not_retried_and_leaves_no_items() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(build_retry_after_reply()).await);
    let other_receiver = Receiver::with_reply(200).await;
    let deleted = project.create_webhook_with(&receiver.url(), json!({"rate_limit_per_minute": 6000})).await;
    let kept = project.create_webhook(&other_receiver.url()).await;
    let large = project.publish_event(project.build_task_event(&"x".repeat(100_000))).await;
    project.publish_task().await;
    wait_until("both deliveries are listed", async || deleted.list_deliveries().await.len() == 2).await;
    // On a busy machine both deliveries may be listed while still in the webhook queue.
    receiver.wait_for_requests(1).await;

    project.api.delete(&deleted.path).await.expect_status(204);
    project.api.get(&deleted.path).await.expect_problem(404);
    deleted.get("deliveries").await.expect_problem(404);
    project.wait_until_idle().await;

    // The first response's `Retry-After` may have deferred the second delivery.
    assert!(receiver.list_requests().iter().all(|request| request.get_header("x-task-attempt") == "1"));
    assert_eq!(project.platform.find_items_containing(&deleted.id).await, []);
    let kept_deliveries = kept.list_deliveries().await;
    assert_eq!(kept_deliveries.len(), 2);
    assert!(kept_deliveries[1]["payload"] == large.parse::<serde_json::Value>().unwrap());
}

#[tokio::test]
async fn deleted_project_leaves_only_marker() {
    let project = Project::new();
    let (working, failing) = (Receiver::with_reply(200).await, Receiver::with_reply(build_retry_after_reply()).await);
    let webhooks = [project.create_webhook(&working.url()).await, project.create_webhook(&failing.url()).await];
    project.platform.send_event_with_key(&project.build_task_event(&"x".repeat(100_000)), "with a key").await;
    for webhook in &webhooks {
        wait_until("the attempt is listed", async || webhook.list_deliveries().await.len() == 1).await;
    }

    project.publish_event(project.build_event("project.deleted", json!({}))).await;
    wait_until("the project is gone", async || project.api.get("/webhooks").await.status == 404).await;
    project.api.post("/webhooks", json!({"url": working.url(), "events": ["*"]})).await.expect_problem(404);
    project.platform.send_event_with_key(&project.build_task_event("Too late"), "another key").await;
    project.wait_until_idle().await;

    assert_eq!((working.list_requests().len(), failing.list_requests().len()), (1, 1));
    let marker = expect_single(project.platform.find_items_containing(&project.id).await);
    assert!(!marker.has_payload);
    for webhook in &webhooks {
        assert_eq!(project.platform.find_items_containing(&webhook.id).await, []);
    }
}
