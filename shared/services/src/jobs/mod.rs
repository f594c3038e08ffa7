//! The dispatcher's messages: one line of JSON and, for a new delivery, its payload on the lines after. The payload is
//! not escaped, so it costs its own size and arrives byte for byte. The names in the JSON are permanent.

pub mod outbox;

mod task;

use serde::{Deserialize, Serialize};
use taskhook_rules::delivery::bulk_redelivery::Step;
use taskhook_rules::delivery::webhook_queue::WorkerJob;
use taskhook_rules::ids::WebhookKey;
use taskhook_rules::time::Time;

pub use self::task::{
    AttemptTask, DeactivateTask, LimitMailTask, NotifyTask, PurgeDeliveriesTask, PurgeEventTask, PurgePartitionsTask,
    StepTask, Subject, Task, WorkerTask,
};
use crate::records::is_default;
use crate::store::SlowJob;
use crate::{Error, Result};

const VERSION: u8 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    #[serde(rename = "v")]
    version: u8,
    pub task: Task,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Time>,
    /// Whether the job came through Scheduler, which cannot set a message group. Such a job is re-enqueued once, in its
    /// tenant's group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scheduled: bool,
    /// Whether the job is sent on the slow queue.
    #[serde(default, skip_serializing_if = "is_default")]
    pub slow: bool,
}

impl Job {
    pub fn new(task: Task) -> Self {
        Self { version: VERSION, task, not_before: None, scheduled: false, slow: false }
    }

    pub fn new_at(not_before: Time, task: Task) -> Self {
        Self { not_before: Some(not_before), ..Self::new(task) }
    }

    pub fn new_worker(webhook: WebhookKey, job: WorkerJob) -> Self {
        Self::new_at(job.due_at, Task::Worker(WorkerTask { webhook, continuation: job.continuation }))
            .with_slow_queue(job.is_on_slow_queue)
    }

    /// Creates a job that wakes the webhook's worker if there is work at `due_at`.
    pub fn new_wake_up(webhook: WebhookKey, due_at: Time) -> Self {
        Self::new_worker(webhook, WorkerJob::new_wake_up(due_at))
    }

    pub fn new_step(webhook: WebhookKey, (step, due_at): (Step, Time)) -> Self {
        Self::new_at(due_at, Task::Step(StepTask { webhook, step }))
    }

    pub fn defer_until(self, not_before: Time) -> Self {
        Self { not_before: Some(not_before), ..self }
    }

    pub fn with_slow_queue(self, slow: bool) -> Self {
        Self { slow, ..self }
    }

    pub fn mark_scheduled(self) -> Self {
        Self { scheduled: true, ..self }
    }

    pub fn clear_scheduled(self) -> Self {
        Self { scheduled: false, ..self }
    }

    /// A worker job is never early, because its `QueueState` decides when it may send.
    pub fn is_due(&self, now: Time) -> bool {
        let is_early = self.not_before.is_some_and(|time| now < time) && !matches!(self.task, Task::Worker(_));
        !self.scheduled && !is_early
    }

    /// Returns the key under which the job is listed while it waits on the slow queue.
    pub fn as_slow_job(&self) -> Option<SlowJob> {
        Some((self.task.get_webhook_key().filter(|_| self.slow)?.id, self.not_before?))
    }

    pub fn encode(&self) -> String {
        let line = serde_json::to_string(self).expect("a job serialises");
        match &self.task {
            Task::Attempt(AttemptTask { subject: Subject::New { payload, .. }, .. }) => [&line, "\n", payload].concat(),
            _ => line,
        }
    }

    pub fn decode(body: &str) -> Result<Self> {
        let (line, rest) = body.split_once('\n').unwrap_or((body, ""));
        let job = serde_json::from_str::<Self>(line).ok().filter(|job| job.version == VERSION);
        let mut job = job.ok_or_else(|| Error::Unreadable("a job".into()))?;
        if let Task::Attempt(AttemptTask { subject: Subject::New { payload, .. }, .. }) = &mut job.task {
            *payload = rest.into();
        }
        Ok(job)
    }

    /// Returns the job's `MessageGroupId`: the tenant, if known.
    pub fn get_message_group(&self) -> String {
        match &self.task {
            Task::PurgeProject(project) => project.to_string(),
            Task::PurgeTenant(tenant) | Task::PurgePartitions(PurgePartitionsTask { tenant, .. }) => tenant.to_string(),
            Task::PurgeEvent(task) => uuid::Uuid::from(task.scope).to_string(),
            Task::Probe(id) => id.to_string(),
            task => task.get_webhook_key().expect("every other task is for a webhook").tenant.to_string(),
        }
    }
}
