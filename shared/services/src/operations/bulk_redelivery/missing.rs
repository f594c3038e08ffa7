//! A replay of only the missing events, which reads from the log. Each event becomes the first delivery that it would
//! have had, with the same id, so no replay can send it twice and an erasure finds it.

use taskhook_rules::delivery::Delivery;
use taskhook_rules::delivery::admission::get_queued_progress;
use taskhook_rules::delivery::bulk_redelivery::BulkRedelivery;
use taskhook_rules::delivery::webhook_queue::QueueTail;
use taskhook_rules::ids::{DeliveryId, LogId};
use taskhook_rules::log::LoggedEvent;

use super::BulkRedeliveries;
use super::fetch::MAX_PAYLOAD_BYTES;
use crate::Result;
use crate::ports::Order;
use crate::store::{LogReader, Stored, Transaction};

/// One scan of the log stops at either limit, however few events it has found.
const MAX_SCANNED_ENTRIES: usize = 500;
const MAX_SCANNED_BYTES: usize = 4 * 1024 * 1024;

impl<'a> BulkRedeliveries<'a> {
    /// Adds up to `count` deliveries to `transaction`. Returns the ids of their log entries, and the next cursor.
    pub(super) async fn add_missing_deliveries(
        self,
        transaction: &mut Transaction<'_>,
        mut tail: QueueTail,
        bulk_redelivery: &BulkRedelivery,
        count: usize,
    ) -> Result<(Vec<DeliveryId>, Option<DeliveryId>)> {
        let key = self.webhook.key;
        let mut reader = self.read_log(bulk_redelivery).with_expected_count(count + 1);
        let (mut sources, mut bytes) = (Vec::new(), 0);
        for event in self.list_missing_events(bulk_redelivery, &mut reader, count).await? {
            if bytes >= MAX_PAYLOAD_BYTES {
                return Ok((sources, Some(DeliveryId(event.id.0))));
            }
            bytes += event.payload.len();
            let first = event.to_delivery(event.derive_delivery_id(key.id));
            let delivery = Delivery { is_bulk_redelivery: true, progress: get_queued_progress(self.webhook), ..first };
            transaction.add_queue_entry(key, tail.allocate_entry(delivery.id));
            transaction.add_delivery_record(Stored::new_record(key.id, delivery, event.payload.clone()));
            // Rewrite the log entry unchanged, so that the transaction fails if the event was erased concurrently.
            transaction.save_logged_event(key.scope(), &event);
            sources.push(DeliveryId(event.id.0));
        }
        Ok((sources, reader.get_cursor().map(|id| DeliveryId(id.0))))
    }

    pub(super) fn read_log(self, bulk_redelivery: &BulkRedelivery) -> LogReader<'a> {
        let (first, last) = bulk_redelivery.get_remaining_range().into_inner();
        self.services.store.event_log.read_log(
            self.webhook.key.scope(),
            LogId(first.0)..=LogId(last.0),
            Order::Ascending,
        )
    }

    /// Returns at most `count` events that have no delivery, oldest first. The result may be empty even though more
    /// follow.
    pub(super) async fn list_missing_events(
        self,
        bulk_redelivery: &BulkRedelivery,
        reader: &mut LogReader<'_>,
        count: usize,
    ) -> Result<Vec<Stored<LoggedEvent>>> {
        let (mut missing, mut entries_seen, mut bytes_seen) = (Vec::new(), 0, 0);
        let delivery_id = |event: &Stored<LoggedEvent>| event.derive_delivery_id(self.webhook.key.id);
        while reader.get_cursor().is_some() && missing.len() < count {
            let event = reader.read_next_event().await?;
            entries_seen += 1;
            bytes_seen += event.as_ref().map_or(0, |event| event.payload.len());
            missing.extend(event.filter(|event| event.should_be_replayed(bulk_redelivery, self.webhook)));
            if entries_seen >= MAX_SCANNED_ENTRIES || bytes_seen >= MAX_SCANNED_BYTES {
                break;
            }
        }
        let ids = Vec::from_iter(missing.iter().map(delivery_id));
        let sent = self.services.store.deliveries.filter_recorded_ids(self.webhook.key, &ids).await?;
        missing.retain(|event| !sent.contains(&delivery_id(event)));
        Ok(missing)
    }
}
