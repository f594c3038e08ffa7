//! A webhook queue holds the deliveries that wait for one webhook, and a worker processes it.
//!
//! A worker runs as a chain of leases. Each lease is one execution of a job that names the previous lease, and ends by
//! queueing a successor job or by marking the queue idle. `QueueState` records the latest lease, so only one of the
//! outstanding jobs can acquire the next. While the queue is not idle, a watchdog job is scheduled to restart a worker
//! that has crashed.

mod limits;
mod order;
mod rate_limiter;
mod reservation;
mod state_machine;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use self::limits::{WebhookLimits, WorkerLimits};
pub use self::order::{HeadAction, QueueTail};
pub use self::rate_limiter::{PERMIT_TOLERANCE, RateLimiter};
pub use self::reservation::Reservations;
pub use self::state_machine::{ReadResult, WorkerCommand, WorkerStateMachine};
use crate::ids::{DeliveryId, JobId};
use crate::time::{MINUTE, SECOND, Time};
use crate::webhook::Webhook;

/// The dispatcher's timeout. It gives a lease on the slow queue a minute, so that the webhook queue stalls on a lease's
/// last request only once a minute.
pub const MAX_WORKER_RUNTIME: Duration = Duration::from_secs(70);
/// A worker that has not acquired a lease for this long is presumed to have crashed. Exceeds `MAX_WORKER_RUNTIME` by a
/// margin for clock skew.
pub const LEASE_TIMEOUT: Duration = Duration::from_secs(MAX_WORKER_RUNTIME.as_secs() + 5);
/// A worker rereads its webhook at least this often, so that a change applies to queued deliveries within 5 s.
const WEBHOOK_POLL_INTERVAL: Duration = Duration::from_secs(3);

/// One queued attempt. Retries sort before first attempts, and then the oldest delivery sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueEntry {
    /// Set only in an ordered queue, where it alone determines the order and one entry covers all of a delivery's
    /// attempts.
    pub position: Option<u64>,
    pub is_first_attempt: bool,
    pub delivery: DeliveryId,
    pub attempt_number: u8,
}

/// The stored state of one webhook queue: its worker, rate limiter and reservations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueState {
    pub worker: WorkerState,
    /// The id of the latest lease.
    pub lease_id: JobId,
    pub rate_limiter: RateLimiter,
    /// Identifies the newest watchdog that is known to be queued, by its original due time.
    pub watchdog_at: Time,
    pub reservations: Reservations,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WorkerState {
    #[default]
    Idle,
    /// A job to acquire the next lease was queued at this time.
    WokenAt(Time),
    /// The latest lease began at this time. If the lease has ended, its successor job is queued.
    WorkingSince(Time),
}

/// A job for a webhook queue: either acquires the next lease, or is a watchdog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkerJob {
    pub continuation: Continuation,
    pub due_at: Time,
    pub is_on_slow_queue: bool,
}

/// The state that one lease passes to the next. It is carried in the job, which saves a write of `QueueState` at the
/// end of every lease.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Continuation {
    /// The lease that this job may follow.
    pub previous_lease_id: JobId,
    pub rate_limiter: RateLimiter,
    /// The newest watchdog known to the previous lease. In a watchdog job, identifies that watchdog.
    pub watchdog_at: Time,
    pub delay: Option<WorkerDelay>,
    /// The time since which every lease has failed without completing an entry.
    pub stalled_since: Option<Time>,
}

/// Postpones the next lease to `until`, unless the webhook is updated first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkerDelay {
    pub until: Time,
    pub webhook_updated_at: Time,
}

/// What to do with a received `WorkerJob`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkerJobAction {
    AcquireLease,
    /// The job is early, or on the wrong job queue.
    Requeue(WorkerJob),
    /// The queue is idle. Wake the worker only if there is pending work.
    WakeIfNeeded,
    /// The worker has crashed, possibly during a follow-up.
    Wake,
    /// Other jobs are responsible for the queue.
    Discard,
}

impl QueueEntry {
    pub fn new(delivery: DeliveryId, attempt_number: u8) -> Self {
        Self { position: None, is_first_attempt: attempt_number == 1, delivery, attempt_number }
    }
}

impl QueueState {
    pub fn decide_job_action(&self, webhook: &Webhook, job: WorkerJob, now: Time) -> WorkerJobAction {
        if job.continuation.previous_lease_id == self.lease_id {
            return decide_successor_action(WebhookLimits::from_webhook(webhook), job, now);
        }
        // A watchdog, or a duplicate of a job whose lease is past, only checks that the worker is alive.
        match self.get_lease_expiry() {
            None => WorkerJobAction::WakeIfNeeded,
            Some(end) if end <= now => WorkerJobAction::Wake,
            Some(_) if self.watchdog_at > job.continuation.watchdog_at => WorkerJobAction::Discard,
            Some(end) => WorkerJobAction::Requeue(build_watchdog_job(job.continuation.watchdog_at, end + SECOND)),
        }
    }

    /// Returns the job that starts the worker in time for the next permit, or `None` if a worker is running or
    /// scheduled.
    pub fn build_start_job(&self, webhook: &Webhook, now: Time) -> Option<WorkerJob> {
        let (webhook_limits, continuation) = (
            WebhookLimits::from_webhook(webhook),
            Continuation { previous_lease_id: self.lease_id, ..Continuation::default() },
        );
        let permit_at = webhook_limits.rate.map_or(now, |rate| self.rate_limiter.get_next_permit_time(rate, now));
        let start_job = WorkerJob::for_lease_at(permit_at, webhook_limits, continuation, now);
        self.get_lease_expiry().is_none_or(|end| end <= now).then_some(start_job)
    }

    /// Returns the watchdog to queue when a lease begins, or `None` if the current one is due at least half a
    /// `LEASE_TIMEOUT` from `now`. The extra second lets it see the lease as expired despite clock skew.
    pub fn build_watchdog_if_needed(&self, now: Time) -> Option<WorkerJob> {
        let due_at = now + LEASE_TIMEOUT + SECOND;
        (self.watchdog_at < now + LEASE_TIMEOUT / 2).then(|| build_watchdog_job(due_at, due_at))
    }

    pub fn record_watchdog(&mut self, watchdog: Option<WorkerJob>) {
        if let Some(job) = watchdog {
            self.merge_continuation(&job.continuation);
        }
    }

    /// Records that the start job built from `snapshot` is queued, unless the lease or worker state has changed since.
    pub fn record_wake_up(&mut self, snapshot: &Self, now: Time) {
        if (self.lease_id, self.worker) == (snapshot.lease_id, snapshot.worker) {
            self.worker = WorkerState::WokenAt(now);
        }
    }

    /// Acquires the next lease as `id`. Returns `false` if another job acquired it first.
    pub fn acquire_lease(&mut self, id: JobId, continuation: &Continuation, now: Time) -> bool {
        if continuation.previous_lease_id == self.lease_id {
            self.merge_continuation(continuation);
            (self.worker, self.lease_id) = (WorkerState::WorkingSince(now), id);
        }
        self.lease_id == id
    }

    /// Ends the latest lease and marks the queue idle. The worker must then read the queue again, in case an entry's
    /// writer still saw the worker as running.
    pub fn mark_idle(&mut self, continuation: &Continuation) {
        if continuation.previous_lease_id == self.lease_id {
            self.merge_continuation(continuation);
            (self.worker, self.reservations) = (WorkerState::Idle, Reservations::default());
        }
    }

    fn merge_continuation(&mut self, continuation: &Continuation) {
        self.rate_limiter = self.rate_limiter.max(continuation.rate_limiter);
        self.watchdog_at = self.watchdog_at.max(continuation.watchdog_at);
    }

    fn get_lease_expiry(&self) -> Option<Time> {
        match self.worker {
            WorkerState::Idle => None,
            WorkerState::WokenAt(time) | WorkerState::WorkingSince(time) => Some(time + LEASE_TIMEOUT),
        }
    }
}

fn decide_successor_action(webhook_limits: WebhookLimits, job: WorkerJob, now: Time) -> WorkerJobAction {
    let worker_delay =
        job.continuation.delay.filter(|worker_delay| worker_delay.webhook_updated_at == webhook_limits.updated_at);
    let next = WorkerJob::for_lease_at(
        worker_delay.map_or(now, |worker_delay| worker_delay.until),
        webhook_limits,
        job.continuation,
        now,
    );
    let is_ready = next.continuation.delay.is_none() && next.is_on_slow_queue == job.is_on_slow_queue;
    if is_ready { WorkerJobAction::AcquireLease } else { WorkerJobAction::Requeue(next) }
}

fn build_watchdog_job(watchdog_at: Time, due_at: Time) -> WorkerJob {
    let continuation = Continuation { previous_lease_id: JobId::WATCHDOG, watchdog_at, ..Continuation::default() };
    WorkerJob { continuation, due_at, is_on_slow_queue: false }
}

impl WorkerJob {
    /// Builds the job for a lease that starts at `time`. A delayed job waits on the fast queue, whose latency is low.
    fn for_lease_at(time: Time, webhook_limits: WebhookLimits, continuation: Continuation, now: Time) -> Self {
        // A longer delay would exceed `LEASE_TIMEOUT`.
        let worker_delay = WorkerDelay { until: time.min(now + MINUTE), webhook_updated_at: webhook_limits.updated_at };
        let queue_delay = worker_delay.compute_queue_delay(now);
        let continuation = Continuation { delay: (!queue_delay.is_zero()).then_some(worker_delay), ..continuation };
        Self {
            continuation,
            due_at: now + queue_delay,
            is_on_slow_queue: webhook_limits.is_slow && queue_delay.is_zero(),
        }
    }

    /// Builds a wake-up job: a watchdog older than any other, which therefore checks the queue once and ends.
    pub fn new_wake_up(due_at: Time) -> Self {
        build_watchdog_job(Time::default(), due_at)
    }
}

impl WorkerDelay {
    /// Job queues delay by whole seconds. With rounding to the nearest second, a worker is either early enough to sleep
    /// for the remainder, or late by at most `PERMIT_TOLERANCE`.
    fn compute_queue_delay(self, now: Time) -> Duration {
        Duration::from_secs((self.until.duration_since(now) + PERMIT_TOLERANCE).as_secs()).min(WEBHOOK_POLL_INTERVAL)
    }
}
