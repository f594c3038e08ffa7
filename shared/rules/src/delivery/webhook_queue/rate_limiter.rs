//! Computes when a rate limit's next permit is available.

use std::time::Duration;

use crate::time::Time;
use crate::webhook::rate::Rate;

/// A permit may be acquired this long after it became available, so a slightly late worker loses no throughput. This
/// also bounds how far a burst can exceed the rate after a stall.
pub const PERMIT_TOLERANCE: Duration = Duration::from_millis(500);

/// The time of the latest acquired permit, in microseconds. The rate is not stored, so a changed limit applies to the
/// next permit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RateLimiter(pub i64);

impl RateLimiter {
    pub fn from_time(time: Time) -> Self {
        Self(time.millis() * 1000)
    }

    /// Returns the time of the next permit, which is at most `now` if a permit is available.
    pub fn get_next_permit_time(self, rate: Rate, now: Time) -> Time {
        Time::from_millis((self.advance_by(1, rate, now).0 + 999) / 1000)
    }

    /// Acquires a permit. Returns `false` if none is available at `now`.
    pub fn try_acquire(&mut self, rate: Rate, now: Time) -> bool {
        let is_available = self.get_next_permit_time(rate, now) <= now;
        if is_available {
            *self = self.advance_by(1, rate, now);
        }
        is_available
    }

    /// Returns the state after acquiring `permits` more permits, each as early as possible.
    pub(super) fn advance_by(self, permits: usize, rate: Rate, now: Time) -> Self {
        let interval = rate.interval().as_micros() as i64;
        Self(self.0.max(Self::from_time(now - PERMIT_TOLERANCE).0 - interval) + interval * permits as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the times at which a greedy worker acquires permits, polling every `period` milliseconds for a minute.
    fn simulate_permit_times(per_minute: u32, period: usize) -> Vec<i64> {
        let (mut rate_limiter, rate) = (RateLimiter::default(), Rate::new(per_minute).unwrap());
        let mut permits = Vec::new();
        for now in (1_000_000..1_060_000).step_by(period) {
            while rate_limiter.try_acquire(rate, Time::from_millis(now)) {
                permits.push(now);
            }
        }
        permits
    }

    #[test]
    fn slightly_late_worker_achieves_full_rate() {
        for rate in [1, 30, 60, 600, 40_000] {
            let count = simulate_permit_times(rate, 400).len() as u32;
            assert!((rate..=rate * 101 / 100 + 1).contains(&count), "{count} at {rate}");
        }
    }

    #[test]
    fn burst_in_ten_second_window_is_bounded() {
        for rate in [1, 30, 60, 600, 6000] {
            for period in [7, 900, 9_999, 20_000] {
                let permits = simulate_permit_times(rate, period);
                let count_in_window = |start_index: usize| {
                    permits[start_index..].partition_point(|at| *at <= permits[start_index] + 10_000)
                };
                assert!(
                    (0..permits.len()).all(|start_index| count_in_window(start_index) as u32 <= rate * 11 / 60 + 1),
                    "{rate} {period}"
                );
            }
        }
    }

    #[test]
    fn changed_limit_applies_from_last_permit() {
        let now = Time::from_millis(1_000_000);
        let wait = |per_minute| {
            RateLimiter::from_time(now)
                .get_next_permit_time(Rate::new(per_minute).unwrap(), now)
                .duration_since(now)
                .as_millis()
        };
        assert_eq!([1, 600, 40_000].map(wait), [60_000, 100, 2]);
    }
}
