//! Erases the copies of an event whose log entry has been erased: its deliveries, including enqueued ones, and the
//! responses stored for an `Idempotency-Key` that contain one. Every step is idempotent.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use taskhook_rules::delivery::Delivery;
use taskhook_rules::delivery::search::{Criteria, SearchText};
use taskhook_rules::idempotency::StoredResponse;
use taskhook_rules::ids::{DeliveryId, Scope, WebhookKey};
use taskhook_rules::log::LoggedEvent;
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::webhook::Webhook;
use tokio::time::Instant;

use crate::jobs::{Job, PurgeDeliveriesTask, PurgeEventTask, Task};
use crate::operations::search::HistorySearch;
use crate::store::{DeliveryRecord, Stored};
use crate::views::delivery::DeliveryView;
use crate::{Result, Services};

const WEBHOOK_CONCURRENCY: usize = 10;
const SEARCH_PAGE_SIZE: usize = 100;
/// How long an API request searches for copies before it leaves the rest to the purge jobs.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(5);

pub struct EventEraser<'a> {
    pub services: &'a Services,
    pub key: &'a SealingKey,
    pub scope: Scope,
}

/// The erased deliveries of one webhook.
type ErasedDeliveries = BTreeMap<DeliveryId, Delivery>;

impl EventEraser<'_> {
    pub async fn erase_copies(&self, event: &LoggedEvent) -> Result<()> {
        self.erase_until(Instant::now() + SEARCH_TIMEOUT, event, None).await.map(drop)
    }

    /// Returns a continuation job if the search is incomplete.
    pub async fn purge_event(&self, task: PurgeEventTask) -> Result<Option<Job>> {
        let Some(event) = self.services.store.event_log.get_erased_event(self.scope, task.event).await? else {
            return Ok(None);
        };
        let from = self.erase_until(Instant::now(), &event, task.from).await?;
        if from.is_none() && self.services.store.webhooks.is_scope_deleted(event.project.into()).await? {
            self.purge_erased_event(&event).await?;
        }
        Ok(from.map(|_| Job::new(Task::PurgeEvent(PurgeEventTask { from, ..task }))))
    }

    /// An erasure writes a log entry and delivery records, which the scans of a deleted project may have missed.
    async fn purge_erased_event(&self, event: &LoggedEvent) -> Result<()> {
        let webhooks = self.services.store.webhooks.get_scope(self.scope).await?.unwrap_or_default().webhooks;
        let purges = webhooks.iter().map(|webhook| {
            let deliveries = [(event.derive_delivery_id(webhook.key.id), Some(event.event_id))].into();
            PurgeDeliveriesTask::new(webhook.key, event.project, deliveries)
        });
        self.services.outbox.enqueue_jobs(purges.map(|task| Job::new(Task::PurgeDeliveries(task))).collect()).await?;
        self.services.store.purges.purge_log_entry(self.scope, event.id).await
    }

    /// An event's list of redeliveries is bounded, so if it overflowed, this searches at least one page of the history.
    /// Returns the id at which to resume, or `None` if the search is complete.
    async fn erase_until(
        &self,
        deadline: Instant,
        event: &LoggedEvent,
        mut from: Option<DeliveryId>,
    ) -> Result<Option<DeliveryId>> {
        let webhooks = self.services.store.webhooks.get_scope(self.scope).await?.unwrap_or_default().webhooks;
        let erasures: Vec<_> =
            webhooks.iter().map(|webhook| self.erase_related_deliveries(webhook, event).boxed()).collect();
        // A failure for one webhook must not prevent erasure for the others.
        let outcomes: Vec<_> = stream::iter(erasures).buffered(WEBHOOK_CONCURRENCY).collect().await;
        let to_search: Vec<_> = outcomes.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;
        while !to_search.is_empty() {
            from = self.erase_unlisted_deliveries(&to_search, event, from).await?;
            if from.is_none() || Instant::now() >= deadline {
                return Ok(from);
            }
        }
        Ok(None)
    }

    /// Returns the webhook's key if the event has more redeliveries than its list holds.
    async fn erase_related_deliveries(&self, webhook: &Webhook, event: &LoggedEvent) -> Result<Option<WebhookKey>> {
        let store = &self.services.store;
        let mut erased = ErasedDeliveries::new();
        let mut seen = Vec::new();
        // Re-read after writing, because a delivery that is not yet erased can still be redelivered.
        let is_incomplete = loop {
            let related = store.deliveries.list_related(webhook, std::slice::from_ref(event)).await?.remove(0);
            let is_incomplete = related.is_incomplete();
            let build_queued_record = |id| Stored::from_logged_event(webhook.key.id, id, event);
            let mut records: Vec<_> =
                related.records.into_iter().chain(related.queued.into_iter().map(build_queued_record)).collect();
            records.retain(|record| !seen.contains(&record.delivery.id));
            if records.is_empty() {
                break is_incomplete;
            }
            seen.extend(records.iter().map(|record| record.delivery.id));
            erased.extend(self.erase_records(records, event).await?);
        };
        self.erase_stored_responses(webhook.key, &erased, event).await?;
        if webhook.needs_wake_up_jobs() {
            self.services.outbox.enqueue_jobs(vec![Job::new_wake_up(webhook.key, self.services.now())]).await?;
        }
        Ok(is_incomplete.then_some(webhook.key))
    }

    /// Erases the copies in one page of the histories of `webhooks`, and returns the start of the next page.
    async fn erase_unlisted_deliveries(
        &self,
        webhooks: &[WebhookKey],
        event: &LoggedEvent,
        from: Option<DeliveryId>,
    ) -> Result<Option<DeliveryId>> {
        let (text, since) = (Some(SearchText::from_event_id(event.event_id)), Some(event.id.created_at()));
        let criteria = Criteria { text, since, event: Some(event.name.clone()), ..Criteria::default() };
        let page =
            HistorySearch { services: self.services, webhooks }.search_page(&criteria, from, SEARCH_PAGE_SIZE).await?;
        for webhook in webhooks {
            let found =
                page.deliveries.iter().filter(|hit| hit.webhook == webhook.id && event.matches_delivery(&hit.delivery));
            let ids: Vec<_> = found.map(|hit| hit.delivery.id).collect();
            self.erase_deliveries(*webhook, &ids, event).await?;
        }
        Ok(page.next)
    }

    pub async fn erase_deliveries(&self, webhook: WebhookKey, ids: &[DeliveryId], event: &LoggedEvent) -> Result<()> {
        let erased = self.erase_records(self.services.store.deliveries.get_records(webhook, ids).await?, event).await?;
        self.erase_stored_responses(webhook, &erased, event).await
    }

    async fn erase_records(
        &self,
        records: Vec<Stored<DeliveryRecord>>,
        event: &LoggedEvent,
    ) -> Result<ErasedDeliveries> {
        let mut erased = ErasedDeliveries::new();
        for record in records {
            let delivery = self.services.store.deliveries.erase_record(record, &event.payload).await?;
            erased.extend(delivery.map(|delivery| (delivery.id, delivery)));
        }
        Ok(erased)
    }

    /// Rewrites the stored responses that contain an `erased` delivery, so that a repeated request no longer returns
    /// the payload.
    async fn erase_stored_responses(
        &self,
        webhook: WebhookKey,
        erased: &ErasedDeliveries,
        event: &LoggedEvent,
    ) -> Result<()> {
        if erased.is_empty() {
            return Ok(());
        }
        let replace = |response: StoredResponse| {
            let delivery = erased.get(&response.extract_unerased_delivery_id()?)?.clone();
            let view = DeliveryView::new(self.key, webhook.id, delivery, &event.payload).ok();
            Some(StoredResponse { body: view.and_then(|view| serde_json::value::to_raw_value(&view).ok()), ..response })
        };
        self.services.store.idempotency.replace_stored_responses(webhook.id, self.key, replace).await
    }
}
