use serde_json::json;
use taskhook_rules::event::EventName;
use taskhook_rules::event::catalog::{self, CustomEventType};
use taskhook_rules::time::{HOUR, SECOND};
use taskhook_tests::environment::START;
use tokio::time::sleep;

use super::*;

fn count_items_containing(project: &Project, text: &str) -> usize {
    dump_table(project).lines().filter(|line| line.contains(text)).count()
}

#[tokio::test(start_paused = true)]
async fn deleted_project_is_purged_from_current_and_former_tenants() {
    let (deleted_project, tenant, webhook) = set_up_tenant_webhook(json!({})).await;
    let (env, sibling) = (&deleted_project.env, create_sibling_project(&deleted_project));
    let later_tenant = env.create_project_with_ids(env.create_project().tenant, deleted_project.id).as_tenant();
    later_tenant.create_webhook("later.test", json!({})).await;
    // These events exceed one page of a purge.
    (0..260).for_each(|_| publish_tenant_event(&deleted_project, "private"));
    publish_tenant_event(&later_tenant, "private");
    publish_tenant_event(&sibling, "kept");
    sleep(HOUR).await;
    publish_tenant_event(&deleted_project, &("長い".repeat(3000) + "private"));
    env.wait_until_idle().await;
    let delivery =
        format!("{webhook}/deliveries/{}", tenant.list_deliveries(&webhook, "").await[0]["id"].as_str().unwrap());
    let (keyed, redeliver_route) =
        (tenant.with_header("idempotency-key", "again"), format!("POST {delivery}/redeliver"));
    keyed.call_api_ok(&redeliver_route, json!(null)).await;
    env.wait_until_idle().await;

    publish_control_message(env, "project.deleted", json!({"project_id": deleted_project.id}));
    sleep(SECOND).await;
    assert!(count_items_containing(&deleted_project, "private") > 0, "expected that the purge has not started");
    for list in ["/events?", "/deliveries?"] {
        assert_eq!(collect_field(&tenant.list_all_items(list).await, "project_id"), json!([sibling.id]));
    }
    assert_eq!(get_rejection(&tenant, &format!("GET {delivery}"), json!(null)).await, "404 not_found");
    env.wait_until_idle().await;
    assert_eq!(
        ["private", &deleted_project.id.to_string(), "lineage", "kept"]
            .map(|text| count_items_containing(&deleted_project, text)),
        [0, 1, 0, 2]
    );
    assert_eq!(get_rejection(&keyed, &redeliver_route, json!(null)).await, "404 not_found");
}

#[tokio::test(start_paused = true)]
async fn tenant_deletion_leaves_marker_and_preserves_projects() {
    let (project, tenant, webhook) = set_up_tenant_webhook(json!({"external_id": "feed"})).await;
    let env = &project.env;
    project.create_webhook("own.test", json!({})).await;
    project.set_owner(Some("owner@tenant.test"), &START.to_string());
    publish_tenant_event(&project, "before");
    env.wait_until_idle().await;

    publish_control_message(env, "tenant.deleted", json!({"tenant_id": project.tenant}));
    sleep(SECOND).await;
    assert_eq!(get_rejection(&tenant, "GET /webhooks", json!(null)).await, "404 not_found");
    publish_tenant_event(&project, "after");
    env.wait_until_idle().await;
    project.set_owner(Some("owner@tenant.test"), &env.now().to_string());
    env.wait_until_idle().await;

    assert_eq!([HOST, "own.test"].map(|host| env.list_requests_to(host).len()), [1, 2]);
    let marker = format!("#tenant:{}", project.tenant);
    assert_eq!(
        [&marker, extract_webhook_id(&webhook), "owner@"].map(|text| count_items_containing(&project, text)),
        [1, 0, 0]
    );
}

#[tokio::test(start_paused = true)]
async fn a_stored_event_type_of_that_name_is_not_listed_and_its_events_delete_nothing() {
    let (project, tenant, webhook) = set_up_tenant_webhook(json!({"events": ["*"]})).await;
    // Release 3 accepted this name.
    let stored_type = CustomEventType {
        as_of: START.to_utc(),
        name: EventName::parse("tenant.deleted").unwrap(),
        description: catalog::list_built_in()[0].label.clone(),
        schema: None,
        example: None,
    };
    assert!(project.env.create_operator().services.store.event_types.add(&stored_type).await.unwrap());
    assert!(!project.get_json("/event-types").await.to_string().contains("tenant.deleted"));

    let mut event: Value = project.build_event("tenant.deleted", "").parse().unwrap();
    event["tenant_id"] = json!(project.tenant);
    project.env.publish_tenant_message(Some(project.tenant), &event.to_string(), None);
    project.env.wait_until_idle().await;
    assert!(tenant.list_deliveries(&webhook, "").await.is_empty());
    assert_eq!(project.env.infra.dead_letters.take_messages().len(), 1);
}
