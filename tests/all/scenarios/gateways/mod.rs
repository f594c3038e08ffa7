//! OAuth, certificates and templates. This file covers their common behaviour, and each submodule covers one of them.

mod aborted_attempts;
mod certificates;
mod oauth;
mod templates;

use serde_json::{Value, json};
use taskhook_rules::time::{HOUR, MINUTE, SECOND};
use taskhook_tests::environment::{Project, TestEnvironment};
use tokio::time::sleep;

use super::api::support::{build_webhook_item_key, dump_table, extract_webhook_id, list_audit_entries};
use super::{HOST, set_up_webhook};
use crate::pki::Identity;

const ISSUER: &str = "issuer.test";

fn build_oauth_settings() -> Value {
    json!({"token_url": format!("https://{ISSUER}/token"), "client_id": "app", "client_secret": "the-client-secret"})
}

fn issue_token(env: &TestEnvironment, token: &str) {
    env.set_response_body(
        ISSUER,
        &json!({"access_token": token, "token_type": "Bearer", "expires_in": 3600}).to_string(),
    );
}

fn build_fields_with_all_options() -> Value {
    let Identity { certificate, key } = Identity::self_signed("taskhook.test", 2999);
    json!({
        "oauth": build_oauth_settings(),
        "tls": {"client_certificate": certificate.pem(), "client_key": key.serialize_pem()},
        "format": "template",
        "template": {"key": "{{$secrets.key}}", "title": "{{task.title}}"},
        "template_secrets": {"key": "the-template-secret"},
    })
}

/// Asserts that `route` rejects `body` with a 422, and returns each error as its field and code, such as `tls
/// too_long`.
async fn get_validation_errors(project: &Project, route: &str, body: Value) -> Vec<String> {
    let response = project.call_api(route, body).await;
    assert_eq!(response.status, 422, "{response:?}");
    let describe = |error: &Value| format!("{} {}", error["field"], error["code"]).replace('"', "");
    response.parse_json()["errors"].as_array().unwrap().iter().map(describe).collect()
}

/// Publishes an event, and returns its first attempt.
async fn publish_and_get_first_attempt(project: &Project, webhook: &str, title: &str) -> Value {
    project.publish_event(title);
    sleep(20 * SECOND).await;
    project.list_deliveries(webhook, "").await[0]["attempts"][0].clone()
}

#[tokio::test(start_paused = true)]
async fn secrets_are_masked_encrypted_and_survive_round_trip() {
    let fields = build_fields_with_all_options();
    let (project, webhook) = set_up_webhook(400, fields.clone()).await;
    issue_token(&project.env, "the-access-token");
    project.env.set_response_body(HOST, "No the-access-token, the-template-secret or the-client-secret here");
    assert_eq!(
        publish_and_get_first_attempt(&project, &webhook, "one").await["response_body"],
        "No ********, ******** or ******** here"
    );

    let before = project.call_api(&format!("GET {webhook}"), json!(null)).await;
    let after = project.call_api(&format!("PUT {webhook}"), before.parse_json()).await;
    assert_eq!((&after.text, &after.headers["etag"]), (&before.text, &before.headers["etag"]));

    let preview =
        project.call_api_once(&format!("POST {webhook}/preview"), project.build_event("task.created", "one")).await;
    assert_eq!(preview.parse_json()["body"], r#"{"key":"********","title":"one"}"#);
    let visible =
        [before.text, json!(list_audit_entries(&project, "").await).to_string(), dump_table(&project)].concat();
    let key_line = fields["tls"]["client_key"].as_str().unwrap().lines().nth(2).unwrap();
    for hidden in ["the-access-token", "the-template-secret", "the-client-secret", key_line] {
        assert!(!visible.contains(hidden), "{hidden}");
    }
}

#[tokio::test(start_paused = true)]
async fn changing_url_origin_requires_reentering_secrets() {
    let (project, webhook) = set_up_webhook(200, build_fields_with_all_options()).await;
    let (route, read) = (format!("PUT {webhook}"), project.get_json(&webhook).await);
    let expected_errors = ["oauth masked_value", "tls masked_value", "template_secrets masked_value"];
    for url in ["https://other.test/hook", "http://receiver.test/hook", "https://receiver.test:8443/hook"] {
        let mut whole = read.clone();
        whole["url"] = json!(url);
        assert_eq!(get_validation_errors(&project, &route, whole).await, expected_errors);
        assert_eq!(get_validation_errors(&project, &route, json!({"url": url})).await, expected_errors);
    }
    let mut oauth = read["oauth"].clone();
    oauth["token_url"] = json!("https://other.test/token");
    assert_eq!(get_validation_errors(&project, &route, json!({"oauth": oauth})).await[0], "oauth masked_value");
    oauth["client_secret"] = json!("typed-again");
    assert_eq!(get_validation_errors(&project, &route, json!({"oauth": oauth})).await, expected_errors[1..]);

    project.call_api_ok(&route, json!({"url": format!("https://{HOST}/another/path"), "oauth": null})).await;
    assert_eq!(get_validation_errors(&project, &route, json!({"oauth": oauth})).await, ["tls masked_value"]);
}

#[tokio::test(start_paused = true)]
async fn option_change_updates_etag_and_audit_trail() {
    let (project, webhook) = set_up_webhook(200, build_fields_with_all_options()).await;
    let mut tags = std::collections::BTreeSet::new();
    let mut oauth = build_oauth_settings();
    oauth["client_secret"] = json!("a-newer-secret");
    for (field, value) in [("oauth", oauth), ("tls", json!(null)), ("template_secrets", json!({"key": "newer"}))] {
        sleep(SECOND).await;
        assert!(
            tags.insert(
                project.call_api(&format!("PUT {webhook}"), json!({field: value})).await.headers["etag"].clone()
            )
        );
        assert_eq!(
            Vec::from_iter(list_audit_entries(&project, "").await[0]["changes"].as_object().unwrap().keys()),
            [field]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn pull_webhook_rejects_oauth_tls_and_template() {
    let project = TestEnvironment::without_faults().create_project();
    for (field, value) in build_fields_with_all_options().as_object().unwrap() {
        let body = json!({"mode": "pull", "events": ["*"], field: value});
        assert_eq!(get_validation_errors(&project, "POST /webhooks", body).await, [format!("{field} invalid_value")]);
    }
}

#[tokio::test(start_paused = true)]
async fn options_are_stored_separately_cached_and_purged_with_webhook() {
    let (project, webhook) = set_up_webhook(200, build_fields_with_all_options()).await;
    let infra = &project.env.infra;
    let plain = project.create_webhook(HOST, json!({"events": ["task.deleted"]})).await;
    let size = |webhook| infra.table.get_item(&build_webhook_item_key(&project, webhook)).unwrap().doc.len();
    assert!(size(&webhook) < size(&plain) + 100, "`ingest` reads this item for every batch");

    issue_token(&project.env, "the-access-token");
    let calls_for_one_event = async || {
        // After this delay, each measurement includes the sealing key check, which runs every 30 s.
        sleep(MINUTE).await;
        infra.journal.lock().unwrap().calls.clear();
        project.publish_event("one");
        project.env.wait_until_idle().await;
        infra.journal.lock().unwrap().calls.len()
    };
    let (cold, warm) = (calls_for_one_event().await, calls_for_one_event().await);
    project
        .call_api_ok(
            &format!("PUT {webhook}"),
            json!({"url": format!("https://{HOST}/"), "format": "json", "oauth": null, "tls": null}),
        )
        .await;
    assert_eq!([cold - 1, warm], [calls_for_one_event().await; 2]);

    project.call_api_ok(&format!("PUT {webhook}"), build_fields_with_all_options()).await;
    project.call_api_ok(&format!("DELETE {webhook}"), json!(null)).await;
    sleep(HOUR).await;
    assert!(!infra.table.list_keys().iter().any(|key| key.partition.contains(extract_webhook_id(&webhook))));
}
