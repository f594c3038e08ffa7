//! Pull mode: the receiver consumes its own webhook queue, instead of a worker.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use taskhook_rules::delivery::webhook_queue::QueueEntry;
use taskhook_rules::delivery::{Delivery, HeldReason, Progress};
use taskhook_rules::ids::{DeliveryId, WebhookKey};
use taskhook_rules::webhook::Webhook;

use super::WebhookQueues;
use crate::Result;
use crate::store::{DeliveryRecord, Stored};

const WRITE_CONCURRENCY: usize = 25;
/// A Lambda response is limited to 6 MB. A payload can double when encoded as a JSON string, and again when wrapped for
/// API Gateway. This limit exceeds the largest event, so a response always fits one.
const MAX_PAYLOAD_BYTES: usize = 1024 * 1024;
/// Maximum number of times that one call removes stale entries from the head of the queue and re-reads it.
const MAX_HEAD_READS: usize = 5;

/// The oldest unacknowledged deliveries, each with its payload.
#[derive(Default)]
pub struct PulledBatch {
    pub deliveries: Vec<(Delivery, Arc<str>)>,
    pub is_more_waiting: bool,
}

impl WebhookQueues {
    /// Unknown and already acknowledged `ids` are ignored.
    pub async fn acknowledge_deliveries(&self, webhook: &Webhook, ids: &[DeliveryId]) -> Result<()> {
        let now = self.table.now();
        let records = self.store.deliveries.get_records(webhook.key, ids).await?;
        let writes = stream::iter(records)
            .map(|record| self.store.deliveries.update_record(record, move |delivery| delivery.acknowledge(now)));
        let deliveries: Vec<_> = writes.buffer_unordered(WRITE_CONCURRENCY).try_collect().await?;
        let acknowledged = deliveries.into_iter().flatten().filter(|delivery| delivery.delivered_at().is_some());
        let mut entries: Vec<_> = acknowledged.map(|delivery| QueueEntry::new(delivery.id, 1)).collect();
        if webhook.settings.ordered && !entries.is_empty() {
            let first = self.list_entries(webhook.key, entries.len()).await?;
            entries = first
                .into_iter()
                .filter(|entry| entries.iter().any(|acknowledged| acknowledged.delivery == entry.delivery))
                .collect();
        }
        self.acknowledge(webhook.key, &entries).await
    }

    /// Returns up to `limit` deliveries, within `MAX_PAYLOAD_BYTES`.
    pub async fn pull_deliveries(&self, webhook: WebhookKey, limit: usize) -> Result<PulledBatch> {
        let (waiting, has_more_entries) = self.list_waiting_deliveries(webhook, limit + 1).await?;
        let mut bytes = 0;
        let fits = |(_, record): &&(QueueEntry, Stored<DeliveryRecord>)| {
            bytes += record.payload.count_bytes();
            bytes <= MAX_PAYLOAD_BYTES
        };
        let taken: Vec<_> = waiting.iter().take(limit).take_while(fits).collect();

        let mut pulled =
            PulledBatch { is_more_waiting: has_more_entries || taken.len() < waiting.len(), ..PulledBatch::default() };
        let payloads =
            self.store.deliveries.get_payloads(&Vec::from_iter(taken.iter().map(|(_, record)| &record.value))).await?;
        for ((entry, record), payload) in taken.into_iter().zip(payloads) {
            match payload {
                Some(payload) => pulled.deliveries.push((record.delivery.clone(), payload)),
                None if entry.position.is_some() => return Ok(PulledBatch { is_more_waiting: false, ..pulled }),
                None => self.hold_as_unreadable(webhook, *entry, record.clone()).await?,
            }
        }
        Ok(pulled)
    }

    /// An unreadable delivery could never be acknowledged, and would occupy a slot in every response. Holding it leaves
    /// it for a recovery.
    async fn hold_as_unreadable(
        &self,
        webhook: WebhookKey,
        entry: QueueEntry,
        record: Stored<DeliveryRecord>,
    ) -> Result<()> {
        self.store
            .deliveries
            .update_record(record, |delivery| delivery.defer_attempt(1, Progress::Held(HeldReason::Unreadable)))
            .await?;
        self.acknowledge(webhook, &[entry]).await
    }

    /// Returns the first `count` waiting deliveries, and whether more entries may follow. Removes the stale entries
    /// that a crash can leave: those of acknowledged deliveries, and duplicates.
    async fn list_waiting_deliveries(
        &self,
        webhook: WebhookKey,
        count: usize,
    ) -> Result<(Vec<(QueueEntry, Stored<DeliveryRecord>)>, bool)> {
        let mut read_count = 0;
        loop {
            let Some(mut head) = self.peek(webhook, count, &BTreeSet::new()).await? else {
                return Ok((Vec::new(), false));
            };
            let held = head
                .waiting
                .iter_mut()
                .filter(|(entry, record)| entry.position.is_some() && record.delivery.held_reason().is_some());
            try_join_all(Vec::from_iter(held.map(|(_, record)| self.release_held_delivery(record)))).await?;
            let mut seen = BTreeSet::new();
            let (waiting, stale): (Vec<_>, Vec<_>) = head.waiting.into_iter().partition(|(entry, record)| {
                record.delivery.progress == Progress::AwaitingPull && seen.insert(entry.delivery)
            });
            self.acknowledge(webhook, &Vec::from_iter(stale.into_iter().map(|(entry, _)| entry))).await?;

            read_count += 1;
            let has_more_entries = head.entries_read == count && !head.is_awaiting_record;
            if waiting.len() == count || !has_more_entries || read_count == MAX_HEAD_READS {
                return Ok((waiting, has_more_entries));
            }
        }
    }

    /// Releases a delivery that an ordered webhook held while inactive. The delivery has kept its queue position.
    async fn release_held_delivery(&self, record: &mut Stored<DeliveryRecord>) -> Result<()> {
        let release = |delivery: &mut Delivery| delivery.release_hold(Progress::AwaitingPull);
        if let Some(delivery) = self.store.deliveries.update_record(record.clone(), release).await? {
            record.value.delivery = delivery;
        }
        Ok(())
    }
}
