//! The layer between Lambda and the handlers: sample events, the deadline, metrics and logs.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use taskhook_aws::lambda::{compute_time_budget, format_metrics_line, parse_records};
use taskhook_rules::event::incoming;
use taskhook_rules::time::{SECOND, Time};
use taskhook_services::batch::ReceivedMessage;
use taskhook_services::jobs::Job;
use taskhook_services::logging;
use taskhook_services::metrics::Metric;
use taskhook_services::ports::{Attribute, AttributeValue, Unavailable};

fn parse_event(event: &str) -> Vec<ReceivedMessage> {
    parse_records(serde_json::from_str(event).unwrap())
}

#[test]
fn ingest_sample_contains_valid_messages() {
    let [event, tenant] = parse_event(include_str!("../../events/lambda/ingest.json")).try_into().unwrap();
    assert!(incoming::parse(&event.body).is_ok() && incoming::parse(&tenant.body).is_ok());
    assert_eq!(event.message_id, "059f36b4-87a3-44ab-83d2-661975830a7d");
    assert_eq!(Some(event.queued_at), Time::parse("2026-05-27T10:00:00Z"));
    assert_eq!(event.attributes, [("idempotency_key".into(), Attribute::from_text("outbox-1"))].into());
}

#[test]
fn dispatcher_sample_round_trips_as_job() {
    let [record] = parse_event(include_str!("../../events/lambda/dispatcher.json")).try_into().unwrap();
    assert_eq!(Job::decode(&record.body).unwrap().encode(), record.body);
}

#[test]
fn api_sample_parses_as_request() {
    let request = lambda_http::request::from_str(include_str!("../../events/lambda/api.json")).unwrap();
    assert_eq!((request.method().as_str(), request.uri().path()), ("GET", "/openapi.json"));
}

#[test]
fn binary_attribute_keeps_bytes_and_type() {
    let attributes = json!({ "trace": { "binaryValue": "AP8=", "stringValue": null, "dataType": "Binary.gzip" } });
    let [record] =
        parse_event(&json!({ "Records": [{ "messageAttributes": attributes }] }).to_string()).try_into().unwrap();
    let expected = Attribute { data_type: "Binary.gzip".into(), value: AttributeValue::Binary(vec![0, 255]) };
    assert_eq!(record.attributes["trace"], expected);
}

#[test]
fn fifo_group_is_set_only_for_fifo_queues() {
    let build_record = |queue| {
        let arn = format!("arn:aws:sqs:us-east-1:123456789012:{queue}");
        json!({ "eventSourceARN": arn, "attributes": { "MessageGroupId": "project" } })
    };
    let [fifo, fair] =
        parse_event(&json!({ "Records": [build_record("events.fifo"), build_record("events")] }).to_string())
            .try_into()
            .unwrap();
    assert_eq!((fifo.fifo_group.as_deref(), fair.fifo_group), (Some("project"), None));
}

#[test]
fn time_budget_ends_one_second_before_deadline_unless_in_1970() {
    let now = SystemTime::now();
    assert_eq!(compute_time_budget(now + 30 * SECOND, now), 29 * SECOND);
    assert_eq!(compute_time_budget(now + SECOND / 2, now), Duration::ZERO);
    assert_eq!(compute_time_budget(SystemTime::UNIX_EPOCH + 600 * SECOND, now), 69 * SECOND);
}

#[test]
fn metrics_render_as_one_embedded_metric_format_line() {
    let now = Time::from_millis(1_779_876_000_000);
    assert_eq!(format_metrics_line("prod", &BTreeMap::new(), now), None);

    let counts = [(Metric::AttemptsSucceeded, 9), (Metric::AttemptsFailed, 1)].into();
    let directive = json!({
        "Namespace": "Taskhook",
        "Dimensions": [["Stack"]],
        "Metrics": [{ "Name": "AttemptsSucceeded" }, { "Name": "AttemptsFailed" }],
    });
    let expected = json!({
        "_aws": { "Timestamp": 1_779_876_000_000_i64, "CloudWatchMetrics": [directive] },
        "Stack": "prod", "AttemptsSucceeded": 9, "AttemptsFailed": 1,
    });
    assert_eq!(format_metrics_line("prod", &counts, now), Some(expected));
}

#[test]
fn logs_flat_json_with_error_causes_and_no_library_output() {
    let (mut reader, writer) = io::pipe().unwrap();
    tracing::subscriber::with_default(logging::build_subscriber(Arc::new(writer)), || {
        let _invocation = tracing::info_span!(target: "lambda_runtime", "invoke", request = "r").entered();
        let span = tracing::info_span!(target: "taskhook_x", "job", event_id = "e", attempt = tracing::field::Empty);
        let _job = span.record("attempt", 2).enter();
        let error = Unavailable::new("PutItem", "two\nlines");
        tracing::warn!(target: "taskhook_x", error = &error as &dyn Error, "not saved");
        tracing::debug!(target: "taskhook_x", "too detailed");
        tracing::error!(target: "reqwest", "https://receiver.test/secret");
    });
    let mut log = String::new();
    reader.read_to_string(&mut log).unwrap();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let expected = json!({
        "level": "WARN", "event_id": "e", "attempt": 2, "error": "PutItem failed: two\nlines", "message": "not saved",
    });
    assert_eq!(lines, [expected]);
}
