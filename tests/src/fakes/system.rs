//! A clock that follows tokio's pausable clock, and a seeded random number generator.

use std::sync::Mutex;

use taskhook_rules::time::Time;
use taskhook_services::ports::System;
use tokio::time::Instant;

pub struct VirtualSystem {
    start: Time,
    started: Instant,
    random: Mutex<fastrand::Rng>,
}

impl VirtualSystem {
    /// Must be called inside the tokio runtime whose clock the system follows.
    pub fn new(start: Time, seed: u64) -> Self {
        Self { start, started: Instant::now(), random: Mutex::new(fastrand::Rng::with_seed(seed)) }
    }
}

impl System for VirtualSystem {
    fn now(&self) -> Time {
        self.start + self.started.elapsed()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        self.random.lock().unwrap().fill(bytes);
    }
}
