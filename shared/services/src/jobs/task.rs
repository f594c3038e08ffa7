//! The tasks that a job can carry.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use taskhook_rules::delivery::Delivery;
use taskhook_rules::delivery::bulk_redelivery::Step;
use taskhook_rules::delivery::deactivation::FailureSummary;
use taskhook_rules::delivery::webhook_queue::Continuation;
use taskhook_rules::ids::{AuditId, DeliveryId, JobId, LogId, ProjectId, Scope, TenantId, WebhookKey};
use taskhook_rules::request::attempt::Outcome;
use taskhook_rules::time::Time;
use taskhook_rules::webhook::notice::ActivationChange;
use uuid::Uuid;

use crate::records::outcome::LastOutcome;
use crate::records::purge::PurgePass;
use crate::records::webhook_queue::ContinuationRecord;
use crate::store::{DeliveryEvents, PurgeCursor};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Attempt(AttemptTask),
    #[serde(rename = "pump")]
    Worker(WorkerTask),
    Deactivate(DeactivateTask),
    LimitMail(LimitMailTask),
    Notify(NotifyTask),
    #[serde(rename = "recover")]
    Step(StepTask),
    #[serde(rename = "sweep_webhook")]
    PurgeWebhook(WebhookKey),
    #[serde(rename = "sweep_project")]
    PurgeProject(ProjectId),
    #[serde(rename = "sweep_tenant")]
    PurgeTenant(TenantId),
    #[serde(rename = "sweep_shelves")]
    PurgePartitions(PurgePartitionsTask),
    #[serde(rename = "sweep_event")]
    PurgeEvent(PurgeEventTask),
    PurgeDeliveries(PurgeDeliveriesTask),
    /// Writes a marker to the table, to prove that the message reached the dispatcher.
    Probe(Uuid),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttemptTask {
    pub webhook: WebhookKey,
    pub subject: Subject,
    pub number: u8,
    #[serde(rename = "ticket")]
    pub job: JobId,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// The job carries the whole delivery, so that its record is written only once, with the outcome.
    New {
        #[serde(with = "crate::records::delivery")]
        delivery: Delivery,
        #[serde(skip)]
        payload: Arc<str>,
    },
    Stored(DeliveryId),
}

/// One lease of a webhook queue's worker, or its watchdog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerTask {
    pub webhook: WebhookKey,
    #[serde(
        rename = "handover",
        serialize_with = "ContinuationRecord::serialize_continuation",
        deserialize_with = "ContinuationRecord::deserialize_continuation"
    )]
    pub continuation: Continuation,
}

/// Deactivates the webhook if a delivery's failure requires it, and sends the mail.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeactivateTask {
    pub webhook: WebhookKey,
    #[serde(flatten, with = "EvidenceRecord")]
    pub evidence: FailureSummary,
    pub failed_mails: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "FailureSummary")]
struct EvidenceRecord {
    cause: DeliveryId,
    first_attempt: Range<Time>,
    #[serde(default)]
    last_attempt_at: Time,
    #[serde(
        flatten,
        serialize_with = "LastOutcome::serialize_outcome",
        deserialize_with = "LastOutcome::deserialize_outcome"
    )]
    last_outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    url_gone_at: Option<Time>,
}

/// Sends the mail that the rate limit has held a delivery, unless one was sent in the last 24 hours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LimitMailTask {
    pub webhook: WebhookKey,
    pub cause: DeliveryId,
    pub held_at: Time,
    pub failed_mails: u32,
}

/// Erases a deleted project's events from a tenant's own history and log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PurgePartitionsTask {
    pub tenant: TenantId,
    pub project: ProjectId,
    /// `None` at the start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<PurgeCursor>,
}

/// Purges these deliveries of a deleted project from a tenant's own webhook as they end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PurgeDeliveriesTask {
    pub webhook: WebhookKey,
    pub project: ProjectId,
    pub deliveries: DeliveryEvents,
    /// `None` for the first job of a chain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pass: Option<PurgePass>,
}

impl PurgeDeliveriesTask {
    pub fn new(webhook: WebhookKey, project: ProjectId, deliveries: DeliveryEvents) -> Self {
        Self { webhook, project, deliveries, pass: None }
    }
}

/// Notifies the publisher of an activation change, if the change with the audit entry `entry` was committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NotifyTask {
    pub webhook: WebhookKey,
    #[serde(rename = "switch")]
    pub activation_change: ActivationChange,
    pub entry: AuditId,
    pub at: Time,
    /// The revision of the webhook's item that the change's write is conditional on. `None` in release 3's jobs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_revision: Option<u64>,
}

/// Erases the remaining copies of an erased event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PurgeEventTask {
    pub scope: Scope,
    pub event: LogId,
    /// The delivery id at which the search for copies resumes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<DeliveryId>,
}

/// One step of a recovery or a replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepTask {
    pub webhook: WebhookKey,
    #[serde(flatten, with = "StepRecord")]
    pub step: Step,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Step")]
struct StepRecord {
    #[serde(rename = "run")]
    bulk_redelivery_id: JobId,
    #[serde(rename = "asked_at")]
    requested_at: Time,
    #[serde(rename = "step")]
    number: u32,
    #[serde(rename = "ticket")]
    job: JobId,
}

impl Task {
    pub fn new_first_attempt(webhook: WebhookKey, delivery: Delivery, payload: Arc<str>, job: JobId) -> Self {
        Self::Attempt(AttemptTask { webhook, subject: Subject::New { delivery, payload }, number: 1, job })
    }

    pub fn as_attempt(&self) -> Option<&AttemptTask> {
        match self {
            Self::Attempt(task) => Some(task),
            _ => None,
        }
    }

    pub fn is_watchdog(&self) -> bool {
        matches!(self, Self::Worker(task) if task.continuation.previous_lease_id == JobId::WATCHDOG)
    }

    pub fn get_webhook_key(&self) -> Option<WebhookKey> {
        match self {
            Self::Attempt(AttemptTask { webhook, .. })
            | Self::Worker(WorkerTask { webhook, .. })
            | Self::Deactivate(DeactivateTask { webhook, .. })
            | Self::LimitMail(LimitMailTask { webhook, .. })
            | Self::Notify(NotifyTask { webhook, .. })
            | Self::Step(StepTask { webhook, .. })
            | Self::PurgeDeliveries(PurgeDeliveriesTask { webhook, .. })
            | Self::PurgeWebhook(webhook) => Some(*webhook),
            Self::PurgeProject(_)
            | Self::PurgeTenant(_)
            | Self::PurgePartitions(_)
            | Self::PurgeEvent(_)
            | Self::Probe(_) => None,
        }
    }
}

impl AttemptTask {
    pub fn delivery_id(&self) -> DeliveryId {
        match &self.subject {
            Subject::New { delivery, .. } => delivery.id,
            Subject::Stored(id) => *id,
        }
    }
}
