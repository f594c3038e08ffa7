//! Decides whether a permanently failed delivery deactivates its webhook.

use std::ops::Range;

use super::Delivery;
use crate::ids::DeliveryId;
use crate::request::attempt::Outcome;
use crate::request::rejection;
use crate::time::Time;
use crate::webhook::Webhook;

/// The data of a failed delivery that determines whether its webhook is deactivated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailureSummary {
    pub cause: DeliveryId,
    pub first_attempt: Range<Time>,
    pub last_attempt_at: Time,
    pub last_outcome: Outcome,
    /// The start time of the attempt to which a chat service responded that the URL no longer exists.
    pub url_gone_at: Option<Time>,
}

impl FailureSummary {
    /// Returns `None` if `delivery` has no attempts.
    pub fn from_delivery(delivery: &Delivery) -> Option<Self> {
        let first = delivery.attempts.first()?;
        let last = delivery.attempts.last()?;
        Some(Self {
            cause: delivery.id,
            first_attempt: first.started_at..first.ended_at(),
            last_attempt_at: last.started_at,
            last_outcome: rejection::redact_outcome(&last.outcome),
            url_gone_at: last.is_url_gone.then_some(last.started_at),
        })
    }

    /// Whether to deactivate `webhook`. A later reactivation or URL change prevents that. If the cause is five failed
    /// attempts, a later success does too.
    pub fn should_deactivate(&self, webhook: &Webhook) -> bool {
        let Some(activated_at) = webhook.activated_at() else { return false };
        match self.url_gone_at {
            // An ordered queue is blocked by the failed delivery, which is retried only after a later activation.
            _ if webhook.settings.ordered => activated_at <= self.last_attempt_at,
            Some(gone_at) => activated_at <= gone_at && webhook.url_changed_at <= Some(gone_at),
            None => webhook.health.has_only_failed_since(self.first_attempt.start),
        }
    }

    /// Whether `other` succeeded after the first attempt began. The failure streak starts only when that attempt fails,
    /// so the webhook's health does not reflect a success during it, and the history must be searched.
    pub fn is_invalidated_by(&self, other: &Delivery) -> bool {
        self.url_gone_at.is_none() && !other.is_test && other.delivered_at() > Some(self.first_attempt.start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::delivery::Progress;
    use crate::request::attempt::Attempt;

    const LATER: Time = Time::from_millis(5_000);

    fn build_exhausted_summary() -> FailureSummary {
        FailureSummary::from_delivery(&Delivery::example(5, Progress::Failed)).unwrap()
    }

    fn build_url_gone_summary() -> FailureSummary {
        let mut delivery = Delivery::example(1, Progress::Failed);
        delivery.attempts[0].is_url_gone = true;
        FailureSummary::from_delivery(&delivery).unwrap()
    }

    #[test]
    fn later_success_or_webhook_change_prevents_deactivation() {
        let changes: [(fn(&mut Webhook), _); 5] = [
            (|_| {}, [true, true]),
            (|webhook| webhook.health.record_attempt(&Attempt::example(5_000, 200)), [false, true]),
            (|webhook| webhook.change_url(LATER), [false, false]),
            (|webhook| webhook.set_active(false, LATER), [false, false]),
            (
                |webhook| [false, true].into_iter().for_each(|is_active| webhook.set_active(is_active, LATER)),
                [false, false],
            ),
        ];
        for (index, (change, expected)) in changes.into_iter().enumerate() {
            let failing =
                Webhook::example().with_change(|webhook| webhook.health.record_attempt(&Attempt::example(0, 500)));
            let webhook = failing.with_change(change);
            assert_eq!(
                [build_exhausted_summary(), build_url_gone_summary()]
                    .map(|failure| failure.should_deactivate(&webhook)),
                expected,
                "{index}"
            );
        }
    }

    #[test]
    fn only_non_test_success_after_first_attempt_invalidates_failure() {
        let success =
            |at| Delivery { attempts: vec![Attempt::example(at, 200)], ..Delivery::example(0, Progress::Succeeded) };
        assert!(build_exhausted_summary().is_invalidated_by(&success(0)));
        for other in [success(-1), Delivery { is_test: true, ..success(0) }, Delivery::example(5, Progress::Failed)] {
            assert!(!build_exhausted_summary().is_invalidated_by(&other), "{other:?}");
        }
        assert!(!build_url_gone_summary().is_invalidated_by(&success(0)));
    }
}
