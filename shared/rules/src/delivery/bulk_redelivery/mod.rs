//! A bulk redelivery is a recovery or a replay: a cursor in a webhook's history. The worker fetches a batch of
//! redeliveries from it whenever the webhook queue is empty, so it creates no backlog. A chain of [`Step`] jobs ensures
//! that it makes progress.

mod request;
mod step;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use serde::Serialize;
use utoipa::ToSchema;

pub use self::request::{BulkRedeliveryRejection, BulkRedeliveryRequest};
pub use self::step::{Step, StepAction};
use super::redeliveries::is_missed;
use super::{Delivery, HeldReason, SAVE_TIMEOUT};
use crate::event::EventName;
use crate::event::subscription::Subscription;
use crate::ids::{DeliveryId, JobId};
use crate::time::{SECOND, Time};
use crate::webhook::Webhook;
use crate::webhook::edit::ReplayRange;
use crate::webhook::rate::Rate;

/// A batch is one transaction of at most 100 writes: five for each redelivery, and one for the bulk redelivery.
pub const MAX_BATCH_SIZE: usize = 19;
const MIN_BATCH_SIZE: usize = 4;
/// A recovery reads an index that lags behind the table, so it waits two steps for recently held or failed deliveries
/// to appear.
const INDEX_LAG_STEPS: u32 = 2;

/// A webhook's latest recovery or replay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BulkRedelivery {
    pub id: JobId,
    pub requested_at: Time,
    pub since: Option<Time>,
    /// `None` for a recovery.
    pub replay: Option<Replay>,
    /// Deliveries before this id have been processed.
    pub cursor: DeliveryId,
    pub queued_count: u64,
    pub steps_done: u32,
    /// The job that executed the latest step.
    pub last_step_job: Option<JobId>,
    /// No batch is fetched until `steps_done` reaches this value.
    pub opens_at_step: u32,
    pub finished_at: Option<Time>,
    pub stopped_at: Option<Time>,
    /// For a recovery, the range that the previous replay left unprocessed.
    pub unfinished_replay_range: Option<ReplayRange>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Replay {
    /// Exclusive.
    pub until: Time,
    /// `None` selects all event types.
    pub events: Option<Vec<Subscription>>,
    /// If set, `cursor` is in the event log, whose ids sort like delivery ids.
    pub only_missing: bool,
    /// The first source delivery of the latest batch. A deactivation may have held that batch in the webhook queue.
    pub last_batch_start: Option<DeliveryId>,
    /// When an operator's pause interrupted the replay.
    pub paused_at: Option<Time>,
    /// When an operator resumed the replay. A recovery then follows it.
    pub resumed_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = RunState)]
pub enum BulkRedeliveryState {
    Running,
    Finished,
    /// Stopped on request, or by a deactivation of the webhook.
    Stopped,
}

impl BulkRedelivery {
    pub fn new_recovery(id: JobId, since: Option<Time>, now: Time) -> Self {
        Self {
            id,
            requested_at: now,
            since,
            replay: None,
            cursor: DeliveryId::first_at(since.unwrap_or_default()),
            queued_count: 0,
            steps_done: 0,
            last_step_job: None,
            opens_at_step: INDEX_LAG_STEPS,
            finished_at: None,
            stopped_at: None,
            unfinished_replay_range: None,
        }
    }

    pub fn new_replay(id: JobId, range: &ReplayRange, now: Time) -> Self {
        let replay = Replay {
            until: range.until.unwrap_or(now),
            events: range.events.clone(),
            only_missing: range.only_missing,
            ..Replay::default()
        };
        Self { replay: Some(replay), opens_at_step: 1, ..Self::new_recovery(id, Some(range.since), now) }
    }

    pub fn get_state(&self, webhook: &Webhook) -> BulkRedeliveryState {
        match self.finished_at {
            Some(_) => BulkRedeliveryState::Finished,
            None if self.is_uninterrupted(webhook) => BulkRedeliveryState::Running,
            None => BulkRedeliveryState::Stopped,
        }
    }

    pub fn is_running(&self, webhook: &Webhook) -> bool {
        self.get_state(webhook) == BulkRedeliveryState::Running
    }

    /// Whether a batch of redeliveries may be fetched now.
    pub fn can_fetch_batch(&self, webhook: &Webhook) -> bool {
        self.is_running(webhook) && self.steps_done >= self.opens_at_step && webhook.is_readable()
    }

    pub fn stop(&mut self, webhook: &Webhook, now: Time) {
        if self.is_running(webhook) {
            self.stopped_at = Some(now);
        }
        if let Some(replay) = &mut self.replay {
            replay.paused_at = None;
        }
    }

    /// Returns a copy marked as paused at `now`, for the operator to resume. Returns `None` unless this is a running
    /// replay.
    pub fn to_paused(&self, webhook: &Webhook, now: Time) -> Option<Self> {
        let replay = self.replay.clone().filter(|_| self.is_running(webhook))?;
        Some(Self { replay: Some(Replay { paused_at: Some(now), ..replay }), ..self.clone() })
    }

    /// Returns the range that the latest replay left unprocessed when it was stopped or interrupted.
    pub fn get_unfinished_replay(&self, webhook: &Webhook) -> Option<ReplayRange> {
        let Some(replay) = &self.replay else { return self.unfinished_replay_range.clone() };
        // After a stop, the fetched batch is still sent. After a deactivation it is held.
        let from = replay.last_batch_start.filter(|_| self.stopped_at.is_none()).unwrap_or(self.cursor);
        let until = replay.until.min(self.get_min_redelivery_time());
        let range = ReplayRange {
            since: from.created_at(),
            until: Some(until),
            events: replay.events.clone(),
            only_missing: replay.only_missing,
        };
        (self.get_state(webhook) == BulkRedeliveryState::Stopped && range.since < until).then_some(range)
    }

    /// Returns the range of delivery ids that remains to be scanned.
    pub fn get_remaining_range(&self) -> RangeInclusive<DeliveryId> {
        let end = match &self.replay {
            Some(replay) => replay.until.min(self.get_min_redelivery_time()),
            // A worker that still sees the webhook as inactive can hold an event that arrived shortly after
            // `requested_at`.
            None => self.requested_at + SAVE_TIMEOUT,
        };
        self.cursor..=DeliveryId::first_at(end).decrement()
    }

    /// Returns the earliest creation time allowed for its redeliveries, regardless of the worker's clock.
    pub fn get_min_redelivery_time(&self) -> Time {
        Time::from_millis(self.requested_at.millis() + 1)
    }

    /// Whether `delivery` qualifies for redelivery. Does not check whether its event has already been redelivered.
    pub fn should_redeliver(&self, delivery: &Delivery) -> bool {
        let Some(replay) = &self.replay else {
            let is_in_time = delivery.id.created_at() <= self.requested_at;
            return is_missed(delivery, self.requested_at)
                && (is_in_time || delivery.held_reason() == Some(HeldReason::Inactive));
        };
        replay.matches_event(&delivery.event) && !delivery.is_test && !delivery.is_cancelled_or_erased()
    }

    pub fn is_reading_event_log(&self) -> bool {
        self.replay.as_ref().is_some_and(|replay| replay.only_missing)
    }

    /// Records that `sources` have been redelivered. `next_cursor` is where to continue, or `None` if nothing remains.
    pub fn record_batch(&mut self, sources: &[DeliveryId], next_cursor: Option<DeliveryId>, now: Time) {
        self.queued_count += sources.len() as u64;
        self.cursor = next_cursor.unwrap_or(self.get_remaining_range().end().increment());
        if let Some(replay) = &mut self.replay {
            replay.last_batch_start = sources.first().copied().or(replay.last_batch_start);
        }
        match self.resumed_at() {
            _ if next_cursor.is_some() => {}
            None => self.finished_at = Some(now),
            Some(resumed_at) => {
                let Self { id, steps_done, last_step_job, .. } = *self;
                let recovery = Self::new_recovery(id, None, now.max(resumed_at));
                *self = Self { steps_done, last_step_job, opens_at_step: steps_done + INDEX_LAG_STEPS, ..recovery };
            }
        }
    }

    /// Returns the recovery with its cursor moved back to cover `held`, deliveries held by a deactivation before
    /// `requested_at`. Returns `None` if none of them is in its range, or it is a replay or was interrupted.
    pub fn rewind_cursor(&self, webhook: &Webhook, held: &[DeliveryId]) -> Option<Self> {
        let whole_range = Self::new_recovery(self.id, self.since, self.requested_at).get_remaining_range();
        let oldest = held.iter().filter(|id| whole_range.contains(id)).min()?;
        (self.replay.is_none() && self.is_uninterrupted(webhook)).then(|| Self {
            cursor: self.cursor.min(*oldest),
            finished_at: None,
            opens_at_step: self.steps_done + INDEX_LAG_STEPS,
            ..self.clone()
        })
    }

    fn resumed_at(&self) -> Option<Time> {
        self.replay.as_ref()?.resumed_at
    }

    fn is_uninterrupted(&self, webhook: &Webhook) -> bool {
        let started_at = self.resumed_at().unwrap_or(self.requested_at);
        self.stopped_at.is_none() && webhook.activated_at().is_some_and(|activated_at| activated_at <= started_at)
    }
}

impl Replay {
    pub(crate) fn matches_event(&self, event: &EventName) -> bool {
        self.events.as_ref().is_none_or(|events| events.iter().any(|subscription| subscription.matches_event(event)))
    }
}

/// Returns a batch size of at most one second of requests, and little more than `list_free_slots`. A stop then takes effect
/// quickly, and a live event waits behind few redeliveries.
pub fn compute_batch_size(limit: Option<Rate>, free_slots: usize) -> usize {
    limit
        .unwrap_or(Rate::BULK_REDELIVERY)
        .count_requests_in(SECOND)
        .min(free_slots.max(MIN_BATCH_SIZE))
        .min(MAX_BATCH_SIZE)
}
