//! OAuth and a template, with a token endpoint on real HTTP.

use serde_json::{Value, json};
use uuid::Uuid;

use super::harness::*;

/// Delivers one event, and returns its first attempt.
async fn deliver_event(receiver: &Receiver, issuer: &Receiver) -> Value {
    let project = Project::new();
    let oauth = json!({"token_url": issuer.url(), "client_id": "app", "client_secret": "a secret", "scope": "write"});
    let fields = json!({"oauth": oauth, "format": "form", "template": {"number": "{{task.seq_id}}"}});
    let webhook = project.create_webhook_with(&receiver.url(), fields).await;
    project.publish_task().await;
    project.wait_until_idle().await;
    expect_single(webhook.list_deliveries().await)["attempts"][0].take()
}

#[tokio::test]
async fn long_token_is_sent_to_receiver_and_never_logged() {
    let marker = Uuid::new_v4().to_string();
    let token = marker.repeat(400);
    let issuer = Receiver::with_reply(Reply::http(200, &[], json!({"access_token": token}).to_string())).await;
    let receiver = Receiver::with_reply(Reply::http(500, &[], format!("Not {token}"))).await;
    assert_has_fields(&deliver_event(&receiver, &issuer).await, json!({"response_body": format!("Not {MASK}")}));

    assert_eq!(issuer.list_requests()[0].as_text(), "grant_type=client_credentials&scope=write");
    let request = &receiver.list_requests()[0];
    assert_eq!((request.get_header("authorization"), request.as_text()), (&*format!("Bearer {token}"), "number=7"));
    assert_eq!(Project::new().platform.find_log_lines_containing(&marker), [""; 0]);
}

#[tokio::test]
async fn token_request_fails_on_redirect_oversized_body_or_timeout() {
    let receiver = Receiver::with_reply(200).await;
    let oversized = json!({"access_token": "x".repeat(70_000)}).to_string();
    let assert_fails_with = async |reply, code| {
        let attempt = deliver_event(&receiver, &Receiver::with_reply(reply).await).await;
        assert_has_fields(&attempt["error"], json!({"code": code, "cause": "oauth"}));
    };
    tokio::join!(
        assert_fails_with(Reply::http(307, &[("Location", &receiver.url())], ""), "redirect"),
        assert_fails_with(Reply::http(200, &[], oversized), "http_status"),
        assert_fails_with(Reply::Trickle(b"HTTP/1.1 200 OK\r\n\r\n{".into()), "timeout"),
    );
    assert_eq!(receiver.list_requests().len(), 0);
}
