//! Which messages on the events queue are accepted, deduplicated or rejected.

use std::collections::HashSet;

use serde_json::json;
use uuid::Uuid;

use super::harness::*;

#[tokio::test]
async fn equal_bodies_are_separate_events() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    project.create_webhook(&receiver.url()).await;
    project.platform.send_events(&vec![project.build_task_event("Fakes"); 2]).await;
    project.wait_until_idle().await;

    let [first, second] = receiver.list_requests().try_into().unwrap();
    assert_ne!(first.get_header("webhook-id"), second.get_header("webhook-id"));
}

#[tokio::test]
async fn idempotency_key_is_scoped_to_event_name_and_project() {
    let (project, other_project, receiver) = (Project::new(), Project::new(), Receiver::with_reply(200).await);
    for owner in [&project, &other_project] {
        owner.create_webhook_with(&receiver.url(), json!({"events": ["*"]})).await;
    }
    let events = [(&project, "task.created"), (&project, "task.deleted"), (&other_project, "task.created")];

    for _before_and_after_delivery in 0..2 {
        for (owner, name) in events.iter().chain(&events) {
            owner.platform.send_event_with_key(&owner.build_event(name, json!({})), "行 1041").await;
        }
        tokio::join!(project.wait_until_idle(), other_project.wait_until_idle());
    }

    let expected_ids =
        events.map(|(owner, name)| Uuid::new_v5(&owner.id.parse().unwrap(), format!("{name}:行 1041").as_bytes()));
    let arrived: HashSet<_> = receiver.list_requests().iter().map(get_event_and_delivery_ids).collect();
    assert_eq!(sort_strings(arrived.into_iter().map(|(event_id, _)| event_id)), sort_strings(expected_ids));
}

#[tokio::test]
async fn repeated_idempotency_key_creates_no_delivery() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let webhook = project.create_webhook(&receiver.url()).await;
    let (first, repeat) = (project.build_task_event("First try"), project.build_task_event("Second try"));
    for body in [&first, &repeat] {
        project.platform.send_event_with_key(body, "outbox/88").await;
        project.wait_until_idle().await;
    }

    assert_eq!(list_sorted_bodies(&receiver), [first]);
    assert_eq!(webhook.list_deliveries().await.len(), 1);
}

#[tokio::test]
async fn dead_letters_invalid_messages_with_reason_and_delivers_valid_ones() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    project.create_webhook_with(&receiver.url(), json!({"events": ["*"]})).await;
    let invalid = [
        (format!("project_id={}&event=task.created", project.id), "JSON"),
        (json!({"event": "task.created", "project_id": project.id}).to_string(), "timestamp"),
        (
            project.build_event("task.created", json!({"project_id": "PRJ-7", "tenant": project.tenant_id})),
            "project_id",
        ),
        (project.build_event("task.renamed", json!({})), "task.renamed"),
        (project.build_event("ping", json!({})), "ping"),
        (project.build_task_event(&"a".repeat(256 * 1024)), "256 KiB"),
    ];
    let valid = [project.build_task_event("Before"), project.build_task_event("After")];

    let mut batch = valid.to_vec();
    batch.splice(1..1, invalid.iter().map(|(body, _)| body.clone()));
    project.platform.send_events(&batch).await;
    project.wait_until_idle().await;

    assert_eq!(list_sorted_bodies(&receiver), sort_strings(valid));
    let dead_letters = project.platform.list_event_dead_letters().await;
    for (body, cause) in invalid {
        let dead_letter = expect_single(dead_letters.iter().filter(|dead_letter| dead_letter.body == body).collect());
        let reason = &dead_letter.reason;
        assert!(reason.contains(cause), "{reason:?} does not name {cause:?}");
    }
}

/// Returns the event id and delivery id of `request`. Concurrent duplicates may both be sent, but always with the same
/// ids.
fn get_event_and_delivery_ids(request: &Request) -> (String, String) {
    (request.get_header("webhook-id").into(), request.get_header("x-task-delivery").into())
}
