//! Checks that a webhook is deactivated when a delivery fails five times with no success, URL change or reactivation
//! since its first attempt. If one of those is concurrent with the decision, either outcome is allowed.

use std::ops::Range;

use taskhook_rules::delivery::{Delivery, Status};
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::time::Time;
use taskhook_rules::webhook::{ActivationState, Deactivation, DeactivationReason};
use taskhook_services::jobs::{Job, Task};

use super::{CheckResult, WebhookCase, ensure};
use crate::environment::{REQUEST_TIMEOUT, SEALING_KEY};

const NEVER: Time = Time::from_millis(i64::MAX / 2);

pub fn check_no_unjustified_deactivation(case: &WebhookCase) -> CheckResult {
    let reprieves = list_streak_resets(case);
    let skew = case.scenario.fault_profile.clock_skew;
    for at in iter_deactivation_times(case) {
        let is_due = case.records.values().any(|versions| {
            let Some((first_recorded, _)) = versions.iter().find(|(_, record)| !record.attempts.is_empty()) else {
                return false;
            };
            versions.iter().any(|(written, record)| *written <= at && is_exhausted(record))
                && !reprieves.iter().any(|reset| *first_recorded + skew < reset.start && reset.end < at)
        });
        ensure!(is_due, "deactivated at {at} without cause");
    }
    Ok(())
}

pub fn check_no_missed_deactivation(case: &WebhookCase) -> CheckResult {
    // A success may end the failure streak and then never be recorded, because of a crash.
    let responses = case.requests.iter().filter(|request| request.succeeded && !request.is_test());
    let reprieves: Vec<_> =
        responses.map(|request| request.at..request.at + REQUEST_TIMEOUT).chain(list_streak_resets(case)).collect();
    let skew = case.scenario.fault_profile.clock_skew;
    for record in case.iter_final_records().filter(|record| is_exhausted(record) && !case.hook.deleted) {
        let decided = get_job_finish_time(
            case,
            |job| matches!(&job.task, Task::Deactivate(task) if task.evidence.cause == record.id),
        );
        let began = record.attempts[0].started_at;
        let is_reset = reprieves.iter().any(|reset| began <= reset.end + skew && reset.start - skew <= decided);
        let is_cancelled = record.cancelled_at().is_some_and(|at| at - skew <= decided);
        let exhausted = record.attempts[4].ended_at() - skew;
        let was_deactivated = case.iter_versions_between(exhausted, decided).any(|webhook| !webhook.is_active());
        ensure!(is_reset || is_cancelled || was_deactivated, "still active after {record:?}");
    }
    Ok(())
}

pub fn check_inactive_webhook_receives_only_tests(case: &WebhookCase) -> CheckResult {
    for request in case.requests.iter().filter(|request| !request.is_test()) {
        let was_active = case.iter_versions_for_request(request).any(|webhook| webhook.is_active());
        ensure!(was_active, "sent {} at {} while inactive", request.get_delivery_id(), request.at);
    }
    Ok(())
}

fn is_exhausted(record: &Delivery) -> bool {
    record.status() == Status::Failed && record.attempts.len() == 5
}

pub fn iter_deactivation_times<'a>(case: &WebhookCase<'a>) -> impl Iterator<Item = Time> + 'a {
    let is_inactive_for_failures =
        |state| matches!(state, ActivationState::Inactive(Deactivation { reason: DeactivationReason::Failures, .. }));
    case.versions
        .windows(2)
        .filter(move |pair| pair[0].1.is_active() && is_inactive_for_failures(pair[1].1.state))
        .map(|pair| pair[1].0)
}

/// Returns the interval of each success, URL change and reactivation, from its start until it had fully taken effect.
fn list_streak_resets(case: &WebhookCase) -> Vec<Range<Time>> {
    let key = SealingKey::from_material(SEALING_KEY);
    let urls: Vec<_> =
        case.versions.iter().map(|(_, webhook)| key.open(&webhook.destination, case.hook.id).unwrap().url).collect();
    let edits = case.versions.windows(2).zip(urls.windows(2)).filter_map(|(pair, urls)| {
        let [(_, before), (written, after)] = pair else { unreachable!() };
        (urls[0] != urls[1] || (after.is_active() && !before.is_active())).then_some(after.updated_at..*written)
    });
    let successes = case.records.values().filter_map(|versions| {
        let (written, record) =
            versions.iter().find(|(_, record)| record.status() == Status::Succeeded && !record.is_test)?;
        let is_its_job = |job: &Job| job.task.as_attempt().is_some_and(|task| Some(task.job) == record.attempted_by);
        Some(record.attempts.last()?.started_at..get_job_finish_time(case, is_its_job).max(*written))
    });
    edits.chain(successes).collect()
}

/// Returns when the last job that matches `predicate` finished, or `NEVER` if none did.
fn get_job_finish_time(case: &WebhookCase, predicate: impl Fn(&Job) -> bool) -> Time {
    let finishing_invocations = case
        .journal
        .invocations
        .iter()
        .filter(|invocation_record| invocation_record.finished_jobs.iter().any(&predicate));
    finishing_invocations.map(|invocation_record| invocation_record.ended_at).max().unwrap_or(NEVER)
}
