//! Estimates a reference clock from a local clock and request-response samples.

use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::time::Time;

/// The reference clock showed `reference_time` at some instant between two readings of the local clock.
#[derive(Clone, Copy, Debug)]
pub struct ClockSample {
    pub sent_at: Duration,
    pub reference_time: DateTime<Utc>,
    pub received_at: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct ClockEstimate {
    /// The reference time at which the local clock read zero.
    pub origin: DateTime<Utc>,
}

impl ClockEstimate {
    /// Makes the smallest correction that agrees with `sample`, so a delayed response cannot worsen the estimate.
    pub fn update(&mut self, sample: ClockSample) {
        self.origin = self.origin.clamp(Self::from(sample).origin, sample.reference_time - sample.sent_at);
    }

    pub fn to_time(self, local_reading: Duration) -> Time {
        (self.origin + local_reading).into()
    }
}

/// Takes the lower bound, so that a time stored before an event is published is not later than the event's.
impl From<ClockSample> for ClockEstimate {
    fn from(sample: ClockSample) -> Self {
        Self { origin: sample.reference_time - sample.received_at }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_sample(sent_ms: u64, reference_ms: i64, received_ms: u64) -> ClockSample {
        ClockSample {
            sent_at: Duration::from_millis(sent_ms),
            reference_time: Time::from_millis(reference_ms).to_utc(),
            received_at: Duration::from_millis(received_ms),
        }
    }

    #[test]
    fn estimate_improves_with_fast_samples_and_ignores_delayed_ones() {
        // The reference clock is 90,000 ms ahead.
        let mut estimate = ClockEstimate::from(build_sample(0, 90_010, 50));
        assert_eq!(estimate.to_time(Duration::ZERO).millis(), 89_960);
        estimate.update(build_sample(100, 90_101, 102));
        estimate.update(build_sample(200, 90_201, 9_000));
        estimate.update(build_sample(10_000, 108_999, 19_000));
        assert_eq!(estimate.to_time(Duration::ZERO).millis(), 89_999);
    }

    #[test]
    fn estimate_follows_a_backward_step_of_the_reference_clock() {
        let mut estimate = ClockEstimate::from(build_sample(0, 90_001, 2));
        estimate.update(build_sample(100, 30_101, 102));
        assert_eq!(estimate.to_time(Duration::ZERO).millis(), 30_001);
    }
}
