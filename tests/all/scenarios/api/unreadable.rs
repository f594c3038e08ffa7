//! Items that are corrupt, or that a later release wrote. An unreadable item must not affect other items.

use serde_json::{Value, json};
use taskhook_rules::time::SECOND;
use taskhook_services::keys;
use taskhook_services::records::Contents;
use taskhook_tests::environment::{Project, TestEnvironment};
use tokio::time::sleep;

use super::{
    HOST, build_webhook_item_key, collect_field, extract_webhook_id, get_rejection, list_audit_actions, rewrite_item,
    rewrite_webhook, set_up_webhook,
};

/// Creates two webhooks: the first for the test to corrupt, and the second to stay intact.
async fn set_up_two_webhooks() -> (Project, [String; 2]) {
    let project = TestEnvironment::without_faults().create_project();
    project.env.set_response_status(HOST, 200);
    let corrupted = project.create_webhook("spoiled.test", json!({})).await;
    sleep(SECOND).await;
    let intact = project.create_webhook(HOST, json!({})).await;
    (project, [corrupted, intact])
}

async fn list_webhook_field(project: &Project, field: &str) -> Value {
    collect_field(project.get_json("/webhooks").await["items"].as_array().unwrap(), field)
}

async fn assert_only_unreadable_webhook_holds_events(project: &Project, webhook: &str) {
    project.publish_event("for both");
    project.env.wait_until_idle().await;
    assert_eq!((project.env.list_requests().len(), project.env.list_requests_to(HOST).len()), (1, 1));
    assert_eq!(collect_field(&project.list_deliveries(webhook, "").await, "held_reason"), json!(["unreadable"]));
}

async fn assert_webhook_allows_only_deletion(project: &Project, webhook: &str) {
    let changes =
        ["toggle", "rotate-secret", "test", "recover", "replay"].map(|action| format!("POST {webhook}/{action}"));
    for route in changes.into_iter().chain([format!("PUT {webhook}"), format!("DELETE {webhook}/recovery")]) {
        assert_eq!(get_rejection(project, &route, json!({})).await, "409 webhook_unreadable", "{route}");
    }
    sleep(SECOND).await;
    project.call_api_ok(&format!("DELETE {webhook}"), json!(null)).await;
    assert_eq!(list_webhook_field(project, "unreadable_fields").await, json!([[]]));
    assert_eq!(list_audit_actions(project).await[0], "deleted");
}

#[tokio::test(start_paused = true)]
async fn webhook_with_unknown_format_holds_events_and_masks_url() {
    let (project, [corrupted, _]) = set_up_two_webhooks().await;
    rewrite_webhook(&project, &corrupted, |doc| doc["settings"]["format"] = json!("pager")).await;
    assert_eq!(list_webhook_field(&project, "unreadable_fields").await, json!([["format"], []]));
    assert_eq!(project.get_json(&corrupted).await["url"], "https://spoiled.test/********");
    assert_only_unreadable_webhook_holds_events(&project, &corrupted).await;
    assert_webhook_allows_only_deletion(&project, &corrupted).await;
}

#[tokio::test(start_paused = true)]
async fn unreadable_destination_affects_one_webhook_and_wrong_key_affects_all() {
    let (project, [corrupted, intact]) = set_up_two_webhooks().await;
    rewrite_webhook(&project, &corrupted, |doc| doc["destination"] = json!("v2.from-a-later-release")).await;
    assert_eq!(list_webhook_field(&project, "unreadable_fields").await, json!([["destination"], []]));
    assert_eq!(project.get_json(&corrupted).await["url"], "********");
    assert_only_unreadable_webhook_holds_events(&project, &corrupted).await;
    assert_webhook_allows_only_deletion(&project, &corrupted).await;

    project.env.restart_with_key("another key");
    for route in ["GET /webhooks", "GET /audit", &format!("DELETE {intact}")] {
        assert_eq!(get_rejection(&project, route, json!(null)).await, "500 internal", "{route}");
    }
}

#[tokio::test(start_paused = true)]
async fn webhook_with_missing_options_receives_no_requests() {
    let (project, [corrupted, _]) = set_up_two_webhooks().await;
    project.call_api_ok(&format!("PUT {corrupted}"), json!({"format": "template", "template": ["{{event}}"]})).await;
    rewrite_webhook(&project, &corrupted, |doc| doc["destination"]["options"] = json!(7)).await;
    assert_eq!(list_webhook_field(&project, "unreadable_fields").await, json!([["options"], []]));
    assert_only_unreadable_webhook_holds_events(&project, &corrupted).await;
    assert_webhook_allows_only_deletion(&project, &corrupted).await;
}

#[tokio::test(start_paused = true)]
async fn corrupt_options_affect_only_their_webhook() {
    let (project, [corrupted, _]) = set_up_two_webhooks().await;
    project.call_api_ok(&format!("PUT {corrupted}"), json!({"format": "template", "template": ["{{event}}"]})).await;
    let key = project.env.infra.table.list_keys().into_iter().find(|key| key.sort.starts_with("options#")).unwrap();
    rewrite_item(&project, &key, |_| "not JSON".to_owned()).await;
    assert_eq!(list_webhook_field(&project, "unreadable_fields").await, json!([["options"], []]));
    assert_only_unreadable_webhook_holds_events(&project, &corrupted).await;
    assert_webhook_allows_only_deletion(&project, &corrupted).await;
}

#[tokio::test(start_paused = true)]
async fn non_json_item_is_omitted_and_never_overwritten() {
    let (project, [corrupted, intact]) = set_up_two_webhooks().await;
    let key = build_webhook_item_key(&project, &corrupted);
    rewrite_item(&project, &key, |_| "not JSON".to_owned()).await;
    assert_eq!(list_webhook_field(&project, "id").await, json!([extract_webhook_id(&intact)]));

    project.publish_event("for the neighbour");
    project.env.wait_until_idle().await;
    assert_eq!(project.env.list_requests_to(HOST).len(), 1);
    project.create_webhook(HOST, json!({})).await;
    assert_eq!(project.env.infra.table.get_item(&key).unwrap().doc, "not JSON");
}

#[tokio::test(start_paused = true)]
async fn unknown_fields_are_preserved_by_every_write() {
    let (project, webhook) = set_up_webhook(500, json!({})).await;
    let add_fields = |doc: &mut Value| {
        doc["region"] = json!({"name": "north"});
        doc["settings"]["priority"] = json!(3);
    };
    rewrite_webhook(&project, &webhook, add_fields).await;
    project.call_api_ok(&format!("PUT {webhook}"), json!({"description": "edited", "secret": "new"})).await;
    project.publish_event("fatal");
    project.env.wait_until_idle().await;
    assert_eq!(project.get_json(&webhook).await["deactivated_reason"], "failures");

    let doc: Value =
        project.env.infra.table.get_item(&build_webhook_item_key(&project, &webhook)).unwrap().doc.parse().unwrap();
    assert_eq!((&doc["region"]["name"], &doc["settings"]["priority"]), (&json!("north"), &json!(3)));
    assert_eq!(doc["settings"]["description"], "edited");
}

#[tokio::test(start_paused = true)]
async fn history_lists_unknown_event_and_omits_corrupt_record() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    for title in ["damaged", "renamed", "plain"] {
        project.publish_event(title);
        project.env.wait_until_idle().await;
    }
    let history = project.list_deliveries(&webhook, "").await;
    let key = |record: &Value| {
        keys::build_delivery_key(
            extract_webhook_id(&webhook).parse().unwrap(),
            record["id"].as_str().unwrap().parse().unwrap(),
        )
    };
    rewrite_item(&project, &key(&history[2]), |_| "not JSON".to_owned()).await;
    rewrite_item(&project, &key(&history[1]), |stored: Contents| stored.doc.replace("task.created", "task.teleported"))
        .await;
    assert_eq!(
        collect_field(&project.list_deliveries(&webhook, "").await, "event"),
        json!(["task.created", "task.teleported"])
    );

    project
        .call_api_ok(
            &format!("POST {webhook}/deliveries/{}/redeliver", history[1]["id"].as_str().unwrap()),
            json!(null),
        )
        .await;
    project.env.wait_until_idle().await;
    assert_eq!(project.env.list_requests().pop().unwrap().get_header("x-task-event"), "task.teleported");
}
