//! Whether a receiver is failing, and since when.

use std::time::Duration;

use crate::request::attempt::Attempt;
use crate::time::Time;

/// The period over which the operator's alarm counts the webhooks that begin to fail.
const OUTAGE_WINDOW: Duration = Duration::from_mins(10);

/// Changes only when a failure streak starts or ends, so steady traffic causes no writes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Health {
    pub failing_since: Option<Time>,
    /// When the last failure streak ended. Earlier failures are ignored.
    pub reset_at: Time,
}

impl Health {
    /// Attempts may be recorded late, twice or out of order.
    pub fn record_attempt(&mut self, attempt: &Attempt) {
        if attempt.is_success() {
            if self.failing_since.is_some_and(|since| since <= attempt.ended_at()) {
                self.reset(attempt.ended_at());
            }
        } else if attempt.started_at >= self.reset_at {
            self.failing_since = Some(self.failing_since.unwrap_or(attempt.started_at).min(attempt.started_at));
        }
    }

    pub fn reset(&mut self, at: Time) {
        *self = Self { failing_since: None, reset_at: at.max(self.reset_at) };
    }

    /// Whether a failure streak has started since the state `before`. A flapping receiver counts once in each
    /// `OUTAGE_WINDOW`, so that it cannot trigger the alarm alone.
    pub fn has_begun_to_fail(&self, before: &Self) -> bool {
        before.failing_since.is_none() && self.failing_since.is_some_and(|since| since >= self.reset_at + OUTAGE_WINDOW)
    }

    pub fn has_only_failed_since(&self, time: Time) -> bool {
        self.failing_since.is_some_and(|since| since <= time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compute_failing_since(attempts: &[(i64, u16)]) -> Option<i64> {
        let mut health = Health::default();
        for &(at, status) in attempts {
            health.record_attempt(&Attempt::example(at, status));
        }
        health.failing_since.map(Time::millis)
    }

    #[test]
    fn failing_since_is_first_failure_after_last_success() {
        assert_eq!(compute_failing_since(&[(10, 500), (20, 500)]), Some(10));
        assert_eq!(compute_failing_since(&[(10, 500), (20, 200), (30, 500)]), Some(30));
    }

    #[test]
    fn out_of_order_attempt_does_not_override_newer_result() {
        assert_eq!(compute_failing_since(&[(10, 500), (30, 200), (20, 500)]), None);
        assert_eq!(compute_failing_since(&[(20, 500), (10, 200)]), Some(20));
        assert_eq!(compute_failing_since(&[(20, 500), (10, 500)]), Some(10));
    }
}
