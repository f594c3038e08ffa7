//! Reading the history from the real table.

use std::collections::HashSet;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use super::harness::*;

#[tokio::test]
async fn pagination_returns_each_delivery_once_with_any_limit_or_filter() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let webhook = project.create_webhook_with(&receiver.url(), json!({"events": ["*"]})).await;
    project.platform.send_events(&vec![project.build_event("sprint.started", json!({})); 4]).await;
    project.wait_until_idle().await;
    project.publish_tasks(40).await;
    project.wait_until_idle().await;

    let all = webhook.list_deliveries().await;
    assert_eq!(all.iter().map(|delivery| expect_str(&delivery["id"])).collect::<HashSet<_>>().len(), 44);
    assert!(all.iter().rev().map(parse_created_at).is_sorted());
    assert_eq!(webhook.query_deliveries("limit=11").await, all);
    assert_eq!(webhook.query_deliveries("status=succeeded").await, all);
    assert_eq!(webhook.query_deliveries("event=sprint.started&limit=3").await, all[40..]);
    assert_eq!(webhook.query_deliveries("status=failed").await.len(), 0);
    assert_eq!(expect_array(&webhook.get("deliveries").await.parse_json()["items"]), &all[..25]);
}

/// Lambda limits a response to 6 MB.
#[tokio::test]
async fn page_of_large_events_is_truncated_to_response_limit() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let webhook = project.create_webhook(&receiver.url()).await;
    for sent_count in 1..=14 {
        project.publish_event(project.build_task_event(&"\"".repeat(125_000))).await;
        receiver.wait_for_requests(sent_count).await;
    }
    project.wait_until_idle().await;

    let page = webhook.get("deliveries?limit=100").await;
    let lambda_response = json!({"body": page.expect_status(200).as_text()}).to_string();
    assert!(lambda_response.len() < 6_000_000, "{} bytes", lambda_response.len());
    assert_eq!(webhook.list_deliveries().await.len(), 14);
}

#[tokio::test]
async fn delivery_ttl_is_90_days() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let webhook = project.create_webhook(&receiver.url()).await;
    project.publish_task().await;
    project.wait_until_idle().await;

    let delivery = expect_single(webhook.list_deliveries().await);
    let item = expect_single(project.platform.find_items_containing(expect_str(&delivery["id"])).await);
    let expiry = DateTime::from_timestamp(item.expires.unwrap(), 0).unwrap();
    assert!((expiry - parse_created_at(&delivery) - TimeDelta::days(90)).abs() <= TimeDelta::seconds(1), "{expiry}");
}

fn parse_created_at(delivery: &Value) -> DateTime<Utc> {
    expect_str(&delivery["created_at"]).parse().unwrap()
}
