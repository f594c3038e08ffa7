//! Cancels a delivery, and erases the event content that its record may contain.

use super::{Delivery, Progress, Status};
use crate::request::attempt::Outcome;
use crate::time::Time;

impl Delivery {
    pub fn cancelled_at(&self) -> Option<Time> {
        match self.progress {
            Progress::CancelledAt(time) => Some(time),
            _ => None,
        }
    }

    /// Whether the delivery is cancelled or erased, so that no recovery or replay may send it again.
    pub fn is_cancelled_or_erased(&self) -> bool {
        self.cancelled_at().is_some() || self.erased_at.is_some()
    }

    /// Cancels all further attempts. Does nothing if the delivery has succeeded or is already cancelled.
    pub fn cancel(&mut self, now: Time) {
        if self.status() != Status::Succeeded && self.cancelled_at().is_none() {
            self.progress = Progress::CancelledAt(now);
        }
    }

    pub fn erase(&mut self, now: Time) {
        self.cancel(now);
        self.erased_at.get_or_insert(now);
        self.clear_responses_if_erased();
    }

    /// If the delivery is erased, clears each response's body and `location`. A receiver may echo the event in a
    /// response, including one to a request that was in flight during the erasure.
    pub(super) fn clear_responses_if_erased(&mut self) {
        if self.erased_at.is_none() {
            return;
        }
        for attempt in &mut self.attempts {
            attempt.location = None;
            if let Outcome::Response(_, body) = &mut attempt.outcome {
                body.clear();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::JobId;
    use crate::request::attempt::Attempt;
    use crate::time::MINUTE;

    const NOW: Time = Time::from_millis(60_000);

    #[test]
    fn erased_delivery_records_only_successful_late_attempt_without_body() {
        for (status, expected, attempts) in [(500, Status::Failed, 1), (200, Status::Succeeded, 2)] {
            let mut delivery = Delivery::example(1, Progress::RetryAt(NOW));
            delivery.attempts[0].outcome = Outcome::Response(500, "private".into());
            delivery.erase(NOW);
            let late = Attempt { outcome: Outcome::Response(status, "private".into()), ..Attempt::example(0, status) };
            delivery.record_attempt(2, &late, Some(MINUTE), JobId(2));
            assert_eq!((delivery.status(), delivery.attempts.len()), (expected, attempts));
            assert!(delivery.is_cancelled_or_erased() && !format!("{delivery:?}").contains("private"));
        }
    }

    #[test]
    fn cancel_preserves_success_and_earlier_cancellation_time() {
        for progress in [Progress::Succeeded, Progress::AcknowledgedAt(NOW), Progress::CancelledAt(NOW)] {
            let mut delivery = Delivery::example(0, progress);
            delivery.cancel(NOW + MINUTE);
            assert_eq!(delivery.progress, progress);
        }
    }
}
