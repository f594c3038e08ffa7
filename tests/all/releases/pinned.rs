//! Tests against fixtures of every kind of item, message and API response, from release 2 onwards.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use taskhook_tests::environment::Project;

use super::compatibility::find_breaking_changes;
use super::outcome::Outcome;
use super::pin::{ISSUER, TOKEN};
use super::snapshot::{Backlog, create_environment_at, restore_backlog, restore_table};
use super::{DELETED_PROJECT, NEW_TENANT, PROJECT, TENANT, load_fixture};

const RELEASES: [&str; 2] = ["v2", "v3"];
const V2_REPLAYING_WEBHOOK_ID: &str = "3c7a0459-182c-4b3b-b896-df387793000c";

/// Restores the table of `release`. The returned backlog is not yet enqueued.
async fn restore_release(release: &str) -> (Project, Backlog) {
    let backlog: Backlog = load_fixture(&format!("{release}/backlog.json"));
    let env = create_environment_at(backlog.saved_at).await;
    restore_table(&env, load_fixture(&format!("{release}/items.json"))).await;
    (env.create_project_with_ids(TENANT, PROJECT), backlog)
}

#[tokio::test(start_paused = true)]
async fn stored_items_produce_compatible_responses() {
    for release in RELEASES {
        let (project, _) = restore_release(release).await;
        for (path, mut released) in load_fixture::<BTreeMap<String, Value>>(&format!("{release}/answers.json")) {
            // Release 2 wrongly counted a replay's unsent deliveries against the webhook's health.
            if release == "v2" && path == format!("/webhooks/{V2_REPLAYING_WEBHOOK_ID}/health") {
                released["state"] = json!("healthy");
            }
            assert_eq!(find_breaking_changes(&released, &project.get_json(&path).await, &path), [""; 0], "{release}");
        }
        let event_types = project.get_json("/event-types").await;
        assert!(event_types["items"].as_array().unwrap().iter().any(|item| item["name"] == "task.moved"));
        let deleted = project.env.create_project_with_ids(TENANT, DELETED_PROJECT);
        assert_eq!(deleted.call_api("GET /webhooks", Value::Null).await.status, 404);
    }
}

#[tokio::test(start_paused = true)]
async fn tenant_scoped_items_produce_compatible_responses() {
    let (project, _) = restore_release("v3").await;
    let tenant = project.env.create_project_with_ids(NEW_TENANT, PROJECT).as_tenant();
    for (path, released) in load_fixture::<BTreeMap<String, Value>>("v3/tenant-answers.json") {
        assert_eq!(find_breaking_changes(&released, &tenant.get_json(&path).await, &path), [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn queued_and_scheduled_work_has_same_outcome() {
    for release in RELEASES {
        let (project, backlog) = restore_release(release).await;
        project.env.set_response_body(ISSUER, TOKEN);
        restore_backlog(&project.env, &backlog).await;
        // The idempotency key is already used, so this duplicate event has no effect.
        project.env.publish_message(&project.build_event("task.moved", "keyed"), Some("key"));
        assert_eq!(Outcome::run_remaining_work(&project.env).await, load_fixture(&format!("{release}/outcome.json")));
    }
}

#[tokio::test(start_paused = true)]
async fn stored_idempotency_record_prevents_repeated_execution() {
    for release in RELEASES {
        let (project, _) = restore_release(release).await;
        let before = project.get_json("/webhooks").await;
        let keyed = project.with_header("idempotency-key", "pinned");
        let path = keyed.create_webhook("keyed.test", json!({"events": ["task.created"]})).await;
        assert_eq!(project.get_json(&path).await["url"], "https://keyed.test/hook");
        assert_eq!(project.get_json("/webhooks").await, before);
    }
}

#[test]
fn openapi_document_is_backward_compatible() {
    for release in RELEASES {
        let released = load_fixture(&format!("{release}/openapi.json"));
        assert_eq!(
            find_breaking_changes(&released, &taskhook_api::openapi::build_document(), "/openapi.json"),
            [""; 0],
            "{release}"
        );
    }
}
