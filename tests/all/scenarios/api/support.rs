//! Helpers shared by the API scenarios.

use serde_json::{Value, json};
use taskhook_rules::ids::ProjectId;
use taskhook_services::keys;
use taskhook_services::ports::{Expect, Item, Key, Table};
use taskhook_services::records::Contents;
use taskhook_tests::environment::Project;

pub fn extract_webhook_id(webhook_path: &str) -> &str {
    &webhook_path["/webhooks/".len()..]
}

/// Calls `route` with `body`, and returns the response's status and error code, such as `404 not_found`.
pub async fn get_rejection(project: &Project, route: &str, body: Value) -> String {
    let response = project.call_api(route, body).await;
    format!("{} {}", response.status, response.parse_json()["code"].as_str().unwrap_or_default())
}

/// Returns the audit entries that match `query`, from all pages.
pub async fn list_audit_entries(project: &Project, query: &str) -> Vec<Value> {
    project.list_all_items(&format!("/audit?{query}")).await
}

pub async fn list_audit_actions(project: &Project) -> Vec<Value> {
    list_audit_entries(project, "").await.into_iter().map(|entry| entry["action"].clone()).collect()
}

pub fn add_event_type(project: &Project, mut fields: Value) {
    fields["event"] = json!("event_type.updated");
    fields["timestamp"] = json!(project.env.now().to_string());
    project.env.publish_message(&fields.to_string(), None);
}

/// Returns every table item as text: all that is readable with table access but without the sealing key.
pub fn dump_table(project: &Project) -> String {
    let unpacked = |item: Item| format!("{:?} {:?} {:?}\n", item.key, item.index, Contents::from_item(item.clone()));
    project.env.infra.table.list_items().into_iter().map(unpacked).collect()
}

pub fn build_webhook_item_key(project: &Project, webhook: &str) -> Key {
    keys::build_webhook_key(ProjectId(project.id).into(), extract_webhook_id(webhook).parse().unwrap())
}

/// Applies `change` to the stored document of `webhook`, to simulate a write by another release.
pub async fn rewrite_webhook(project: &Project, webhook: &str, change: impl FnOnce(&mut Value)) {
    let new_doc = |stored: Contents| {
        let mut doc = stored.doc.parse().unwrap();
        change(&mut doc);
        doc.to_string()
    };
    rewrite_item(project, &build_webhook_item_key(project, webhook), new_doc).await;
}

/// Rewrites the item at `key` uncompressed, with the `doc` that `new_doc` returns.
pub async fn rewrite_item(project: &Project, key: &Key, new_doc: impl FnOnce(Contents) -> String) {
    let table = &project.env.infra.table;
    let item = table.get_item(key).unwrap();
    let contents = Contents::from_item(item.clone());
    let expect = Expect::Revision(item.revision);
    let rewritten =
        Item { version: 1, packed: None, payload: contents.payload.clone(), doc: new_doc(contents), ..item };
    table.put_item(rewritten, expect).await.unwrap();
}
