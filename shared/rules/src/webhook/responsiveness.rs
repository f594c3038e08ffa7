//! Tracks whether a receiver is slow, and whether it has requested a delay with `Retry-After`.

use std::time::Duration;

use super::Webhook;
use crate::request::attempt::Attempt;
use crate::time::{MINUTE, SECOND, Time};

/// An attempt that lasts longer than this marks its receiver as slow.
pub const SLOW_THRESHOLD: Duration = SECOND;
/// How often `slow_at` is rewritten while a receiver stays slow.
const SLOW_MARK_REFRESH_INTERVAL: Duration = MINUTE;
/// A flapping receiver is treated as fast again at most once in 5 minutes.
const SLOW_MARK_TTL: Duration = Duration::from_secs(5 * 60 + SLOW_MARK_REFRESH_INTERVAL.as_secs());
const MAX_RETRY_AFTER: Duration = Duration::from_mins(15);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Responsiveness {
    /// When the receiver was last observed to be slow, accurate to a minute. While set, its requests use the slow
    /// queue.
    pub slow_at: Option<Time>,
    /// The receiver's `Retry-After` delays all deliveries except tests until this time.
    pub retry_after: Option<Time>,
}

impl Responsiveness {
    pub fn is_slow(&self) -> bool {
        self.slow_at.is_some()
    }

    pub fn is_backing_off(&self, now: Time) -> bool {
        self.retry_after.is_some_and(|end| now < end)
    }

    /// Records that a request has exceeded `SLOW_THRESHOLD`. Returns `false` if `slow_at` is recent enough to be left
    /// unchanged.
    pub fn mark_slow(&mut self, now: Time) -> bool {
        let needs_update = self.slow_at.is_none_or(|slow_at| slow_at + SLOW_MARK_REFRESH_INTERVAL <= now);
        if needs_update {
            self.slow_at = Some(now);
        }
        needs_update
    }

    fn record_attempt(&mut self, attempt: &Attempt, retry_after_delay: Option<Duration>) {
        if attempt.duration() <= SLOW_THRESHOLD {
            self.slow_at = self.slow_at.filter(|slow_at| attempt.started_at < *slow_at + SLOW_MARK_TTL);
        }
        self.retry_after =
            self.retry_after.max(retry_after_delay.map(|wait| compute_retry_after_time(wait, attempt.ended_at())));
    }
}

impl Webhook {
    /// Records an `attempt` that was made with `snapshot`, the webhook at send time. Must not be called for a test
    /// delivery, which affects neither health, `Retry-After` nor the clearing of `slow_at`.
    pub fn record_attempt(&mut self, attempt: &Attempt, retry_after_delay: Option<Duration>, snapshot: &Self) {
        let is_reset = (self.url_changed_at, self.activated_at()) != (snapshot.url_changed_at, snapshot.activated_at());
        self.health.record_attempt(attempt);
        self.responsiveness.record_attempt(attempt, retry_after_delay.filter(|_| !is_reset));
    }

    /// Whether recording `attempt` could change the webhook. Returns `false` for the common case of a success at a
    /// healthy webhook.
    pub fn is_affected_by(&self, attempt: &Attempt) -> bool {
        let mut responsiveness = self.responsiveness;
        responsiveness.record_attempt(attempt, None);
        !attempt.is_success() || self.health.failing_since.is_some() || responsiveness != self.responsiveness
    }
}

/// Returns when the requested `retry_after_delay` ends, capped at `MAX_RETRY_AFTER`.
pub fn compute_retry_after_time(retry_after_delay: Duration, responded_at: Time) -> Time {
    responded_at + retry_after_delay.min(MAX_RETRY_AFTER)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::HOUR;

    fn time_at_second(n: i64) -> Time {
        Time::from_millis(n * 1000)
    }

    fn build_attempt(duration_ms: u32, started_at: Time) -> Attempt {
        Attempt { duration_ms, ..Attempt::example(started_at.millis(), 200) }
    }

    #[test]
    fn slow_mark_clears_five_minutes_after_last_slow_request() {
        let mut slow = Responsiveness::default();
        assert_eq!([0, 59, 60, 119].map(|n| slow.mark_slow(time_at_second(n))), [true, false, true, false]);
        for (duration_ms, at, stays_slow) in [(10, 419, true), (1001, 420, true), (1000, 420, false)] {
            let mut observed = slow;
            observed.record_attempt(&build_attempt(duration_ms, time_at_second(at)), None);
            assert_eq!(observed.is_slow(), stays_slow, "{duration_ms} ms at {at}");
        }
    }

    #[test]
    fn url_change_or_reactivation_clears_retry_after_despite_late_response() {
        let reactivate: fn(&mut Webhook) =
            |webhook| [false, true].into_iter().for_each(|is_active| webhook.set_active(is_active, time_at_second(1)));
        for reset in [reactivate, |webhook| webhook.change_url(time_at_second(1))] {
            let snapshot =
                Webhook::example().with_change(|webhook| webhook.responsiveness.slow_at = Some(time_at_second(0)));
            let record_retry_after = |webhook: &mut Webhook| {
                webhook.record_attempt(&build_attempt(0, time_at_second(0)), Some(MINUTE), &snapshot)
            };
            assert!(snapshot.clone().with_change(record_retry_after).responsiveness.is_backing_off(time_at_second(2)));
            assert_eq!(
                snapshot.clone().with_change(record_retry_after).with_change(reset).responsiveness,
                snapshot.responsiveness
            );
            assert_eq!(
                snapshot.clone().with_change(reset).with_change(record_retry_after).responsiveness,
                snapshot.responsiveness
            );
        }
    }

    #[test]
    fn retry_after_is_capped_at_fifteen_minutes_and_never_shortened() {
        let mut responsiveness = Responsiveness::default();
        for retry_after_delay in [Some(HOUR), Some(SECOND), None] {
            responsiveness.record_attempt(&build_attempt(0, time_at_second(0)), retry_after_delay);
        }
        assert_eq!([899, 900].map(|n| responsiveness.is_backing_off(time_at_second(n))), [true, false]);
    }
}
