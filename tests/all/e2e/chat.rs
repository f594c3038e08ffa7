//! Chat formats, from the saved webhook to the request.

use serde_json::json;

use super::harness::{signatures::assert_signed, *};

#[tokio::test]
async fn slack_message_escapes_title() {
    let message = deliver_chat_message("slack", "<!here> R&D 予算").await.parse_json();
    let visible = expect_str(&message["text"]).replace('\u{200b}', "");
    assert!(visible.contains("&lt;!here&gt; R&amp;D 予算"), "{message}");
}

#[tokio::test]
async fn discord_message_is_truncated_and_disables_mentions() {
    let request = deliver_chat_message("discord", &format!("@here {}", "語".repeat(7000))).await;
    assert_eq!(request.target, "/hook/T0/credential?wait=true");
    assert_eq!(request.parse_json()["allowed_mentions"], json!({"parse": []}));
    assert!((1..2000).contains(&request.as_text().matches('語').count()));
}

#[tokio::test]
async fn teams_message_is_adaptive_card() {
    let message = deliver_chat_message("teams", "Plan the launch").await.parse_json();
    assert_eq!(message["type"], "message");
    assert_eq!(message["attachments"][0]["content"]["type"], "AdaptiveCard");
    assert!(message.to_string().contains("Plan the launch"), "{message}");
}

#[tokio::test]
async fn message_uses_tenant_locale() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    project.create_webhook_with(&receiver.url(), json!({"format": "slack"})).await;
    for locale in ["ja", "en"] {
        project.update_tenant(json!({"owner_email": "owner@example.com", "locale": locale})).await;
        project.publish_event(project.build_task_event("Plain")).await;
        project.wait_until_idle().await;
    }

    let [japanese, english] = receiver.list_requests().try_into().unwrap();
    assert!(japanese.as_text().contains("タスク"), "{}", japanese.as_text());
    assert!(!english.as_text().contains("タスク"), "{}", english.as_text());
}

/// Delivers a task with `title` in `format`, asserts the properties common to all formats, and returns the request.
async fn deliver_chat_message(format: &str, title: &str) -> Request {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let webhook =
        project.create_webhook_with(&format!("{}/T0/credential", receiver.url()), json!({"format": format})).await;
    let fetched = webhook.get_settings().await;
    assert!(!fetched.to_string().contains("credential"), "{fetched}");
    assert_eq!(fetched["rate_limit_per_minute"], if format == "teams" { 5 } else { 30 });
    webhook.update_settings(fetched).await;
    project.publish_event(project.build_task_event(title)).await;
    project.wait_until_idle().await;

    let request = expect_single(receiver.list_requests());
    assert!(request.target.starts_with("/hook/T0/credential"));
    let link = format!("{}/tenants/{}/projects/{}", project.stack.app_url, project.tenant_id, project.id);
    assert!(request.as_text().contains(&link), "{}", request.as_text());
    assert_signed(&request, SECRET);
    assert_eq!(expect_single(webhook.list_deliveries().await)["payload"]["task"]["title"], title);
    request
}
