//! The state machine of a worker during one lease. [`WorkerStateMachine::poll`] returns the next command, and the
//! `on_*` methods report its result. An entry is read, sent unless it needs no request, recorded, and only then
//! dequeued.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::{
    Continuation, PERMIT_TOLERANCE, QueueEntry, QueueState, RateLimiter, WEBHOOK_POLL_INTERVAL, WebhookLimits,
    WorkerJob, WorkerLimits,
};
use crate::delivery::bulk_redelivery::compute_batch_size;
use crate::delivery::{WRITE_BATCH_SIZE, WRITE_LINGER};
use crate::ids::JobId;
use crate::time::{SECOND, Time};
use crate::webhook::rate::Rate;
use crate::webhook::responsiveness::{SLOW_THRESHOLD, compute_retry_after_time};

/// The maximum number of attempts whose delivery records are not yet written. At this limit the worker stops sending.
const MAX_UNRECORDED: usize = 75;
const MIN_READ_BATCH_SIZE: usize = 10;
/// Skipped entries need no permit, so they are read in larger batches.
const SKIPPED_ENTRY_BATCH_SIZE: usize = 50;
const MAX_BACKOFF: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WorkerCommand {
    /// Read up to `count` entries from the head of the queue, omitting `excluded`. If there are none, fetch up to
    /// `redelivery_batch_size` from the webhook's bulk redelivery. Unsent entries from earlier reads are discarded.
    Read {
        count: usize,
        excluded: BTreeSet<QueueEntry>,
        redelivery_batch_size: usize,
    },
    Send(QueueEntry),
    /// Write these entries' delivery records, execute their follow-ups, and dequeue them.
    Record(Vec<QueueEntry>),
    /// Poll again when an operation completes, or at this time at the latest.
    Wait(Option<Time>),
    End,
}

/// The result of `WorkerCommand::Read`.
#[derive(Clone, Debug, Default)]
pub struct ReadResult {
    pub webhook_limits: WebhookLimits,
    pub read_at: Time,
    /// The entries that need a request, each with whether a bulk redelivery created it.
    pub requests: VecDeque<(QueueEntry, bool)>,
    /// The entries that need no request, only recording: they are to be held, or a crash interrupted their follow-up.
    pub skipped_entries: Vec<QueueEntry>,
    /// Whether another read might find more entries, in the queue or in a bulk redelivery.
    pub may_have_more: bool,
    /// Whether other jobs are waiting on the slow queue.
    pub is_contended: bool,
}

#[derive(Clone, Debug)]
pub struct WorkerStateMachine {
    lease_id: JobId,
    watchdog_at: Time,
    worker_limits: WorkerLimits,
    rate_limiter: RateLimiter,
    /// The latest read, without the entries that have been sent.
    last_read: ReadResult,
    is_reading: bool,
    had_only_skipped_entries: bool,
    /// When the first read completed. The send window starts then, so the worker makes progress however slow the table
    /// is.
    opened_at: Option<Time>,
    /// The start time of each in-flight request.
    in_flight: BTreeMap<QueueEntry, Time>,
    /// The entries to record, each with the time at which it became ready.
    unrecorded: Vec<(QueueEntry, Time)>,
    recording: BTreeSet<QueueEntry>,
    max_attempt_duration: Option<Duration>,
    /// The `Retry-After` time from a response during this lease, which the next read may not reflect yet.
    retry_after: Option<Time>,
    is_closed: bool,
    has_failed: bool,
    stalled_since: Option<Time>,
}

impl WorkerStateMachine {
    /// `queue_state` is the state just after this lease was acquired.
    pub fn new(
        queue_state: &QueueState,
        webhook_limits: WebhookLimits,
        continuation: &Continuation,
        worker_limits: WorkerLimits,
    ) -> Self {
        Self {
            lease_id: queue_state.lease_id,
            watchdog_at: queue_state.watchdog_at,
            worker_limits,
            rate_limiter: queue_state.rate_limiter,
            last_read: ReadResult { webhook_limits, may_have_more: true, ..ReadResult::default() },
            is_reading: false,
            had_only_skipped_entries: false,
            opened_at: None,
            in_flight: BTreeMap::new(),
            unrecorded: Vec::new(),
            recording: BTreeSet::new(),
            max_attempt_duration: None,
            retry_after: None,
            is_closed: false,
            has_failed: false,
            stalled_since: continuation.stalled_since,
        }
    }

    pub fn is_on_slow_queue(&self) -> bool {
        self.worker_limits.is_on_slow_queue
    }

    pub fn poll(&mut self, now: Time) -> WorkerCommand {
        let (send_at, read_at) = (self.get_next_send_time(now), self.get_next_read_time(now));
        let is_busy = send_at.or(read_at).is_some() || self.is_reading || !self.in_flight.is_empty();
        let should_linger = is_busy && self.unrecorded.len() < WRITE_BATCH_SIZE;
        let record_at =
            self.unrecorded.first().map(|(_, ready_at)| if should_linger { *ready_at + WRITE_LINGER } else { now });
        let is_due = |time: Option<Time>| time.is_some_and(|time| time <= now);
        if is_due(record_at) {
            self.start_recording()
        } else if is_due(send_at) {
            self.start_send(now)
        } else if is_due(read_at) {
            self.start_read(now)
        } else if is_busy || !self.recording.is_empty() {
            WorkerCommand::Wait([record_at, send_at, read_at].into_iter().flatten().min())
        } else {
            WorkerCommand::End
        }
    }

    pub fn on_read(&mut self, read_result: ReadResult, now: Time) {
        self.is_reading = false;
        self.opened_at.get_or_insert(now);
        self.unrecorded.extend(read_result.skipped_entries.iter().map(|entry| (*entry, now)));
        self.had_only_skipped_entries = read_result.requests.is_empty() && !read_result.skipped_entries.is_empty();
        // Skipped entries can be processed on either job queue.
        self.is_closed |= !read_result.requests.is_empty()
            && read_result.webhook_limits.is_slow != self.worker_limits.is_on_slow_queue;
        // An update may be a new URL or an activation, which cancels `retry_after`. After any other update, the webhook
        // itself has the value by now.
        self.retry_after = self
            .retry_after
            .filter(|_| read_result.webhook_limits.updated_at == self.last_read.webhook_limits.updated_at);
        self.last_read = read_result;
    }

    pub fn on_read_failure(&mut self) {
        self.is_reading = false;
        self.on_failure();
    }

    /// Records the response for `entry`. `retry_after_delay` is the receiver's `Retry-After`.
    pub fn on_response(&mut self, entry: QueueEntry, retry_after_delay: Option<Duration>, now: Time) {
        let duration = self.in_flight.remove(&entry).map(|started_at| now.duration_since(started_at));
        self.max_attempt_duration = self.max_attempt_duration.max(duration);
        self.retry_after = self.retry_after.max(retry_after_delay.map(|wait| compute_retry_after_time(wait, now)));
        self.unrecorded.push((entry, now));
    }

    /// Records that the request for `entry` could not be sent. The entry stays queued for a later lease.
    pub fn on_send_failure(&mut self, entry: QueueEntry) {
        self.in_flight.remove(&entry);
        self.on_failure();
    }

    /// Records that `completed_count` of `entries` were written. The others failed, and stay queued for a later lease.
    pub fn on_recorded(&mut self, entries: &[QueueEntry], completed_count: usize) {
        self.recording.retain(|entry| !entries.contains(entry));
        self.stalled_since = self.stalled_since.filter(|_| completed_count == 0);
        if completed_count < entries.len() {
            self.on_failure();
        }
    }

    /// Stops starting requests, because the head of an ordered queue is blocked or the process is shutting down.
    pub fn close(&mut self) {
        self.is_closed = true;
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    pub fn on_failure(&mut self) {
        (self.is_closed, self.has_failed) = (true, true);
    }

    /// Builds the job for the next lease. A failing worker retries indefinitely, with a backoff that grows with the
    /// duration of the failure.
    pub fn build_successor_job(&self, now: Time) -> WorkerJob {
        let stalled_since = self.has_failed.then(|| self.stalled_since.unwrap_or(now));
        let until = match stalled_since {
            Some(since) => {
                self.get_next_permit_time(now).max(now + (now.duration_since(since) / 2).clamp(SECOND, MAX_BACKOFF))
            }
            None => self.get_next_permit_time(now),
        };
        WorkerJob::for_lease_at(
            until,
            self.last_read.webhook_limits,
            Continuation { stalled_since, ..self.build_continuation() },
            now,
        )
    }

    pub fn build_continuation(&self) -> Continuation {
        Continuation {
            previous_lease_id: self.lease_id,
            rate_limiter: self.rate_limiter,
            watchdog_at: self.watchdog_at,
            ..Continuation::default()
        }
    }

    fn start_recording(&mut self) -> WorkerCommand {
        let batch = self.unrecorded.drain(..self.unrecorded.len().min(WRITE_BATCH_SIZE));
        let entries: Vec<_> = batch.map(|(entry, _)| entry).collect();
        self.recording.extend(&entries);
        WorkerCommand::Record(entries)
    }

    fn start_send(&mut self, now: Time) -> WorkerCommand {
        if let Some(rate) = self.get_effective_rate() {
            self.rate_limiter.try_acquire(rate, now);
        }
        let (entry, _) = self.last_read.requests.pop_front().expect("a send is due only while a request is ready");
        self.in_flight.insert(entry, now);
        WorkerCommand::Send(entry)
    }

    fn start_read(&mut self, now: Time) -> WorkerCommand {
        self.is_reading = true;
        self.last_read.requests.clear();
        let (free_slots, rate) = (self.count_free_slots(), self.last_read.webhook_limits.rate);
        let can_send =
            free_slots > 0 && self.is_open_at(now) && self.get_next_permit_time(now) <= now + PERMIT_TOLERANCE;
        let count = match can_send {
            _ if self.last_read.webhook_limits.is_ordered => 1,
            _ if self.had_only_skipped_entries => SKIPPED_ENTRY_BATCH_SIZE,
            true => free_slots
                .max(MIN_READ_BATCH_SIZE)
                .min(rate.map_or(usize::MAX, |rate| rate.count_requests_in(2 * SECOND))),
            false => 1,
        };
        let unrecorded = self.unrecorded.iter().map(|(entry, _)| entry);
        let excluded = self.in_flight.keys().chain(unrecorded).chain(&self.recording).copied().collect();
        WorkerCommand::Read {
            count,
            excluded,
            redelivery_batch_size: if can_send { compute_batch_size(rate, free_slots) } else { 0 },
        }
    }

    fn get_next_send_time(&self, now: Time) -> Option<Time> {
        let permit_at = self.get_next_permit_time(now);
        let is_ready =
            !self.last_read.requests.is_empty() && permit_at < self.last_read.read_at + WEBHOOK_POLL_INTERVAL;
        (is_ready && self.count_free_slots() > 0 && self.should_wait_for_permit(permit_at, now)).then_some(permit_at)
    }

    fn get_next_read_time(&self, now: Time) -> Option<Time> {
        if self.is_reading || self.is_closed || now > self.worker_limits.send_deadline {
            return None;
        }
        if self.opened_at.is_none() {
            return Some(now);
        }
        let (permit_at, is_batch_empty) = (self.get_next_permit_time(now), self.last_read.requests.is_empty());
        let should_continue = self.last_read.may_have_more && self.should_wait_for_permit(permit_at, now);
        let needs_no_slot = self.had_only_skipped_entries && !self.has_backpressure();
        let refill_at = (should_continue && is_batch_empty && (self.count_free_slots() > 0 || needs_no_slot))
            .then(|| permit_at - PERMIT_TOLERANCE);
        // While requests are in flight, a worker on the slow queue occupies its execution anyway, so it polls for new
        // entries, webhook updates and changes in contention.
        let should_poll = self.worker_limits.is_on_slow_queue && !self.in_flight.is_empty();
        let poll_at = self.last_read.read_at + if is_batch_empty { SECOND } else { WEBHOOK_POLL_INTERVAL };
        refill_at
            .into_iter()
            .chain(((should_continue || should_poll) && !self.has_backpressure()).then_some(poll_at))
            .min()
    }

    /// Whether this lease should wait for a permit that is available at `permit_at`.
    fn should_wait_for_permit(&self, permit_at: Time, now: Time) -> bool {
        self.is_open_at(permit_at)
            && (permit_at <= now + self.worker_limits.get_max_idle_wait() || !self.in_flight.is_empty())
    }

    fn is_open_at(&self, time: Time) -> bool {
        let window =
            self.worker_limits.get_send_window(self.last_read.is_contended, self.estimate_request_duration(time));
        let closes_at = self.opened_at.zip(window).map(|(opened_at, window)| opened_at + window);
        !self.is_closed
            && time <= self.worker_limits.send_deadline
            && closes_at.is_none_or(|closes_at| time <= closes_at)
    }

    /// Estimates the next request's duration. Assumes a timeout unless completed requests were faster and no in-flight
    /// request is much slower than those.
    fn estimate_request_duration(&self, now: Time) -> Duration {
        let max_in_flight_duration =
            self.in_flight.values().map(|started_at| now.duration_since(*started_at)).max().unwrap_or_default();
        let max_duration =
            self.max_attempt_duration.filter(|max_duration| max_in_flight_duration <= *max_duration + SLOW_THRESHOLD);
        max_duration.unwrap_or(self.worker_limits.request_timeout)
    }

    fn get_next_permit_time(&self, now: Time) -> Time {
        if self.had_only_skipped_entries {
            return now;
        }
        let rate_limited_until =
            self.get_effective_rate().map(|rate| self.rate_limiter.get_next_permit_time(rate, now));
        [rate_limited_until, self.last_read.webhook_limits.retry_after, self.retry_after]
            .into_iter()
            .flatten()
            .fold(now, Time::max)
    }

    /// Returns the rate limit that applies to the next request.
    fn get_effective_rate(&self) -> Option<Rate> {
        let is_bulk_redelivery =
            self.last_read.requests.front().is_some_and(|(_, is_bulk_redelivery)| *is_bulk_redelivery);
        self.last_read.webhook_limits.rate.or(is_bulk_redelivery.then_some(Rate::BULK_REDELIVERY))
    }

    fn count_free_slots(&self) -> usize {
        let slot_count = self.worker_limits.get_max_concurrency(&self.last_read.webhook_limits);
        if self.has_backpressure() { 0 } else { slot_count.saturating_sub(self.in_flight.len()) }
    }

    /// Whether unrecorded attempts block sending. An ordered queue is blocked until the last response is recorded.
    fn has_backpressure(&self) -> bool {
        let unrecorded = self.unrecorded.len() + self.recording.len();
        unrecorded >= MAX_UNRECORDED
            || (self.last_read.webhook_limits.is_ordered && unrecorded + self.in_flight.len() > 0)
    }
}
