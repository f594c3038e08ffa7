//! Which webhooks receive an event, and how edits change that.

use serde_json::json;

use super::harness::{signatures::assert_signed, *};

#[tokio::test]
async fn names_and_wildcards_select_events_within_one_project() {
    let (project, other_project) = (Project::new(), Project::new());
    let cases = [
        (&project, json!(["*"]), &EVENT_NAMES[..]),
        (&project, json!(EVENT_NAMES), &EVENT_NAMES[..]),
        (&project, json!(["github.*", "github.pr_merged"]), &["github.pr_linked", "github.pr_merged"]),
        (&project, json!(["task.archived", "task.archived"]), &["task.archived"]),
        (&other_project, json!(["*"]), &[]),
    ];
    let mut expectations = Vec::new();
    for (owner, events, expected) in cases {
        let receiver = Receiver::with_reply(200).await;
        owner.create_webhook_with(&receiver.url(), json!({"events": events})).await;
        expectations.push((receiver, expected));
    }

    project.update_tenant(json!({"owner_email": "owner@example.com"})).await;
    project.platform.send_events(&EVENT_NAMES.map(|name| project.build_event(name, json!({})))).await;
    project.wait_until_idle().await;

    for (receiver, expected) in expectations {
        assert_eq!(
            sort_strings(receiver.list_requests().iter().map(|request| request.get_header("x-task-event"))),
            expected
        );
    }
}

#[tokio::test]
async fn filter_requires_one_change_to_match_all_conditions() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let filter = json!({"changes.field": ["priority"], "changes.new_value": ["high", "urgent"]});
    let webhook = project.create_webhook_with(&receiver.url(), json!({"events": ["task.*"], "filter": filter})).await;
    let update = |changes: [(&str, &str); 2]| {
        let changes = changes.map(|(field, value)| json!({"field": field, "new_value": value}));
        project.build_event("task.updated", json!({"changes": changes}))
    };

    let raised = project.publish_event(update([("title", "Fix it"), ("priority", "urgent")])).await;
    project.publish_event(update([("title", "urgent"), ("priority", "low")])).await;
    project.publish_task().await;
    project.wait_until_idle().await;

    assert_eq!(list_sorted_bodies(&receiver), [raised]);
    assert_eq!(webhook.list_deliveries().await.len(), 1);
}

#[tokio::test]
async fn edit_applies_to_next_event() {
    let (project, old, new) = (Project::new(), Receiver::with_reply(200).await, Receiver::with_reply(200).await);
    let webhook = project.create_webhook(&old.url()).await;
    let first = project.publish_task().await;
    old.wait_for_requests(1).await;

    let mut edited = webhook.get_settings().await;
    edited["url"] = new.url().into();
    edited["events"] = json!(["sprint.started"]);
    edited["description"] = "スプリント通知".into();
    assert_has_fields(&webhook.update_settings(edited).await, json!({"description": "スプリント通知", "secret": MASK}));
    let second = project.publish_event(project.build_event("sprint.started", json!({}))).await;
    project.publish_task().await;
    project.wait_until_idle().await;

    assert_eq!((list_sorted_bodies(&old), list_sorted_bodies(&new)), (vec![first], vec![second]));
    assert_signed(&expect_single(new.list_requests()), SECRET);
}

#[tokio::test]
async fn inactive_webhook_skips_events() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let webhook = project.create_webhook(&receiver.url()).await;

    let deactivated = webhook.post_empty("toggle").await.expect_status(200).parse_json();
    assert_has_fields(&deactivated, json!({"is_active": false, "deactivated_reason": "manual"}));
    assert_eq!(webhook.set_active(false).await, deactivated);
    project.publish_task().await;
    project.wait_until_idle().await;

    let activated = webhook.post_empty("toggle").await.expect_status(200).parse_json();
    assert_has_fields(&activated, json!({"is_active": true, "deactivated_reason": null, "deactivated_at": null}));
    let later = project.publish_task().await;
    project.wait_until_idle().await;

    assert_eq!(list_sorted_bodies(&receiver), [later]);
    assert_eq!(webhook.list_deliveries().await.len(), 1);
}

#[tokio::test]
async fn project_allows_50_webhooks_and_fans_out_to_all() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let mut ids = Vec::new();
    for number in 0..50 {
        ids.push(project.create_webhook(&format!("{}/{number}", receiver.url())).await.id);
    }
    let over_limit = project.api.post("/webhooks", json!({"url": receiver.url(), "events": ["*"]})).await;
    assert_eq!(over_limit.expect_problem(409)["code"], "webhook_limit");
    let listed = project.api.get("/webhooks").await.expect_status(200).parse_json();
    assert_eq!(pluck_field(expect_array(&listed["items"]), "id"), json!(ids));

    project.publish_task().await;
    project.wait_until_idle().await;

    let targets = receiver.list_requests().into_iter().map(|request| request.target);
    assert_eq!(sort_strings(targets), sort_strings((0..50).map(|number| format!("/hook/{number}"))));
}
