//! The database's clock, which every server and command uses in place of its host's.
//!
//! `publish` and the queues take their times from the database, and the rules compare those with times that servers
//! have stored. With one clock, no offset between hosts can change the result.

use std::sync::Arc;

use parking_lot::RwLock;
use taskhook_rules::clock::{ClockEstimate, ClockSample};
use taskhook_rules::time::Time;
use taskhook_services::ports::{RealSystem, System};
use tokio::time::Instant;

use crate::{Database, Error};

/// The first samples include the time to connect and to describe the statement.
const INITIAL_SAMPLE_COUNT: usize = 3;

/// Runs on the monotonic clock between samples, so a step of the host's clock has no effect either.
pub(crate) struct DatabaseClock {
    origin: Instant,
    estimate: RwLock<Option<ClockEstimate>>,
}

impl Default for DatabaseClock {
    fn default() -> Self {
        Self { origin: Instant::now(), estimate: RwLock::default() }
    }
}

impl DatabaseClock {
    fn get_estimate(&self) -> Option<ClockEstimate> {
        *self.estimate.read()
    }
}

impl System for DatabaseClock {
    fn now(&self) -> Time {
        self.get_estimate().map_or_else(|| RealSystem.now(), |estimate| estimate.to_time(self.origin.elapsed()))
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        RealSystem.fill_random(bytes);
    }
}

impl Database {
    /// It shows the host's time until `synchronize_clock` has succeeded once.
    pub fn get_clock(&self) -> Arc<dyn System> {
        self.shared.clock.clone()
    }

    pub async fn synchronize_clock(&self) -> Result<(), Error> {
        let clock = &self.shared.clock;
        let sample_count = if clock.get_estimate().is_some() { 1 } else { INITIAL_SAMPLE_COUNT };
        for _ in 0..sample_count {
            let transaction = self.begin_transaction().await?;
            let sent_at = clock.origin.elapsed();
            let reference_time = transaction.query_and_commit("SELECT clock_timestamp()", &[]).await?[0].get(0);
            let sample = ClockSample { sent_at, reference_time, received_at: clock.origin.elapsed() };
            clock.estimate.write().get_or_insert_with(|| sample.into()).update(sample);
        }
        Ok(())
    }
}
