//! Fetches a bulk redelivery's next batch into the webhook queue. The batch and the new cursor are one transaction, so
//! neither a crash nor a second worker can lose, duplicate or miscount a redelivery.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use taskhook_rules::delivery::Delivery;
use taskhook_rules::delivery::admission::get_queued_progress;
use taskhook_rules::delivery::bulk_redelivery::BulkRedelivery;
use taskhook_rules::delivery::webhook_queue::QueueTail;
use taskhook_rules::ids::DeliveryId;

use super::{BulkRedeliveries, Candidate};
use crate::Result;
use crate::ports::Order;
use crate::store::{HistoryPage, HistoryRange, Stored, Transaction};

/// Each page is four times the size of the previous page, so little is read twice however sparse the candidates are.
const MAX_PAGES_PER_FETCH: u32 = 3;
/// A batch takes no further payload beyond this size, to stay well within a partition's write throughput per second.
pub(super) const MAX_PAYLOAD_BYTES: usize = 100 * 1024;

impl BulkRedeliveries<'_> {
    /// Enqueues up to `count` redeliveries, and returns how many. Enqueues none if `bulk_redelivery` or a delivery
    /// record has changed since it was read.
    pub async fn fetch_batch(self, bulk_redelivery: Stored<BulkRedelivery>, count: usize) -> Result<usize> {
        let mut transaction = self.services.store.begin_transaction();
        let tail = self.services.queues.get_tail(self.webhook).await?;
        let (sources, cursor) = match bulk_redelivery.is_reading_event_log() {
            true => self.add_missing_deliveries(&mut transaction, tail, &bulk_redelivery, count).await?,
            false => self.add_redeliveries(&mut transaction, tail, &bulk_redelivery, count).await?,
        };
        let mut next = bulk_redelivery.clone();
        next.value.record_batch(&sources, cursor, self.services.now());
        transaction.save_bulk_redelivery(self.webhook.key, &next);
        if !transaction.commit().await? {
            return Ok(0);
        }
        // A resumed replay has finished and its recovery begins, so enqueue the recovery's first step now.
        if next.replay.is_none() && bulk_redelivery.replay.is_some() {
            self.services.outbox.enqueue_jobs(vec![self.build_next_step_job(&next)]).await?;
        }
        Ok(sources.len())
    }

    /// Adds up to `count` redeliveries to `transaction`. Returns the ids of their sources, and the next cursor.
    async fn add_redeliveries(
        self,
        transaction: &mut Transaction<'_>,
        mut tail: QueueTail,
        bulk_redelivery: &BulkRedelivery,
        count: usize,
    ) -> Result<(Vec<DeliveryId>, Option<DeliveryId>)> {
        let (store, key) = (&self.services.store, self.webhook.key);
        let (candidates, cursor) = self.list_next_candidates(bulk_redelivery, count).await?;
        let records: Vec<_> = candidates.iter().map(|candidate| &candidate.record.value).collect();
        let payloads = store.deliveries.get_payloads(&records).await?;

        let now = self.services.now();
        let mut sources = Vec::new();
        // A candidate with an unreadable payload is left unchanged for a later bulk redelivery.
        let sendable = candidates.into_iter().zip(payloads).filter_map(|(one, payload)| Some((one, payload?)));
        for (rank, (Candidate { record, redeliveries }, payload)) in (0..).zip(sendable) {
            let repeat = record.delivery.to_redelivery(
                self.services.generate_delivery_id_at(now.max(bulk_redelivery.get_min_redelivery_time()), rank),
            );
            let redelivery =
                Delivery { is_bulk_redelivery: true, progress: get_queued_progress(self.webhook), ..repeat };
            sources.push(record.delivery.id);
            transaction.add_queue_entry(key, tail.allocate_entry(redelivery.id));
            transaction.add_redelivery(key, redelivery, payload, record, redeliveries);
        }
        Ok((sources, cursor))
    }

    /// Returns the candidates for one batch, oldest first, and the next cursor.
    async fn list_next_candidates(
        self,
        bulk_redelivery: &BulkRedelivery,
        count: usize,
    ) -> Result<(Vec<Candidate>, Option<DeliveryId>)> {
        let mut unread = Some(HistoryRange {
            webhook: self.webhook.key,
            ids: bulk_redelivery.get_remaining_range(),
            order: Order::Ascending,
        });
        let mut candidates = Vec::new();
        for page in 0..MAX_PAGES_PER_FETCH {
            // One extra candidate gives the next cursor, or shows that this batch is the last.
            let Some(range) = unread.as_ref().filter(|_| candidates.len() <= count) else { break };
            let HistoryPage { records, rest: cursor } =
                self.list_source_records(bulk_redelivery, range, (count + 1) * 4_usize.pow(page)).await?;
            // Release 1 left recovered deliveries in the unfinished index, where they would be counted forever.
            let misfiled = records.iter().filter(|record| record.has_stale_index());
            try_join_all(misfiled.map(|record| self.services.store.deliveries.reindex_record(record))).await?;
            candidates.extend(self.select_candidates(bulk_redelivery, records).await?);
            unread = cursor;
        }

        // A second candidate with the same event id is re-evaluated in the next batch, after the first has been
        // redelivered.
        let (mut events, mut bytes) = (BTreeSet::new(), 0);
        let fits = |Candidate { record, .. }: &&Candidate| {
            let has_capacity = bytes < MAX_PAYLOAD_BYTES;
            bytes += record.payload.count_bytes();
            has_capacity && events.insert(record.delivery.event_id)
        };
        let fetched_count = candidates.iter().take(count).take_while(fits).count();
        let first_remaining = candidates.drain(fetched_count..).next().map(|candidate| candidate.record.delivery.id);
        Ok((candidates, first_remaining.or(unread.map(|range| *range.ids.start()))))
    }
}
