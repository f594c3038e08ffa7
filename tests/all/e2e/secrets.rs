//! Generation, rotation and confidentiality of secrets.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::harness::{
    signatures::{assert_signed, assert_signed_in_overlap},
    *,
};

#[tokio::test]
async fn generated_secret_is_shown_once_and_follows_standard_webhooks() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let created = project
        .api
        .post("/webhooks", json!({"url": receiver.url(), "events": ["*"]}))
        .await
        .expect_status(201)
        .parse_json();
    assert_has_fields(&created, json!({"project_id": project.id, "created_by": project.user_id, "is_active": true}));
    let secret = expect_str(&created["secret"]);
    assert_eq!(BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap()).unwrap().len(), 32);

    let masked = merge_objects(created.clone(), json!({"secret": MASK}));
    assert_eq!(project.api.get("/webhooks").await.parse_json(), json!({"items": [masked], "next_cursor": null}));
    project.publish_task().await;
    project.wait_until_idle().await;
    assert_signed(&expect_single(receiver.list_requests()), secret);
}

#[tokio::test]
async fn old_secret_signs_until_overlap_ends() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let webhook = project.create_webhook(&receiver.url()).await;
    let rotate = async |fields| webhook.post("rotate-secret", fields).await.expect_status(200).parse_json();
    let deliver_next_event = async || {
        project.publish_task().await;
        project.wait_until_idle().await;
        receiver.list_requests().pop().unwrap()
    };

    let rotated = rotate(json!({"overlap_seconds": 3600})).await;
    assert!(rotated["secret_overlap_ends_at"].is_string());
    assert_signed_in_overlap(&deliver_next_event().await, SECRET, expect_str(&rotated["secret"]));

    rotate(json!({"overlap_seconds": 3600, "secret": "二つ目"})).await;
    assert_signed_in_overlap(&deliver_next_event().await, SECRET, "二つ目");

    rotate(json!({"overlap_seconds": 1, "secret": "whsec_not base64"})).await;
    wait_until("the overlap ends", async || webhook.get_settings().await["secret_overlap_ends_at"].is_null()).await;
    assert_signed(&deliver_next_event().await, "whsec_not base64");
}

#[tokio::test]
async fn table_queue_and_logs_contain_no_plaintext_credentials() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(Reply::Hang).await);
    let url = format!("http://me:hidden-password@{}/hidden-path?hidden-query", receiver.address());
    let webhook =
        project.create_webhook_with(&url, json!({"secret": "hidden-old", "headers": {"X-Key": "hidden-value"}})).await;
    webhook.post("rotate-secret", json!({"overlap_seconds": 3600, "secret": "hidden-new"})).await.expect_status(200);
    project.publish_task().await;

    let mut queued = Vec::new();
    wait_until("the delivery is on the queue", async || {
        queued = project.platform.list_queued_bodies().await;
        queued.retain(|body| body.contains(&webhook.id));
        !queued.is_empty()
    })
    .await;
    // Only an attempt that fails is logged.
    receiver.wait_for_requests(1).await;
    receiver.set_reply(200);
    project.wait_until_idle().await;

    let items = project.platform.find_items_containing(&webhook.id).await;
    assert!(items.len() >= 2, "the webhook and its delivery: {items:?}");
    let stored_text = format!("{queued:?} {items:?}");
    assert!(!stored_text.contains("hidden-"), "{stored_text}");

    let request = receiver.list_requests().remove(0);
    let read_log_lines = || project.platform.find_log_lines_containing(request.get_header("x-task-delivery"));
    wait_until("the attempt is logged", async || !read_log_lines().is_empty()).await;
    let line: Value = read_log_lines()[0].parse().unwrap();
    assert_has_fields(&line, json!({"event_id": request.get_header("webhook-id")}));
    assert_eq!(project.platform.find_log_lines_containing("hidden-"), [""; 0]);
}
