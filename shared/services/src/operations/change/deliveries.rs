//! Changes that send something: a test, a redelivery, a recovery or a replay.

use std::sync::Arc;

use taskhook_rules::delivery::Delivery;
use taskhook_rules::delivery::bulk_redelivery::{BulkRedelivery, BulkRedeliveryRejection, BulkRedeliveryRequest, Step};
use taskhook_rules::event::EventName;
use taskhook_rules::ids::{DeliveryId, EventId, WebhookKey};
use taskhook_rules::webhook::Webhook;
use taskhook_rules::webhook::audit::{AuditAction, Changes};

use super::Change;
use crate::jobs::{AttemptTask, Job, Subject, Task};
use crate::store::{DeliveryRecord, Stored};
use crate::{Error, Result};

/// Why a bulk redelivery was not started.
pub enum StartError {
    Rejected(BulkRedeliveryRejection),
    Failed(Error),
}

impl From<Error> for StartError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Change<'_> {
    /// A test does not modify the webhook or its events, so it has no audit entry.
    pub async fn send_test(&mut self, webhook: WebhookKey, event: EventName, payload: Arc<str>) -> Result<Delivery> {
        let id = self.services.generate_delivery_id();
        let event_id = EventId::from_message_id(webhook.scope(), &id.to_string());
        let test = Delivery { is_test: true, ..Delivery::new(id, event, event_id) };
        self.enqueue_first_attempt(webhook, id).await?;
        self.transaction.add_delivery_record(Stored::new_record(webhook.id, test.clone(), payload));
        Ok(test)
    }

    /// Creates a redelivery of `source`, regardless of its status.
    pub async fn create_redelivery(
        &mut self,
        webhook: &Webhook,
        source: Stored<DeliveryRecord>,
        payload: Arc<str>,
    ) -> Result<Delivery> {
        let redelivery = source.delivery.to_redelivery(self.services.generate_delivery_id());
        let event = redelivery.event_id;
        let redeliveries =
            self.services.store.deliveries.get_redelivery_lists(webhook.key, &[event]).await?.pop().flatten();
        let redeliveries = redeliveries.ok_or_else(|| Error::Unreadable(format!("the redeliveries of {event}")))?;

        self.enqueue_first_attempt(webhook.key, redelivery.id).await?;
        self.transaction.add_redelivery(webhook.key, redelivery.clone(), payload, source, redeliveries);
        self.record_audit_entry(AuditAction::Redelivered, webhook, Changes::new());
        Ok(redelivery)
    }

    pub async fn start_bulk_redelivery(
        &mut self,
        webhook: &Webhook,
        request: &BulkRedeliveryRequest,
    ) -> Result<BulkRedelivery, StartError> {
        let services = self.services;
        let (step, due_at) = Step::new_first(services.generate_job_id(), services.generate_job_id(), services.now());
        services.outbox.enqueue_jobs(vec![Job::new_step(webhook.key, (step, due_at))]).await.map_err(Error::from)?;

        // Read last, because a running recovery writes this item on every batch.
        let latest = services.store.bulk_redeliveries.get_latest_to_replace(webhook.key).await?;
        let bulk_redelivery = request
            .start(step.bulk_redelivery_id, webhook, latest.as_deref(), step.requested_at)
            .map_err(StartError::Rejected)?;
        self.transaction.save_bulk_redelivery(webhook.key, &Stored::new_replacement(latest, bulk_redelivery.clone()));
        let action = if matches!(request, BulkRedeliveryRequest::Replay(_)) {
            AuditAction::Replayed
        } else {
            AuditAction::Recovered
        };
        self.record_audit_entry(action, webhook, Changes::new());
        Ok(bulk_redelivery)
    }

    /// The job references the delivery record instead of carrying the delivery, so it sends nothing unless the record
    /// is committed.
    async fn enqueue_first_attempt(&self, webhook: WebhookKey, delivery: DeliveryId) -> Result<()> {
        let task = AttemptTask {
            webhook,
            subject: Subject::Stored(delivery),
            number: 1,
            job: self.services.generate_job_id(),
        };
        Ok(self.services.outbox.enqueue_jobs(vec![Job::new(Task::Attempt(task))]).await?)
    }
}
