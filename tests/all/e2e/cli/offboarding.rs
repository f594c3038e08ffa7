//! `export` and `erase`, which offboard a tenant.

use serde_json::{Value, json};

use super::run_taskhook_json;
use crate::cli::{assert_contains, run_taskhook};
use crate::e2e::harness::*;

const UNUSED_URL: &str = "http://127.0.0.1/unused";

#[tokio::test]
async fn export_matches_api_and_omits_secrets() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let url = receiver.url().replace("//", "//user:password-1@");
    let webhook = project.create_webhook_with(&url, json!({"headers": {"X-Key": "header-value"}})).await;
    Project::new().create_webhook(UNUSED_URL).await;
    // These events exceed one page, and the last event's JSON spans several lines.
    for _ in 0..9 {
        project.publish_event(project.build_task_event(&"長".repeat(80_000))).await;
    }
    project.publish_event(project.build_task_event("two\nlines").replace(",\"", ",\r\n  \"")).await;
    project.wait_until_idle().await;

    let lines = run_taskhook_json(&["export", "--tenant", &project.tenant_id]).await;
    let filter_by_type = |kind: &str| -> Vec<Value> {
        lines.iter().filter(|line| line["type"] == kind).map(|line| line["data"].clone()).collect()
    };
    assert_eq!(filter_by_type("webhook"), [webhook.get_settings().await]);
    assert_eq!(filter_by_type("delivery").len(), 10);
    assert!(filter_by_type("delivery") == webhook.list_deliveries().await);
    assert_eq!(filter_by_type("event").len(), 10);
    assert_eq!(filter_by_type("audit_entry"), expect_array(&project.api.get("/audit").await.parse_json()["items"]));

    let project_export = run_taskhook(&["export", "--project", &project.id]).await.unwrap();
    assert_eq!(project_export.lines().count(), lines.len());
    for secret in [SECRET, "password-1", "header-value"] {
        assert!(!project_export.contains(secret));
    }
    assert_contains(
        &run_taskhook(&["export", "--project", &project.tenant_id]).await.unwrap_err(),
        "nothing to export",
    );
}

#[tokio::test]
async fn erase_previews_then_leaves_only_markers() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let tenant = project.tenant_id.as_str();
    let webhook = project.create_webhook(&receiver.url()).await;
    project.update_tenant(json!({"owner_email": "leaving@example.com"})).await;
    project.publish_task().await;
    let invalid_event = project.publish_event(project.build_event("task.invented", json!({}))).await;
    let is_dead_letter = async || {
        project.platform.list_event_dead_letters().await.iter().any(|dead_letter| dead_letter.body == invalid_event)
    };
    wait_until("the event is a dead letter", &is_dead_letter).await;
    let moved_in = Project::new();
    moved_in.move_to(tenant).await;
    let moved_out = Project::in_tenant(tenant);
    let retained_webhook = moved_out.create_webhook(UNUSED_URL).await;
    moved_out.move_to(&Project::new().tenant_id).await;
    // Delete last. Otherwise each step above would wait for the deleted webhook's final purge.
    let emptied = Project::in_tenant(tenant);
    emptied.api.delete(&emptied.create_webhook(UNUSED_URL).await.path).await.expect_status(204);

    let preview = expect_single(run_taskhook_json(&["erase", "--tenant", tenant]).await);
    let erased_projects = [&project, &emptied, &moved_in];
    assert_eq!(
        pluck_field(expect_array(&preview["projects"]), "id"),
        json!(sort_strings(erased_projects.map(|project| &project.id)))
    );
    assert_has_fields(&preview, json!({"is_erased": false, "has_owner": true, "dead_letters": 1}));
    assert_eq!(webhook.get_settings().await["is_active"], true);

    let stdout = run_taskhook(&["erase", "--tenant", tenant, "--yes"]).await.unwrap();
    for expected in [&format!("Erased project {}", project.id), "Erased the owner", "Erased 1 dead letters"] {
        assert_contains(&stdout, expected);
    }
    assert_contains(&stdout.to_lowercase(), "backups");
    assert!(!is_dead_letter().await);
    project.api.get("/webhooks").await.expect_problem(404);
    for project in erased_projects {
        project.wait_until_idle().await;
        assert_eq!(expect_single(project.platform.find_items_containing(&project.id).await).sort_key, "deleted");
    }
    for erased_value in [&webhook.id, "leaving@example.com"] {
        assert_eq!(project.platform.find_items_containing(erased_value).await, []);
    }
    assert_eq!(retained_webhook.get_settings().await["is_active"], true);
    assert_contains(&run_taskhook(&["erase", "--tenant", tenant, "--yes"]).await.unwrap(), "holds nothing");
}

#[tokio::test]
async fn project_shared_by_two_tenants_blocks_erase_and_filters_export() {
    let project = Project::new();
    let own_webhook = project.create_webhook(UNUSED_URL).await;
    let other_tenants_token =
        project.sign_token(&merge_objects(project.build_claims(), json!({"tenant_id": Project::new().tenant_id})));
    let fields = json!({"url": UNUSED_URL, "events": ["*"]});
    Api::with_token(other_tenants_token).post("/webhooks", fields).await.expect_status(201);

    assert_contains(
        &run_taskhook(&["erase", "--tenant", &project.tenant_id, "--yes"]).await.unwrap_err(),
        "project.moved",
    );
    assert_eq!(
        expect_single(run_taskhook_json(&["export", "--tenant", &project.tenant_id]).await)["data"],
        own_webhook.get_settings().await
    );
}
