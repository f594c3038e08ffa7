//! The deliveries of one event to one webhook, and whether a recovery or a replay adds another.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Delivery, HeldReason, Progress, Status};
use crate::ids::DeliveryId;
use crate::time::{HOUR, Time};

/// A pending delivery that is this late is considered stuck.
const OVERDUE_THRESHOLD: Duration = HOUR;
const MAX_TRACKED_DELIVERIES: usize = 25;

/// The latest deliveries of a redelivered event, each mapped to its source delivery. Written in the same transaction as
/// each redelivery, so two workers cannot both redeliver the event for one bulk redelivery.
///
/// Keyed by event id, which is shared by messages that used the same idempotency key days apart.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Redeliveries(pub BTreeMap<DeliveryId, Option<DeliveryId>>);

/// The deliveries of an event that have a delivery record.
pub type DeliveriesById = BTreeMap<DeliveryId, Delivery>;

impl Redeliveries {
    pub fn add_redelivery(&mut self, redelivery: DeliveryId, source: DeliveryId) {
        self.0.entry(source).or_default();
        self.0.insert(redelivery, Some(source));
        while self.0.len() > MAX_TRACKED_DELIVERIES {
            self.0.pop_first();
        }
    }

    pub fn iter_ids(&self) -> impl DoubleEndedIterator<Item = DeliveryId> {
        self.0.keys().copied()
    }

    /// Whether older deliveries may have been evicted at `MAX_TRACKED_DELIVERIES`.
    pub fn is_full(&self) -> bool {
        self.0.len() >= MAX_TRACKED_DELIVERIES
    }

    /// Returns when the event of `delivery` was ingested, which distinguishes events with the same id. Release 1 did
    /// not store that time on a redelivery, so the chain of sources is checked too.
    pub fn get_ingest_time(&self, delivery: &Delivery) -> Time {
        let sources = std::iter::successors(delivery.redelivery_of, |id| self.0.get(id).copied().flatten());
        sources.take(MAX_TRACKED_DELIVERIES).map(DeliveryId::created_at).fold(delivery.queued_at, Time::min)
    }

    /// Whether another delivery of the same event supersedes `missed`, in which case a recovery skips it.
    pub fn is_superseded(&self, missed: &Delivery, records: &DeliveriesById, requested_at: Time) -> bool {
        self.iter_related_deliveries(missed, records).any(|other| is_superseding(other, missed, requested_at))
    }

    /// Whether the event has been redelivered since `requested_at`, in which case a replay skips it.
    pub fn is_redelivered_since(&self, delivery: &Delivery, records: &DeliveriesById, requested_at: Time) -> bool {
        self.iter_related_deliveries(delivery, records).any(|other| other.id.created_at() > requested_at)
    }

    fn iter_related_deliveries<'a>(
        &'a self,
        delivery: &'a Delivery,
        records: &'a DeliveriesById,
    ) -> impl Iterator<Item = &'a Delivery> {
        let others = self.iter_ids().filter(|id| *id != delivery.id).filter_map(|id| records.get(&id));
        others.filter(|other| self.get_ingest_time(other) == self.get_ingest_time(delivery))
    }
}

/// Whether `delivery` is failed, held or overdue, and eligible for recovery. Another delivery of its event may have
/// succeeded.
pub fn is_missed(delivery: &Delivery, now: Time) -> bool {
    let is_undelivered = matches!(delivery.status(), Status::Failed | Status::Held) || is_overdue(delivery, now);
    is_undelivered && !delivery.is_test && !delivery.is_cancelled_or_erased()
}

/// Whether no recovery will ever select `delivery`: it is a test, is cancelled or erased, or has been redelivered.
pub fn is_closed(delivery: &Delivery) -> bool {
    delivery.is_test || delivery.is_cancelled_or_erased() || delivery.redelivered_as.is_some()
}

/// Records that `redelivery` repeats `delivery`, and holds `delivery` if it is overdue, which ends its retries.
pub fn mark_redelivered(delivery: &mut Delivery, redelivery: DeliveryId) {
    delivery.redelivered_as = delivery.redelivered_as.max(Some(redelivery));
    if is_overdue(delivery, redelivery.created_at()) {
        delivery.progress = Progress::Held(HeldReason::Overdue);
    }
}

/// A delivery in the webhook queue is never overdue.
fn is_overdue(delivery: &Delivery, now: Time) -> bool {
    let due = delivery.next_attempt_at().unwrap_or(delivery.id.created_at());
    delivery.status() == Status::Pending && !delivery.is_in_webhook_queue() && due + OVERDUE_THRESHOLD <= now
}

/// Whether `other` supersedes `candidate`: it is newer, is still in progress, or succeeded after `candidate` was
/// created.
fn is_superseding(other: &Delivery, candidate: &Delivery, requested_at: Time) -> bool {
    other.id > candidate.id
        || (other.status() == Status::Pending && !is_overdue(other, requested_at))
        || other.delivered_at().is_some_and(|at| at >= candidate.id.created_at())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::request::attempt::Attempt;

    const HELD: Progress = Progress::Held(HeldReason::Inactive);

    fn time_at_minute(n: i64) -> Time {
        Time::from_millis(n * 60_000)
    }

    fn build_delivery(created: i64, progress: Progress) -> Delivery {
        Delivery {
            id: DeliveryId::first_at(time_at_minute(created)),
            queued_at: time_at_minute(created),
            ..Delivery::example(0, progress)
        }
    }

    /// Registers all but the first of `deliveries` as redeliveries of the first. As in release 1, they lack its
    /// `queued_at`.
    fn link_redeliveries(mut deliveries: Vec<Delivery>) -> (Redeliveries, DeliveriesById) {
        let (mut redeliveries, first) = (Redeliveries::default(), deliveries[0].id);
        for later in &mut deliveries[1..] {
            later.redelivery_of = Some(first);
            redeliveries.add_redelivery(later.id, first);
        }
        (redeliveries, deliveries.into_iter().map(|record| (record.id, record)).collect())
    }

    /// Returns, for each of one event's `deliveries`, whether a recovery at minute 100 redelivers it.
    fn simulate_recovery(deliveries: Vec<Delivery>) -> Vec<bool> {
        let (redeliveries, records) = link_redeliveries(deliveries);
        let is_sent = |record| {
            is_missed(record, time_at_minute(100)) && !redeliveries.is_superseded(record, &records, time_at_minute(100))
        };
        records.values().map(is_sent).collect()
    }

    #[test]
    fn pending_delivery_is_recovered_only_one_hour_after_due() {
        let in_queue = Progress::AwaitingPermit { activated_at: time_at_minute(0) };
        let states = [
            Progress::RetryAt(time_at_minute(40)),
            Progress::RetryAt(time_at_minute(41)),
            in_queue,
            Progress::AwaitingPull,
        ];
        assert_eq!(
            states.map(|progress| simulate_recovery(vec![build_delivery(0, progress)])[0]),
            [true, false, false, false]
        );
    }

    #[test]
    fn recovers_only_newest_delivery_of_event() {
        let deliveries =
            vec![build_delivery(0, Progress::Failed), build_delivery(1, HELD), build_delivery(2, Progress::Failed)];
        assert_eq!(simulate_recovery(deliveries), [false, false, true]);
    }

    #[test]
    fn recovery_skips_pending_or_later_delivered_event() {
        assert_eq!(
            simulate_recovery(vec![build_delivery(0, Progress::RetryAt(time_at_minute(120))), build_delivery(1, HELD)]),
            [false; 2]
        );

        let mut late = build_delivery(0, Progress::Succeeded);
        late.attempts.push(Attempt::example(time_at_minute(50).millis(), 200));
        assert_eq!(simulate_recovery(vec![late, build_delivery(1, HELD)]), [false; 2]);
    }

    #[test]
    fn redelivery_supersedes_only_same_event_and_requires_record() {
        let (first, same_event_id) = (build_delivery(0, HELD), build_delivery(50, HELD));
        let (redeliveries, records) = link_redeliveries(vec![first.clone(), build_delivery(101, Progress::Succeeded)]);
        let is_skipped = |record, records| {
            [
                redeliveries.is_superseded(record, records, time_at_minute(100)),
                redeliveries.is_redelivered_since(record, records, time_at_minute(100)),
            ]
        };
        let no_records = DeliveriesById::new();
        assert_eq!(is_skipped(&first, &records), [true; 2]);
        assert_eq!(is_skipped(&same_event_id, &records), [false; 2]);
        assert_eq!(is_skipped(&first, &no_records), [false; 2]);
        assert!(!redeliveries.is_redelivered_since(&first, &records, time_at_minute(101)));
    }
}
