//! Checks that every webhook queue makes progress, within the delay bounds.

use std::time::Duration;

use taskhook_rules::time::{MINUTE, SECOND, Time};

use super::{CheckResult, WebhookCase, ensure};
use crate::environment::{QueueName, REQUEST_TIMEOUT, ReceivedRequest};
use crate::sim::scenario::Scenario;

const MAX_FAST_DELAY: Duration = Duration::from_secs(2);

pub fn check_no_queue_without_worker(scenario: &Scenario) -> CheckResult {
    let Some((at, delivery)) = scenario.orphaned_deliveries.first() else { return Ok(()) };
    Err(format!("at {at}, {delivery} waited in a webhook queue without a worker"))
}

/// Without faults, a first attempt may wait for its own webhook's limits, but only briefly for other webhooks.
pub fn check_first_attempt_delays(case: &WebhookCase) -> CheckResult {
    // An attempt that gets no token uses a permit without reaching the receiver, so a webhook with options counts only
    // as load on the others.
    if !case.scenario.fault_profile.is_fault_free || case.hook.has_options {
        return Ok(());
    }
    let cases: Vec<_> =
        case.scenario.hooks.iter().map(|hook| WebhookCase::new(case.scenario, case.journal, hook)).collect();
    let slow_start_times: Vec<_> = cases.iter().flat_map(list_slow_starts_on_fast_queue).collect();
    let is_slow_queue_saturated =
        cases.iter().filter(|case| case.iter_all_requests().any(ReceivedRequest::is_slow)).count()
            > QueueName::Slow.get_limits().concurrency;
    let requests: Vec<_> = case.requests.iter().copied().filter(|request| !request.is_test()).collect();
    for (index, request) in requests.iter().enumerate().filter(|(_, request)| request.get_attempt_number() == 1) {
        let record = case.records.get(&request.get_delivery_id()).map(|versions| &versions[0].1);
        if record.is_none_or(|record| record.redelivery_of.is_some()) {
            continue;
        }
        let earlier = &requests[..index];
        let has_been_slow = case.requests.iter().any(|other| other.at < request.at && other.is_slow());
        let ready_at = compute_ready_time(case, request, earlier, has_been_slow);

        let overlaps =
            |slow_start: &&Time| ready_at <= **slow_start + REQUEST_TIMEOUT + SECOND && **slow_start <= request.at;
        let timeouts = slow_start_times.iter().filter(overlaps).count().min(cases.len()) as u32
            + u32::from(has_been_slow && is_slow_queue_saturated);
        let delay = request.at.duration_since(ready_at);
        let allowed =
            MAX_FAST_DELAY + measure_fast_request_time(&cases, ready_at, request.at) + REQUEST_TIMEOUT * timeouts;
        ensure!(delay <= allowed, "{} was delayed by {delay:?}, until {}", request.get_delivery_id(), request.at);
    }
    Ok(())
}

/// Returns the time from which the webhook's own limits no longer blocked `request`.
fn compute_ready_time(
    case: &WebhookCase,
    request: &ReceivedRequest,
    earlier: &[&ReceivedRequest],
    has_been_slow: bool,
) -> Time {
    let queued_at = request.get_delivery_id().created_at();
    let Some(previous) = earlier.last() else { return queued_at };
    let versions = || case.iter_versions_between(queued_at - SECOND, request.at);
    let interval =
        versions().filter_map(|webhook| webhook.settings.get_effective_rate()).map(|rate| rate.interval()).max();
    let next_permit_at = interval.map(|interval| previous.at + interval);
    let is_concurrency_limited = has_been_slow || versions().any(|webhook| webhook.settings.max_in_flight.is_some());
    let last_end = earlier.iter().map(|request| request.ended_at).max().filter(|_| is_concurrency_limited);
    let backoff_end =
        earlier.iter().filter_map(|request| Some(request.ended_at + request.retry_after?.min(15 * MINUTE))).max();
    [next_permit_at, last_end, backoff_end].into_iter().flatten().fold(queued_at, Time::max)
}

/// Returns the time that fast requests used from `start` to `end`, per concurrency slot. If SQS delivers their jobs one
/// per batch, each slot makes one request at a time.
fn measure_fast_request_time(cases: &[WebhookCase], start: Time, end: Time) -> Duration {
    let requests = cases.iter().flat_map(|case| {
        case.iter_all_requests().filter(|request| !request.is_slow() && case.is_on_fast_queue(request))
    });
    let busy: Duration = requests.map(|request| request.ended_at.min(end).duration_since(request.at.max(start))).sum();
    busy / QueueName::Deliveries.get_limits().concurrency as u32
}

/// Returns the start time of each slow request made on the fast queue. Another check limits how many there are.
fn list_slow_starts_on_fast_queue(case: &WebhookCase) -> Vec<Time> {
    case.iter_all_requests()
        .filter(|request| request.is_slow() && case.is_on_fast_queue(request))
        .map(|request| request.at)
        .collect()
}
