//! The commands, applied to tenant-scoped webhooks.

use serde_json::json;

use super::run_taskhook_json;
use crate::cli::{assert_contains, run_taskhook};
use crate::e2e::harness::*;

#[tokio::test]
async fn commands_select_tenant_webhooks_by_tenant_not_project() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let tenant = project.tenant_id.as_str();
    let token = run_taskhook(&["token", "--scope", "tenant", "--tenant", tenant]).await.unwrap();
    let api = Api::with_token(token.trim().to_owned());
    let created =
        api.post("/webhooks", json!({"url": receiver.url(), "events": ["*"]})).await.expect_status(201).parse_json();
    let id = created["id"].as_str().unwrap();
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../events/examples/task.created.json");
    run_taskhook(&["send", file, "--project", &project.id, "--tenant", tenant]).await.unwrap();
    project.wait_until_idle().await;

    let tenant_scope = json!({"project_id": null});
    assert_has_fields(&expect_single(run_taskhook_json(&["webhooks", "--tenant", tenant]).await), tenant_scope.clone());
    assert!(run_taskhook_json(&["webhooks", "--project", tenant]).await.is_empty());
    assert_contains(&run_taskhook(&["trace", "--tenant", tenant, "#42"]).await.unwrap(), "=> succeeded");
    for command in ["pause", "resume"] {
        let report = expect_single(run_taskhook_json(&[command, "--tenant", tenant]).await);
        assert_has_fields(&report, json!({"project_id": null, "webhook_id": id, "is_changed": true}));
    }
    let lines = run_taskhook_json(&["export", "--tenant", tenant]).await;
    lines.iter().for_each(|line| assert_has_fields(line, tenant_scope.clone()));
    assert_eq!(pluck_field(&lines[..4], "type"), json!(["webhook", "delivery", "event", "audit_entry"]));

    assert_contains(
        &run_taskhook(&["erase", "--tenant", tenant, "--yes"]).await.unwrap(),
        "the tenant's own (webhooks: 1",
    );
    api.get("/webhooks").await.expect_problem(404);
    project.wait_until_idle().await;
    assert_eq!(project.platform.find_items_containing(id).await, []);
}
