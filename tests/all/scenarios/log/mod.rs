//! The event log, and the features built on it: cancellation, erasure, and the replay of missing events.

mod cancelling;
mod entries;
mod erasing;
mod intake;
mod missing;
mod payload_erasure;
mod redrive;

use serde_json::{Value, json};
use taskhook_services::ports::{Attribute, Message};
use taskhook_tests::environment::{Project, QueueName};

use super::api::support::{dump_table, extract_webhook_id, get_rejection, list_audit_actions, rewrite_item};
use super::{HOST, collect_field, set_up_webhook, set_webhook_active};

async fn list_events(project: &Project, query: &str) -> Vec<Value> {
    project.list_all_items(&format!("/events?{query}")).await
}

/// Returns the API path of the newest event.
async fn get_newest_event_path(project: &Project) -> String {
    format!("/events/{}", expect_str(&list_events(project, "").await[0]["id"]))
}

/// Returns the API path of the newest delivery of `webhook`.
async fn get_newest_delivery_path(project: &Project, webhook: &str) -> String {
    format!("{webhook}/deliveries/{}", expect_str(&project.list_deliveries(webhook, "").await[0]["id"]))
}

async fn post_action(project: &Project, path: &str, action: &str) -> Value {
    project.call_api_ok(&format!("POST {path}/{action}"), json!(null)).await
}

fn publish_with_attributes(project: &Project, body: &str, attributes: &[(&str, &str)]) {
    let attributes =
        attributes.iter().map(|(name, value)| ((*name).to_owned(), Attribute::from_text(*value))).collect();
    project
        .env
        .infra
        .enqueue_message(QueueName::Events, Message { body: body.into(), attributes, ..Message::default() });
}

fn collect_titles(items: &[Value]) -> Vec<&str> {
    items.iter().map(|item| expect_str(&item["payload"]["task"]["title"])).collect()
}

fn expect_str(value: &Value) -> &str {
    value.as_str().unwrap()
}
