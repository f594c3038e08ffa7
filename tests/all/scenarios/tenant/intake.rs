use serde_json::json;
use taskhook_rules::time::{MINUTE, SECOND};
use taskhook_services::batch::{BatchHandler, ReceivedMessage};
use taskhook_services::metrics::Metric;
use taskhook_services::ports::Attribute;
use tokio::time::{Instant, sleep};

use super::*;

fn build_received_message(project: &Project, number: usize, tenant: Option<&str>) -> ReceivedMessage {
    ReceivedMessage {
        message_id: number.to_string(),
        body: project.build_event("task.created", &number.to_string()),
        queued_at: project.env.now(),
        attributes: tenant.map(|tenant| ("tenant_id".into(), Attribute::from_text(tenant))).into_iter().collect(),
        fifo_group: None,
    }
}

#[tokio::test(start_paused = true)]
async fn tenant_and_project_webhooks_each_receive_event_once() {
    let (project, tenant, webhook) = set_up_tenant_webhook(json!({})).await;
    let sibling = create_sibling_project(&project);
    project.create_webhook("own.test", json!({})).await;
    tenant.create_webhook("narrow.test", json!({"filter": {"project_id": [sibling.id]}})).await;
    for _ in 0..2 {
        project.env.publish_tenant_message(
            Some(project.tenant),
            &project.build_event("task.created", "a"),
            Some("key"),
        );
    }
    sleep(SECOND).await;
    publish_tenant_event(&sibling, "b");
    publish_tenant_event(&project.env.create_project(), "a stranger's");
    project.env.wait_until_idle().await;

    let sent = [HOST, "own.test", "narrow.test"].map(|host| list_titles_sent_to(&project.env, host).concat());
    assert_eq!(sent, ["ab", "a", "b"]);
    for list in [tenant.list_deliveries(&webhook, "").await, tenant.list_all_items("/events?").await] {
        assert_eq!(collect_field(&list, "project_id"), json!([sibling.id, project.id]));
    }
}

#[tokio::test(start_paused = true)]
async fn tenant_resolves_from_attribute_then_latest_move_else_is_counted() {
    let (project, ..) = set_up_tenant_webhook(json!({})).await;
    let (env, moved) = (&project.env, project.env.create_project());
    let moved_webhook = moved.create_webhook("own.test", json!({})).await;
    project.create_webhook("own.test", json!({})).await;
    publish_control_message(env, "project.moved", json!({"project_id": moved.id, "tenant_id": project.tenant}));
    env.wait_until_idle().await;
    assert_eq!(moved.get_json(&moved_webhook).await["tenant_id"], json!(project.tenant));

    let typed = format!(" {} ", project.tenant).to_uppercase();
    let records = vec![
        build_received_message(&project, 1, Some(&typed)),
        build_received_message(&moved, 2, None),
        build_received_message(&moved, 3, Some("not a UUID")),
        build_received_message(&moved, 4, Some(&moved.tenant.to_string())),
        build_received_message(&project, 5, None),
        build_received_message(&project, 6, Some("not a UUID")),
    ];
    let ingest = &env.get_functions().ingest;
    assert!(ingest.handle_batch(records, Instant::now() + MINUTE).await.is_empty());
    assert_eq!(ingest.metrics().take_values(), [(Metric::EventsWithoutTenant, 2)].into());
    env.wait_until_idle().await;
    assert_eq!(list_titles_sent_to(env, HOST), ["1", "2", "3"]);
}

#[tokio::test(start_paused = true)]
async fn tenant_without_webhooks_costs_one_read_per_batch() {
    let project = TestEnvironment::without_faults().create_project();
    let (env, tenant) = (&project.env, project.tenant.to_string());
    let records = (0..10)
        .map(|number| build_received_message(&create_sibling_project(&project), number, Some(&tenant)))
        .collect();
    assert!(env.get_functions().ingest.handle_batch(records, Instant::now() + MINUTE).await.is_empty());
    assert_eq!(env.infra.journal.lock().unwrap().calls, ["query"; 11]);
}

#[tokio::test(start_paused = true)]
async fn throttled_tenant_log_loses_no_events_and_isolates_other_tenants() {
    let (project, tenant, _) = set_up_tenant_webhook(json!({"events": ["sprint.*"]})).await;
    let (env, neighbour) = (&project.env, project.env.create_project());
    neighbour.create_webhook("neighbour.test", json!({})).await;
    // Each event costs about 150 write units, so the total is 15 s of one partition's write capacity.
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..100 {
        publish_tenant_event(
            &create_sibling_project(&project),
            &String::from_iter((0..200_000).map(|_| rng.alphanumeric())),
        );
    }
    for _ in 0..8 {
        sleep(SECOND).await;
        publish_tenant_event(&neighbour, "prompt");
    }
    env.wait_until_idle().await;

    assert!(env.infra.capacity.lock().unwrap().throttled_calls > 0);
    let delays: Vec<_> = env
        .list_requests()
        .iter()
        .map(|request| request.at.duration_since(request.get_delivery_id().created_at()))
        .collect();
    assert!(delays.len() == 8 && delays.iter().all(|delay| *delay <= 2 * SECOND), "{delays:?}");
    assert_eq!((tenant.list_all_items("/events?limit=100").await.len(), env.count_dead_letters()), (100, 0));
}

#[tokio::test(start_paused = true)]
async fn logged_event_reaches_original_tenant_after_project_moves() {
    for key in [None, Some("key")] {
        let (project, ..) = set_up_tenant_webhook(json!({})).await;
        let (env, next) = (&project.env, project.env.create_project().as_tenant());
        next.create_webhook("next.test", json!({})).await;
        let move_to = |tenant| {
            publish_control_message(env, "project.moved", json!({"project_id": project.id, "tenant_id": tenant}))
        };
        move_to(project.tenant);
        sleep(SECOND).await;
        env.infra.faults.lock().unwrap().outage = Some("send");
        env.publish_message(&project.build_event("task.created", "a"), key);
        sleep(SECOND).await;
        env.infra.faults.lock().unwrap().outage = None;
        move_to(next.tenant);
        env.wait_until_idle().await;
        env.publish_message(&project.build_event("task.created", "b"), key.map(|_| "another key"));
        env.wait_until_idle().await;
        assert_eq!([HOST, "next.test"].map(|host| list_titles_sent_to(env, host).concat()), ["a", "ab"]);
    }
}
