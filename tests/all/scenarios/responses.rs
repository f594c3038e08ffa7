//! Responses whose body echoes a secret, contradicts the status code or requests a delay.

use serde_json::json;
use taskhook_rules::time::MINUTE;

use super::{HOST, collect_field, set_up_webhook};

#[tokio::test(start_paused = true)]
async fn history_masks_secrets_in_response_body_at_truncation_boundary() {
    let url = format!("https://{HOST}/hooks/key-in-the-path");
    let fields = json!({"url": url, "format": "mattermost", "headers": {"X-Key": "Bearer key-in-a-header"}});
    let (project, webhook) = set_up_webhook(400, fields).await;
    let padding = ".".repeat(2005);
    project.env.set_response_body(HOST, &format!("No \\/hooks\\/key-in-the-path{padding} or key-in-a-header here"));
    project.publish_event("one");
    project.env.wait_until_idle().await;

    let history = project.with_claims(json!({"webhooks_access": "read"})).list_deliveries(&webhook, "").await;
    assert_eq!(history[0]["attempts"][0]["response_body"], format!("No \\/hooks\\/********{padding} or ********"));
}

#[tokio::test(start_paused = true)]
async fn rejection_in_200_response_is_retried_mailed_and_recovered() {
    let (project, webhook) = set_up_webhook(200, json!({"format": "teams"})).await;
    project.env.set_response_body(HOST, "Webhook message delivery failed with error: HTTP error 403");
    project.publish_event("one");
    project.env.wait_until_idle().await;

    let delivery = &project.list_deliveries(&webhook, "").await[0];
    assert_eq!((&delivery["status"], &delivery["status_code"]), (&json!("failed"), &json!(200)));
    let error = &delivery["attempts"][4]["error"];
    assert_eq!((&error["code"], &error["cause"]), (&json!("http_status"), &json!("refused")));
    assert!(project.env.infra.mailer.list_sent_mails()[0].text.contains("did not post the message"));

    project.env.set_response_body(HOST, "1");
    super::set_webhook_active(&project, &webhook, true).await;
    project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
    project.env.wait_until_idle().await;
    assert_eq!(collect_field(&project.list_deliveries(&webhook, "").await, "status"), json!(["succeeded", "failed"]));
}

#[tokio::test(start_paused = true)]
async fn discord_retry_after_in_body_defers_retry() {
    let (project, _) = set_up_webhook(429, json!({"format": "discord"})).await;
    project.env.set_response_body(HOST, r#"{"message": "You are being rate limited.", "retry_after": 120.5}"#);
    project.publish_event("one");
    project.env.wait_until_idle().await;
    let requests = project.env.list_requests();
    assert!((2 * MINUTE..3 * MINUTE).contains(&requests[1].at.duration_since(requests[0].at)));
}

#[tokio::test(start_paused = true)]
async fn teams_requests_stay_within_bot_rate_limit() {
    let (project, _) = set_up_webhook(202, json!({"format": "teams"})).await;
    (0..60).for_each(|number| project.publish_event(&number.to_string()));
    project.env.wait_until_idle().await;
    let requests = project.env.list_requests();
    assert_eq!(requests.len(), 60);
    assert!(requests.windows(27).all(|window| window[26].at.duration_since(window[0].at) > 5 * MINUTE));
}
