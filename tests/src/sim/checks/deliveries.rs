//! Checks that no event is lost or duplicated.

use std::collections::BTreeSet;
use std::ops::Range;

use taskhook_rules::delivery::{Delivery, HeldReason, Progress, Status};
use taskhook_rules::ids::{DeliveryId, EventId};
use taskhook_rules::time::{SECOND, Time};
use taskhook_services::jobs::{AttemptTask, Subject, Task};

use super::{CheckResult, WebhookCase, ensure};

pub fn check_one_delivery_per_event(case: &WebhookCase) -> CheckResult {
    let pauses = list_pause_intervals(case);
    let resume_intervals: Vec<_> = pauses.iter().map(|pause| pause.end..=get_write_time(case, pause.end)).collect();
    for event in case.iter_project_events() {
        let delivery_ids = find_original_deliveries(case, &event.body);
        let is_subscribed = case.hook.is_subscribed_to(event);
        let pause = pauses.iter().position(|pause| pause.contains(&event.sent_at));
        // A duplicate or a redrive gives a keyed event a new timestamp, which may fall inside or outside a pause.
        let may_move = event.key.is_some() && pauses.iter().any(|pause| event.sent_at < pause.end);
        // An activation change is timestamped by a worker's clock, before it is written.
        let is_near = |time: Time| time.max(event.sent_at).duration_since(time.min(event.sent_at)) < SECOND;
        let is_near_pause_boundary = !case.scenario.fault_profile.is_fault_free
            && pauses.iter().any(|pause| is_near(pause.start) || is_near(pause.end));
        let races_reactivation =
            resume_intervals.iter().any(|resume_interval| resume_interval.contains(&event.sent_at));
        let allowed = match pause {
            _ if !is_subscribed => 0..=0,
            _ if event.renewal_count > 0 => 0..=event.renewal_count + 1,
            _ if case.hook.deleted || may_move || is_near_pause_boundary || races_reactivation => 0..=1,
            Some(latest) if latest + 1 == pauses.len() => 0..=0,
            Some(_) => 0..=1,
            None => 1..=1,
        };
        ensure!(allowed.contains(&delivery_ids.len()), "{} deliveries of {:.150}", delivery_ids.len(), event.body);
        ensure!(
            case.hook.deleted || delivery_ids.iter().all(|id| case.records.contains_key(id)),
            "{delivery_ids:?} has no delivery record"
        );
    }
    Ok(())
}

pub fn check_no_delivery_stays_pending(case: &WebhookCase) -> CheckResult {
    for record in case.iter_final_records().filter(|_| !case.hook.deleted) {
        ensure!(record.status() != Status::Pending, "{record:?} stays pending");
        let arrived = match &case.hook.puller {
            Some(puller) => puller.received.contains(&record.id),
            None => case.requests.iter().any(|request| request.get_delivery_id() == record.id && request.succeeded),
        };
        ensure!(arrived || record.status() != Status::Succeeded, "{record:?} never arrived");
    }
    Ok(())
}

/// Uses the requests that receivers got rather than the delivery records. The scenario ends with a recovery, so every
/// event must have arrived.
pub fn check_every_event_arrives(case: &WebhookCase) -> CheckResult {
    let has_arrived = |id| match &case.hook.puller {
        Some(puller) => puller.received.contains(&id),
        None => case.requests.iter().any(|request| request.get_delivery_id() == id && request.succeeded),
    };
    for event in case.iter_project_events().filter(|_| !case.hook.deleted) {
        let mut deliveries = find_original_deliveries(case, &event.body);
        // A redelivery is newer than its source, so one pass finds all redeliveries.
        for record in case.iter_final_records() {
            deliveries.extend(record.redelivery_of.filter(|source| deliveries.contains(source)).map(|_| record.id));
        }
        ensure!(deliveries.is_empty() || deliveries.into_iter().any(has_arrived), "{:.150} never arrived", event.body);
    }
    Ok(())
}

pub fn check_recovery_sends_missed_events_once(case: &WebhookCase) -> CheckResult {
    let events: BTreeSet<_> =
        case.iter_final_records().filter(|record| !record.is_test).map(get_event_identity).collect();
    for event in events {
        let related_records: Vec<_> =
            case.iter_final_records().filter(|record| get_event_identity(record) == event).collect();
        let successes = related_records.iter().filter(|record| record.status() == Status::Succeeded).count();
        ensure!(successes > 0 || case.hook.deleted, "never recovered: {related_records:?}");
        // A delivery that was held as overdue may still succeed.
        let was_overdue = |id| {
            case.records[id].iter().any(|(_, record)| matches!(record.progress, Progress::Held(HeldReason::Overdue)))
        };
        let overdue_count = related_records.iter().filter(|record| was_overdue(&record.id)).count();
        let manual_redeliveries = related_records
            .iter()
            .filter(|record| record.redelivery_of.is_some() && !record.is_bulk_redelivery)
            .count();
        let replays = case.iter_accepted_responses("replay").count();
        ensure!(successes <= 1 + overdue_count + manual_redeliveries + replays, "recovered twice: {related_records:?}");
    }
    Ok(())
}

pub fn check_replay_sends_each_event_once(case: &WebhookCase) -> CheckResult {
    let Some(began_at) = case.hook.last_replay_at else { return Ok(()) };
    let records = case.iter_final_records().filter(|record| !record.is_test);
    let (earlier, replayed): (Vec<_>, Vec<_>) = records.partition(|record| record.id.created_at() < began_at);
    let expected: BTreeSet<_> = earlier.iter().copied().map(get_event_identity).collect();
    let mut sent: Vec<_> = replayed.iter().copied().map(get_event_identity).collect();
    sent.sort();
    ensure!(sent.iter().eq(&expected), "a replay of {} events sent {}: {replayed:?}", expected.len(), sent.len());
    Ok(())
}

pub fn check_pull_repeats_until_acknowledged(case: &WebhookCase) -> CheckResult {
    let Some(puller) = &case.hook.puller else { return Ok(()) };
    // An acknowledgement cannot be written to an unreadable delivery record.
    let repeated = puller.repeated.iter().find(|id| !case.scenario.corrupted_deliveries.contains(id));
    ensure!(repeated.is_none(), "{repeated:?} was returned again after its acknowledgement");
    let failed = case.iter_final_records().find(|record| record.status() == Status::Failed);
    ensure!(failed.is_none(), "a pull webhook's delivery failed: {failed:?}");
    Ok(())
}

/// Includes the enqueue time, because messages that reuse an idempotency key days apart share an event id.
fn get_event_identity(record: &Delivery) -> (EventId, Time) {
    (record.event_id, record.queued_at)
}

/// Returns the ids of the original deliveries that `ingest` enqueued for `body`.
fn find_original_deliveries(case: &WebhookCase, body: &str) -> BTreeSet<DeliveryId> {
    let tasks = case.journal.posted_jobs.iter().map(|posted| &posted.job.task);
    let ids = tasks.filter_map(|task| match task {
        Task::Attempt(AttemptTask { webhook, subject: Subject::New { delivery, payload }, .. }) => {
            (webhook.id == case.hook.id && **payload == *body && delivery.redelivery_of.is_none())
                .then_some(delivery.id)
        }
        _ => None,
    });
    ids.collect()
}

/// Returns the intervals in which the webhook was inactive and did not hold new events.
fn list_pause_intervals(case: &WebhookCase) -> Vec<Range<Time>> {
    let state_changes = case.versions.windows(2).filter(|pair| pair[0].1.state != pair[1].1.state);
    let intervals =
        state_changes.filter_map(|pair| Some(pair[0].1.deactivation()?.records_until..pair[1].1.updated_at));
    intervals.filter(|interval| !interval.is_empty()).collect()
}

/// Returns when the webhook version with `updated_at` was written to the table.
fn get_write_time(case: &WebhookCase, updated_at: Time) -> Time {
    case.versions.iter().find(|(_, webhook)| webhook.updated_at == updated_at).unwrap().0
}
