//! Erases an event that is identified by one of its deliveries. The history is kept for longer than the log, and the
//! log may be disabled, so the event may have no entry.

use std::sync::Arc;
use std::time::Duration;

use taskhook_rules::delivery::Delivery;
use taskhook_rules::event::incoming::extract_project_id;
use taskhook_rules::event::payload::Payload;
use taskhook_rules::ids::{DeliveryId, LogId, ProjectId, TenantId, WebhookKey};
use taskhook_rules::log::{Decision, Decisions, LoggedEvent};
use taskhook_rules::webhook::Webhook;
use taskhook_rules::webhook::audit::Author;

use super::event_erasure::EventEraser;
use crate::Result;

/// The deliveries queue's retention. No job of an older event is still queued.
const MAX_QUEUED_TIME: Duration = Duration::from_hours(7 * 24);

impl EventEraser<'_> {
    /// Erases the log entry of `event` and every copy. An event without an entry gets an erased one, which the purges
    /// read. `tenant` and `author` are for the audit entry.
    pub async fn erase_event(
        &self,
        event: &LoggedEvent,
        tenant: TenantId,
        author: Option<Author>,
    ) -> Result<LoggedEvent> {
        let services = self.services;
        let plan = || async {
            let entry = services.store.event_log.get_event_or_new(self.scope, event).await?;
            let mut change = services.begin_change(self.key, author.clone());
            let erased = change.erase_event(self.scope, tenant, entry).await?;
            Result::<_>::Ok((change, erased))
        };
        let erased = services.execute_change(plan).await?;
        self.erase_copies(&erased).await?;
        Ok(erased)
    }

    /// Like `erase_event`, for the event of `delivery`. `payload` is `None` if it cannot be read.
    pub async fn erase_event_of_delivery(
        &self,
        webhook: WebhookKey,
        delivery: &Delivery,
        payload: Option<Arc<str>>,
        tenant: TenantId,
        author: Option<Author>,
    ) -> Result<()> {
        let mut event = self.reconstruct_event(webhook, delivery, payload.unwrap_or_else(|| "{}".into())).await?;
        if delivery.is_test {
            // A test is in neither the log nor the audit trail.
            event.erase(self.services.now());
            self.erase_copies(&event).await?;
        } else {
            event = self.erase_event(&event, tenant, author).await?;
        }
        // The event's list of redeliveries may have expired, and then nothing else finds this one.
        self.erase_deliveries(webhook, &[delivery.id], &event).await
    }

    /// The log entry as ingest would have written it.
    async fn reconstruct_event(
        &self,
        webhook: WebhookKey,
        delivery: &Delivery,
        payload: Arc<str>,
    ) -> Result<LoggedEvent> {
        let project = delivery.project.or(webhook.project).or_else(|| extract_project_id(&payload));
        let mut event = LoggedEvent {
            id: self.find_log_id(webhook, delivery).await?,
            event_id: delivery.event_id,
            name: delivery.event.clone(),
            project: project.unwrap_or(ProjectId(uuid::Uuid::nil())),
            queued_at: delivery.queued_at,
            sequence: delivery.sequence,
            payload,
            erased_at: delivery.erased_at,
            decisions: Decisions::default(),
        };
        // Another webhook's copy may still be queued, with no record to find it by.
        let sent_at = event.id.created_at();
        if !delivery.is_test && delivery.erased_at.is_none() && self.services.now() < sent_at + MAX_QUEUED_TIME {
            let webhooks = self.services.store.webhooks.get_scope(self.scope).await?.unwrap_or_default().webhooks;
            let payload = Payload::new(&event.payload);
            let decide = |webhook: &Webhook| Decision {
                webhook: webhook.into(),
                skipped: webhook.find_skip_reason(&event.name, &payload, event.queued_at),
            };
            let decisions = webhooks.iter().filter(|webhook| webhook.created_at <= sent_at).map(decide).collect();
            event.decisions = Decisions(decisions);
        }
        Ok(event)
    }

    /// An entry's id has the time of its first delivery's id, which for a redriven event is later than `queued_at`.
    async fn find_log_id(&self, webhook: WebhookKey, delivery: &Delivery) -> Result<LogId> {
        let (mut first_id, mut source_id) = (delivery.id, delivery.redelivery_of);
        while let Some(id) = source_id {
            first_id = id;
            source_id = self
                .services
                .store
                .deliveries
                .get_records(webhook, &[id])
                .await?
                .pop()
                .and_then(|row| row.delivery.redelivery_of);
        }
        let is_first = first_id == DeliveryId::from_event(first_id.created_at(), delivery.event_id, webhook.id);
        Ok(LogId::from_event(if is_first { first_id.created_at() } else { delivery.queued_at }, delivery.event_id))
    }
}
