//! Events that were ingested before their project's deletion.

use std::time::Duration;

use axum::body::Body;
use http::Request;
use taskhook_rules::time::{DAY, HOUR, MINUTE, SECOND};
use taskhook_services::ports::{Attribute, Message};
use taskhook_tests::environment::QueueName;
use tokio::time::sleep;

use super::*;

async fn delete_project(project: &Project) {
    sleep(SECOND).await;
    publish_control_message(&project.env, "project.deleted", json!({"project_id": project.id}));
    sleep(SECOND).await;
}

/// Only the deletion marker may be left.
#[track_caller]
fn assert_purged(project: &Project) {
    let (text, id) = (dump_table(project), project.id.to_string());
    let remaining = text.lines().filter(|line| [&id, "private", "lineage"].iter().any(|part| line.contains(part)));
    assert_eq!(remaining.count(), 1, "{text}");
}

#[tokio::test(start_paused = true)]
async fn retries_and_queued_jobs_are_delivered_but_later_events_are_not() {
    let (project, tenant, webhook) = set_up_tenant_webhook(json!({})).await;
    let env = &project.env;
    // The first request is still in flight during the first scan, and its payload is stored separately.
    let long_title = "private, retried ".repeat(1000);
    env.set_response_status(HOST, 500);
    env.set_response_latency(HOST, 10 * SECOND);
    publish_tenant_event(&project, &long_title);
    sleep(SECOND / 2).await;
    env.set_job_lag(10 * MINUTE);
    publish_tenant_event(&project, "private, queued");
    sleep(SECOND / 2).await;
    env.set_job_lag(Duration::ZERO);
    delete_project(&project).await;
    publish_tenant_event(&project, "private, later");

    sleep(9 * MINUTE).await;
    assert_eq!(collect_field(&tenant.list_deliveries(&webhook, "").await, "status"), json!(["pending"]));
    env.set_response_status(HOST, 200);
    sleep(28 * MINUTE).await;
    let succeeded = Vec::from_iter(env.list_requests().into_iter().filter(|hit| hit.succeeded));
    assert_eq!(Vec::from_iter(succeeded.iter().map(|hit| hit.get_attempt_number())), [1, 4]);
    assert!(succeeded[0].body.contains("queued") && succeeded[1].body.contains(&long_title));
    sleep((succeeded[1].ended_at + 5 * MINUTE).duration_since(env.now())).await;
    assert_purged(&project);
    assert!(env.infra.bus.lock().unwrap().is_idle());
}

#[tokio::test(start_paused = true)]
async fn an_ordered_webhook_gets_the_events_that_precede_the_deletion_in_order() {
    let (project, ..) = set_up_tenant_webhook(json!({"ordered": true})).await;
    let env = &project.env;
    env.set_response_status(HOST, 500);
    let bodies = Vec::from_iter((0..20).map(|index| project.build_event("task.deleted", &format!("private {index}"))));
    for body in
        [&bodies[..], &[project.build_event("project.deleted", ""), project.build_event("task.deleted", "")]].concat()
    {
        let attributes = [("tenant_id".to_owned(), Attribute::from_text(project.tenant.to_string()))].into();
        let message = Message { body, attributes, group: Some(project.id.to_string()), ..Message::default() };
        env.infra.enqueue_message(QueueName::OrderedEvents, message);
    }
    sleep(5 * MINUTE).await;
    env.set_response_status(HOST, 200);
    sleep(6 * MINUTE).await;

    let succeeded = env.list_requests().into_iter().filter(|hit| hit.succeeded);
    assert_eq!(Vec::from_iter(succeeded.map(|hit| hit.body.to_string())), bodies);
    assert_purged(&project);
}

#[tokio::test(start_paused = true)]
async fn a_fifth_failure_is_purged_and_does_not_block_an_ordered_webhook() {
    let (project, tenant, webhook) = set_up_tenant_webhook(json!({"ordered": true})).await;
    let env = &project.env;
    env.set_response_status(HOST, 500);
    publish_tenant_event(&project, "private");
    delete_project(&project).await;
    publish_tenant_event(&create_sibling_project(&project), "next");
    sleep(3 * HOUR).await;
    assert_eq!((env.list_requests().len(), &tenant.get_json(&webhook).await["is_active"]), (5, &json!(false)));
    assert_purged(&project);

    env.set_response_status(HOST, 200);
    tenant.call_api_ok(&format!("POST {webhook}/toggle"), json!({"is_active": true})).await;
    env.wait_until_idle().await;
    assert!(env.list_requests()[5].body.contains("next"));
}

#[tokio::test(start_paused = true)]
async fn a_pulled_event_is_purged_when_it_is_acknowledged_or_within_24_hours() {
    let project = TestEnvironment::without_faults().create_project();
    let webhook = project.as_tenant().call_api_ok("POST /webhooks", json!({"mode": "pull", "events": ["*"]})).await;
    let pull = async |body: Value| {
        let request = Request::post(webhook["url"].as_str().unwrap())
            .header("authorization", format!("Bearer {}", webhook["secret"].as_str().unwrap()));
        project.env.send_request(request.body(Body::from(body.to_string())).unwrap()).await.parse_json()["items"].take()
    };
    for title in ["private, acknowledged", "private, ignored"] {
        publish_tenant_event(&project, title);
        sleep(SECOND).await;
    }
    delete_project(&project).await;
    sleep(23 * HOUR).await;
    let items = pull(json!({})).await;
    assert_eq!(pull(json!({"ack": [items[0]["id"]]})).await[0]["id"], items[1]["id"]);

    sleep(5 * MINUTE).await;
    assert_eq!(
        ["private, acknowledged", "private, ignored"].map(|text| dump_table(&project).contains(text)),
        [false, true]
    );
    sleep(DAY - 23 * HOUR - 6 * MINUTE).await;
    assert_purged(&project);
    assert_eq!(pull(json!({})).await, json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_held_event_is_recovered_and_purged_with_its_redelivery() {
    let (project, tenant, webhook) = set_up_tenant_webhook(json!({})).await;
    tenant.call_api_ok(&format!("POST {webhook}/toggle"), json!({"is_active": false, "hold": true})).await;
    publish_tenant_event(&project, "private");
    delete_project(&project).await;
    sleep(HOUR).await;
    tenant.call_api_ok(&format!("POST {webhook}/toggle"), json!({"is_active": true})).await;
    tenant.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
    sleep(5 * MINUTE).await;
    assert_eq!(list_titles_sent_to(&project.env, HOST), ["private"]);
    assert_purged(&project);
}

#[tokio::test(start_paused = true)]
async fn a_queued_job_sends_nothing_if_its_event_was_erased_or_24_hours_have_passed() {
    for (lag, is_erased) in [(HOUR, true), (DAY, false)] {
        let (project, tenant, _) = set_up_tenant_webhook(json!({})).await;
        project.env.set_job_lag(lag);
        publish_tenant_event(&project, "private");
        sleep(SECOND).await;
        project.env.set_job_lag(Duration::ZERO);
        if is_erased {
            let entry = tenant.list_all_items("/events?").await.remove(0);
            tenant.call_api_ok(&format!("DELETE /events/{}", entry["id"].as_str().unwrap()), json!(null)).await;
        }
        delete_project(&project).await;
        sleep(5 * MINUTE).await;
        assert_purged(&project);
        project.env.wait_until_idle().await;
        assert!(project.env.list_requests().is_empty());
        assert_purged(&project);
    }
}

#[tokio::test(start_paused = true)]
async fn an_erasure_after_the_deletion_cancels_the_retry_and_is_purged() {
    let (project, tenant, webhook) = set_up_tenant_webhook(json!({})).await;
    tenant.create_webhook("succeeding.test", json!({})).await;
    project.env.set_response_status(HOST, 500);
    sleep(SECOND).await;
    publish_tenant_event(&project, "private");
    delete_project(&project).await;
    sleep(10 * MINUTE).await;
    let delivery = tenant.list_deliveries(&webhook, "").await.remove(0);
    tenant
        .call_api_ok(&format!("DELETE {webhook}/deliveries/{}/payload", delivery["id"].as_str().unwrap()), json!(null))
        .await;
    sleep(5 * MINUTE).await;
    assert_purged(&project);
    project.env.wait_until_idle().await;
    assert_eq!(project.env.list_requests_to(HOST).len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_purge_job_does_not_start_a_second_chain() {
    let (project, ..) = set_up_tenant_webhook(json!({})).await;
    let outside = &project.env.infra;
    project.env.set_response_status(HOST, 500);
    publish_tenant_event(&project, "private");
    delete_project(&project).await;
    sleep(10 * MINUTE).await;
    let list_purge_jobs = || {
        let bus = outside.bus.lock().unwrap();
        let bodies = bus[QueueName::Deliveries].iter_messages().map(|message| message.record.body.clone());
        Vec::from_iter(bodies.filter(|body| body.contains("purge_deliveries")))
    };
    let jobs = list_purge_jobs();
    outside.enqueue_message(QueueName::Deliveries, Message { body: jobs[0].clone(), ..Message::default() });
    sleep(10 * MINUTE).await;
    assert_eq!(list_purge_jobs().len(), jobs.len());
}
