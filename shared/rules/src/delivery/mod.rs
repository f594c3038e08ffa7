//! The lifecycle of a delivery, which is one event being sent to one webhook. The submodules decide each state
//! transition.

pub mod admission;
pub mod backoff;
pub mod bulk_redelivery;
mod cancellation;
pub mod deactivation;
pub mod follow_up;
pub mod health;
pub mod project_deletion;
pub mod redeliveries;
pub mod search;
pub mod webhook_queue;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::event::EventName;
use crate::ids::{DeliveryId, EventId, JobId, ProjectId};
use crate::request::attempt::Attempt;
use crate::request::headers::Envelope;
use crate::time::Time;

/// An API request queues a job before it saves the job's delivery record or bulk redelivery, and finishes within this
/// time.
const SAVE_TIMEOUT: Duration = Duration::from_secs(25);
/// The maximum number of delivery records in one write call.
pub const WRITE_BATCH_SIZE: usize = 25;
/// How long a finished attempt waits for others to join its write batch. Keeps the record of a fast request from
/// waiting for a slow request.
pub const WRITE_LINGER: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delivery {
    pub id: DeliveryId,
    pub event: EventName,
    pub event_id: EventId,
    /// The event's project. `None` for test deliveries and for deliveries from releases 1 and 2.
    pub project: Option<ProjectId>,
    pub is_test: bool,
    /// When the publisher first queued the event. For a redelivery, this is earlier than its own creation.
    pub queued_at: Time,
    /// The publisher's sequence number for the event.
    pub sequence: Option<u64>,
    pub progress: Progress,
    pub attempts: Vec<Attempt>,
    /// The job that made the latest attempt. Only that job executes the attempt's follow-up.
    pub attempted_by: Option<JobId>,
    pub redelivery_of: Option<DeliveryId>,
    pub redelivered_as: Option<DeliveryId>,
    /// Created by a recovery or a replay. Those throttle themselves, so a rate limit never holds this delivery.
    pub is_bulk_redelivery: bool,
    pub erased_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Queued,
    RetryAt(Time),
    /// In the webhook queue. `activated_at` is the webhook's activation time when the delivery was enqueued.
    AwaitingPermit {
        activated_at: Time,
    },
    AwaitingPull,
    Succeeded,
    /// A pull receiver acknowledged the delivery at this time.
    AcknowledgedAt(Time),
    Failed,
    Held(HeldReason),
    CancelledAt(Time),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pending,
    Succeeded,
    Failed,
    Held,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WaitingFor {
    /// A rate limit, `max_in_flight`, or a slow receiver's other requests.
    #[serde(rename = "turn")]
    Permit,
    Retry,
    Pull,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HeldReason {
    /// The webhook was inactive when an attempt was due.
    Inactive,
    /// The delivery would have waited more than 15 minutes under the rate limit.
    RateLimit,
    /// The attempt was never made, and a recovery superseded the delivery.
    Overdue,
    /// The webhook's settings or the payload cannot be read: they are corrupt, or were written by a later release.
    Unreadable,
}

impl Delivery {
    pub fn new(id: DeliveryId, event: EventName, event_id: EventId) -> Self {
        Self {
            id,
            is_test: event.is_ping(),
            event,
            event_id,
            project: None,
            queued_at: id.created_at(),
            sequence: None,
            progress: Progress::Queued,
            attempts: Vec::new(),
            attempted_by: None,
            redelivery_of: None,
            redelivered_as: None,
            is_bulk_redelivery: false,
            erased_at: None,
        }
    }

    pub fn to_redelivery(&self, id: DeliveryId) -> Self {
        let base = Self::new(id, self.event.clone(), self.event_id);
        let Self { project, is_test, queued_at, sequence, .. } = *self;
        Self { redelivery_of: Some(self.id), project, is_test, queued_at, sequence, ..base }
    }

    pub fn status(&self) -> Status {
        match self.progress {
            Progress::Queued | Progress::RetryAt(_) | Progress::AwaitingPermit { .. } | Progress::AwaitingPull => {
                Status::Pending
            }
            Progress::Succeeded | Progress::AcknowledgedAt(_) => Status::Succeeded,
            Progress::Failed | Progress::CancelledAt(_) => Status::Failed,
            Progress::Held(_) => Status::Held,
        }
    }

    pub fn waiting_for(&self) -> Option<WaitingFor> {
        match self.progress {
            Progress::RetryAt(_) => Some(WaitingFor::Retry),
            Progress::AwaitingPermit { .. } => Some(WaitingFor::Permit),
            Progress::AwaitingPull => Some(WaitingFor::Pull),
            _ => None,
        }
    }

    pub fn is_in_webhook_queue(&self) -> bool {
        matches!(self.progress, Progress::AwaitingPermit { .. } | Progress::AwaitingPull)
    }

    pub fn held_reason(&self) -> Option<HeldReason> {
        match self.progress {
            Progress::Held(reason) => Some(reason),
            _ => None,
        }
    }

    pub fn next_attempt_at(&self) -> Option<Time> {
        match self.progress {
            Progress::RetryAt(time) => Some(time),
            _ => None,
        }
    }

    /// Returns 1 if there has been no attempt.
    pub fn latest_attempt_number(&self) -> usize {
        self.attempts.len().max(1)
    }

    /// The status code of the latest attempt's response.
    pub fn status_code(&self) -> Option<u16> {
        self.attempts.last()?.outcome.status_code()
    }

    pub fn delivered_at(&self) -> Option<Time> {
        match self.progress {
            Progress::Succeeded => self.attempts.last().map(Attempt::ended_at),
            Progress::AcknowledgedAt(time) => Some(time),
            _ => None,
        }
    }

    /// Builds the header metadata for attempt `attempt_number`.
    pub fn build_envelope(&self, attempt_number: u8) -> Envelope<'_> {
        Envelope {
            delivery: self.id,
            event: &self.event,
            event_id: self.event_id,
            attempt: attempt_number,
            queued_at: self.queued_at,
            sequence: self.sequence,
            redelivery_of: self.redelivery_of,
            is_test: self.is_test,
        }
    }

    /// Whether `attempt_number` is the next attempt to make.
    pub fn is_awaiting_attempt(&self, attempt_number: u8) -> bool {
        self.status() == Status::Pending && self.attempts.len() + 1 == usize::from(attempt_number)
    }

    pub fn was_last_attempted_by(&self, attempt_number: u8, job: JobId) -> bool {
        self.attempts.len() == usize::from(attempt_number) && self.attempted_by == Some(job)
    }

    /// Records `attempt`, made by `job`. Of duplicate attempts the first recorded wins, except that a success overrides
    /// any other outcome. `retry_delay` is the delay until the next attempt, or `None` if there is none.
    pub fn record_attempt(&mut self, attempt_number: u8, attempt: &Attempt, retry_delay: Option<Duration>, job: JobId) {
        let is_first_success = attempt.is_success() && self.status() != Status::Succeeded;
        // A duplicate of the job has enqueued the delivery, and may have deleted the message. Only the queue entry is
        // then certain to survive a crash, so the worker owns the attempt and its retry.
        let is_owned_by_worker = self.is_in_webhook_queue() && job != JobId::WORKER;
        let is_awaited = self.is_awaiting_attempt(attempt_number) && !is_owned_by_worker;
        if !is_awaited && !is_first_success {
            return;
        }
        let is_final = self.is_test || attempt.is_url_gone;
        self.progress = match retry_delay {
            _ if attempt.is_success() => Progress::Succeeded,
            Some(retry_delay) if !is_final => Progress::RetryAt(attempt.ended_at() + retry_delay),
            _ => Progress::Failed,
        };
        self.attempts.truncate(usize::from(attempt_number) - 1);
        self.attempts.push(attempt.clone());
        self.attempted_by = Some(job);
        self.clear_responses_if_erased();
    }

    /// Sets `progress` to held or queued, unless another worker has already made attempt `attempt_number`.
    pub fn defer_attempt(&mut self, attempt_number: u8, progress: Progress) {
        if self.is_awaiting_attempt(attempt_number) {
            self.progress = progress;
        }
    }

    pub fn acknowledge(&mut self, now: Time) {
        // A pull receiver may have fetched the delivery just before it was cancelled, and a success takes precedence.
        if matches!(self.progress, Progress::AwaitingPull | Progress::CancelledAt(_)) {
            self.progress = Progress::AcknowledgedAt(now);
        }
    }
}

#[cfg(test)]
impl Delivery {
    /// Builds a delivery created at the epoch with `failures` failed attempts, the last made by job 1.
    pub(crate) fn example(failures: u8, progress: Progress) -> Self {
        let name = EventName::parse("task.created").unwrap();
        let base = Self::new(DeliveryId::first_at(Time::default()), name, EventId(Default::default()));
        let attempts = (0..failures).map(|n| Attempt::example(i64::from(n) * 10_000, 500)).collect();
        Self { progress, attempts, attempted_by: (failures > 0).then_some(JobId(1)), ..base }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{HOUR, MINUTE};

    fn record_duplicates(mut delivery: Delivery, duplicates: &[Attempt]) -> Delivery {
        for (attempt, job) in duplicates.iter().zip(1..) {
            delivery.record_attempt(1, attempt, Some(MINUTE), JobId(job));
        }
        delivery
    }

    fn build_new_delivery() -> Delivery {
        Delivery::example(0, Progress::Queued)
    }

    #[test]
    fn job_that_records_failure_first_owns_retry() {
        let delivery = record_duplicates(build_new_delivery(), &[Attempt::example(0, 500), Attempt::example(9, 502)]);
        assert!(delivery.was_last_attempted_by(1, JobId(1)) && delivery.is_awaiting_attempt(2));
        assert_eq!(delivery.next_attempt_at(), Some(Attempt::example(0, 500).ended_at() + MINUTE));
    }

    #[test]
    fn first_success_wins_in_either_order() {
        for (statuses, winner) in [([500, 200], 2), ([200, 500], 1), ([200, 200], 1)] {
            let delivery = record_duplicates(build_new_delivery(), &statuses.map(|status| Attempt::example(0, status)));
            assert!(delivery.status() == Status::Succeeded && delivery.was_last_attempted_by(1, JobId(winner)));
        }
    }

    #[test]
    fn only_worker_records_failure_of_queued_delivery() {
        let in_queue = Delivery::example(0, Progress::AwaitingPermit { activated_at: Time::default() });
        for (job, status, is_recorded) in [(JobId(1), 500, false), (JobId(1), 200, true), (JobId::WORKER, 500, true)] {
            let mut delivery = in_queue.clone();
            delivery.record_attempt(1, &Attempt::example(0, status), Some(MINUTE), job);
            assert_eq!(delivery != in_queue, is_recorded, "{job:?} {status}");
        }
    }

    #[test]
    fn test_delivery_and_gone_url_are_not_retried() {
        let test = record_duplicates(Delivery { is_test: true, ..build_new_delivery() }, &[Attempt::example(0, 500)]);
        let gone =
            record_duplicates(build_new_delivery(), &[Attempt { is_url_gone: true, ..Attempt::example(0, 404) }]);
        assert_eq!([test.status(), gone.status()], [Status::Failed; 2]);
    }

    #[test]
    fn completed_attempt_cannot_be_held_or_acknowledged() {
        let retrying = Delivery::example(1, Progress::RetryAt(Time::default()));
        let mut changed = retrying.clone();
        changed.defer_attempt(1, Progress::Held(HeldReason::Inactive));
        changed.acknowledge(Time::default());
        assert_eq!(changed, retrying);
    }

    #[test]
    fn waiting_for_reflects_progress_until_acknowledged() {
        let mut delivery = build_new_delivery();
        for (progress, expected) in [
            (Progress::Queued, None),
            (Progress::RetryAt(Time::default()), Some(WaitingFor::Retry)),
            (Progress::AwaitingPermit { activated_at: Time::default() }, Some(WaitingFor::Permit)),
            (Progress::AwaitingPull, Some(WaitingFor::Pull)),
        ] {
            delivery.defer_attempt(1, progress);
            assert_eq!(delivery.waiting_for(), expected);
        }
        delivery.acknowledge(Time::default());
        assert_eq!((delivery.waiting_for(), delivery.status()), (None, Status::Succeeded));
    }

    #[test]
    fn redelivery_references_source_and_keeps_test_flag() {
        let test = Delivery { is_test: true, ..build_new_delivery() };
        let redelivery = test.to_redelivery(DeliveryId::first_at(Time::default() + HOUR));
        assert_eq!((redelivery.redelivery_of, redelivery.is_test), (Some(test.id), true));
    }

    #[test]
    fn redelivery_keeps_original_queued_at() {
        let later = |hours| DeliveryId::first_at(Time::default() + HOUR * hours);
        assert_eq!(build_new_delivery().to_redelivery(later(1)).to_redelivery(later(2)).queued_at, Time::default());
    }
}
