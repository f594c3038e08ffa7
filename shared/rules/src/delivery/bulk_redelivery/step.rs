//! The chain of jobs that drives a bulk redelivery. Each step ensures that a worker is scheduled, or fetches a batch
//! for a pull receiver, and then queues the next step.

use std::time::Duration;

use super::BulkRedelivery;
use crate::delivery::SAVE_TIMEOUT;
use crate::ids::JobId;
use crate::time::{SECOND, Time};
use crate::webhook::rate::Rate;
use crate::webhook::{Mode, Webhook};

/// The delay between steps until `opens_at_step` is reached.
const INITIAL_STEP_DELAY: Duration = Duration::from_secs(2);
const PULL_STEP_DELAY: Duration = Duration::from_secs(5);
/// A worker schedules its own successor, so these steps are only a fallback.
const PUSH_STEP_DELAY: Duration = Duration::from_secs(30);

/// The payload of a step job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub bulk_redelivery_id: JobId,
    pub requested_at: Time,
    /// Starts at 1.
    pub number: u32,
    pub job: JobId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepAction {
    Execute,
    /// The bulk redelivery may not be saved yet.
    RetryAt(Time),
    End,
}

impl Step {
    /// Returns the first step of a bulk redelivery that is about to be saved, and its due time.
    pub fn new_first(bulk_redelivery: JobId, job: JobId, now: Time) -> (Self, Time) {
        (Self { bulk_redelivery_id: bulk_redelivery, requested_at: now, number: 1, job }, now + SECOND)
    }

    /// Returns the batch size of one step for a pull receiver, which has no rate limit and may be unavailable for days.
    pub fn get_pull_batch_size() -> usize {
        Rate::BULK_REDELIVERY.count_requests_in(PULL_STEP_DELAY)
    }

    /// Of duplicate jobs for one step, only the job that executed it continues, including when it is redelivered after
    /// a crash.
    pub fn decide_action(self, latest: Option<&BulkRedelivery>, webhook: &Webhook, now: Time) -> StepAction {
        // A resume saves its bulk redelivery as it activates the webhook, so `webhook` may have been read just before
        // both writes.
        let is_webhook_current = self.number > 1 || webhook.is_active();
        let Some(bulk_redelivery) =
            latest.filter(|bulk_redelivery| bulk_redelivery.id == self.bulk_redelivery_id && is_webhook_current)
        else {
            let may_yet_be_saved = self.number == 1 && now < self.requested_at + SAVE_TIMEOUT;
            return if may_yet_be_saved { StepAction::RetryAt(now + INITIAL_STEP_DELAY) } else { StepAction::End };
        };
        let is_owner = bulk_redelivery.steps_done < self.number
            || (bulk_redelivery.steps_done, bulk_redelivery.last_step_job) == (self.number, Some(self.job));
        if is_owner && bulk_redelivery.is_running(webhook) { StepAction::Execute } else { StepAction::End }
    }
}

impl BulkRedelivery {
    pub fn with_completed_step(&self, step: Step) -> Self {
        Self { steps_done: step.number, last_step_job: Some(step.job), ..self.clone() }
    }

    /// Returns the next step, to be executed by `job`, and its due time.
    pub fn build_next_step(&self, webhook: &Webhook, job: JobId, now: Time) -> (Step, Time) {
        let delay = match webhook.settings.mode {
            _ if self.steps_done < self.opens_at_step => INITIAL_STEP_DELAY,
            Mode::Pull => PULL_STEP_DELAY,
            Mode::Push => PUSH_STEP_DELAY,
        };
        (
            Step { bulk_redelivery_id: self.id, requested_at: self.requested_at, number: self.steps_done + 1, job },
            now + delay,
        )
    }
}
