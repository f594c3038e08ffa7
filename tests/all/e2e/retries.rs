//! The five attempts, through SQS delay and Scheduler.

use std::time::Duration;

use serde_json::json;

use super::harness::{signatures::assert_signed, *};

#[tokio::test]
async fn webhook_stays_active_when_fifth_attempt_succeeds() {
    let project = Project::new();
    let receiver =
        Receiver::with_script(|request| if request.get_header("x-task-attempt") == "5" { 202 } else { 500 }).await;
    let webhook = project.create_webhook(&receiver.url()).await;
    project.publish_task().await;
    project.wait_until_idle().await;

    let (requests, delivery) = (receiver.list_requests(), expect_single(webhook.list_deliveries().await));
    let numbers: Vec<_> = requests.iter().map(|request| request.get_header("x-task-attempt")).collect();
    assert_eq!(numbers, ["1", "2", "3", "4", "5"]);
    for (pair, seconds) in requests.windows(2).zip([1, 2, 3, 4]) {
        assert!(
            pair[1].arrived_at - pair[0].arrived_at >= Duration::from_secs(seconds),
            "the retry delay was shorter than {seconds} s"
        );
        assert!(pair[1].get_header("webhook-timestamp") > pair[0].get_header("webhook-timestamp"));
    }
    for request in &requests {
        assert_has_fields(
            &delivery,
            json!({"id": request.get_header("x-task-delivery"), "event_id": request.get_header("webhook-id")}),
        );
        assert_signed(request, SECRET);
    }
    assert_has_fields(
        &delivery,
        json!({"status": "succeeded", "attempt": 5, "status_code": 202, "next_attempt_at": null}),
    );
    assert_eq!(pluck_field(expect_array(&delivery["attempts"]), "status_code"), json!([500, 500, 500, 500, 202]));
    assert_has_fields(&webhook.get_settings().await, json!({"is_active": true, "failing_since": null}));
}

#[tokio::test]
async fn honours_retry_after_and_shows_next_attempt_time() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(build_retry_after_reply()).await);
    let webhook = project.create_webhook(&receiver.url()).await;
    project.publish_task().await;
    wait_until("the failure is recorded", async || webhook.get_settings().await["failing_since"].is_string()).await;
    wait_until("the attempt is listed", async || !webhook.query_deliveries("status=pending").await.is_empty()).await;

    let pending = expect_single(webhook.list_deliveries().await);
    assert_has_fields(&pending, json!({"status": "pending", "attempt": 1, "status_code": 429, "delivered_at": null}));
    assert!(pending["next_attempt_at"].is_string());
    receiver.set_reply(200);
    project.wait_until_idle().await;

    let [first, second] = receiver.list_requests().try_into().unwrap();
    assert!(second.arrived_at - first.arrived_at >= Duration::from_secs(20));
}

#[tokio::test]
async fn pending_retry_uses_updated_url_and_secret() {
    let project = Project::new();
    let (old_receiver, new_receiver) =
        (Receiver::with_reply(build_retry_after_reply()).await, Receiver::with_reply(200).await);
    let webhook = project.create_webhook(&old_receiver.url()).await;
    project.publish_task().await;
    old_receiver.wait_for_requests(1).await;
    webhook.update_settings(json!({"url": new_receiver.url(), "secret": "the other one"})).await;
    project.wait_until_idle().await;

    let retry = expect_single(new_receiver.list_requests());
    assert_eq!(
        retry.get_header("x-task-delivery"),
        expect_single(old_receiver.list_requests()).get_header("x-task-delivery")
    );
    assert_eq!(retry.get_header("x-task-attempt"), "2");
    assert_signed(&retry, "the other one");
}

#[tokio::test]
async fn retry_due_while_inactive_stays_held_after_activation() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(build_retry_after_reply()).await);
    let webhook = project.create_webhook(&receiver.url()).await;
    project.publish_task().await;
    receiver.wait_for_requests(1).await;
    webhook.set_active(false).await;
    project.wait_until_idle().await;
    webhook.set_active(true).await;
    project.wait_until_idle().await;

    assert_eq!(receiver.list_requests().len(), 1);
    assert_has_fields(
        &expect_single(webhook.list_deliveries().await),
        json!({"status": "held", "attempt": 1, "next_attempt_at": null}),
    );
}

#[tokio::test]
async fn rate_limit_spreads_burst_without_consuming_attempts() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let webhook = project.create_webhook_with(&receiver.url(), json!({"rate_limit_per_minute": 30})).await;
    let burst = project.publish_tasks(15).await;
    project.wait_until_idle().await;

    assert_eq!(list_sorted_bodies(&receiver), sort_strings(burst));
    assert_eq!(pluck_field(&webhook.list_deliveries().await, "attempt"), json!([1; 15].to_vec()));
    // Expect 14 intervals of 2 s, minus any delay in sending the first request.
    let requests = receiver.list_requests();
    assert!(requests[14].arrived_at - requests[0].arrived_at > Duration::from_secs(20));
}
