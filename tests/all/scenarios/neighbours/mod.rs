//! Isolation between webhooks. The test environment has the template's concurrency limits, so these scenarios fill
//! every slot.

mod in_flight;
mod large;
mod load;
mod outages;
mod rate;
mod retry_after;
mod slow;
mod throttling;
mod webhook_queue;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use taskhook_rules::time::SECOND;
use taskhook_tests::environment::{Project, ReceivedRequest, TestEnvironment};

/// The maximum delay that other webhooks may cause for a webhook with a fast receiver.
const MAX_FAST_DELAY: Duration = Duration::from_secs(2);

/// Creates a fault-free environment with realistic AWS latency, random batch sizes, and Lambda's CPU speed.
fn create_realistic_env() -> Arc<TestEnvironment> {
    let env = TestEnvironment::without_faults();
    {
        let mut faults = env.infra.faults.lock().unwrap();
        (faults.max_latency, faults.batch_sizes, faults.simulates_cpu) = (SECOND / 100, 1..=10, true);
    }
    env
}

/// Creates a project in a new tenant, with one webhook at `host`. Returns the project and the webhook's path.
async fn set_up_tenant(env: &Arc<TestEnvironment>, host: &str, fields: Value) -> (Project, String) {
    let project = env.create_project();
    let webhook = project.create_webhook(host, fields).await;
    (project, webhook)
}

fn publish_events(project: &Project, count: usize, title: &str) {
    (0..count).for_each(|_| project.publish_event(title));
}

/// Returns the requests to `host` whose body contains `title`.
fn list_requests_with_title(env: &TestEnvironment, host: &str, title: &str) -> Vec<ReceivedRequest> {
    env.list_requests_to(host).into_iter().filter(|request| request.body.contains(title)).collect()
}

/// Returns the maximum time from an event to its request. Asserts that there are `count` requests.
#[track_caller]
fn measure_max_delay(requests: &[ReceivedRequest], count: usize) -> Duration {
    assert_eq!(requests.len(), count);
    requests.iter().map(|request| request.at.duration_since(request.get_delivery_id().created_at())).max().unwrap()
}

/// Returns the maximum number of requests that started within any ten-second window.
fn count_peak_requests_in_ten_seconds(requests: &[ReceivedRequest]) -> usize {
    let from = |(index, first): (usize, &ReceivedRequest)| {
        requests[index..].partition_point(|request| request.at < first.at + 10 * SECOND)
    };
    requests.iter().enumerate().map(from).max().unwrap()
}

fn measure_peak_concurrency(requests: &[ReceivedRequest]) -> usize {
    let open_at = |time| requests.iter().filter(|request| request.at <= time && time < request.ended_at).count();
    requests.iter().map(|request| open_at(request.at)).max().unwrap()
}

/// Returns the longest interval with no request in flight, between the first request and the last.
fn measure_max_idle_gap(requests: &[ReceivedRequest]) -> Duration {
    let pause_before = |index: usize| {
        requests[index].at.duration_since(requests[..index].iter().map(|request| request.ended_at).max().unwrap())
    };
    (1..requests.len()).map(pause_before).max().unwrap()
}

/// Returns the time from the start of the first request to the start of the last.
fn measure_time_span(requests: &[ReceivedRequest]) -> Duration {
    requests[requests.len() - 1].at.duration_since(requests[0].at)
}

#[track_caller]
fn assert_duration_at_most(actual: Duration, limit: Duration) {
    assert!(actual <= limit, "{actual:?} exceeds the limit of {limit:?}");
}
