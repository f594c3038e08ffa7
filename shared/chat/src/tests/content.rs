//! Tests of message content for arbitrary payloads.

use super::*;

#[test]
fn renders_heading_and_link_despite_missing_or_mistyped_fields() {
    let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
    for value in ["null", "true", "1e999", r#""""#, r#"" \u0000\n""#, "[]", "[null, 1, []]", "{}", &deep] {
        let outer = ["task", "task_id", "changes", "comment", "pull_request", "sprint"]
            .map(|key| format!(r#""{key}":{value}"#));
        let inner = build_filled_payload("?").to_string().replace(r#""?""#, value);
        for payload in ["{}".into(), format!("{{{}}}", outer.join(",")), inner] {
            for (format, event) in list_built_in().iter().flat_map(|event| SERVICES.map(|format| (format, event))) {
                let message = render_event(format, event.name.as_str(), &payload);
                let strings = collect_strings(&message);
                assert!(strings.iter().all(|text| !text.trim().is_empty()), "services reject empty text: {message}");
                assert!(strings.concat().contains(&event.label.en));
                assert!(strings.concat().contains(PROJECT_URL));
            }
        }
    }
}

#[test]
fn json_edge_cases_do_not_affect_other_fields() {
    let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
    let payload = format!(r#"{{"\ud800":{deep},"n":1e999,"task":{{"seq_id":9007199254740993,"title":"ok \udc00"}}}}"#);
    let message = render_event(Format::Slack, "task.created", &payload);
    assert!(message["text"].as_str().unwrap().starts_with("Task created: #9007199254740993 ok \u{fffd}"));
}

#[test]
fn changes_show_display_names_and_omitted_count() {
    let mut changes = vec![
        json!({"field": "assignees", "old_value": [{"user_id": "u"}], "new_value": [{"name": "Aoi"}, {"name": "Ren"}]}),
        json!({"field": "hard_deadline", "old_value": null, "new_value": "2026-06-10T09:00:00+09:00"}),
        json!({"field": "labels", "old_value": [], "new_value": ["ui", {"name": "bug"}]}),
    ];
    changes.resize(5000, json!({"field": "blocked", "old_value": false, "new_value": true}));
    let payload = json!({"task_id": "t", "task_title": "Log in", "updated_by": {"name": "Mio"}, "changes": changes});
    let message = render_event(Format::Slack, "task.updated", &payload.to_string());
    let lines: Vec<_> = message["blocks"][2]["text"]["text"].as_str().unwrap().lines().collect();
    assert_eq!(message["text"], "Task updated: Log in");
    assert_eq!(lines[..2], ["Assignees: 1 person → Aoi, Ren", "Deadline: (none) → 2026-06-10 00:00 UTC"]);
    assert_eq!(lines[2..4], ["labels: (none) → ui, bug", "blocked: No → Yes"]);
    assert_eq!(lines[10..], ["By: Mio", "and 4990 more changes"]);
}

#[test]
fn formats_time_in_tenant_time_zone() {
    let name = &EventName::parse("task.created").unwrap();
    let event = Event { name, description: None, payload: r#"{"task":{"hard_deadline":"2026-06-09T23:45:00Z"}}"# };
    for (zone, expected) in [("Asia/Tokyo", "2026-06-10 08:45 JST"), ("Europe/London", "2026-06-10 00:45 BST")] {
        let context =
            RenderContext { locale: Locale::En, time_zone: &Zone::from_name(zone).unwrap(), project_url: PROJECT_URL };
        assert!(render_message(Format::Slack, &event, &context).unwrap().contains(expected), "{zone}");
    }
}

#[test]
fn custom_event_type_shows_task_and_users_from_payload() {
    for (name, user_fields, expected) in [
        ("task.moved", r#""created_by_name":"Ren","moved_by":{"name":"Mio"}"#, "By: Mio"),
        ("sprint.task.added", r#""updated_by":"an id","updated_by_name":"Mio""#, "By: Mio"),
        ("github.pr_closed", r#""actor":{"login":"Mio"}"#, "By: Mio"),
        ("watcher.added", r#""user":{"name":"Ren"},"actor_name":"Mio""#, "User: Ren\nBy: Mio"),
    ] {
        let payload = format!(r#"{{"task":{{"seq_id":7,"title":"Log in"}},{user_fields}}}"#);
        let message = render_with_description(Format::Slack, name, Some("It happened"), &payload);
        assert_eq!(message["text"], "It happened: #7 Log in");
        assert_eq!(message["blocks"][2]["text"]["text"], expected);
    }
}

#[test]
fn custom_event_type_without_description_uses_name_as_heading() {
    for description in [None, Some(" \n")] {
        assert_eq!(render_with_description(Format::Slack, "board2.x1", description, "{}")["text"], "board2.\u{200b}x1");
    }
}

#[test]
fn card_includes_notification_text() {
    let payload = r#"{"task":{"title":"Log in"}}"#;
    assert_eq!(render_event(Format::Teams, "task.created", payload)["summary"], "Task created: Log in");
    assert_eq!(render_event(Format::GoogleChat, "task.created", payload)["fallbackText"], "Task created: Log in");
}
