//! Edit permissions, concurrent edits, and pausing.

use axum::body::Body;
use futures_util::future::join_all;
use http::Request;
use serde_json::{Value, json};
use taskhook_rules::time::{DAY, MINUTE, SECOND};
use taskhook_tests::environment::{Project, TestEnvironment};
use tokio::time::sleep;

use super::{HOST, collect_field, extract_webhook_id, get_rejection, set_up_webhook, set_webhook_active};

async fn get_etag(project: &Project, webhook: &str) -> String {
    project.call_api(&format!("GET {webhook}"), json!(null)).await.headers["etag"].to_str().unwrap().to_owned()
}

#[tokio::test(start_paused = true)]
async fn etag_changes_with_writable_fields_but_not_health() {
    let (project, webhook) = set_up_webhook(500, json!({})).await;
    let project = project.with_claims(json!({"email": "me@tracker.test"}));
    let mut last = get_etag(&project, &webhook).await;
    project.publish_event("failing");
    sleep(MINUTE).await;
    assert!(project.get_json(&webhook).await["failing_since"].is_string());
    project.call_api_ok(&format!("PUT {webhook}"), project.get_json(&webhook).await).await;
    assert_eq!(get_etag(&project, &webhook).await, last);

    let edits = json!({
        "url": format!("https://{HOST}/new"), "secret": "new", "events": ["*"], "is_active": false, "description": "new",
        "filter": {"a": [1]}, "exclude": {"a": [2]}, "headers": {"X-A": "1"}, "format": "slack", "max_in_flight": 1,
        "rate_limit_per_minute": 7, "accept_redirect": true, "contact_email": "me@tracker.test",
    });
    for (field, value) in edits.as_object().unwrap() {
        let response =
            project.with_header("if-match", &last).call_api(&format!("PUT {webhook}"), json!({field: value})).await;
        let current = get_etag(&project, &webhook).await;
        assert!(
            response.status == 200 && response.headers["etag"] == current && current != last,
            "{field}: {response:?}"
        );
        last = current;
    }
}

#[tokio::test(start_paused = true)]
async fn only_first_concurrent_edit_with_same_etag_succeeds() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    project.env.infra.faults.lock().unwrap().max_latency = SECOND / 100;
    let put = format!("PUT {webhook}");
    let editor = project.with_header("if-match", &get_etag(&project, &webhook).await);
    let responses = join_all(["a", "b", "c"].map(|text| editor.call_api(&put, json!({"description": text})))).await;
    let (accepted, rejected): (Vec<_>, Vec<_>) = responses.iter().partition(|response| response.status == 200);
    assert!(
        accepted.len() == 1 && rejected.iter().all(|response| response.parse_json()["code"] == "changed_meanwhile")
    );
    assert_eq!(project.get_json(&webhook).await, accepted[0].parse_json());

    let current = get_etag(&project, &webhook).await;
    let bare = current.replace('"', "");
    let with_suffix = |suffix| format!("\"{bare}{suffix}\"");
    assert_eq!(project.with_header("if-match", &with_suffix("-other")).call_api(&put, json!({})).await.status, 412);
    let spellings = [format!("W/{current}"), format!("\"other\", {current}"), bare.clone(), "*".into()];
    for spelling in spellings.into_iter().chain(["-gzip", "-br", "-zstd"].map(with_suffix)) {
        project.with_header("if-match", &spelling).call_api_ok(&put, json!({})).await;
    }
}

#[tokio::test(start_paused = true)]
async fn cors_allows_idempotency_key_and_if_match_and_exposes_etag() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let preflight = Request::options("/webhooks").header("origin", "https://tracker.test");
    let preflight = preflight.header("access-control-request-method", "PUT").body(Body::empty()).unwrap();
    let allowed = project.env.send_request(preflight).await.headers["access-control-allow-headers"].clone();
    assert!(["idempotency-key", "if-match"].iter().all(|name| allowed.to_str().unwrap().contains(name)));
    let response =
        project.with_header("origin", "https://tracker.test").call_api(&format!("GET {webhook}"), json!(null)).await;
    assert_eq!(response.headers["access-control-expose-headers"], "etag");
}

#[tokio::test(start_paused = true)]
async fn read_only_token_is_rejected_except_for_get_and_preview() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let reader = project.with_claims(json!({"webhooks_access": "read"}));
    let document = taskhook_api::openapi::build_document();
    let mut rejected = 0;
    for (path, operations) in
        document["paths"].as_object().unwrap().iter().filter(|(path, _)| !path.starts_with("/pull"))
    {
        let path = path.replace("{id}", extract_webhook_id(&webhook)).replace("{did}", extract_webhook_id(&webhook));
        for method in operations.as_object().unwrap().keys().filter(|key| *key != "parameters") {
            let response = reader.call_api(&format!("{} {path}", method.to_uppercase()), json!({})).await;
            let only_reads = method == "get" || path.ends_with("/preview");
            assert_eq!(response.parse_json()["code"] != "read_only", only_reads, "{method} {path}");
            rejected += usize::from(response.status == 403);
        }
    }
    assert_eq!(rejected, 13);
}

#[tokio::test(start_paused = true)]
async fn contact_email_must_be_callers_verified_address() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let put = format!("PUT {webhook}");
    let own_contact = json!({"contact_email": "me@tracker.test"});
    for claims in [
        json!({}),
        json!({"email": "other@tracker.test"}),
        json!({"email": ["me@tracker.test"]}),
        json!({"email": "me@tracker.test", "email_verified": false}),
        json!({"email": "me@tracker.test", "email_verified": "false"}),
    ] {
        assert_eq!(get_rejection(&project.with_claims(claims), &put, own_contact.clone()).await, "422 invalid_fields");
    }
    let read = project
        .with_claims(json!({"email": "me@tracker.test", "email_verified": true}))
        .call_api_ok(&put, own_contact)
        .await;
    assert_eq!(project.call_api_ok(&put, read).await["contact_email"], "me@tracker.test");
}

#[tokio::test(start_paused = true)]
async fn pause_holds_new_events_for_30_days_without_mail() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let toggle = format!("POST {webhook}/toggle");
    let paused = project.call_api_ok(&toggle, json!({"is_active": false, "hold": true})).await;
    assert_eq!((&paused["is_holding"], &paused["deactivated_reason"]), (&json!(true), &json!("manual")));
    assert_eq!(project.call_api_ok(&toggle, json!({"is_active": false})).await, paused);
    for (wait, title) in [(30 * DAY - MINUTE, "kept"), (2 * MINUTE, "too late")] {
        sleep(wait).await;
        project.publish_event(title);
    }
    project.env.wait_until_idle().await;
    assert_eq!(project.get_json(&webhook).await["is_holding"], false);
    assert_eq!(collect_field(&project.list_deliveries(&webhook, "").await, "status"), json!(["held"]));

    set_webhook_active(&project, &webhook, true).await;
    project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
    project.env.wait_until_idle().await;
    assert!(matches!(&project.env.list_requests()[..], [request] if request.body.contains("kept")));
    assert!(project.env.infra.mailer.list_sent_mails().is_empty());
}

#[tokio::test(start_paused = true)]
async fn hold_on_inactive_webhook_changes_only_is_holding() {
    let (project, webhook) = set_up_webhook(200, json!({"is_active": false})).await;
    let toggle = format!("POST {webhook}/toggle");
    let inactive_webhook = project.get_json(&webhook).await;
    for body in [json!({"hold": true}), json!({"is_active": false, "hold": false})] {
        sleep(MINUTE).await;
        let mut expected = inactive_webhook.clone();
        expected["is_holding"] = body["hold"].clone();
        expected["updated_at"] = json!(project.env.now().to_utc());
        assert_eq!(project.call_api_ok(&toggle, body).await, expected);
    }
    assert_eq!(get_rejection(&project, &toggle, json!({"is_active": true, "hold": true})).await, "422 invalid_fields");
}

#[tokio::test(start_paused = true)]
async fn pull_webhook_has_generated_url_and_secret() {
    let project = TestEnvironment::without_faults().create_project();
    let created = project.call_api_ok("POST /webhooks", json!({"mode": "pull", "events": ["*"]})).await;
    let id = created["id"].as_str().unwrap();
    assert_eq!(created["url"], format!("https://webhooks.test/pull/{}/{id}", project.id));
    let read: Value = project.get_json(&format!("/webhooks/{id}")).await;
    for sent_back in [&created, &read] {
        assert_eq!(project.call_api_ok(&format!("PUT /webhooks/{id}"), sent_back.clone()).await, read);
    }
    let rotate = format!("POST /webhooks/{id}/rotate-secret");
    assert_eq!(
        get_rejection(&project, &rotate, json!({"overlap_seconds": 0, "secret": "mine"})).await,
        "422 invalid_fields"
    );
    assert_ne!(project.call_api_ok(&rotate, json!({"overlap_seconds": 0})).await["secret"], created["secret"]);
}
