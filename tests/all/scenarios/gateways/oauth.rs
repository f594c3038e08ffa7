//! OAuth tokens: when they are fetched, and the errors that are reported when a fetch fails.

use serde_json::{Value, json};
use taskhook_rules::time::{MINUTE, SECOND};
use taskhook_tests::environment::{Project, REQUEST_TIMEOUT, TestEnvironment};
use tokio::time::sleep;

use super::{
    HOST, ISSUER, build_oauth_settings, get_validation_errors, issue_token, publish_and_get_first_attempt,
    set_up_webhook,
};

/// Creates an OAuth webhook whose receiver accepts only `first-token`, the token that the issuer returns.
async fn set_up_oauth_webhook() -> (Project, String) {
    let (project, webhook) = set_up_webhook(200, json!({"oauth": build_oauth_settings()})).await;
    change_token(&project.env, "first-token");
    (project, webhook)
}

/// Makes the issuer return `token`, and the receiver reject every other token.
fn change_token(env: &TestEnvironment, token: &str) {
    issue_token(env, token);
    let valid = format!("Bearer {token}");
    env.set_responder(
        HOST,
        Box::new(move |request| Some((if request.get_header("authorization") == valid { 200 } else { 401 }, None))),
    );
}

fn count_issuer_and_receiver_requests(project: &Project) -> [usize; 2] {
    [ISSUER, HOST].map(|host| project.env.list_requests_to(host).len())
}

async fn publish_ten_events(project: &Project) {
    (0..10).for_each(|number| project.publish_event(&number.to_string()));
    sleep(20 * SECOND).await;
}

fn get_error_code_and_cause(attempt: &Value) -> [&str; 2] {
    ["code", "cause"].map(|part| attempt["error"][part].as_str().unwrap())
}

#[tokio::test(start_paused = true)]
async fn token_is_cached_until_shortly_before_expiry() {
    let (project, _) = set_up_oauth_webhook().await;
    publish_ten_events(&project).await;
    sleep(58 * MINUTE).await;
    publish_ten_events(&project).await;
    assert_eq!(count_issuer_and_receiver_requests(&project), [1, 20]);
    sleep(30 * SECOND).await;
    publish_ten_events(&project).await;
    assert_eq!(count_issuer_and_receiver_requests(&project), [2, 30]);
}

#[tokio::test(start_paused = true)]
async fn revoked_token_is_refetched_once_without_failing_attempt() {
    let (project, webhook) = set_up_oauth_webhook().await;
    publish_ten_events(&project).await;
    change_token(&project.env, "second-token");
    publish_ten_events(&project).await;
    assert_eq!(count_issuer_and_receiver_requests(&project), [2, 30]);
    let history = project.list_deliveries(&webhook, "status=succeeded").await;
    assert!(history.len() == 20 && history.iter().all(|delivery| delivery["attempt"] == 1));
}

#[tokio::test(start_paused = true)]
async fn status_401_with_fresh_token_fails_attempt() {
    let (project, webhook) = set_up_oauth_webhook().await;
    project.env.set_response_status(HOST, 401);
    assert_eq!(publish_and_get_first_attempt(&project, &webhook, "one").await["status_code"], 401);
    assert_eq!(count_issuer_and_receiver_requests(&project), [1, 1]);
    sleep(20 * SECOND).await;
    assert_eq!(
        count_issuer_and_receiver_requests(&project),
        [2, 2],
        "the rejected token is discarded, so the retry starts with a new one"
    );
}

#[tokio::test(start_paused = true)]
async fn token_is_discarded_after_a_3xx_or_a_4xx_other_than_429() {
    for (status, accept_redirect, expected_token_requests) in [
        (302, false, 2),
        (400, false, 2),
        (403, false, 2),
        (404, false, 2),
        (302, true, 1),
        (429, false, 1),
        (503, false, 1),
    ] {
        let (project, _) =
            set_up_webhook(status, json!({"oauth": build_oauth_settings(), "accept_redirect": accept_redirect})).await;
        issue_token(&project.env, "first-token");
        for title in ["first", "second"] {
            project.publish_event(title);
            sleep(5 * SECOND).await;
        }
        assert_eq!(
            count_issuer_and_receiver_requests(&project),
            [expected_token_requests, 2],
            "{status}, accept_redirect={accept_redirect}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn token_stays_cached_while_other_webhooks_fill_the_options_cache() {
    let (project, _) = set_up_oauth_webhook().await;
    publish_ten_events(&project).await;
    for _ in 0..3 {
        let other_project = project.env.create_project();
        for _ in 0..45 {
            other_project
                .create_webhook("other.test", json!({"format": "template", "template": ["{{task.title}}"]}))
                .await;
        }
        other_project.publish_event("evicts options");
    }
    sleep(MINUTE).await;
    publish_ten_events(&project).await;
    assert_eq!(
        (count_issuer_and_receiver_requests(&project), project.env.list_requests_to("other.test").len()),
        ([1, 20], 135)
    );
}

#[tokio::test(start_paused = true)]
async fn token_is_not_reused_across_webhooks_or_settings() {
    let (project, webhook) = set_up_oauth_webhook().await;
    project.create_webhook(HOST, json!({"oauth": build_oauth_settings()})).await;
    publish_ten_events(&project).await;
    assert_eq!(count_issuer_and_receiver_requests(&project), [2, 20]);

    let mut oauth = build_oauth_settings();
    oauth["client_secret"] = json!("a-wrong-secret");
    project.call_api_ok(&format!("PUT {webhook}"), json!({"oauth": oauth})).await;
    project.env.set_response_status(ISSUER, 401);
    assert_eq!(
        get_error_code_and_cause(&publish_and_get_first_attempt(&project, &webhook, "one").await),
        ["http_status", "oauth"]
    );
    assert_eq!(count_issuer_and_receiver_requests(&project), [3, 21]);
}

#[tokio::test(start_paused = true)]
async fn hanging_token_endpoint_is_called_once_within_attempt_timeout() {
    let (project, webhook) = set_up_oauth_webhook().await;
    project.env.make_host_hang(ISSUER);
    publish_ten_events(&project).await;
    assert_eq!(count_issuer_and_receiver_requests(&project), [1, 0]);
    for delivery in project.list_deliveries(&webhook, "").await {
        assert_eq!(get_error_code_and_cause(&delivery["attempts"][0]), ["timeout", "oauth"]);
    }

    let (project, webhook) = set_up_oauth_webhook().await;
    project.env.set_response_latency(ISSUER, 10 * SECOND);
    project.env.set_response_latency(HOST, 10 * SECOND);
    let attempt = publish_and_get_first_attempt(&project, &webhook, "one").await;
    assert_eq!(get_error_code_and_cause(&attempt), ["timeout", "timeout"]);
    assert_eq!(attempt["duration_ms"], json!(REQUEST_TIMEOUT.as_millis()));
}

/// The error bodies are those of Cognito, Entra ID, Keycloak and Auth0.
#[tokio::test(start_paused = true)]
async fn token_rejection_message_suggests_fix() {
    for (status, body, code, advice) in [
        (400, r#"{"error":"invalid_client"}"#, "http_status", "secret is current"),
        (400, r#"{"error":"invalid_scope","error_codes":[70011]}"#, "http_status", "scope or the audience"),
        (401, r#"{"error":"unauthorized_client"}"#, "http_status", "Allow that grant for it, and check its secret"),
        (401, r#"{"error":"access_denied","error_description":"Unauthorized"}"#, "http_status", "secret is current"),
        (403, r#"{"error":"access_denied"}"#, "http_status", "scope or the audience"),
        (200, "<html>Sign in</html>", "http_status", "not a sign-in page"),
        (302, "", "redirect", "final token URL"),
    ] {
        let (project, webhook) = set_up_oauth_webhook().await;
        project.env.set_response_status(ISSUER, status);
        project.env.set_response_body(ISSUER, body);
        let attempt = publish_and_get_first_attempt(&project, &webhook, "one").await;
        assert_eq!(
            (get_error_code_and_cause(&attempt), count_issuer_and_receiver_requests(&project)),
            ([code, "oauth"], [1, 0])
        );
        assert!(attempt["error"]["message"].as_str().unwrap().contains(advice), "{attempt}");

        project.env.wait_until_idle().await;
        assert!(project.env.infra.mailer.list_sent_mails()[0].text.contains(advice), "{body}");
    }
}

#[tokio::test(start_paused = true)]
async fn rejects_invalid_oauth_settings() {
    let (project, webhook) = set_up_oauth_webhook().await;
    let route = format!("PUT {webhook}");
    for (member, value, code) in [
        ("token_url", json!("http://10.0.0.1/token"), "blocked_address"),
        ("token_url", json!("https://app:password@issuer.test/token"), "invalid_url"),
        ("token_url", json!("http://issuer.test/token"), "invalid_url"),
        ("client_id", json!(" "), "required"),
        ("scope", json!(["read"]), "wrong_type"),
        ("audience", json!("x".repeat(2049)), "too_long"),
        ("client_auth", json!("jwt"), "invalid_value"),
        ("scopes", json!("read"), "unknown_field"),
    ] {
        let mut oauth = build_oauth_settings();
        oauth[member] = value;
        assert_eq!(get_validation_errors(&project, &route, json!({"oauth": oauth})).await, [format!("oauth {code}")]);
    }
    for other in [json!({"headers": {"authorization": "Key 1"}}), json!({"url": format!("https://me:pw@{HOST}/")})] {
        assert_eq!(get_validation_errors(&project, &route, other).await, ["oauth authorization_conflict"]);
    }
}
