//! Adds entries to a queue.

use std::sync::Arc;

use taskhook_rules::delivery::Delivery;
use taskhook_rules::delivery::admission::get_queued_progress;
use taskhook_rules::delivery::webhook_queue::{QueueEntry, QueueTail};
use taskhook_rules::ids::{DeliveryId, WebhookKey};
use taskhook_rules::webhook::{Mode, Webhook};
use tokio::time::Instant;

use super::WebhookQueues;
use crate::batch::retry_until;
use crate::jobs::Job;
use crate::ports::{Order, Query};
use crate::store::{DeliveryRecord, Stored, Transaction};
use crate::{Error, Result, keys};

impl WebhookQueues {
    /// Appends `attempts`, each with the entry that it has in an unordered queue, and wakes the worker. Their delivery
    /// records must already be marked as waiting.
    pub async fn enqueue(&self, webhook: &Webhook, attempts: Vec<(&Delivery, QueueEntry)>) -> Result<()> {
        let mut tail = self.get_tail(webhook).await?;
        let mut entries = Vec::new();
        for (delivery, entry) in attempts {
            let is_ordered = webhook.settings.ordered && !delivery.is_test;
            entries.push(if is_ordered { tail.allocate_entry(delivery.id) } else { entry });
        }
        self.insert_entries(webhook.key, &entries).await?;
        self.wake_if_needed(webhook).await
    }

    /// Appends a `delivery` that has no record yet to an ordered queue. Each table call is retried until
    /// `retry_deadline`.
    pub async fn enqueue_new(
        &self,
        webhook: &Webhook,
        delivery: Delivery,
        payload: Arc<str>,
        retry_deadline: Instant,
    ) -> Result<()> {
        let entries = [retry_until(retry_deadline, || self.get_tail(webhook)).await?.allocate_entry(delivery.id)];
        retry_until(retry_deadline, || self.insert_entries(webhook.key, &entries)).await?;
        let waiting = Delivery { progress: get_queued_progress(webhook), ..delivery };
        let record = Stored::new_record(webhook.key.id, waiting, payload);
        retry_until(retry_deadline, || self.store.deliveries.update_record(record.clone(), |_| {})).await?;
        // The webhook may have been activated since it was read, so enqueue a wake-up job even if it appears inactive.
        if webhook.settings.mode == Mode::Push {
            self.outbox.enqueue_jobs(vec![Job::new_wake_up(webhook.key, self.table.now())]).await?;
        }
        Ok(())
    }

    pub(crate) async fn get_tail(&self, webhook: &Webhook) -> Result<QueueTail> {
        if !webhook.settings.ordered {
            return Ok(QueueTail::UNORDERED);
        }
        let (partition, range) = (keys::build_queue_partition(webhook.key.id), Some(keys::build_ordered_entry_range()));
        let last = self.table.raw.query_keys(Query { partition, range, order: Order::Descending, limit: 1 }).await?;
        Ok(QueueTail::from_last_entry(last.items.first().and_then(keys::parse_entry), self.table.now()))
    }

    /// Gives the queue position of `failed` to a new redelivery. Does nothing if `entry` or `failed` has changed since
    /// it was read.
    pub async fn replace_entry_with_redelivery(
        &self,
        webhook: &Webhook,
        entry: QueueEntry,
        failed: Stored<DeliveryRecord>,
        id: DeliveryId,
    ) -> Result<()> {
        let key = webhook.key;
        // If the queue has already processed a redelivery, this entry is a duplicate. A manual redelivery would still
        // be waiting.
        let repeats = self.store.deliveries.get_records(key, failed.delivery.redelivered_as.as_slice()).await?;
        if repeats
            .iter()
            .any(|record| record.delivery.is_succeeded_or_cancelled() || !record.delivery.attempts.is_empty())
        {
            return self.acknowledge(key, &[entry]).await;
        }
        let Some(stored_entry) = self.table.get_value::<()>(keys::build_entry_key(key.id, entry)).await? else {
            return Ok(());
        };
        let unreadable = || Error::Unreadable(format!("what a redelivery of {} needs", entry.delivery));
        let payload = self.store.deliveries.get_payload(&failed).await?.ok_or_else(unreadable)?;
        let redeliveries = self
            .store
            .deliveries
            .get_redelivery_lists(key, &[failed.delivery.event_id])
            .await?
            .remove(0)
            .ok_or_else(unreadable)?;

        let redelivery = Delivery { progress: get_queued_progress(webhook), ..failed.delivery.to_redelivery(id) };
        let mut transaction = self.store.begin_transaction();
        transaction.delete_value(keys::build_entry_key(key.id, entry), &stored_entry);
        transaction.add_queue_entry(key, QueueEntry { delivery: id, ..entry });
        transaction.add_redelivery(key, redelivery, payload, failed, redeliveries);
        transaction.commit().await.map(drop)
    }
}

impl Transaction<'_> {
    /// The transaction must also write the delivery record of `entry`.
    pub fn add_queue_entry(&mut self, webhook: WebhookKey, entry: QueueEntry) {
        let expires = self.store.table.compute_delivery_expiry(entry.delivery);
        self.save_value(keys::build_entry_key(webhook.id, entry), &Stored::new(()), Some(expires));
    }
}
