//! Checks that webhook limits and Lambda's timeout are respected.

use std::time::Duration;

use taskhook_rules::time::{MINUTE, SECOND};
use taskhook_rules::webhook::Webhook;

use super::{CheckResult, WebhookCase, ensure};
use crate::environment::{InvocationOutcome, Journal, ReceivedRequest};

/// No window contains more requests than the rate allows for its length plus one second, plus one request. The long
/// window checks low limits, which the short window barely constrains.
pub fn check_rate_limit(case: &WebhookCase) -> CheckResult {
    let requests: Vec<_> = case.requests.iter().copied().filter(|request| !request.is_test()).collect();
    for (index, first) in requests.iter().enumerate() {
        for length in [10 * SECOND, 3 * MINUTE] {
            let end = first.at + length;
            let Some(rate) =
                find_max_limit(case.iter_versions_between(case.get_staleness_bound(first), end), get_rate_per_minute)
            else {
                continue;
            };
            let within = &requests[index..requests.partition_point(|request| request.at < end)];
            let effective_window = length + SECOND + compute_max_send_delay(case, within);
            let allowed = (effective_window.div_duration_f64(MINUTE) * f64::from(rate)) as usize + 1;
            let count = within.len();
            ensure!(count <= allowed, "{count} requests in {length:?} from {}, at a limit of {rate}", first.at);
        }
    }
    Ok(())
}

/// A request that started under other settings may still be in flight, so only requests that started under a limit
/// count.
pub fn check_max_in_flight(case: &WebhookCase) -> CheckResult {
    let requests: Vec<_> = case.requests.iter().filter(|request| !request.is_test()).collect();
    for (index, request) in requests.iter().enumerate() {
        let mut in_flight_count = 1;
        for other in requests[..index].iter().rev().filter(|other| other.ended_at > request.at) {
            let versions = case.iter_versions_between(case.get_staleness_bound(other), request.at);
            let Some(limit) = find_max_limit(versions, |webhook| webhook.settings.max_in_flight) else { break };
            in_flight_count += 1;
            ensure!(
                in_flight_count <= limit,
                "{in_flight_count} requests were open at {}, at a limit of {limit}",
                request.at
            );
        }
    }
    Ok(())
}

/// After a timeout, Lambda would redeliver the whole batch, including its completed requests.
pub fn check_no_batch_times_out(journal: &Journal) -> CheckResult {
    for invocation_record in journal.invocations.iter().filter(|invocation_record| invocation_record.queue.is_some()) {
        ensure!(
            invocation_record.outcome != Some(InvocationOutcome::Killed),
            "the batch of {} was killed at its timeout",
            invocation_record.at
        );
    }
    Ok(())
}

fn get_rate_per_minute(webhook: &Webhook) -> Option<u32> {
    webhook.settings.get_effective_rate().map(|rate| rate.per_minute())
}

/// Returns the highest `limit` among `versions`, or `None` if any version is unlimited.
fn find_max_limit<'a>(versions: impl Iterator<Item = &'a Webhook>, limit: fn(&Webhook) -> Option<u32>) -> Option<u32> {
    versions.map(limit).try_fold(0, |highest, limit| Some(limit?.max(highest)))
}

/// Returns how long AWS faults may have delayed one of `requests` after its permit, which shortens the gap to the next
/// request.
fn compute_max_send_delay(case: &WebhookCase, requests: &[&ReceivedRequest]) -> Duration {
    let fault_profile = case.scenario.fault_profile;
    if fault_profile.is_fault_free {
        return Duration::ZERO;
    }
    let hung_for = requests.iter().map(|request| case.measure_hang_time(request)).max().unwrap_or_default();
    hung_for + fault_profile.clock_skew + 4 * fault_profile.max_latency
}
