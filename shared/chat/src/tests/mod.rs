mod content;
mod safety;

use serde_json::{Value, json};
use taskhook_rules::event::catalog::list_built_in;

use super::*;

const PROJECT_URL: &str = "https://tracker.example/tenants/t/projects/p";
const SERVICES: [Format; 6] =
    [Format::Slack, Format::Discord, Format::Teams, Format::GoogleChat, Format::Chatwork, Format::Mattermost];
const CUSTOM_EVENT_TYPE: &str = "task.moved";

#[test]
fn every_event_matches_its_snapshot() {
    let custom = (EventName::parse(CUSTOM_EVENT_TYPE).unwrap(), r#"{"task_title":"Log in","moved_by_name":"Mio"}"#);
    let ping = (EventName::ping(), r#"{"event":"ping"}"#);
    let examples = list_built_in().iter().map(|event| (event.name.clone(), event.example.get()));
    let events: Vec<_> = examples.chain([custom, ping]).collect();
    let tenants = [(Locale::En, "UTC", "Task moved"), (Locale::Ja, "Asia/Tokyo", "タスクが移動されました")];
    for format in SERVICES {
        for (locale, zone, description) in tenants {
            let context =
                RenderContext { locale, time_zone: &Zone::from_name(zone).unwrap(), project_url: PROJECT_URL };
            let mut snapshot = String::new();
            for (name, payload) in &events {
                let body = render_message(format, &Event { name, description: Some(description), payload }, &context);
                snapshot += &format!("{name}\n{}\n\n", decode_body(format, &body.unwrap()));
            }
            insta::assert_snapshot!(format!("{format:?}_{locale:?}").to_lowercase(), snapshot);
        }
    }
}

/// Parses `body` as JSON, or converts a form's fields to a JSON object.
fn decode_body(format: Format, body: &str) -> Value {
    if format.content_type() == "application/json" {
        return serde_json::from_str(body).unwrap();
    }
    url::form_urlencoded::parse(body.as_bytes()).collect()
}

fn render_with_description(format: Format, name: &str, description: Option<&str>, payload: &str) -> Value {
    let event = Event { name: &EventName::parse(name).unwrap(), description, payload };
    let context = RenderContext { locale: Locale::En, time_zone: &Zone::default(), project_url: PROJECT_URL };
    decode_body(format, &render_message(format, &event, &context).unwrap())
}

fn render_event(format: Format, name: &str, payload: &str) -> Value {
    render_with_description(format, name, None, payload)
}

/// Builds a payload with `text` in each field that a message shows.
fn build_filled_payload(text: &str) -> Value {
    json!({
        "task": {
            "seq_id": text, "title": text, "status": text, "priority": text, "hard_deadline": text,
            "assignees": [{"name": text}], "created_by_name": text,
        },
        "changes": vec![json!({"field": text, "old_value": text, "new_value": [text]}); 11],
        "updated_by": {"name": text},
        "user_name": text,
        "comment": {"body": text, "created_by_name": text},
        "pull_request": {"repository": text, "number": text, "title": text, "url": text},
        "sprint": {"name": text, "goal": text, "starts_at": text, "ends_at": text, "completed_task_count": text},
    })
}

fn collect_strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(collect_strings).collect(),
        Value::Object(fields) => fields.values().flat_map(collect_strings).collect(),
        _ => Vec::new(),
    }
}
