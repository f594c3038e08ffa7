//! The injected faults and their probabilities.

use std::ops::RangeInclusive;
use std::time::Duration;

use taskhook_rules::clock::{ClockEstimate, ClockSample};
use taskhook_rules::time::{MINUTE, Time};
use taskhook_services::ports::Unavailable;
use tokio::time::sleep;

use super::Infrastructure;
use super::invocation::get_current_invocation_index;

/// The SDK's timeout for one attempt, after which it retries.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(3);
/// The SDK's timeout for a whole call, including retries.
const OPERATION_TIMEOUT: Duration = Duration::from_secs(7);
/// The server gives up on a stalled database connection after this long.
const STALL_TIMEOUT: Duration = Duration::from_secs(11);

pub struct FaultInjector {
    pub rng: fastrand::Rng,
    /// The probability that a call crashes its function, before or after the call takes effect.
    pub crash_probability: f64,
    /// The probability that a call fails before or after its effect, or that an entry of a batch is rejected.
    pub error_probability: f64,
    /// The probability that a call hangs until the SDK retries or times out.
    pub hang_probability: f64,
    /// Per call: its request or its response is lost, and it fails after `STALL_TIMEOUT`.
    pub stalls: f64,
    /// The probability that a message is duplicated, delayed, or redriven under a new id.
    pub message_fault_probability: f64,
    /// The number of messages that may still be duplicated.
    pub remaining_duplicates: u32,
    /// The range from which the maximum batch size of each receive is chosen.
    pub batch_sizes: RangeInclusive<usize>,
    /// Whether requests and handshakes consume the CPU time that they take in a 128 MB function.
    pub simulates_cpu: bool,
    /// The maximum one-way latency of a call.
    pub max_latency: Duration,
    /// The maximum difference between two workers' clocks.
    pub clock_skew: Duration,
    /// An operation that fails every time.
    pub outage: Option<&'static str>,
    /// An operation, and the delay before it takes effect.
    pub slow_operation: Option<(&'static str, Duration)>,
    pub injected_bug: Option<InjectedBug>,
}

/// A deliberate violation of an assumption of the protocol, used to verify that the checks detect it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InjectedBug {
    UnconditionalWrites,
    UnfinishedRecordsAreDeleted,
    RejectedEntriesAreIgnored,
    JobsLoseDueTime,
    /// A worker that has marked its queue idle misses an entry that was added just before, which is a lost wake-up.
    WorkerMissesFinalQueueRead,
    /// The FIFO queue delivers later messages of a group while earlier messages are unfinished.
    FifoOrderIsIgnored,
    /// Each worker uses its host's clock, which is minutes off.
    ClocksAreNotSynchronized,
}

impl FaultInjector {
    pub fn without_faults(seed: u64) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(!seed),
            crash_probability: 0.0,
            error_probability: 0.0,
            hang_probability: 0.0,
            stalls: 0.0,
            message_fault_probability: 0.0,
            remaining_duplicates: u32::MAX,
            batch_sizes: 10..=10,
            simulates_cpu: false,
            max_latency: Duration::ZERO,
            clock_skew: Duration::ZERO,
            outage: None,
            slow_operation: None,
            injected_bug: None,
        }
    }

    pub fn sample_bool(&mut self, probability: f64) -> bool {
        self.rng.f64() < probability
    }

    /// Decides whether to duplicate a message, and if so decrements `remaining_duplicates`.
    pub(super) fn should_duplicate_message(&mut self) -> bool {
        let should_duplicate = self.remaining_duplicates > 0 && self.sample_bool(self.message_fault_probability);
        self.remaining_duplicates -= u32::from(should_duplicate);
        should_duplicate
    }

    pub fn sample_duration(&mut self, max_delay: Duration) -> Duration {
        Duration::from_millis(self.rng.u64(..=max_delay.as_millis() as u64))
    }

    /// How far one worker's clock is ahead of the true time `now`. Its host's clock is up to 10 minutes off in either
    /// direction, and it corrects that with one sample of the true time, whose latency is the error that remains.
    pub(super) fn sample_clock_offset_ms(&mut self, now: Time) -> i64 {
        let max_offset_ms = self.clock_skew.as_millis() as i64 / 2;
        let random = self.rng.i64(-max_offset_ms..=max_offset_ms);
        let (latency, host_offset) = (Duration::from_millis(random.unsigned_abs()), MINUTE * (1 + random as u32 % 10));
        let host_time = if random < 0 { now - host_offset } else { now + host_offset };
        let mut estimate = ClockEstimate { origin: host_time.to_utc() - latency };
        if self.injected_bug != Some(InjectedBug::ClocksAreNotSynchronized) {
            estimate.update(ClockSample {
                sent_at: Duration::ZERO,
                reference_time: now.to_utc(),
                received_at: 2 * latency,
            });
        }
        estimate.to_time(latency).millis() - now.millis()
    }
}

impl Infrastructure {
    /// Runs `effect` as the AWS call `operation`, injecting latency, hangs, errors and crashes before and after it.
    pub(super) async fn call_with_faults<T>(
        &self,
        operation: &'static str,
        effect: impl Future<Output = Result<T, Unavailable>>,
    ) -> Result<T, Unavailable> {
        self.journal.lock().unwrap().calls.push(operation);
        if self.should_inject_fault(|faults| faults.hang_probability / 2.0) {
            self.simulate_hang(ATTEMPT_TIMEOUT).await;
        }
        let slow = self.faults.lock().unwrap().slow_operation;
        if let Some((_, duration)) = slow.filter(|(name, _)| *name == operation) {
            self.simulate_hang(duration).await;
        }
        self.simulate_network_hop(operation).await?;
        let result = effect.await;
        if self.should_inject_fault(|faults| faults.hang_probability / 2.0) {
            self.simulate_hang(OPERATION_TIMEOUT).await;
            return Err(Unavailable::new(operation, "the operation timed out"));
        }
        self.simulate_network_hop(operation).await?;
        result
    }

    pub(super) fn should_inject_fault(&self, probability: impl Fn(&FaultInjector) -> f64) -> bool {
        let mut faults = self.faults.lock().unwrap();
        let probability = probability(&faults);
        faults.sample_bool(probability)
    }

    pub(super) fn sample_fault_delay(&self, max_delay: Duration) -> Duration {
        if self.should_inject_fault(|faults| faults.message_fault_probability) {
            self.faults.lock().unwrap().sample_duration(max_delay)
        } else {
            Duration::ZERO
        }
    }

    pub(super) fn has_injected_bug(&self, bug: InjectedBug) -> bool {
        self.faults.lock().unwrap().injected_bug == Some(bug)
    }

    async fn simulate_hang(&self, duration: Duration) {
        if let Some(index) = get_current_invocation_index() {
            self.journal.lock().unwrap().invocations[index].hang_duration += duration;
        }
        sleep(duration).await;
    }

    /// Simulates one direction of a call to `operation`: latency, then a possible crash or error.
    async fn simulate_network_hop(&self, operation: &'static str) -> Result<(), Unavailable> {
        let stalls = self.faults.lock().unwrap().stalls;
        if stalls > 0.0 && self.should_inject_fault(|_| stalls / 2.0) {
            self.simulate_hang(STALL_TIMEOUT).await;
            return Err(Unavailable::new(operation, "the connection stalled"));
        }
        let (latency, is_down) = {
            let mut faults = self.faults.lock().unwrap();
            let max_delay = faults.max_latency;
            (faults.sample_duration(max_delay), faults.outage == Some(operation))
        };
        if !latency.is_zero() {
            sleep(latency).await;
        }
        self.maybe_inject_crash().await;
        if is_down || self.should_inject_fault(|faults| faults.error_probability / 2.0) {
            return Err(Unavailable::new(operation, "injected"));
        }
        Ok(())
    }
}
