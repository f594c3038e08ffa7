//! One invocation of a function, which may crash, is killed at its timeout, and has a skewed clock.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use taskhook_rules::time::Time;
use taskhook_services::jobs::Job;
use taskhook_services::ports::System;
use tokio::sync::Notify;

use super::cpu::Cpu;
use super::journal::{InvocationOutcome, InvocationRecord};
use super::{Infrastructure, QueueName};
use crate::fakes::VirtualSystem;

tokio::task_local! {
    static CURRENT: Arc<Invocation>;
}

pub struct Invocation {
    /// The index in the journal's `invocations`.
    pub index: usize,
    /// The offset of the invocation's clock from the true time.
    clock_offset_ms: i64,
    crash: Notify,
    cpu: Mutex<Cpu>,
}

/// A `System` whose clock includes the offset of the current invocation.
pub struct WorkerSystem(pub Arc<VirtualSystem>);

impl Infrastructure {
    pub(super) fn begin_invocation(&self, queue: Option<QueueName>, jobs: Vec<Job>) -> Arc<Invocation> {
        let clock_offset_ms = self.faults.lock().unwrap().sample_clock_offset_ms(self.system.now());
        let invocations = &mut self.journal.lock().unwrap().invocations;
        invocations.push(InvocationRecord::new(queue, jobs, self.system.now()));
        let index = invocations.len() - 1;
        let invocation = Arc::new(Invocation { index, clock_offset_ms, crash: Notify::new(), cpu: Mutex::default() });
        let mut running = self.running.lock().unwrap();
        running.retain(|other| other.strong_count() > 0);
        running.push(Arc::downgrade(&invocation));
        invocation
    }

    /// Runs `work` on the current invocation's CPU. Returns `None` outside an invocation, or if CPU time is not
    /// simulated.
    pub(super) fn with_cpu<T>(&self, work: impl FnOnce(&mut Cpu) -> T) -> Option<T> {
        let invocation = CURRENT.try_with(Arc::clone).ok().filter(|_| self.faults.lock().unwrap().simulates_cpu)?;
        Some(work(&mut invocation.cpu.lock().unwrap()))
    }

    /// Crashes the current invocation at random, according to `crash_probability`.
    pub(super) async fn maybe_inject_crash(&self) {
        if !self.should_inject_fault(|faults| faults.crash_probability / 2.0) {
            return;
        }
        if CURRENT.try_with(|invocation| invocation.kill()).is_ok() {
            std::future::pending().await
        }
    }
}

impl Invocation {
    pub fn kill(&self) {
        self.crash.notify_one();
    }

    /// Returns the result of `work`, or `None` if the invocation crashed or exceeded `timeout`.
    pub async fn run_with_timeout<T>(
        self: &Arc<Self>,
        infra: &Infrastructure,
        timeout: Duration,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let (outcome, result) = tokio::select! {
            biased;
            () = self.crash.notified() => (InvocationOutcome::Crashed, None),
            result = CURRENT.scope(self.clone(), work) => (InvocationOutcome::Returned, Some(result)),
            () = tokio::time::sleep(timeout) => (InvocationOutcome::Killed, None),
        };
        let invocation_record = &mut infra.journal.lock().unwrap().invocations[self.index];
        invocation_record.outcome = Some(outcome);
        invocation_record.ended_at = infra.system.now();
        result
    }
}

impl System for WorkerSystem {
    fn now(&self) -> Time {
        let offset_ms = CURRENT.try_with(|invocation| invocation.clock_offset_ms).unwrap_or(0);
        Time::from_millis(self.0.now().millis() + offset_ms)
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        self.0.fill_random(bytes);
    }
}

/// Returns the current invocation's index in the journal, or `None` if a test calls a handler directly.
pub fn get_current_invocation_index() -> Option<usize> {
    CURRENT.try_with(|invocation| invocation.index).ok()
}
