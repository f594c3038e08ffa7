//! The durable queue of each webhook, and the only code that writes its entries and its state.
//!
//! An entry is an item rather than an index row, because the index lags and a worker must be able to determine that
//! the queue is empty. Most writes are not transactional, so crash safety rests on their order. A crash may leave a
//! stale entry, a duplicate entry or a duplicate job, but never a waiting delivery that nothing will process.
//!
//! - [`WebhookQueues::enqueue`] writes the entry after the delivery record, since a worker discards an entry whose
//!   record is not waiting. After a crash, the attempt's job runs again and writes the entry.
//! - [`WebhookQueues::enqueue_new`] has no such job, and its message may be dead-lettered, so it writes the entry
//!   first. [`WebhookQueues::peek`] waits for the record up to `RECORD_WRITE_TIMEOUT`, and then deletes the entry. A
//!   retry adds a second entry, which is behind the first and finds the delivery complete.
//! - A bulk redelivery writes its entries and records in one transaction.
//! - [`WebhookQueues::acknowledge`] deletes an entry last. While it exists, the next worker or pull completes any work
//!   that a crash interrupted.
//! - [`WebhookQueues::wake`] sends the watchdog job, then the start job, and only then records the wake-up. No lease
//!   may begin without a watchdog, and a recorded wake-up with no job would stop others from waking the worker.
//! - A producer writes its entry and then reads the state, while [`WebhookQueues::go_idle`] writes the state and then
//!   reads the entries. Whichever runs second sees the other's write, so no wake-up is lost.

mod consumer;
mod producer;
mod pull;
mod state;

use std::ops::RangeInclusive;
use std::sync::Arc;

use taskhook_rules::delivery::webhook_queue::QueueEntry;
use taskhook_rules::ids::WebhookKey;

pub use self::consumer::QueueHead;
pub use self::pull::PulledBatch;
pub use self::state::Reservation;
use crate::jobs::outbox::Outbox;
use crate::ports::Key;
use crate::store::{Store, Stored, TypedTable};
use crate::{Result, keys};

pub struct WebhookQueues {
    table: Arc<TypedTable>,
    store: Store,
    outbox: Outbox,
}

impl WebhookQueues {
    pub(crate) fn new(store: Store, outbox: Outbox) -> Self {
        Self { table: store.table.clone(), store, outbox }
    }

    /// Returns the first `limit` entries, in processing order.
    pub async fn list_entries(&self, webhook: WebhookKey, limit: usize) -> Result<Vec<QueueEntry>> {
        self.list_entries_in_range(webhook, keys::build_entry_range(), limit).await
    }

    async fn list_entries_in_range(
        &self,
        webhook: WebhookKey,
        range: RangeInclusive<String>,
        limit: usize,
    ) -> Result<Vec<QueueEntry>> {
        self.table.list_keys(keys::build_queue_partition(webhook.id), range, limit, keys::parse_entry).await
    }

    /// Idempotent.
    async fn insert_entries(&self, webhook: WebhookKey, entries: &[QueueEntry]) -> Result<()> {
        self.insert_entry_items(entries, |entry| keys::build_entry_key(webhook.id, entry)).await
    }

    async fn insert_entry_items(&self, entries: &[QueueEntry], get_key: impl Fn(QueueEntry) -> Key) -> Result<()> {
        let item = |entry: &QueueEntry| {
            self.table.build_item(
                get_key(*entry),
                &Stored::new(()),
                Some(self.table.compute_delivery_expiry(entry.delivery)),
            )
        };
        self.table.insert_items_if_absent(entries.iter().map(item).collect()).await
    }

    async fn delete_entry_items(&self, entries: &[QueueEntry], get_key: impl Fn(QueueEntry) -> Key) -> Result<()> {
        Ok(self.table.raw.delete_items(entries.iter().copied().map(get_key).collect()).await?)
    }
}
