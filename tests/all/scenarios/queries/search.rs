//! Search parameters and the deliveries that they match.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use taskhook_rules::time::{DAY, HOUR, SECOND};
use taskhook_tests::environment::{Project, TestEnvironment};
use tokio::time::sleep;
use url::form_urlencoded::byte_serialize;
use uuid::Uuid;

use super::{fetch_all_items, fetch_pages, parse_time};
use crate::scenarios::{HOST, collect_field, set_up_webhook};

/// Publishes events a second apart, and returns their deliveries, oldest first.
async fn deliver_events(project: &Project, events: &[String]) -> Vec<Value> {
    for event in events {
        project.env.publish_message(event, None);
        sleep(SECOND).await;
    }
    fetch_all_items(project, "/deliveries?limit=100").await.into_iter().rev().collect()
}

#[tokio::test(start_paused = true)]
async fn search_matches_text_and_ids_in_short_and_long_payloads() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let events = [
        project.build_event("task.created", "請求書の Export").replace('請', r"\u8acb"),
        project.build_event("task.updated", &format!("{}ハ\u{3099}ク\u{3099} EXPORT", "長".repeat(80_000))),
        project.build_event("task.deleted", "50% + 税 & more"),
    ];
    let all = deliver_events(&project, &events).await;
    let get_uppercase_id = |index: usize, field: &str| all[index][field].as_str().unwrap().to_uppercase();

    for (text, expected) in [
        ("請求書の export", vec![0]),
        ("export", vec![1, 0]),
        ("バグ", vec![1]),
        ("50% + 税 &", vec![2]),
        (&get_uppercase_id(1, "id"), vec![1]),
        (&format!(" {}\n", get_uppercase_id(2, "event_id")), vec![2]),
        (&project.id.to_string().to_uppercase(), vec![2, 1, 0]),
        (" ", vec![2, 1, 0]),
        ("title", vec![]),
    ] {
        let expected: Value = expected.into_iter().map(|index: usize| all[index]["id"].clone()).collect();
        for owner in [webhook.as_str(), ""] {
            let list = format!("{owner}/deliveries?limit=1&q={}", String::from_iter(byte_serialize(text.as_bytes())));
            assert_eq!(collect_field(&fetch_all_items(&project, &list).await, "id"), expected, "{list}");
        }
    }
    assert_eq!(fetch_all_items(&project, "/deliveries?q=export&event=task.updated&status=succeeded").await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn since_and_until_accept_any_valid_timestamp() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let all = deliver_events(&project, &["a", "b", "c"].map(|title| project.build_event("task.created", title))).await;
    let middle = parse_time(&all[1]["created_at"]);
    let in_tokyo = (middle + 9 * HOUR).to_string().replace('Z', "");
    let just_after_middle = middle.to_string().replace('Z', "001Z");

    for (query, expected) in [
        (format!("since={middle}"), 2),
        (format!("until={middle}"), 1),
        (format!("since={middle}&until={middle}"), 0),
        (format!("since={just_after_middle}"), 1),
        (format!("until={just_after_middle}"), 2),
        (format!("since={in_tokyo}%2B09:00"), 2),
        (format!("since={in_tokyo}+09:00"), 2),
        (format!("since={in_tokyo}+0900"), 2),
        (format!("until={in_tokyo}+09"), 1),
        ("since=0000-01-01T00:00:00%2B12:00&until=9999-12-31T23:59:59.9999-12:00".into(), 3),
        ("since=9999-12-31T23:59:59.9999-12:00".into(), 0),
        ("until=1969-01-01T00:00:00Z".into(), 0),
        (format!("since={middle}&until={}", middle - DAY), 0),
    ] {
        let list = format!("{webhook}/deliveries?limit=1&{query}");
        assert_eq!(fetch_all_items(&project, &list).await.len(), expected, "{query}");
    }
}

#[tokio::test(start_paused = true)]
async fn last_page_searched_to_equals_since_or_retention_start() {
    let (project, _) = set_up_webhook(200, json!({})).await;
    let now = project.env.now();
    for (since, expected) in [(now - DAY, now - DAY), (now - 100 * DAY, now - 90 * DAY)] {
        assert_eq!(parse_time(&project.get_json(&format!("/deliveries?since={since}")).await["searched_to"]), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn invalid_search_returns_400_with_parameter_name() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    deliver_events(&project, &["a", "b"].map(|title| project.build_event("task.created", title))).await;
    let webhook_cursor =
        fetch_pages(&project, &format!("{webhook}/deliveries?limit=1")).await[0]["next_cursor"].clone();
    for (name, value) in [
        ("q", "x".repeat(201).as_str()),
        ("since", "yesterday"),
        ("since", "2026-05-27"),
        ("until", "2026-05-27+10:00:00"),
        ("cursor", webhook_cursor.as_str().unwrap()),
    ] {
        let response = project.call_api(&format!("GET /deliveries?{name}={value}"), json!(null)).await;
        assert!(response.status == 400 && response.text.contains(&format!("`{name}`")), "{response:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn accepts_release_1_cursor() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let all = deliver_events(&project, &["a", "b", "c"].map(|title| project.build_event("task.created", title))).await;
    let bytes = |field: &str| all[1][field].as_str().unwrap().parse::<Uuid>().unwrap().into_bytes();
    let cursor = BASE64_URL_SAFE_NO_PAD.encode([&[1][..], &bytes("webhook_id"), &bytes("id")].concat());
    let page = project.get_json(&format!("{webhook}/deliveries?cursor={cursor}")).await;
    assert_eq!(page["items"], json!([all[1], all[0]]));
}

#[tokio::test(start_paused = true)]
async fn search_excludes_other_projects_and_deleted_webhooks() {
    let env = TestEnvironment::without_faults();
    let (ours, theirs) = (env.create_project(), env.create_project());
    assert!(fetch_all_items(&ours, "/deliveries?q=secret").await.is_empty());
    let deleted = ours.create_webhook(HOST, json!({})).await;
    ours.create_webhook(HOST, json!({})).await;
    theirs.create_webhook(HOST, json!({})).await;
    assert_eq!(deliver_events(&ours, &[ours.build_event("task.created", "secret")]).await.len(), 2);

    ours.call_api_ok(&format!("DELETE {deleted}"), json!(null)).await;
    assert_eq!(fetch_all_items(&ours, "/deliveries?q=secret").await.len(), 1);
    assert!(fetch_all_items(&theirs, "/deliveries?q=secret").await.is_empty());
    deliver_events(&theirs, &[ours.build_event("project.deleted", "")]).await;
    assert_eq!(ours.call_api("GET /deliveries", json!(null)).await.status, 404);
}

#[tokio::test(start_paused = true)]
async fn payload_route_returns_exact_bytes() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let events = [1, 5000].map(|length| format!(" {}\r\n", project.build_event("task.created", &"長".repeat(length))));
    for (delivery, event) in deliver_events(&project, &events).await.iter().zip(events) {
        let route = format!("GET {webhook}/deliveries/{}/payload", delivery["id"].as_str().unwrap());
        let response = project.call_api(&route, json!(null)).await;
        assert_eq!(response.text, event);
        assert_eq!(response.headers["content-type"], "application/json");
        assert_eq!(project.env.create_project().call_api(&route, json!(null)).await.status, 404);
    }
}
