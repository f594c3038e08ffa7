//! Event types that the tracker adds, and test deliveries of an event type's example payload.

use serde_json::{Value, json};
use taskhook_rules::event::catalog;
use taskhook_tests::environment::TestEnvironment;

use super::{HOST, add_event_type, collect_field, get_rejection, set_up_webhook};

#[tokio::test(start_paused = true)]
async fn added_event_type_accepts_subscriptions_once_listed() {
    let project = TestEnvironment::without_faults().create_project();
    project.env.set_response_status(HOST, 200);
    let subscriber = |events| json!({"url": format!("https://{HOST}/"), "events": [events]});
    assert_eq!(get_rejection(&project, "POST /webhooks", subscriber("wiki.*")).await, "422 invalid_fields");

    add_event_type(&project, json!({"name": "wiki.saved", "description": {"en": "Page saved", "ja": "保存"}}));
    project.env.wait_until_idle().await;
    let listed = &project.get_json("/event-types").await["items"][catalog::list_built_in().len()];
    assert_eq!((&listed["name"], &listed["label"]), (&json!("wiki.saved"), &json!({"en": "Page saved", "ja": "保存"})));
    for events in ["wiki.saved", "wiki.*", "*", "task.*"] {
        project.call_api_ok("POST /webhooks", subscriber(events)).await;
    }
    project.env.publish_message(&project.build_event("wiki.saved", "a page"), None);
    project.env.wait_until_idle().await;
    assert_eq!(project.env.list_requests().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn test_delivery_sends_example_once_without_affecting_health() {
    let (project, webhook) = set_up_webhook(500, json!({"events": ["sprint.*"]})).await;
    let example = json!({"event": "wrong", "test": false, "page": {"title": "Home"}});
    add_event_type(&project, json!({"name": "wiki.saved", "description": {"en": "Page saved"}, "example": example}));
    project.env.wait_until_idle().await;

    let mut built_in: Value = catalog::list_built_in()[0].example.get().parse().unwrap();
    built_in["project_id"] = json!(project.id);
    built_in["test"] = json!(true);
    let added = json!({
        "event": "wiki.saved", "timestamp": project.env.now().to_string(), "project_id": project.id, "test": true,
        "page": {"title": "Home"},
    });
    for expected in [added, built_in] {
        let response = project.call_api_ok(&format!("POST {webhook}/test"), json!({"event": expected["event"]})).await;
        assert_eq!((&response["is_test"], &response["payload"]), (&json!(true), &expected));
        project.env.wait_until_idle().await;
        let request = project.env.list_requests().pop().unwrap();
        assert_eq!((request.get_header("x-task-test"), request.body.parse::<Value>().unwrap()), ("true", expected));
    }
    assert_eq!(project.env.list_requests().len(), 2);
    assert_eq!(project.get_json(&webhook).await["failing_since"], json!(null));
}

#[tokio::test(start_paused = true)]
async fn test_delivery_defaults_to_ping_and_rejects_unknown_event() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let test = format!("POST {webhook}/test");
    for body in ["", "null", "[]", "7", r#"{"note":1}"#, r#"{"event":null}"#, r#"{"event":"ping"}"#] {
        assert_eq!(project.call_api_once(&test, body).await.parse_json()["event"], "ping", "{body}");
    }
    for body in ["not JSON", "event=task.created", r#"{"event":"task.created""#, "[1,"] {
        let response = project.call_api_once(&test, body).await;
        assert_eq!((response.status, &response.parse_json()["code"]), (400, &json!("malformed_json")), "{body}");
    }
    for event in [json!("wiki.unknown"), json!("task.*"), json!("project.deleted"), json!(7)] {
        let problem = project.call_api(&test, json!({"event": event})).await.parse_json();
        assert_eq!(collect_field(problem["errors"].as_array().unwrap(), "field"), json!(["event"]));
    }
}
