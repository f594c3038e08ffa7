//! Reads the head of a queue and removes entries.

use std::collections::BTreeSet;
use std::time::Duration;

use taskhook_rules::delivery::webhook_queue::QueueEntry;
use taskhook_rules::ids::WebhookKey;
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;

use super::WebhookQueues;
use crate::config::INGEST_TIMEOUT;
use crate::store::{DeliveryRecord, Stored};
use crate::{Error, Result, keys};

const RESTORE_BATCH_SIZE: usize = 500;
/// After this timeout, even a write of `enqueue_new` that outlived the `ingest` function has completed.
const RECORD_WRITE_TIMEOUT: Duration = Duration::from_secs(INGEST_TIMEOUT.as_secs() + 10);

/// The result of one read of the head of a webhook queue.
pub struct QueueHead {
    /// `None` if the webhook has been deleted.
    pub webhook: Option<Webhook>,
    pub read_at: Time,
    /// After a crash, this may include an entry whose delivery is no longer waiting.
    pub waiting: Vec<(QueueEntry, Stored<DeliveryRecord>)>,
    /// Includes the entries that the read removed.
    pub entries_read: usize,
    /// Whether the next entry's delivery record is still being written.
    pub is_awaiting_record: bool,
}

impl WebhookQueues {
    /// Returns the first `count` entries that are not in `excluded`, with their delivery records and the webhook, or
    /// `None` if there are none.
    ///
    /// Entries whose record is missing are deleted. Entries whose record is unreadable must neither block the queue nor
    /// be lost, so they are quarantined for a recovery. An ordered queue cannot skip such an entry, so the read ends
    /// there, or fails if the entry is first.
    pub async fn peek(
        &self,
        key: WebhookKey,
        count: usize,
        excluded: &BTreeSet<QueueEntry>,
    ) -> Result<Option<QueueHead>> {
        let mut entries = self.list_entries(key, excluded.len() + count).await?;
        entries.retain(|entry| !excluded.contains(entry));
        entries.truncate(count);
        if entries.is_empty() {
            return Ok(None);
        }
        let (now, get_record_key) =
            (self.table.now(), |entry: &QueueEntry| keys::build_delivery_key(key.id, entry.delivery));
        let snapshot = self.table.read_snapshot_with_keys(&[key], entries.iter().map(get_record_key).collect()).await?;

        let (mut waiting, mut orphaned, mut unreadable, mut is_awaiting_record) =
            (Vec::new(), Vec::new(), Vec::new(), false);
        for &entry in &entries {
            let item = snapshot
                .get_item(&get_record_key(&entry))
                .filter(|item| self.store.deliveries.is_record_unexpired(item));
            match item.map(|item| self.table.decode_item_or_report(item)) {
                Some(Some(record)) => waiting.push((entry, record)),
                Some(None) if entry.position.is_none() => unreadable.push(entry),
                Some(None) if waiting.is_empty() => {
                    return Err(Error::Unreadable(format!("the delivery record {}", entry.delivery)));
                }
                Some(None) => break,
                None if entry.get_enqueue_time().is_some_and(|time| now < time + RECORD_WRITE_TIMEOUT) => {
                    is_awaiting_record = true;
                    break;
                }
                None => orphaned.push(entry),
            }
        }
        let (webhook, read_at) = (snapshot.get_webhook(key)?, snapshot.taken_at);
        self.insert_entry_items(&unreadable, |entry| keys::build_quarantined_entry_key(key.id, entry)).await?;
        self.acknowledge(key, &[orphaned, unreadable].concat()).await?;
        Ok(Some(QueueHead { webhook, read_at, waiting, entries_read: entries.len(), is_awaiting_record }))
    }

    /// Deletes `entries`. Their outcomes must already be recorded, and their follow-ups complete.
    pub async fn acknowledge(&self, webhook: WebhookKey, entries: &[QueueEntry]) -> Result<()> {
        self.delete_entry_items(entries, |entry| keys::build_entry_key(webhook.id, entry)).await
    }

    /// Counts up to `limit`.
    pub async fn count_quarantined_entries(&self, webhook: WebhookKey, limit: usize) -> Result<usize> {
        Ok(self.list_entries_in_range(webhook, keys::build_quarantined_entry_range(), limit).await?.len())
    }

    /// Moves all quarantined entries back to the queue. An entry that is still unreadable is quarantined again when it
    /// reaches the head.
    pub async fn restore_quarantined_entries(&self, webhook: WebhookKey) -> Result<()> {
        let quarantined =
            self.list_entries_in_range(webhook, keys::build_quarantined_entry_range(), usize::MAX).await?;
        for entries in quarantined.chunks(RESTORE_BATCH_SIZE) {
            self.insert_entries(webhook, entries).await?;
            self.delete_entry_items(entries, |entry| keys::build_quarantined_entry_key(webhook.id, entry)).await?;
        }
        Ok(())
    }
}
