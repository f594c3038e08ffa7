//! How long a deleted project's deliveries remain at a tenant's own webhook. Events that were ingested before the
//! deletion are still delivered there, and each delivery is purged once it has ended.

use std::time::Duration;

use super::webhook_queue::MAX_WORKER_RUNTIME;
use super::{Delivery, Progress};
use crate::time::Time;

/// How often the remaining deliveries are checked. With the two delays below, it is under 5 minutes.
pub const PURGE_INTERVAL: Duration = Duration::from_mins(2);
/// Outlasts any invocation. A request that is in flight would otherwise write its delivery record again after the purge.
const PURGE_DELAY: Duration = Duration::from_secs(MAX_WORKER_RUNTIME.as_secs() + 10);
/// The mail and the notice about a failed delivery are written from its record.
const FAILURE_REPORT_DELAY: Duration = Duration::from_mins(1);
/// Leaves time for the last purge within 24 hours.
const DELIVERY_PERIOD: Duration = Duration::from_mins(24 * 60 - 10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProjectDeletion {
    pub deleted_at: Time,
}

impl ProjectDeletion {
    /// From this time, no queued event of the project is accepted, and every delivery counts as ended.
    pub fn delivery_deadline(self) -> Time {
        self.deleted_at + DELIVERY_PERIOD
    }

    /// Whether reads return `delivery`. An ended one is hidden, so that nothing redelivers it.
    pub fn is_visible(self, delivery: &Delivery, now: Time) -> bool {
        now < self.get_end_time(Some(delivery))
    }

    /// `delivery` is `None` for one that has a stored payload but no record yet.
    pub fn is_purge_due(self, delivery: Option<&Delivery>, now: Time) -> bool {
        self.get_end_time(delivery) + PURGE_DELAY <= now
    }

    fn get_end_time(self, delivery: Option<&Delivery>) -> Time {
        let ended_at = delivery.and_then(|delivery| match (delivery.progress, delivery.redelivered_as) {
            (Progress::Failed | Progress::Held(_), Some(redelivery)) => Some(redelivery.created_at()),
            (Progress::Failed, None) => Some(delivery.attempts.last()?.ended_at() + FAILURE_REPORT_DELAY),
            // A held delivery has not ended, since a recovery still sends it.
            _ => delivery.delivered_at().or(delivery.cancelled_at()),
        });
        ended_at.map_or(self.delivery_deadline(), |ended_at| ended_at.min(self.delivery_deadline()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::delivery::HeldReason;
    use crate::ids::DeliveryId;
    use crate::time::{DAY, HOUR, MINUTE};

    const DELETED_AT: Time = Time::from_millis(0);
    const DELETION: ProjectDeletion = ProjectDeletion { deleted_at: DELETED_AT };

    #[test]
    fn an_unfinished_delivery_remains_for_under_24_hours() {
        let held = Progress::Held(HeldReason::Inactive);
        for progress in [Progress::Queued, Progress::RetryAt(DELETED_AT), Progress::AwaitingPull, held] {
            let delivery = Delivery::example(0, progress);
            assert!(DELETION.is_visible(&delivery, DELETED_AT + 23 * HOUR));
            assert!(!DELETION.is_purge_due(Some(&delivery), DELETED_AT + 23 * HOUR));
            assert!(DELETION.is_purge_due(Some(&delivery), DELETED_AT + DAY - PURGE_INTERVAL));
        }
    }

    #[test]
    fn an_ended_delivery_is_purged_within_5_minutes_but_not_while_a_request_may_be_in_flight() {
        let failed = Delivery::example(5, Progress::Failed);
        let ended_at = failed.attempts[4].ended_at();
        let redelivered = Delivery {
            redelivered_as: Some(DeliveryId::first_at(ended_at)),
            ..Delivery::example(0, Progress::Held(HeldReason::Inactive))
        };
        let others = [Progress::Succeeded, Progress::AcknowledgedAt(ended_at), Progress::CancelledAt(ended_at)];
        for delivery in others.map(|progress| Delivery::example(5, progress)).into_iter().chain([failed, redelivered]) {
            assert!(!DELETION.is_visible(&delivery, ended_at + MINUTE), "{delivery:?}");
            assert!(!DELETION.is_purge_due(Some(&delivery), ended_at + MAX_WORKER_RUNTIME), "{delivery:?}");
            assert!(DELETION.is_purge_due(Some(&delivery), ended_at + 5 * MINUTE - PURGE_INTERVAL), "{delivery:?}");
        }
    }
}
