//! A rate limit, in requests per minute.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::MINUTE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32")]
pub struct Rate(u32);

#[derive(Debug, thiserror::Error)]
#[error("a rate is from 1 to 60,000 a minute")]
pub struct RateOutOfRange;

impl Rate {
    pub const MAX: u32 = 60_000;
    pub const CHAT: Self = Self(30);
    /// A Teams workflow bot may post at most 25 messages in 5 minutes.
    pub const TEAMS: Self = Self(5);
    /// The rate of a recovery or a replay to a webhook that has no rate limit.
    pub const BULK_REDELIVERY: Self = Self(600);

    pub fn new(per_minute: u32) -> Option<Self> {
        (1..=Self::MAX).contains(&per_minute).then_some(Self(per_minute))
    }

    pub fn per_minute(self) -> u32 {
        self.0
    }

    pub fn interval(self) -> Duration {
        MINUTE / self.0
    }

    /// Returns the number of requests allowed in `duration`, at least 1.
    pub fn count_requests_in(self, duration: Duration) -> usize {
        (duration.div_duration_f64(self.interval()).round() as usize).max(1)
    }
}

impl TryFrom<u32> for Rate {
    type Error = RateOutOfRange;

    fn try_from(per_minute: u32) -> Result<Self, RateOutOfRange> {
        Self::new(per_minute).ok_or(RateOutOfRange)
    }
}
