use serde_json::{Value, json};
use taskhook_rules::event::incoming::MAX_BYTES;
use taskhook_tests::environment::{ApiResponse, Project, TestEnvironment};

use crate::scenarios::{HOST, set_up_webhook, set_webhook_active};

/// Returns the preview responses for the saved `webhook`, and for its settings sent as a draft.
async fn request_saved_and_draft_previews(project: &Project, webhook: &str, event: &str) -> [ApiResponse; 2] {
    let mut settings = project.get_json(webhook).await;
    settings
        .as_object_mut()
        .unwrap()
        .retain(|name, _| ["events", "filter", "exclude", "format"].contains(&name.as_str()));
    let saved = project.call_api_once(&format!("POST {webhook}/preview"), event.to_owned()).await;
    [saved, project.call_api("POST /preview", json!({"webhook": settings, "event": event})).await]
}

async fn get_preview(project: &Project, webhook: &str, event: &str) -> Value {
    let [saved, draft] = request_saved_and_draft_previews(project, webhook, event).await;
    assert_eq!((saved.status, &saved.text), (200, &draft.text));
    saved.parse_json()
}

#[tokio::test(start_paused = true)]
async fn preview_matches_actual_delivery_and_has_no_side_effects() {
    let fields = json!({"filter": {"task.title": ["a", "b"]}, "exclude": {"task.title": ["b"]}});
    let (project, webhook) = set_up_webhook(200, fields).await;
    for (name, title, reason, found) in [
        ("sprint.started", "c", json!("not_subscribed"), json!([])),
        ("task.created", "c", json!("filter"), json!(["\"c\""])),
        ("task.created", "b", json!("exclude"), json!(["\"b\""])),
        ("task.created", "a", json!(null), json!([])),
    ] {
        let event = format!(" {}\n", project.build_event(name, title));
        let stored = project.env.infra.table.list_items();
        let response = get_preview(&project, &webhook, &event).await;
        project.env.wait_until_idle().await;
        assert!(project.env.list_requests().is_empty() && project.env.infra.table.list_items() == stored);
        assert_eq!((&response["reason"], &response["found"]), (&reason, &found));

        project.env.publish_message(&event, None);
        project.env.wait_until_idle().await;
        let sent = project.env.list_requests().pop().map(|request| request.body);
        assert_eq!((&response["would_deliver"], &response["body"]), (&json!(sent.is_some()), &json!(sent)));
    }
}

#[tokio::test(start_paused = true)]
async fn chat_preview_body_matches_sent_message() {
    let (project, webhook) = set_up_webhook(200, json!({"format": "slack"})).await;
    let event = project.build_event("task.created", "請求書");
    let response = get_preview(&project, &webhook, &event).await;
    project.env.publish_message(&event, None);
    project.env.wait_until_idle().await;
    assert!(response["body"] == *project.env.list_requests()[0].body && response["body"] != event);
    assert!(response["text"].as_str().unwrap().starts_with("Task created\n請求書\n"), "{response}");
}

#[tokio::test(start_paused = true)]
async fn update_event_with_task_can_be_excluded_by_priority() {
    let done = json!({"changes.field": ["status"], "changes.new_value": ["Done"]});
    let (project, webhook) = set_up_webhook(200, json!({"filter": done, "exclude": {"task.priority": ["low"]}})).await;
    let by_filter = json!([
        {"path": "changes.field", "values": ["\"status\""]},
        {"path": "changes.new_value", "values": ["\"Done\""]},
    ]);
    let by_exclusion = json!([{"path": "task.priority", "values": ["\"low\""]}]);
    for (priority, requests, matched) in [("low", 0, by_exclusion), ("high", 1, by_filter)] {
        let mut event: Value = project.build_event("task.updated", "").parse().unwrap();
        event["changes"] = json!([{"field": "title", "new_value": "a"}, {"field": "status", "new_value": "Done"}]);
        event["task"] = json!({"seq_id": 42, "title": "a", "status": "Done", "priority": priority});
        assert_eq!(get_preview(&project, &webhook, &event.to_string()).await["matched"], matched);
        project.env.publish_message(&event.to_string(), None);
        project.env.wait_until_idle().await;
        assert_eq!(project.env.list_requests().len(), requests);
    }
}

#[tokio::test(start_paused = true)]
async fn preview_of_inactive_webhook_reports_no_delivery() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    set_webhook_active(&project, &webhook, false).await;
    let response = project
        .call_api_once(&format!("POST {webhook}/preview"), project.build_event("task.created", "a"))
        .await
        .parse_json();
    assert_eq!((&response["reason"], &response["body"]), (&json!("inactive"), &json!(null)));
}

#[tokio::test(start_paused = true)]
async fn preview_rejects_event_over_256_kib() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let event = project.build_event("task.created", "");
    let largest = event.clone() + &"\n".repeat(MAX_BYTES - event.len());
    assert_eq!(get_preview(&project, &webhook, &largest).await["body"], largest);
    for response in request_saved_and_draft_previews(&project, &webhook, &(largest + " ")).await {
        assert!(response.status == 413 && response.text.contains("256 KiB"), "{response:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn preview_rejects_invalid_event_with_422_and_cause() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    for (event, cause) in [
        (String::new(), "not JSON"),
        ("[]".to_owned(), "not a JSON object"),
        (r#"{"event":"task.created"}"#.to_owned(), "`project_id` is missing"),
        (format!("\u{feff}{}", project.build_event("task.created", "a")), "byte order mark"),
        (project.build_event("task.moved", "a"), "unknown event name"),
        (project.build_event("ping", "a"), "unknown event name"),
        (project.build_event("project.deleted", "a"), "control message"),
    ] {
        for response in request_saved_and_draft_previews(&project, &webhook, &event).await {
            assert!(response.status == 422 && response.text.contains(cause), "{response:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn preview_supports_added_event_types() {
    let project = TestEnvironment::without_faults().create_project();
    let timestamp = project.env.now().to_string();
    let added = json!({
        "event": "event_type.updated",
        "timestamp": timestamp,
        "name": "wiki.saved",
        "description": {"en": "A page was saved."},
    });
    project.env.publish_message(&added.to_string(), None);
    project.env.wait_until_idle().await;
    let webhook = project.create_webhook(HOST, json!({"events": ["wiki.*"]})).await;
    assert_eq!(get_preview(&project, &webhook, &project.build_event("wiki.saved", "a")).await["would_deliver"], true);
}

#[tokio::test(start_paused = true)]
async fn invalid_draft_reports_field() {
    let project = TestEnvironment::without_faults().create_project();
    let event = project.build_event("task.created", "a");
    for (body, field) in [
        (json!({"event": event}), "webhook"),
        (json!({"webhook": {"events": ["*"]}, "event": {}}), "event"),
        (json!({"webhook": {}, "event": event}), "events"),
        (json!({"webhook": {"events": ["*"], "filter": {"a": ["x".repeat(70_000)]}}, "event": event}), "filter"),
        (json!({"webhook": {"events": ["*"]}, "event": event, "x".repeat(140_000): 0}), "webhook"),
        (json!({"webhook": {"events": ["*"], "exclude": {"a": []}}, "event": event}), "exclude"),
        (json!({"webhook": {"events": ["*"], "fliter": {}}, "event": event}), "fliter"),
    ] {
        assert_eq!(project.call_api("POST /preview", body).await.parse_json()["errors"][0]["field"], field);
    }
}
