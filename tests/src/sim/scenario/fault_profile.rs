//! The AWS faults that are injected during a scenario.

use std::time::Duration;

use taskhook_rules::time::{DAY, MINUTE, SECOND};

use super::Scenario;

/// The fault parameters that the checks depend on.
#[derive(Clone, Copy)]
pub struct FaultProfile {
    /// AWS has no faults and low latency, so the documented delay bounds must hold.
    pub is_fault_free: bool,
    pub max_latency: Duration,
    pub clock_skew: Duration,
}

impl FaultProfile {
    pub const FAULT_FREE: Self =
        Self { is_fault_free: true, max_latency: Duration::from_millis(5), clock_skew: Duration::from_millis(10) };
}

impl Scenario {
    pub(super) fn set_fault_profile(&mut self, fault_profile: FaultProfile) {
        self.fault_profile = fault_profile;
        let infra = &self.env.infra;
        infra.table.set_index_lag(SECOND.mul_f64(1.5 * self.rng.f64()));
        infra.table.set_ttl_lag(DAY * self.rng.u32(0..3));
        let mut faults = infra.faults.lock().unwrap();
        faults.batch_sizes = 1..=self.rng.choice([1, 10, 10, 10]).unwrap();
        faults.simulates_cpu = true;
        faults.max_latency = fault_profile.max_latency;
        faults.clock_skew = fault_profile.clock_skew;
    }

    pub(super) fn set_random_fault_profile(&mut self) {
        if self.rng.u8(..8) == 0 {
            return self.set_fault_profile(FaultProfile::FAULT_FREE);
        }
        let max_latency = Duration::from_millis(self.choose_random([5, 50, 300]));
        let clock_skew = Duration::from_millis(self.choose_random([0, 20, 400]));
        self.set_fault_profile(FaultProfile { is_fault_free: false, max_latency, clock_skew });

        let env = self.env.clone();
        env.set_job_lag(SECOND * self.choose_random([0, 0, 0, 0, 2, 45]));
        let mut faults = env.infra.faults.lock().unwrap();
        faults.crash_probability = self.choose_random([0.0, 0.01, 0.04]);
        faults.error_probability = self.choose_random([0.0, 0.02, 0.06]);
        faults.hang_probability = self.choose_random([0.0, 0.0, 0.03]);
        faults.message_fault_probability = self.choose_random([0.0, 0.05, 0.2]);
    }

    /// Stalls the job queues or throttles DynamoDB for a random duration.
    pub(super) fn start_degradation(&mut self) {
        if self.fault_profile.is_fault_free {
            return;
        }
        let duration = self.choose_random([2 * SECOND, 20 * SECOND, 3 * MINUTE]);
        let end = self.env.now() + duration;
        match self.rng.u8(..4) {
            0 | 1 => self.env.stall_jobs(duration),
            2 => self.env.infra.capacity.lock().unwrap().writes_throttled_until = end,
            _ => self.env.infra.capacity.lock().unwrap().reads_throttled_until = end,
        }
    }
}
