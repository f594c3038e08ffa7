//! The queue of an ordered webhook. An entry keeps its position through every attempt, and blocks all later entries.

use super::QueueEntry;
use crate::delivery::{Delivery, Progress, Status};
use crate::ids::DeliveryId;
use crate::time::Time;
use crate::webhook::Webhook;

const POSITIONS_PER_MILLISECOND: u64 = 1000;

/// The next action for the delivery at the head of an ordered queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeadAction {
    Attempt,
    /// The delivery was held, and becomes pending again.
    Release,
    /// The delivery has failed, and the webhook has since been reactivated. A redelivery takes its position.
    Redeliver,
    /// Wait for the delivery's retry, or for the deactivation that its failure causes.
    AwaitFollowUp,
    AwaitActivation,
    /// Only remove the entry from the queue.
    Dequeue,
}

/// The tail of a webhook queue, which assigns positions to new entries.
#[derive(Clone, Copy, Debug)]
pub struct QueueTail {
    /// `None` unless the webhook is ordered.
    next_position: Option<u64>,
}

impl HeadAction {
    pub fn for_delivery(head: &Delivery, webhook: &Webhook, now: Time) -> Self {
        let activated_at = webhook.activated_at().filter(|_| webhook.is_readable());
        let last_attempt_at = head.attempts.last().map(|attempt| attempt.started_at);
        match head.progress {
            _ if head.is_succeeded_or_cancelled() => Self::Dequeue,
            _ if activated_at.is_none() => Self::AwaitActivation,
            Progress::Held(_) => Self::Release,
            Progress::Failed if activated_at > last_attempt_at => Self::Redeliver,
            Progress::Failed => Self::AwaitFollowUp,
            Progress::RetryAt(time) if now < time => Self::AwaitFollowUp,
            _ => Self::Attempt,
        }
    }

    /// Whether the head is blocked. The worker can be idle meanwhile, since whatever unblocks the head wakes it.
    pub fn is_blocked(self) -> bool {
        matches!(self, Self::AwaitFollowUp | Self::AwaitActivation)
    }
}

impl Delivery {
    pub fn is_succeeded_or_cancelled(&self) -> bool {
        self.status() == Status::Succeeded || self.cancelled_at().is_some()
    }

    pub fn release_hold(&mut self, queued_progress: Progress) {
        if self.status() == Status::Held {
            self.progress = queued_progress;
        }
    }
}

impl QueueEntry {
    /// Returns the enqueue time encoded in `position`, or `None` for an entry of an unordered queue.
    pub fn get_enqueue_time(self) -> Option<Time> {
        self.position.map(|position| Time::from_millis((position / POSITIONS_PER_MILLISECOND) as i64))
    }
}

impl QueueTail {
    pub const UNORDERED: Self = Self { next_position: None };

    /// Starts after both the position of `last` and `now`. Using the clock keeps positions increasing when the queue
    /// becomes empty, so a delayed write cannot put an old event behind newer ones.
    pub fn from_last_entry(last: Option<QueueEntry>, now: Time) -> Self {
        let after_last = last.and_then(|entry| entry.position).map_or(0, |position| position + 1);
        Self { next_position: Some(after_last.max(now.millis() as u64 * POSITIONS_PER_MILLISECOND)) }
    }

    /// Returns the entry for the first attempt of `delivery`, at the next position.
    pub fn allocate_entry(&mut self, delivery: DeliveryId) -> QueueEntry {
        let position = self.next_position;
        self.next_position = position.map(|position| position + 1);
        QueueEntry { position, ..QueueEntry::new(delivery, 1) }
    }
}
