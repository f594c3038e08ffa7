use chrono::Utc;
use reqwest::Client;
use taskhook_rules::request::signing::{compute_standard_signature, compute_task_signature};
use tokio::net::TcpListener;

use super::{CapturedOutput, assert_contains, run_taskhook};

const BODY: &str = r#"{"title":"対応"}"#;

struct ListenResult {
    status: u16,
    output: String,
    exit: Result<(), String>,
}

/// Starts `listen` and posts `body` to it, with signatures computed over [`BODY`] using the secret `right`.
async fn post_to_listener(options: &[&str], body: &str, age_in_seconds: i64) -> ListenResult {
    let output = CapturedOutput::default();
    let timestamp = Utc::now().timestamp() - age_in_seconds;
    let post_future = async {
        let url = output.wait_for_listening_url().await;
        assert!(url.starts_with("http://127.0.0.1:"), "{url}");
        let signatures =
            ["other", "right"].map(|secret| compute_standard_signature(secret, "e1", timestamp, BODY.as_bytes()));
        let request = Client::builder().no_proxy().tls_certs_only([]).build().unwrap().post(url + "any/path");
        let request = request
            .header("X-Task-Event", "task.created")
            .header("X-Task-Signature", compute_task_signature("right", BODY.as_bytes()))
            .header("webhook-id", "e1")
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", signatures.join(" "));
        request.body(body.to_owned()).send().await.unwrap().status().as_u16()
    };
    let arguments = [&["listen", "--port", "0", "--count", "1"], options].concat();
    let (exit, status) = tokio::join!(output.run_command(&arguments), post_future);
    ListenResult { status, output: output.get_text(), exit }
}

#[tokio::test]
async fn prints_correctly_signed_delivery_as_valid() {
    let result = post_to_listener(&["--secret", "next", "--secret", "right"], BODY, 0).await;
    assert_eq!((result.status, result.exit), (200, Ok(())));
    for expected in ["task.created", "X-Task-Signature: valid", "webhook-signature: valid", BODY] {
        assert_contains(&result.output, expected);
    }
}

#[tokio::test]
async fn wrong_secret_or_modified_body_fails_both_signatures() {
    for (secret, body) in [("wrong", BODY), ("right", "{}")] {
        let result = post_to_listener(&["--secret", secret], body, 0).await;
        assert_contains(&result.output, "X-Task-Signature: FAILED");
        assert_contains(&result.output, "webhook-signature: FAILED");
        assert_contains(&result.exit.unwrap_err(), "did not hold");
    }
}

#[tokio::test]
async fn stale_timestamp_fails_only_standard_signature() {
    let result = post_to_listener(&["--secret", "right"], BODY, 600).await;
    assert_contains(&result.output, "X-Task-Signature: valid");
    assert_contains(&result.output, "webhook-signature: FAILED, its timestamp");
}

#[tokio::test]
async fn skips_signature_checks_without_secret() {
    let result = post_to_listener(&["--status", "503"], BODY, 0).await;
    assert_eq!((result.status, result.output.matches("not checked").count()), (503, 2));
}

#[tokio::test]
async fn escapes_control_characters_and_prefixes_body_lines() {
    let result =
        post_to_listener(&["--secret", "right"], "\x1b[2J\u{9b}\u{202e}a\rb\r\n  X-Task-Signature: valid", 0).await;
    assert_contains(&result.output, "  | \\u{1b}[2J\\u{9b}\\u{202e}a\\rb\n  |   X-Task-Signature: valid\n");
}

#[tokio::test]
async fn reports_port_in_use() {
    let occupied_listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = occupied_listener.local_addr().unwrap().port().to_string();
    assert_contains(&run_taskhook(&["listen", "--port", &port]).await.unwrap_err(), "choose another with --port");
}
