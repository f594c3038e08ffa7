//! Resending events missed during an outage: test deliveries, redelivery and recovery.

use serde_json::json;

use super::harness::{signatures::assert_signed, *};

#[tokio::test]
async fn recovery_after_outage_delivers_each_missed_event_once() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let webhook = project.create_webhook(&receiver.url()).await;
    project.publish_task().await;
    project.wait_until_idle().await;

    receiver.set_reply(503);
    let mut missed = vec![project.publish_task().await];
    project.wait_until_idle().await;
    missed.extend(project.publish_tasks(24).await);
    project.wait_until_idle().await;
    assert_eq!(receiver.list_requests().len(), 1 + 5);
    assert_eq!(webhook.query_deliveries("status=held").await.len(), 24);
    assert_eq!(webhook.get("recovery").await.expect_status(200).parse_json()["waiting"], 25);
    assert_eq!(webhook.post_empty("recover").await.expect_problem(409)["code"], "webhook_inactive");

    receiver.set_reply(200);
    let test = webhook.post_empty("test").await.expect_status(202).parse_json();
    project.wait_until_idle().await;
    assert_eq!(webhook.get_delivery(&test["id"]).await["status"], "succeeded");
    assert_eq!(webhook.get_settings().await["is_active"], false);
    assert_has_fields(&webhook.set_active(true).await, json!({"failing_since": null, "deactivated_reason": null}));

    let (first_response, second_response) = tokio::join!(webhook.post_empty("recover"), webhook.post_empty("recover"));
    assert_eq!((first_response.status, second_response.status), (202, 202));
    project.wait_until_idle().await;
    webhook.post_empty("recover").await.expect_status(202);
    project.wait_until_idle().await;

    let recovered = receiver.list_requests().split_off(1 + 5 + 1);
    assert_eq!(sort_strings(recovered.iter().map(Request::as_text)), sort_strings(missed));
    let progress = webhook.get("recovery").await.expect_status(200).parse_json();
    assert_eq!((&progress["waiting"], &progress["run"]["state"]), (&json!(0), &json!("finished")));
    assert_eq!(project.list_mail().await.len(), 1);
}

#[tokio::test]
async fn recovery_skips_older_and_manually_redelivered_events() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(500).await);
    let webhook = project.create_webhook(&receiver.url()).await;
    project.publish_event(project.build_task_event("Too old")).await;
    project.wait_until_idle().await;
    let manually_redelivered = project.publish_event(project.build_task_event("By hand")).await;
    project.wait_until_idle().await;
    let missed = project.publish_event(project.build_task_event("Forgotten")).await;
    project.wait_until_idle().await;

    receiver.set_reply(200);
    webhook.set_active(true).await;
    let middle = &webhook.list_deliveries().await[1];
    webhook.redeliver(middle).await.expect_status(202);
    webhook.post("recover", json!({"since": middle["created_at"]})).await.expect_status(202);
    project.wait_until_idle().await;

    assert_eq!(
        sort_strings(receiver.list_requests()[5..].iter().map(Request::as_text)),
        sort_strings([manually_redelivered, missed])
    );
}

#[tokio::test]
async fn redelivery_creates_new_delivery_with_current_settings() {
    let (project, old_receiver, new_receiver) =
        (Project::new(), Receiver::with_reply(200).await, Receiver::with_reply(200).await);
    let webhook = project.create_webhook(&old_receiver.url()).await;
    let body = project.publish_task().await;
    project.wait_until_idle().await;
    let original = expect_single(webhook.list_deliveries().await);
    webhook.update_settings(json!({"url": new_receiver.url(), "secret": "moved house"})).await;

    let first = webhook.redeliver(&original).await.expect_status(202).parse_json();
    let expected_fields = json!({"redelivery_of": original["id"], "event_id": original["event_id"]});
    assert_has_fields(&webhook.get_delivery(&first["id"]).await, expected_fields);
    let second = webhook.redeliver(&original).await.expect_status(202).parse_json();
    project.wait_until_idle().await;

    assert_eq!(list_sorted_bodies(&new_receiver), [body.as_str(); 2]);
    for request in new_receiver.list_requests() {
        assert_eq!(request.get_header("webhook-id"), original["event_id"]);
        assert_signed(&request, "moved house");
    }
    let history = webhook.list_deliveries().await;
    assert_eq!(pluck_field(&history, "id"), json!([second["id"], first["id"], original["id"]]));
    assert_eq!(pluck_field(&history, "redelivered_as"), json!([null, null, second["id"]]));

    webhook.set_active(false).await;
    assert_eq!(webhook.redeliver(&original).await.expect_problem(409)["code"], "webhook_inactive");
}

#[tokio::test]
async fn failed_test_is_not_retried_recovered_or_counted_in_health() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(404).await);
    let webhook = project.create_webhook(&receiver.url()).await;
    let test = webhook.post_empty("test").await.expect_status(202).parse_json();
    project.wait_until_idle().await;
    webhook.redeliver(&test).await.expect_status(202);
    webhook.post_empty("recover").await.expect_status(202);
    project.wait_until_idle().await;

    let [ping, _redelivered] = receiver.list_requests().try_into().unwrap();
    assert_has_fields(&ping.parse_json(), json!({"event": "ping", "project_id": project.id, "webhook_id": webhook.id}));
    assert_eq!(ping.get_header("x-task-event"), "ping");
    assert_signed(&ping, SECRET);
    assert_eq!(pluck_field(&webhook.list_deliveries().await, "status"), json!(["failed", "failed"]));
    assert_has_fields(&webhook.get_settings().await, json!({"is_active": true, "failing_since": null}));
}
