//! Checks that a delivery has at most five attempts, in a single retry chain, and that no attempt is early.

use std::collections::{BTreeMap, BTreeSet};

use taskhook_rules::ids::JobId;
use taskhook_rules::time::SECOND;
use taskhook_services::jobs::{Job, Task};

use super::{CheckResult, WebhookCase, ensure};

const RETRY_DELAY_SECONDS: [u32; 4] = [30, 300, 1800, 7200];

pub fn check_attempt_count_and_delays(case: &WebhookCase) -> CheckResult {
    for record in case.iter_final_records() {
        ensure!(record.attempts.len() <= if record.is_test { 1 } else { 5 }, "too many attempts: {record:?}");
    }
    for request in case.requests.iter().filter(|request| request.get_attempt_number() > 1) {
        // The times in a delivery record come from a worker's clock.
        let sent_at = request.at + case.scenario.fault_profile.clock_skew;
        let before = usize::from(request.get_attempt_number()) - 1;
        let waited = case.records[&request.get_delivery_id()].iter().any(|(_, record)| {
            record.attempts.len() == before
                && record.attempts[before - 1].ended_at() + SECOND * RETRY_DELAY_SECONDS[before - 1] <= sent_at
                && record.next_attempt_at().is_some_and(|due| due <= sent_at)
        });
        ensure!(
            waited,
            "attempt {} of {} came early, at {}",
            request.get_attempt_number(),
            request.get_delivery_id(),
            request.at
        );
    }
    Ok(())
}

pub fn check_recorded_attempt_is_not_repeated(case: &WebhookCase) -> CheckResult {
    for request in &case.requests {
        let began = case.journal.invocations[request.invocation.unwrap()].at;
        let mut earlier =
            case.records.get(&request.get_delivery_id()).into_iter().flatten().filter(|(at, _)| *at < began);
        let recorded = earlier.any(|(_, record)| record.attempts.len() >= request.get_attempt_number().into());
        ensure!(
            !recorded || case.hook.deleted,
            "attempt {} of {} was made again",
            request.get_attempt_number(),
            request.get_delivery_id()
        );
    }
    Ok(())
}

/// If an attempt had duplicate jobs, all jobs for the next attempt must descend from the same duplicate. A deleted
/// webhook's record may be purged between two duplicates, and then each enqueues a retry that is never sent.
pub fn check_single_retry_chain(case: &WebhookCase) -> CheckResult {
    let (journal, mut parents) = (case.journal, BTreeMap::<_, BTreeSet<_>>::new());
    for posted in &journal.posted_jobs {
        let (Some(next), Some(invocation)) = (posted.job.task.as_attempt(), posted.invocation) else { continue };
        let batch_attempts = || journal.invocations[invocation].jobs.iter().filter_map(|job| job.task.as_attempt());
        if next.webhook.id != case.hook.id || next.number == 1 || batch_attempts().any(|task| task.job == next.job) {
            continue;
        }
        let before =
            batch_attempts().filter(|task| (task.delivery_id(), task.number + 1) == (next.delivery_id(), next.number));
        let mut jobs: BTreeSet<_> = before.map(|task| task.job).collect();
        let is_its_worker_job = |job: &Job| matches!(job.task, Task::Worker(task) if task.webhook == next.webhook);
        if journal.invocations[invocation].jobs.iter().any(is_its_worker_job) {
            jobs.insert(JobId::WORKER);
        }
        let common = parents.entry((next.delivery_id(), next.number)).or_insert(jobs.clone());
        common.retain(|job| jobs.contains(job));
        let was_sent = || {
            case.requests.iter().any(|request| {
                (request.get_delivery_id(), request.get_attempt_number()) == (next.delivery_id(), next.number)
            })
        };
        let has_single_chain = !common.is_empty() || (case.hook.deleted && !was_sent());
        ensure!(has_single_chain, "two chains lead to attempt {} of {}", next.number, next.delivery_id());
    }
    Ok(())
}
