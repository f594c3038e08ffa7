//! Further invariants of the webhook queue: `Retry-After` is respected, a slow receiver stays on the slow queue, and a
//! bulk redelivery keeps few entries queued.

use std::time::Duration;

use taskhook_rules::delivery::{Delivery, Progress};
use taskhook_rules::time::{MINUTE, SECOND, Time};
use taskhook_rules::webhook::rate::Rate;

use super::{CheckResult, WebhookCase, ensure};
use crate::environment::ReceivedRequest;

/// The maximum time until the outcome of one request affects the webhook's other requests.
const MAX_PROPAGATION_DELAY: Duration = Duration::from_secs(5);
const MAX_BACKOFF: Duration = Duration::from_mins(15);

/// A response counts only after it is recorded, since a crash may lose it. Without faults it is recorded immediately.
pub fn check_retry_after_delays_other_deliveries(case: &WebhookCase) -> CheckResult {
    let requests = || case.requests.iter().filter(|request| !request.is_test());
    for rejected_request in requests() {
        let Some((retry_after, recorded_at)) =
            rejected_request.retry_after.zip(find_rejection_write_time(case, rejected_request))
        else {
            continue;
        };
        let end = rejected_request.ended_at + retry_after.min(MAX_BACKOFF) - case.scenario.fault_profile.clock_skew;
        for request in requests().filter(|request| case.get_staleness_bound(request) > recorded_at && request.at < end)
        {
            let mut revisions = case
                .iter_versions_between(case.get_staleness_bound(rejected_request), request.at)
                .map(|version| (version.url_changed_at, version.state));
            let first = revisions.next();
            let is_cleared = revisions.any(|revision| Some(revision) != first);
            ensure!(
                is_cleared,
                "{} was sent at {}, during a backoff until {end}",
                request.get_delivery_id(),
                request.at
            );
        }
    }
    Ok(())
}

pub fn check_slow_requests_leave_fast_queue(case: &WebhookCase) -> CheckResult {
    let mut turned_slow_at: Option<Time> = None;
    for request in case.requests.iter().filter(|request| {
        case.scenario.fault_profile.is_fault_free && request.is_slow() && case.is_on_fast_queue(request)
    }) {
        match turned_slow_at.map(|time| request.at.duration_since(time)) {
            Some(since) if since <= MAX_PROPAGATION_DELAY => {}
            Some(since) if since < 5 * MINUTE => {
                return Err(format!("a second slow request within five minutes used the fast queue at {}", request.at));
            }
            _ => turned_slow_at = Some(request.at),
        }
    }
    Ok(())
}

/// Ignores unreadable records, which leave the queue and may re-enter it at any time.
pub fn check_bulk_redelivery_queue_depth(case: &WebhookCase) -> CheckResult {
    let is_readable = |id| !case.scenario.corrupted_deliveries.contains(id);
    let bulk_redeliveries =
        || case.records.iter().filter(|(id, versions)| versions[0].1.is_bulk_redelivery && is_readable(*id));
    for (_, versions) in bulk_redeliveries() {
        let at = versions[0].0;
        let is_queued = |versions: &[(Time, Delivery)]| {
            let latest = versions.iter().rfind(|(written_at, _)| *written_at <= at);
            latest.is_some_and(|(_, record)| matches!(record.progress, Progress::AwaitingPermit { .. }))
        };
        let is_unsent = |id| !case.requests.iter().any(|request| request.at <= at && request.get_delivery_id() == id);
        let waiting = bulk_redeliveries().filter(|(id, versions)| is_queued(versions) && is_unsent(**id)).count();
        let rates = case
            .iter_versions_between(at - 3 * MINUTE, at)
            .map(|webhook| webhook.settings.get_effective_rate().unwrap_or(Rate::BULK_REDELIVERY));
        let allowed = rates.map(|rate| rate.count_requests_in(5 * SECOND)).fold(5, usize::max);
        ensure!(
            waiting <= allowed,
            "a bulk redelivery had {waiting} entries queued at {at}, over the limit of {allowed}"
        );
    }
    Ok(())
}

fn find_rejection_write_time(case: &WebhookCase, request: &ReceivedRequest) -> Option<Time> {
    let is_this_attempt =
        |started_at: Time| started_at.duration_since(request.at).max(request.at.duration_since(started_at)) < SECOND;
    let has_attempt = |record: &Delivery| {
        let attempt = record.attempts.get(usize::from(request.get_attempt_number()) - 1);
        attempt.is_some_and(|attempt| is_this_attempt(attempt.started_at) && attempt.outcome.status_code() == Some(429))
    };
    case.records.get(&request.get_delivery_id())?.iter().find(|(_, record)| has_attempt(record)).map(|(at, _)| *at)
}
