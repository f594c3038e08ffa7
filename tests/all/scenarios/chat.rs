//! Chat webhooks: required settings, tenant settings in messages, and the handling of a chat service's rejections.

use serde_json::{Value, json};
use taskhook_rules::time::SECOND;
use taskhook_tests::environment::Project;
use tokio::time::sleep;

use super::{HOST, collect_field, set_up_webhook};

const UNKNOWN_WEBHOOK: &str = r#"{"message": "Unknown Webhook", "code": 10015}"#;

#[tokio::test(start_paused = true)]
async fn chatwork_webhook_requires_token_header() {
    let (project, plain) = set_up_webhook(200, json!({})).await;
    let chatwork =
        project.create_webhook(HOST, json!({"format": "chatwork", "headers": {"x-chatworktoken": "t0"}})).await;
    for (route, body) in [
        ("POST /webhooks".into(), json!({"url": "https://a.test/", "events": ["*"], "format": "chatwork"})),
        (format!("PUT {plain}"), json!({"format": "chatwork"})),
        (format!("PUT {chatwork}"), json!({"headers": {}})),
        (format!("PUT {chatwork}"), json!({"headers": {"X-ChatWorkToken": " "}})),
    ] {
        let response = project.call_api(&route, body).await;
        assert_eq!(
            (response.status, &response.parse_json()["errors"][0]["field"]),
            (422, &json!("headers")),
            "{route}"
        );
    }

    project.call_api_ok(&format!("DELETE {plain}"), Value::Null).await;
    project.call_api_ok(&format!("PUT {chatwork}"), project.get_json(&chatwork).await).await;
    project.publish_event("one");
    project.env.wait_until_idle().await;
    assert_eq!(project.env.list_requests()[0].get_header("x-chatworktoken"), "t0");
}

#[tokio::test(start_paused = true)]
async fn message_uses_tenant_time_zone_with_utc_fallback() {
    for (zone, expected) in
        [("Asia/Tokyo", "期限: 2026-06-10 08:45 JST"), ("Mars/Olympus", "期限: 2026-06-09 23:45 UTC")]
    {
        let (project, _) = set_up_webhook(200, json!({"format": "slack"})).await;
        update_tenant(&project, zone).await;
        publish_and_wait_until_idle(
            &project,
            json!({"event": "task.created", "task": {"hard_deadline": "2026-06-09T23:45:00Z"}}),
        )
        .await;
        assert!(project.env.list_requests()[0].body.contains(expected), "{zone}");
    }
}

#[tokio::test(start_paused = true)]
async fn added_event_type_heading_uses_description_in_tenant_locale() {
    let (project, _) = set_up_webhook(200, json!({"format": "slack"})).await;
    update_tenant(&project, "UTC").await;
    let description = json!({"en": "Task moved", "ja": "タスクの移動"});
    publish_and_wait_until_idle(
        &project,
        json!({"event": "event_type.updated", "name": "task.moved", "description": description}),
    )
    .await;
    publish_and_wait_until_idle(
        &project,
        json!({"event": "task.moved", "task_title": "Log in", "moved_by_name": "Mio"}),
    )
    .await;
    let body = &project.env.list_requests()[0].body;
    assert!(body.contains("タスクの移動: Log in") && body.contains("実行者: Mio"), "{body}");
}

#[tokio::test(start_paused = true)]
async fn forum_channel_error_is_explained_in_history_and_mail() {
    let (project, webhook) = set_up_webhook(400, json!({"format": "discord"})).await;
    project.env.set_response_body(HOST, r#"{"message": "Webhooks posted to forum channels…", "code": 220001}"#);
    project.publish_event("one");
    project.env.wait_until_idle().await;

    let attempt = &project.list_deliveries(&webhook, "").await[0]["attempts"][4];
    assert!(attempt["error"]["message"].as_str().unwrap().contains("?thread_id="), "{attempt}");
    assert!(project.env.infra.mailer.list_sent_mails()[0].text.contains("?thread_id="));
}

#[tokio::test(start_paused = true)]
async fn url_reported_gone_by_chat_service_is_not_retried() {
    for (format, body, attempts) in [
        ("discord", UNKNOWN_WEBHOOK, 1),
        ("slack", "no_service", 1),
        ("json", UNKNOWN_WEBHOOK, 5),
        ("discord", "Not Found", 5),
    ] {
        let (project, webhook) = set_up_webhook(404, json!({"format": format})).await;
        project.env.set_response_body(HOST, body);
        project.publish_event("one");
        project.env.wait_until_idle().await;
        assert_eq!(project.env.list_requests().len(), attempts, "{format} {body}");
        assert_eq!(collect_field(&project.list_deliveries(&webhook, "").await, "status"), json!(["failed"]));
        assert_eq!(project.get_json(&webhook).await["deactivated_reason"], "failures");
        assert_eq!(project.env.infra.mailer.list_sent_mails().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn gone_response_to_test_or_previous_url_does_not_deactivate() {
    let (project, webhook) = set_up_webhook(404, json!({"format": "discord"})).await;
    project.env.set_response_body(HOST, UNKNOWN_WEBHOOK);
    project.call_api_ok(&format!("POST {webhook}/test"), Value::Null).await;
    project.env.wait_until_idle().await;

    project.env.set_response_latency(HOST, 10 * SECOND);
    project.publish_event("one");
    sleep(5 * SECOND).await;
    assert_eq!(project.env.list_requests().len(), 2);
    project.call_api_ok(&format!("PUT {webhook}"), json!({"url": "https://new.test/hook"})).await;
    project.env.wait_until_idle().await;
    assert_eq!(project.get_json(&webhook).await["is_active"], true);
    assert!(project.env.infra.mailer.list_sent_mails().is_empty());
}

#[tokio::test(start_paused = true)]
async fn gone_url_mails_are_limited_to_five_per_hour() {
    let (project, _) = set_up_webhook(404, json!({"format": "slack"})).await;
    project.env.set_response_body(HOST, "no_service");
    for _ in 0..6 {
        project.create_webhook(HOST, json!({"format": "slack"})).await;
    }
    project.publish_event("one");
    project.env.wait_until_idle().await;
    let webhooks = project.get_json("/webhooks").await;
    assert_eq!(collect_field(webhooks["items"].as_array().unwrap(), "is_active"), json!(vec![false; 7]));
    assert_eq!(project.env.infra.mailer.list_sent_mails().len(), 5);
}

async fn update_tenant(project: &Project, time_zone: &str) {
    let message = json!({
        "event": "tenant.updated", "tenant_id": project.tenant, "owner_email": null, "locale": "ja", "time_zone": time_zone,
    });
    publish_and_wait_until_idle(project, message).await;
}

async fn publish_and_wait_until_idle(project: &Project, mut message: Value) {
    message["timestamp"] = json!(project.env.now().to_string());
    message["project_id"] = json!(project.id);
    project.env.publish_message(&message.to_string(), None);
    project.env.wait_until_idle().await;
}
