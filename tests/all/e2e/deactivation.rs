//! Automatic deactivation of a failing webhook, and the notification mail.

use serde_json::json;

use super::harness::*;

#[tokio::test]
async fn five_failures_deactivate_webhook_and_send_latest_owner_localized_mail() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(Reply::http(502, &[], "no upstream")).await);
    let stack = &project.stack;
    let newer = json!({"owner_email": "now@example.com", "locale": "ja", "timestamp": "2026-06-01T01:00:00Z"});
    let older = json!({"owner_email": "then@example.com", "locale": "en", "timestamp": "2026-06-01T09:00:00+09:00"});
    project.update_tenant(newer).await;
    project.update_tenant(older).await;
    let webhook = project.create_webhook(&format!("{}/unlisted?key=hush", receiver.url())).await;
    project.publish_task().await;
    project.wait_until_idle().await;

    let delivery = expect_single(webhook.list_deliveries().await);
    assert_has_fields(
        &delivery,
        json!({"status": "failed", "attempt": 5, "delivered_at": null, "next_attempt_at": null}),
    );
    for attempt in expect_array(&delivery["attempts"]) {
        assert_has_fields(attempt, json!({"status_code": 502, "response_body": "no upstream"}));
        assert_eq!(attempt["error"]["code"], "http_status");
    }
    let fetched = webhook.get_settings().await;
    assert_has_fields(&fetched, json!({"is_active": false, "deactivated_reason": "failures"}));
    assert!(fetched["deactivated_at"].is_string() && fetched["failing_since"].is_string());

    let mail = expect_single(project.list_mail().await);
    assert!(mail.source.contains(&stack.mail_from));
    assert_eq!(mail.to, ["now@example.com"]);
    assert!(!mail.subject.is_ascii(), "{}", mail.subject);
    for expected in ["127.0.0.1", "502", &format!("{}{}", stack.app_url, project.build_settings_path())] {
        assert!(mail.body_text.contains(expected), "{expected} is not in {}", mail.body_text);
    }
    for sensitive in ["unlisted", "hush", SECRET] {
        assert!(!format!("{mail:?}").contains(sensitive), "{sensitive} is in {mail:?}");
    }
}

#[tokio::test]
async fn concurrent_failures_mail_operator_once_when_owner_is_erased() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(500).await);
    project.update_tenant(json!({"owner_email": "left@example.com"})).await;
    project.update_tenant(json!({"owner_email": null})).await;
    let webhook = project.create_webhook(&receiver.url()).await;
    project.publish_tasks(15).await;
    project.wait_until_idle().await;

    let mail = expect_single(project.list_mail().await);
    assert_eq!(mail.to, [project.stack.operator_email.as_str()]);
    assert!(mail.subject.is_ascii(), "{}", mail.subject);
    let (failed, held) =
        (webhook.query_deliveries("status=failed").await, webhook.query_deliveries("status=held").await);
    assert_eq!((failed.len() + held.len(), webhook.list_deliveries().await.len()), (15, 15));
}

#[tokio::test]
async fn single_rejected_payload_does_not_deactivate_healthy_webhook() {
    let project = Project::new();
    let receiver = Receiver::with_script(|request| {
        match (request.as_text().contains("Indigestible"), request.get_header("x-task-attempt")) {
            (true, "1") => build_retry_after_reply(),
            (true, _) => 422.into(),
            (false, _) => 200.into(),
        }
    })
    .await;
    let webhook = project.create_webhook(&receiver.url()).await;
    project.publish_event(project.build_task_event("Indigestible")).await;
    wait_until("the failure is recorded", async || webhook.get_settings().await["failing_since"].is_string()).await;
    project.publish_task().await;
    project.wait_until_idle().await;

    assert_eq!(pluck_field(&webhook.list_deliveries().await, "status"), json!(["succeeded", "failed"]));
    assert_eq!(webhook.get_settings().await["is_active"], true);
    assert_eq!(project.list_mail().await.len(), 0);
}
