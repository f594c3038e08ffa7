//! How a webhook's settings affect its requests, and what the history stores for a redirect.

use serde_json::json;

use super::{HOST, set_up_webhook};

#[tokio::test(start_paused = true)]
async fn custom_headers_are_sent_as_utf8_bytes() {
    let headers = json!({"X-Team": "開発部 😀", "X-Empty": "", "Accept": "text/plain", "X-Task-Queued-At": "mine"});
    let (project, _) = set_up_webhook(200, json!({"headers": headers})).await;
    project.publish_event("one");
    project.env.wait_until_idle().await;
    let sent = &project.env.list_requests()[0].headers;
    for (name, value) in headers.as_object().unwrap() {
        let values: Vec<_> = sent.get_all(name).iter().map(|value| value.as_bytes()).collect();
        assert_eq!(values, [value.as_str().unwrap().as_bytes()], "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn rejects_unescaped_delimiter_in_password_without_echoing_password() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    for password in ["2024#spring", "spring/2024", "2024?spring"] {
        let url = format!("https://deploy:{password}@hooks.test/in");
        let response = project.call_api(&format!("PUT {webhook}"), json!({"url": url})).await;
        assert_eq!(response.status, 422);
        assert!(response.text.contains("%23, %2F and %3F") && !response.text.contains("spring"), "{}", response.text);
    }
}

#[tokio::test(start_paused = true)]
async fn redirect_location_is_stored_without_credentials() {
    for (format, expected) in [("json", "https://moved.test/new"), ("slack", "https://moved.test")] {
        let (project, webhook) = set_up_webhook(301, json!({"format": format})).await;
        project.env.set_response_location(HOST, "//user:pass@moved.test/new?token=abc");
        project.publish_event("one");
        project.env.wait_until_idle().await;
        assert_eq!(project.list_deliveries(&webhook, "").await[0]["attempts"][0]["location"], expected);
    }
}
