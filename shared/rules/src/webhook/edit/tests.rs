use serde_json::{Value, json};

use super::FieldCode::*;
use super::*;
use crate::event::filter::Filter;
use crate::secret::MASK;
use crate::webhook::rate::Rate;

const PULL_URL: &str = "https://webhooks.test/pull/p/w";

fn to_body(body: &Value) -> Body {
    serde_json::from_str(&body.to_string()).unwrap()
}

fn build_context(guard: &AddressGuard) -> ValidationContext<'_> {
    ValidationContext {
        guard,
        custom_event_types: &[],
        verified_email: Some("Me@tracker.test"),
        has_ordered_events: false,
        pull_url: Some(PULL_URL),
    }
}

fn create_values(extra: Value) -> Result<WebhookValues, Vec<FieldError>> {
    let mut body = json!({"url": "https://a.example/hook", "events": ["task.created"]});
    body.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    parse_creation(&to_body(&body), &build_context(&AddressGuard::default()), Secret::new("generated"))
}

fn update_values(stored: &WebhookValues, body: Value) -> Result<WebhookValues, Vec<FieldError>> {
    parse_update(&to_body(&body), &build_context(&AddressGuard::default()), stored)
}

fn collect_errors<T: std::fmt::Debug>(result: Result<T, Vec<FieldError>>) -> Vec<(String, FieldCode)> {
    result.unwrap_err().into_iter().map(|error| (error.field, error.code)).collect()
}

#[test]
fn invalid_value_is_reported_with_field_name_and_code() {
    let with_eleven_entries = |value: Value| Value::Object((0..11).map(|n| (format!("x{n}"), value.clone())).collect());
    for (field, value, code) in [
        ("url", json!(null), WrongType),
        ("url", json!("http://0x7f.1/"), BlockedAddress),
        ("url", json!("https://user:********@a.example/"), MaskedValue),
        ("url", json!(format!("https://a.example/{}", "a".repeat(2031))), TooLong),
        ("secret", json!("********"), MaskedValue),
        ("secret", json!("鍵".repeat(171)), TooLong),
        ("description", json!("x".repeat(201)), TooLong),
        ("events", json!("task.created"), WrongType),
        ("events", json!(["task.created", "ping"]), UnknownEvent),
        ("is_active", json!("false"), WrongType),
        ("filter", json!({"a": "b"}), WrongType),
        ("filter", json!({"a..b": [1]}), InvalidFilter),
        ("filter", json!({"a": []}), InvalidFilter),
        ("filter", with_eleven_entries(json!([1])), TooMany),
        ("headers", json!({"Transfer-Encoding": "x"}), ReservedHeader),
        ("headers", json!({"Webhook-Id": "x"}), ReservedHeader),
        ("headers", json!({"X-A": "1", "x-a": "2"}), InvalidHeader),
        ("headers", json!({"X-A": "a\r\nb"}), InvalidHeader),
        ("headers", json!({"X-A": "********"}), MaskedValue),
        ("headers", with_eleven_entries(json!("v")), TooMany),
        ("format", json!("xml"), InvalidValue),
        ("rate_limit_per_minute", json!(0), OutOfRange),
        ("rate_limit_per_minute", json!(1.5), WrongType),
        ("ordered", json!(true), InvalidValue),
        ("max_in_flight", json!(0), OutOfRange),
        ("max_in_flight", json!(101), OutOfRange),
        ("exclude", json!({"a": []}), InvalidFilter),
        ("accept_redirect", json!(null), WrongType),
        ("mode", json!("poll"), InvalidValue),
        ("contact_email", json!("stranger@tracker.test"), InvalidValue),
        ("event", json!("task.created"), UnknownField),
    ] {
        assert_eq!(collect_errors(create_values(json!({field: value}))), [(field.to_owned(), code)], "{value}");
    }
}

#[test]
fn reports_all_invalid_fields_together() {
    let body = json!({"secret": ""});
    let actual = collect_errors(parse_creation(
        &to_body(&body),
        &build_context(&AddressGuard::default()),
        Secret::new("generated"),
    ));
    assert_eq!(actual, [("events".into(), Required), ("secret".into(), Empty), ("url".into(), Required)]);
}

#[test]
fn masked_values_in_update_keep_stored_values() {
    let stored = create_values(json!({"url": "https://u:pw@a.example/", "headers": {"X-Key": "k"}})).unwrap();
    let round_tripped =
        json!({"id": 1, "url": "https://u:********@a.example/", "secret": MASK, "headers": {"X-Key": MASK}});
    assert_eq!(update_values(&stored, round_tripped).unwrap(), stored);
    let moved = update_values(&stored, json!({"url": "https://u:********@a.example/v2"})).unwrap();
    assert_eq!(String::from(moved.destination.url.unwrap()), "https://u:pw@a.example/v2");
}

#[test]
fn masked_values_are_not_reused_for_another_host() {
    let stored = create_values(json!({"url": "https://u:pw@a.example/", "headers": {"X-Key": "k"}})).unwrap();
    let errors_for = |body| collect_errors(update_values(&stored, body));
    assert_eq!(errors_for(json!({"url": "https://u:********@b.example/"})), [("url".into(), MaskedValue)]);
    assert_eq!(errors_for(json!({"url": "https://a.example:8443/"})), [("headers".into(), MaskedValue)]);
    assert_eq!(errors_for(json!({"headers": {"Authorization": "x"}})), [("headers".into(), AuthorizationConflict)]);
    assert!(update_values(&stored, json!({"url": "https://b.example/", "headers": {"X-Key": "new"}})).is_ok());
}

#[test]
fn changing_from_chat_format_does_not_expose_url() {
    let stored = create_values(json!({"format": "slack"})).unwrap();
    for body in [
        json!({"format": "json"}),
        json!({"format": "json", "url": "https://a.example/********"}),
        json!({"url": "https://b.example/********"}),
    ] {
        assert_eq!(collect_errors(update_values(&stored, body)), [("url".into(), MaskedValue)]);
    }
    assert_eq!(update_values(&stored, json!({"format": "teams"})).unwrap().destination, stored.destination);
}

#[test]
fn chat_formats_have_default_rate_limit() {
    let rate = |extra| create_values(extra).unwrap().settings.get_effective_rate();
    assert_eq!(rate(json!({})), None);
    assert_eq!(rate(json!({"format": "discord"})), Rate::new(30));
    assert_eq!(rate(json!({"format": "discord", "rate_limit_per_minute": null})), None);
}

#[test]
fn teams_default_rate_applies_only_when_format_is_newly_set() {
    let rate = |stored: &WebhookValues, body| {
        update_values(stored, body).unwrap().settings.get_effective_rate().map(Rate::per_minute)
    };
    let teams = create_values(json!({"format": "teams"})).unwrap();
    let round_tripped = update_values(&teams, json!({"format": "teams", "rate_limit_per_minute": 5})).unwrap();
    assert_eq!([json!({}), json!({"format": "slack"})].map(|body| rate(&round_tripped, body)), [Some(5), Some(30)]);
    assert_eq!(rate(&create_values(json!({"format": "slack"})).unwrap(), json!({"format": "teams"})), Some(5));

    let explicit = create_values(json!({"format": "slack", "rate_limit_per_minute": 20})).unwrap();
    assert_eq!(rate(&explicit, json!({"format": "teams"})), Some(20));
    let mut legacy = create_values(json!({})).unwrap();
    legacy.settings.format = crate::request::Format::Teams;
    assert_eq!(rate(&legacy, json!({"format": "teams", "description": "edited"})), Some(30));
}

#[test]
fn filter_preserves_number_digits() {
    let body = serde_json::from_str(r#"{"filter": {"n": [1.50, 1e3, 123456789012345678901234567890]}}"#).unwrap();
    let filter = parse_update(&body, &build_context(&AddressGuard::default()), &create_values(json!({})).unwrap())
        .unwrap()
        .settings
        .filter;
    assert_eq!(serde_json::to_string(&filter).unwrap(), r#"{"n":[1.50,1e3,123456789012345678901234567890]}"#);
}

#[test]
fn pull_webhook_accepts_round_trip_and_rejects_push_fields() {
    let pull = |mut extra: Value| {
        extra["mode"] = json!("pull");
        extra["events"] = json!(["*"]);
        parse_creation(&to_body(&extra), &build_context(&AddressGuard::default()), Secret::new("generated"))
    };
    let stored = pull(json!({})).unwrap();
    assert_eq!(stored.destination.url, None);
    for secret in [MASK, "generated"] {
        let round_tripped = json!({
            "mode": "pull", "url": PULL_URL, "secret": secret, "headers": {}, "format": "json",
            "rate_limit_per_minute": null, "max_in_flight": null,
        });
        assert_eq!(update_values(&stored, round_tripped).unwrap(), stored);
    }
    for (field, value) in [
        ("url", json!("https://a.example/")),
        ("secret", json!("mine")),
        ("headers", json!({"X-A": "1"})),
        ("format", json!("slack")),
        ("rate_limit_per_minute", json!(10)),
        ("max_in_flight", json!(1)),
    ] {
        let expected = [(field.to_owned(), InvalidValue)];
        assert_eq!(collect_errors(pull(json!({field: value}))), expected);
        assert_eq!(collect_errors(update_values(&stored, json!({field: value}))), expected);
    }
    assert_eq!(collect_errors(update_values(&stored, json!({"mode": "push"}))), [("mode".into(), InvalidValue)]);
}

#[test]
fn filter_and_exclude_share_size_limit_unless_stored_larger() {
    let filter_with_size = |bytes: usize| json!({"a": ["x".repeat(bytes - r#"{"a":[""]}"#.len())]});
    let mut stored = create_values(json!({"filter": filter_with_size(60 * 1024)})).unwrap();
    assert!(update_values(&stored, json!({"exclude": filter_with_size(4 * 1024)})).is_ok());
    assert_eq!(
        collect_errors(update_values(&stored, json!({"exclude": filter_with_size(4 * 1024 + 1)}))),
        [("exclude".into(), TooLong)]
    );

    stored.settings.filter = Some(serde_json::from_str::<Filter>(&filter_with_size(200_000).to_string()).unwrap());
    assert!(update_values(&stored, json!({"description": "new", "exclude": null})).is_ok());
    assert_eq!(
        collect_errors(update_values(&stored, json!({"exclude": filter_with_size(20)}))),
        [("exclude".into(), TooLong)]
    );
}

#[test]
fn contact_email_must_be_verified_or_stored_address() {
    let mut stored = create_values(json!({"contact_email": " me@tracker.test\n"})).unwrap();
    assert_eq!(stored.settings.contact_email.as_deref(), Some("Me@tracker.test"));
    stored.settings.contact_email = Some("colleague@tracker.test".into());
    assert_eq!(update_values(&stored, json!({"contact_email": "colleague@tracker.test"})).unwrap(), stored);
    assert_eq!(update_values(&stored, json!({"contact_email": null})).unwrap().settings.contact_email, None);
}

#[test]
fn plaintext_token_url_needs_allowed_networks_unless_it_is_unchanged() {
    let build_oauth = |token_url| json!({"token_url": token_url, "client_id": "app", "client_secret": "secret"});
    let oauth = build_oauth("http://login.example/token");
    let rejection = [("oauth".to_owned(), InvalidUrl)];
    assert_eq!(collect_errors(create_values(json!({"oauth": oauth}))), rejection);

    let body = json!({"url": "https://a.example/hook", "events": ["task.created"], "oauth": oauth});
    let guard = "10.0.0.0/8".parse().unwrap();
    let stored = parse_creation(&to_body(&body), &build_context(&guard), Secret::new("generated")).unwrap();
    assert!(update_values(&stored, body).is_ok());
    assert!(update_values(&stored, json!({"description": "edited"})).is_ok());
    assert_eq!(
        collect_errors(update_values(&stored, json!({"oauth": build_oauth("http://login.example/other")}))),
        rejection
    );
}
