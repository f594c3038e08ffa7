//! Tests the settings page's starter templates against each service's documented validation rules.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use taskhook_rules::time::SECOND;
use taskhook_tests::environment::ReceivedRequest;
use taskhook_tests::receiver::Request;

use super::services::{CheckResult, JSON, Service, check_condition, check_text, parse_json_body};
use super::{ACCEPTED, capture_burst_requests, iter_example_events, replay_to_mock};

const STARTERS: &str = include_str!("../../../web/src/form/starters.json");

/// In the order of `starters.json`. Templates have no default rate limit, so none is checked.
static SERVICES: [Service; 5] = [
    define_service("template", JSON, check_pagerduty_request),
    define_service("template", JSON, check_kintone_request),
    define_service("form", "application/x-www-form-urlencoded", check_backlog_request),
    define_service("template", JSON, check_line_works_request),
    define_service("template", JSON, check_github_request),
];

const fn define_service(
    format: &'static str,
    content_type: &'static str,
    check: fn(&Request) -> CheckResult,
) -> Service {
    Service { format, content_type, rate_limit: (usize::MAX, SECOND), check }
}

#[test]
fn services_accept_starter_templates_and_reject_empty_body() {
    let starters_json = ["YOUR_APP_ID", "YOUR_PROJECT_ID", "YOUR_ISSUE_TYPE_ID"]
        .into_iter()
        .fold(STARTERS.to_owned(), |text, placeholder| text.replace(placeholder, "12"));
    let starters: Vec<Value> = serde_json::from_str(&starters_json).unwrap();
    assert_eq!(starters.len(), SERVICES.len());
    let mention = json!({"event": "task.created", "task": {"title": "<m userId=\"all\">\n\"&=", "seq_id": 1}});
    for (starter, service) in starters.iter().zip(&SERVICES) {
        let settings = json!({
            "format": starter["format"],
            "template": starter["template"],
            "template_secrets": {"routing_key": "k".repeat(32)},
            "headers": Value::from_iter(starter["header"].as_str().map(|name| (name, "Bearer dummy"))),
        });
        let requests = capture_burst_requests(settings, "ja", iter_example_events().chain([mention.clone()]).collect());
        assert_eq!(replay_to_mock(service, &requests), vec![ACCEPTED; requests.len()], "{}", starter["name"]);
        assert_eq!(
            replay_to_mock(service, &[ReceivedRequest { body: "{}".into(), ..requests[0].clone() }]),
            ["a field is missing"]
        );
    }
}

fn check_pagerduty_request(request: &Request) -> CheckResult {
    let event = parse_json_body(request)?;
    let payload = &event["payload"];
    check_text(&payload["summary"], 1024)?;
    check_text(&payload["source"], 255)?;
    check_text(&event["dedup_key"], 255)?;
    check_condition(event["routing_key"].as_str().is_some_and(|key| key.len() == 32), "not a routing key")?;
    check_condition(event["event_action"] == "trigger", "an unknown action")?;
    check_condition(
        ["critical", "error", "warning", "info"].iter().any(|known| payload["severity"] == *known),
        "no severity",
    )?;
    check_condition(payload["custom_details"].is_object(), "not an object")
}

fn check_kintone_request(request: &Request) -> CheckResult {
    let body = parse_json_body(request)?;
    check_numeric_id(&body["app"])?;
    check_condition(request.headers.contains_key("x-cybozu-api-token"), "no token")?;
    let fields = body["record"].as_object().ok_or("not an object")?;
    check_condition(fields.values().all(|field| field["value"].is_string()), "a field has no value")
}

fn check_backlog_request(request: &Request) -> CheckResult {
    let form = json!(BTreeMap::from_iter(url::form_urlencoded::parse(&request.body)));
    ["projectId", "issueTypeId", "priorityId"].into_iter().try_for_each(|name| check_numeric_id(&form[name]))?;
    check_text(&form["summary"], 255)
}

/// Uses the length limit and the mention tag of LINE WORKS bot text messages.
fn check_line_works_request(request: &Request) -> CheckResult {
    let message = parse_json_body(request)?;
    check_text(&message["body"]["text"], 2000)?;
    check_condition(!request.as_text().contains("<m userId"), "the message mentions a user")
}

fn check_github_request(request: &Request) -> CheckResult {
    let body = parse_json_body(request)?;
    check_text(&body["event_type"], 100)?;
    check_condition(
        ["authorization", "user-agent"].iter().all(|name| request.headers.contains_key(*name)),
        "no token",
    )?;
    let payload = body["client_payload"].as_object().ok_or("not an object")?;
    check_condition(payload.len() <= 10 && body["client_payload"].to_string().len() < 64_000, "too long")
}

fn check_numeric_id(value: &Value) -> CheckResult {
    check_text(value, 19)?;
    check_condition(value.as_str().is_some_and(|digits| digits.parse::<u64>().is_ok()), "not an id")
}
