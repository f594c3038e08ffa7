//! Receivers that send unusual responses, or no response.

use std::{net::TcpListener, time::Duration};

use serde_json::{Value, json};
use tokio::net::TcpSocket;

use super::harness::*;

#[tokio::test]
async fn redirect_fails_attempt_and_is_not_followed() {
    let redirect_target = Receiver::with_reply(200).await;
    for status in [302, 308] {
        let attempt = capture_failed_attempt(Reply::http(status, &[("Location", &redirect_target.url())], "")).await;
        assert_eq!((&attempt["status_code"], &attempt["error"]["code"]), (&json!(status), &json!("redirect")));
    }
    assert_eq!(redirect_target.list_requests().len(), 0);
}

#[tokio::test]
async fn missing_response_is_timeout_error() {
    let attempt = capture_failed_attempt(Reply::Hang).await;
    assert_transport_error(&attempt, "timeout", "timeout");
    assert!((REQUEST_TIMEOUT * 9 / 10..REQUEST_TIMEOUT * 2).contains(&get_attempt_duration(&attempt)), "{attempt}");
}

#[tokio::test]
async fn connection_reset_is_connection_error() {
    assert_transport_error(&capture_failed_attempt(Reply::Reset).await, "connection", "connection_closed");
}

#[tokio::test]
async fn non_http_response_is_connection_error() {
    let greeting = Reply::Bytes(b"220 mail.example.com ESMTP\r\n".into());
    assert_transport_error(&capture_failed_attempt(greeting).await, "connection", "invalid_response");
}

#[tokio::test]
async fn closed_port_fails_after_five_attempts() {
    // A bound socket that is not listening refuses connections, and its port cannot be assigned to another test.
    let reserved_socket = TcpSocket::new_v4().unwrap();
    reserved_socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let delivery = deliver_event_to(&format!("http://{}/", reserved_socket.local_addr().unwrap())).await;

    assert_has_fields(&delivery, json!({"status": "failed", "attempt": 5, "status_code": null}));
    expect_array(&delivery["attempts"])
        .iter()
        .for_each(|attempt| assert_transport_error(attempt, "connection", "connection_refused"));
}

#[tokio::test]
async fn https_to_plaintext_port_is_tls_error() {
    let receiver = Receiver::with_reply(200).await;
    let delivery = deliver_event_to(&format!("https://{}/", receiver.address())).await;

    assert_has_fields(&delivery, json!({"status": "failed", "attempt": 5}));
    assert_transport_error(&delivery["attempts"][0], "tls", "tls_handshake");
}

#[tokio::test]
async fn status_200_succeeds_regardless_of_body() {
    let head = b"HTTP/1.1 200 OK\r\nContent-Length: 90000\r\nServer: M\xfcller\r\n\r\n".as_slice();
    let binary = Reply::Bytes([head, &[0x89, b'P', b'N', b'G', 0, 0xff].repeat(15_000)].concat());
    let truncated = Reply::Bytes([head, b"half a sent"].concat());
    for reply in [binary, truncated, Reply::Trickle(head.into())] {
        let receiver = Receiver::with_reply(reply).await;
        let delivery = deliver_event_to(&receiver.url()).await;

        assert_has_fields(&delivery, json!({"status": "succeeded", "attempt": 1, "status_code": 200}));
        assert!(get_attempt_duration(&delivery["attempts"][0]) < 2 * REQUEST_TIMEOUT);
        assert_eq!(receiver.list_requests().len(), 1);
    }
}

#[tokio::test]
async fn error_body_is_decoded_with_declared_charset() {
    let shift_jis = b"\x8f\xe1\x8a\x51\x92\x86";
    let reply = Reply::http(503, &[("Content-Type", "text/html; charset=Shift_JIS")], shift_jis);
    assert_has_fields(&capture_failed_attempt(reply).await, json!({"status_code": 503, "response_body": "障害中"}));
}

#[tokio::test]
async fn large_responses_to_large_event_are_truncated_in_history() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(Reply::http(500, &[], "\"".repeat(3 << 20))).await);
    let webhook = project.create_webhook(&receiver.url()).await;
    project.publish_event(project.build_task_event(&"長".repeat(87_000))).await;
    project.wait_until_idle().await;

    let delivery = expect_single(webhook.query_deliveries("status=failed").await);
    assert_eq!(pluck_field(expect_array(&delivery["attempts"]), "response_body"), json!(vec!["\"".repeat(2048); 5]));
    assert_eq!(receiver.list_requests().len(), 5);
}

#[tokio::test]
async fn rejects_saving_blocked_address_in_any_notation() {
    let (project, allowed) = (Project::new(), Receiver::with_reply(200).await);
    let webhook = project.create_webhook(&allowed.url()).await;
    let blocked_listener = TcpListener::bind("127.0.0.3:0").unwrap();
    let port = blocked_listener.local_addr().unwrap().port();

    for host in ["127.0.0.3", "127.3", "0177.0.0.3", "0x7f000003", "2130706435", "[::ffff:7f00:3]", "１２７.０.０.３"]
    {
        let fields = json!({"url": format!("http://{host}:{port}/"), "events": ["*"]});
        assert_eq!(
            project.api.post("/webhooks", fields.clone()).await.expect_invalid_fields(),
            json!(["url"]),
            "{host}"
        );
        assert_eq!(project.api.put(&webhook.path, fields).await.expect_invalid_fields(), json!(["url"]), "{host}");
    }
}

async fn deliver_event_to(url: &str) -> Value {
    let project = Project::new();
    let webhook = project.create_webhook(url).await;
    project.publish_task().await;
    project.wait_until_idle().await;
    expect_single(webhook.list_deliveries().await)
}

/// Responds to the first attempt with `reply`, asserts that a second attempt succeeds, and returns the first attempt's
/// record.
async fn capture_failed_attempt(reply: Reply) -> Value {
    let script =
        move |request: &Request| if request.get_header("x-task-attempt") == "1" { reply.clone() } else { 200.into() };
    let receiver = Receiver::with_script(script).await;
    let mut delivery = deliver_event_to(&receiver.url()).await;
    assert_has_fields(&delivery, json!({"status": "succeeded", "attempt": 2}));
    delivery["attempts"][0].take()
}

#[track_caller]
fn assert_transport_error(attempt: &Value, code: &str, cause: &str) {
    assert_has_fields(attempt, json!({"status_code": null}));
    assert_has_fields(&attempt["error"], json!({"code": code, "cause": cause}));
    assert!(!expect_str(&attempt["error"]["message"]).is_empty());
}

fn get_attempt_duration(attempt: &Value) -> Duration {
    Duration::from_millis(attempt["duration_ms"].as_u64().unwrap())
}
