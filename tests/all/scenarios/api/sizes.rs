//! The largest responses and items that the limits allow.

use lambda_http::Body;
use serde_json::{Value, json};
use taskhook_api_function::choose_shortest_encoding;
use taskhook_rules::time::SECOND;
use taskhook_tests::environment::{Project, TestEnvironment};
use tokio::time::sleep;

use super::{HOST, add_event_type, list_audit_entries, rewrite_webhook};
use crate::pki::Authority;

const MAX_LAMBDA_RESPONSE_BYTES: usize = 6_000_000;

/// Gets `path`, asserts that the gateway-encoded response fits Lambda's size limit, and returns the JSON body.
async fn get_json_within_size_limit(project: &Project, path: &str) -> Value {
    let response = project.call_api(&format!("GET {path}"), json!(null)).await;
    let encoded = serde_json::to_string(&choose_shortest_encoding(Body::Text(response.text.clone()))).unwrap();
    assert!(response.status == 200 && encoded.len() < MAX_LAMBDA_RESPONSE_BYTES, "{path}: {} bytes", encoded.len());
    response.parse_json()
}

/// Release 1 stored the number `1e15` with all its digits, so a 64 KiB request could expand to this filter.
fn build_largest_release_1_filter() -> Value {
    json!({"a": vec![1e15; 13_100]})
}

#[tokio::test(start_paused = true)]
async fn two_hundred_maximum_size_event_types_fit_one_response() {
    let project = TestEnvironment::without_faults().create_project();
    // A quotation mark takes two bytes in the message, and four once it is escaped again.
    let description = json!({"en": "\"".repeat(8_100)});
    for number in 0..200 {
        add_event_type(&project, json!({"name": format!("large.type_{number}"), "description": description}));
        sleep(SECOND / 10).await;
    }
    project.env.wait_until_idle().await;
    let list = get_json_within_size_limit(&project, "/event-types").await;
    assert_eq!(list["items"].as_array().unwrap().len(), 210);
    assert_eq!(list["items"][209]["description"], description["en"]);
}

#[tokio::test(start_paused = true)]
async fn maximum_filters_fit_one_response_and_release_1_filters_paginate() {
    let project = TestEnvironment::without_faults().create_project();
    let mut webhooks = Vec::new();
    for _ in 0..50 {
        webhooks.push(project.create_webhook(HOST, json!({"filter": {"a": ["\"".repeat(32_700)]}})).await);
        sleep(SECOND).await;
    }
    let list = get_json_within_size_limit(&project, "/webhooks").await;
    assert_eq!((list["items"].as_array().unwrap().len(), &list["next_cursor"]), (50, &json!(null)));

    let largest = build_largest_release_1_filter();
    for webhook in &webhooks[..20] {
        rewrite_webhook(&project, webhook, |doc| doc["settings"]["filter"] = largest.clone()).await;
    }
    let first = get_json_within_size_limit(&project, "/webhooks").await;
    let second =
        get_json_within_size_limit(&project, &format!("/webhooks?cursor={}", first["next_cursor"].as_str().unwrap()))
            .await;
    let items = [&first, &second].into_iter().flat_map(|page| page["items"].as_array().unwrap());
    assert_eq!(items.map(|item| format!("/webhooks/{}", item["id"].as_str().unwrap())).collect::<Vec<_>>(), webhooks);
    assert_eq!(second["next_cursor"], json!(null));
}

#[tokio::test(start_paused = true)]
async fn fifty_maximum_size_webhooks_fit_one_response() {
    let project = TestEnvironment::without_faults().create_project();
    let (authority, kib) = (Authority::new().to_pem(), |count: usize| "x".repeat(count * 1024));
    let long_url = format!("https://{HOST}/{}", "x".repeat(2000));
    let name = |number: usize| format!("{number:x<64}");
    let named_values = Value::from_iter((0..10).map(|number| (name(number), kib(2))));
    let edits = [
        json!({"filter": {"a": ["x".repeat(65_500)]}}),
        json!({"format": "template", "template": [&kib(16)[4..]], "template_secrets": named_values}),
        json!({
            "oauth": {"token_url": long_url, "client_id": kib(2), "client_secret": kib(2), "scope": kib(2), "audience": kib(2)},
            "tls": {"ca_certificates": authority.repeat(16 * 1024 / authority.len())},
        }),
    ];
    for _ in 0..50 {
        let webhook = project.create_webhook(HOST, json!({"description": "長".repeat(200)})).await;
        for edit in &edits {
            project.call_api_ok(&format!("PUT {webhook}"), edit.clone()).await;
        }
    }
    let list = get_json_within_size_limit(&project, "/webhooks").await;
    assert_eq!((list["items"].as_array().unwrap().len(), &list["next_cursor"]), (50, &json!(null)));
}

#[tokio::test(start_paused = true)]
async fn largest_change_fits_audit_entry_and_idempotency_record() {
    let project = TestEnvironment::without_faults().create_project();
    project.env.set_response_status(HOST, 200);
    let webhook = project.create_webhook(HOST, json!({})).await;
    project.publish_event(&"\"".repeat(130_000));
    project.env.wait_until_idle().await;
    let delivery = project.list_deliveries(&webhook, "").await[0]["id"].as_str().unwrap().to_owned();
    rewrite_webhook(&project, &webhook, |doc| doc["settings"]["filter"] = build_largest_release_1_filter()).await;

    let new_filter = json!({"a": ["x".repeat(65_000)]});
    for (route, body) in [
        (format!("POST {webhook}/deliveries/{delivery}/redeliver"), json!(null)),
        (format!("POST {webhook}/toggle"), json!(null)),
        (format!("PUT {webhook}"), json!({"filter": new_filter})),
    ] {
        sleep(5 * SECOND).await;
        let response = project.with_header("idempotency-key", &route).call_api_once(&route, body.to_string()).await;
        assert!(response.status < 300, "{route}: {response:?}");
    }
    let expected = json!({"from": build_largest_release_1_filter(), "to": new_filter});
    assert!(list_audit_entries(&project, "").await[0]["changes"]["filter"] == expected);
}
