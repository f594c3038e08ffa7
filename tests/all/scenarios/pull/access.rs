//! Authentication and request validation of the pull route.

use serde_json::json;
use taskhook_rules::time::MINUTE;
use tokio::time::sleep;
use uuid::Uuid;

use super::Puller;
use crate::scenarios::{HOST, set_webhook_active};

#[tokio::test(start_paused = true)]
async fn every_unauthenticated_caller_gets_identical_401() {
    let puller = Puller::new().await;
    let Puller { project, webhook, url, secret } = &puller;
    let pushed = project.create_webhook(HOST, json!({"secret": secret})).await;
    let id = |webhook: &str| webhook["/webhooks/".len()..].to_owned();
    let with_url = |url: String| Puller { url, ..puller.clone() };
    let with_secret = |secret: String| Puller { secret, ..puller.clone() };

    let jwt_response = project.call_api(&format!("POST {url}"), json!(null)).await;
    assert_eq!(jwt_response.status, 401);
    set_webhook_active(project, webhook, false).await;
    for unauthorized_caller in [
        with_secret(String::new()),
        with_secret(secret[..secret.len() - 1].to_owned()),
        with_secret(secret.to_uppercase()),
        with_url(url.replace(&id(webhook), &id(&pushed))),
        with_url(url.replace(&id(webhook), &Uuid::nil().to_string())),
        with_url(url.replace(&id(webhook), "no-id")),
        with_url(url.replace(&project.id.to_string(), &Uuid::nil().to_string())),
    ] {
        assert_eq!(
            unauthorized_caller.send_pull_request(json!({"limit": 0})).await.text,
            jwt_response.text,
            "{}",
            unauthorized_caller.url
        );
    }
    assert_eq!(with_url(format!("{webhook}/test")).send_pull_request(json!(null)).await.status, 401);
    project.call_api_ok(&format!("DELETE {webhook}"), json!(null)).await;
    assert_eq!(puller.send_pull_request(json!(null)).await.text, jwt_response.text);
}

#[tokio::test(start_paused = true)]
async fn both_secrets_are_accepted_during_rotation_overlap() {
    let old = Puller::new().await;
    let rotated =
        old.project.call_api_ok(&format!("POST {}/rotate-secret", old.webhook), json!({"overlap_seconds": 60})).await;
    let new = Puller { secret: rotated["secret"].as_str().unwrap().to_owned(), ..old.clone() };
    for expected in [[200, 200], [401, 200]] {
        assert_eq!(
            [old.send_pull_request(json!({})).await.status, new.send_pull_request(json!({})).await.status],
            expected
        );
        sleep(MINUTE).await;
    }
}

#[tokio::test(start_paused = true)]
async fn pull_route_accepts_any_path_prefix() {
    let puller = Puller::new().await;
    for prefix in ["/v1", "/webhooks", "/pull"] {
        let url = puller.url.replace("/pull/", &format!("{prefix}/pull/"));
        assert_eq!(Puller { url, ..puller.clone() }.pull_items(json!({})).await, (Vec::new(), 5));
    }
}

#[tokio::test(start_paused = true)]
async fn invalid_request_reports_field_and_acknowledges_nothing() {
    let puller = Puller::new().await;
    puller.publish_events(1, "a").await;
    let ids = puller.list_delivery_field("id").await;
    for (body, field) in [
        (json!({"ack": ids, "limit": 0}), "limit"),
        (json!({"ack": ids, "limit": 101}), "limit"),
        (json!({"ack": vec![&ids[0]; 101]}), "ack"),
        (json!({"ack": ids[0]}), "ack"),
        (json!({"acks": ids}), "acks"),
    ] {
        assert_eq!(puller.send_pull_request(body).await.parse_json()["errors"][0]["field"], field);
    }
    assert_eq!(puller.list_delivery_field("status").await, json!(["pending"]));
}
