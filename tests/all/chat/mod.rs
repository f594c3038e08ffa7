//! Tests each chat format and each starter template against a mock of its service.
//!
//! The functions first run on the virtual clock. Their requests are then replayed over real HTTP to a listener on
//! loopback, which receives each request's virtual time, so that a minute of rate limiting is checked without waiting.

mod services;
mod starters;

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use taskhook_dispatcher::Limits;
use taskhook_dispatcher::http::HttpTransport;
use taskhook_dispatcher::transport::{self, Transport};
use taskhook_rules::event::catalog;
use taskhook_rules::time::{SECOND, Time};
use taskhook_tests::environment::{REQUEST_TIMEOUT, ReceivedRequest, TestEnvironment};
use taskhook_tests::receiver::{Receiver, Reply, Request};
use tokio::runtime::Builder;

use self::services::{CheckResult, SERVICES, Service};

const ACCEPTED: &str = "ok";

#[test]
fn services_accept_burst_of_all_events_at_default_rate() {
    for service in &SERVICES {
        for locale in ["en", "ja"] {
            let requests = capture_burst_requests(json!({"format": service.format}), locale, build_events());
            assert_eq!(
                replay_to_mock(service, &requests),
                vec![ACCEPTED; requests.len()],
                "{} in {locale}",
                service.format
            );
        }
    }
}

#[test]
fn mocks_reject_burst_without_rate_limit() {
    for service in &SERVICES {
        let requests = capture_burst_requests(
            json!({"format": service.format, "rate_limit_per_minute": null}),
            "en",
            build_events(),
        );
        assert!(replay_to_mock(service, &requests).contains(&"too fast".into()), "{}", service.format);
    }
}

#[test]
fn mocks_reject_invalid_messages() {
    for service in &SERVICES {
        let valid = capture_burst_requests(json!({"format": service.format}), "en", build_events()).remove(0);
        let mut mislabelled = valid.clone();
        mislabelled.headers.insert("content-type", "text/plain".parse().unwrap());
        let empty = ReceivedRequest { body: "{}".into(), ..valid.clone() };
        let long = ReceivedRequest { body: valid.body.replace("Test", &"x".repeat(70_000)).into(), ..valid };
        for (request, reason) in
            [(mislabelled, "the wrong content type"), (empty, "a field is missing"), (long, "too long")]
        {
            assert_eq!(replay_to_mock(service, &[request]), [reason], "{}", service.format);
        }
    }
}

/// Sends a test delivery, then publishes all `events` simultaneously. Returns the webhook's requests.
fn capture_burst_requests(mut settings: Value, locale: &str, events: Vec<Value>) -> Vec<ReceivedRequest> {
    let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let project = TestEnvironment::without_faults().create_project();
        let env = &project.env;
        let now = env.now().to_string();
        let tenant = json!({
            "event": "tenant.updated", "timestamp": now, "tenant_id": project.tenant, "owner_email": null, "locale": locale,
        });
        env.publish_message(&tenant.to_string(), None);
        settings["events"] = json!(["*"]);
        settings["headers"]["X-ChatWorkToken"] = json!("dummy");
        let webhook = project.create_webhook("chat.test", settings).await;
        env.wait_until_idle().await;
        project.call_api_ok(&format!("POST {webhook}/test"), Value::Null).await;
        tokio::time::sleep(10 * SECOND).await;

        for mut event in events.clone() {
            event["project_id"] = json!(project.id);
            event["timestamp"] = json!(now);
            env.publish_message(&event.to_string(), None);
        }
        env.wait_until_idle().await;
        assert_eq!(env.list_requests().len(), 1 + events.len());
        env.list_requests()
    })
}

fn iter_example_events() -> impl Iterator<Item = Value> {
    catalog::list_built_in().iter().map(|event| serde_json::from_str(event.example.get()).unwrap())
}

/// Returns the example of every event type, followed by events with very long text.
fn build_events() -> Vec<Value> {
    let largest_events = ["長", "<*&"].map(|unit| unit.repeat(1500)).into_iter().flat_map(|text| {
        let change = json!({"field": text, "old_value": text, "new_value": text});
        [
            json!({"event": "task.updated", "task_title": text, "changes": vec![change; 12], "updated_by_name": text}),
            json!({"event": "comment.created", "task_title": text, "comment": {"body": text}}),
        ]
    });
    iter_example_events().chain(largest_events).collect()
}

/// Replays `requests` to a new mock of `service`, and returns the response bodies.
fn replay_to_mock(service: &'static Service, requests: &[ReceivedRequest]) -> Vec<String> {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let arrivals = Arc::new(Mutex::new(Vec::new()));
        let shared_arrivals = arrivals.clone();
        let mock_server = Receiver::with_script(move |request| {
            match validate_request(service, request, &shared_arrivals.lock().unwrap()) {
                Ok(()) => Reply::http(200, &[], ACCEPTED),
                Err(reason) => Reply::http(400, &[], reason),
            }
        })
        .await;
        let transport = HttpTransport::new("127.0.0.1".parse().unwrap(), Limits::LAMBDA);
        let mut responses = Vec::new();
        for hit in requests {
            arrivals.lock().unwrap().push(hit.at);
            let url = mock_server.url().parse().unwrap();
            let request = transport::Request::new(url, hit.headers.clone(), hit.body.clone(), REQUEST_TIMEOUT);
            responses.push(transport.post(request).await.expect("the mock server should respond").decode_body());
        }
        responses
    })
}

/// Checks `request` against the rate limit, content type and schema of `service`. The last element of `arrivals` is the
/// arrival time of `request`.
fn validate_request(service: &Service, request: &Request, arrivals: &[Time]) -> CheckResult {
    let (allowed, window) = service.rate_limit;
    let now = arrivals.last().unwrap();
    if arrivals.iter().filter(|earlier| now.duration_since(**earlier) < window).count() > allowed {
        return Err("too fast");
    }
    if request.get_header("content-type") != service.content_type {
        return Err("the wrong content type");
    }
    (service.check)(request)
}
