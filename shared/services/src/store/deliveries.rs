//! Delivery records and their payloads.

use std::collections::BTreeMap;
use std::sync::Arc;

use taskhook_rules::delivery::Delivery;
use taskhook_rules::ids::{DeliveryId, WebhookId, WebhookKey};
use taskhook_rules::log::LoggedEvent;
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;
use tokio::time::Instant;

use super::webhooks::decode_webhook;
use super::{BatchInsertion, DeliveryRecord, RecordPayload, Stored, TypedTable, WebhookRepository};
use crate::ports::{Item, Key};
use crate::records::delivery::ExternalPayload;
use crate::{Result, keys};

/// A payload up to this size is stored in its delivery record. Compressed, it costs one or two write units.
const MAX_INLINE_BYTES: usize = 4096;

/// The items that one read returned for a whole batch. Items are decoded on demand, so a corrupt item fails only its
/// own job.
pub struct Snapshot {
    items: BTreeMap<Key, Item>,
    /// When the read completed.
    pub taken_at: Time,
}

impl Stored<DeliveryRecord> {
    /// Creates a delivery record that is not stored yet.
    pub fn new_record(webhook: WebhookId, delivery: Delivery, payload: Arc<str>) -> Self {
        Self::new(DeliveryRecord { webhook, delivery, payload: RecordPayload::Inline(payload) })
    }

    /// Creates the record of a delivery that is still on a queue, from its logged `event`.
    pub fn from_logged_event(webhook: WebhookId, id: DeliveryId, event: &LoggedEvent) -> Self {
        Self::new_record(webhook, event.to_delivery(id), event.payload.clone())
    }

    /// Returns a new record's payload if it exceeds `MAX_INLINE_BYTES` and is still inline.
    pub(super) fn get_oversized_payload(&self) -> Option<Stored<ExternalPayload>> {
        let RecordPayload::Inline(text) = &self.payload else { return None };
        (!self.is_in_table() && text.len() > MAX_INLINE_BYTES).then(|| Stored::new(ExternalPayload(text.clone())))
    }
}

impl Snapshot {
    pub fn get_webhook(&self, key: WebhookKey) -> Result<Option<Webhook>> {
        Ok(decode_webhook(self.get_item(&keys::build_webhook_key(key.scope(), key.id)), key.id)?
            .map(|stored| stored.value))
    }

    pub fn get_delivery_record(&self, webhook: WebhookKey, id: DeliveryId) -> Result<Option<Stored<DeliveryRecord>>> {
        self.get_item(&keys::build_delivery_key(webhook.id, id)).map(Stored::decode_item).transpose()
    }

    pub(crate) fn get_item(&self, key: &Key) -> Option<Item> {
        self.items.get(key).cloned()
    }
}

/// Delivery records, their payloads and each webhook's history.
#[derive(Clone)]
pub struct DeliveryRepository {
    pub(super) table: Arc<TypedTable>,
    pub(super) webhooks: WebhookRepository,
}

impl DeliveryRepository {
    /// Reads `webhooks` and `records` in one call.
    pub async fn read_snapshot(
        &self,
        webhooks: &[WebhookKey],
        records: &[(WebhookKey, DeliveryId)],
    ) -> Result<Snapshot> {
        self.table
            .read_snapshot_with_keys(
                webhooks,
                records.iter().map(|(webhook, id)| keys::build_delivery_key(webhook.id, *id)).collect(),
            )
            .await
    }

    /// Applies `change`, again after each conflict, and returns the delivery as stored, or `None` if its record was
    /// erased concurrently. A record that is not stored yet is written even if `change` does nothing.
    pub async fn update_record(
        &self,
        record: Stored<DeliveryRecord>,
        change: impl Fn(&mut Delivery),
    ) -> Result<Option<Delivery>> {
        self.rewrite_record(record, |record| change(&mut record.delivery)).await
    }

    /// Replaces the payload with `tombstone`. Like `update_record`, also writes a record that is not stored
    /// yet.
    pub async fn erase_record(&self, record: Stored<DeliveryRecord>, tombstone: &Arc<str>) -> Result<Option<Delivery>> {
        let (now, payload_key) = (self.table.now(), keys::build_payload_key(record.webhook, record.delivery.id));
        let erase = |record: &mut DeliveryRecord| {
            record.delivery.erase(now);
            record.payload = RecordPayload::Erased(tombstone.clone());
        };
        let erased = self.rewrite_record(record, erase).await?;
        // Regardless of the record, an unrecorded attempt may have stored the payload externally.
        self.table.raw.delete_items(vec![payload_key]).await?;
        Ok(erased)
    }

    async fn rewrite_record(
        &self,
        mut record: Stored<DeliveryRecord>,
        change: impl Fn(&mut DeliveryRecord),
    ) -> Result<Option<Delivery>> {
        self.externalize_large_payload(&mut record).await?;
        let key = keys::build_delivery_key(record.webhook, record.delivery.id);
        let expires = Some(self.table.compute_delivery_expiry(record.delivery.id));
        let (current, mut unwritten) =
            if record.is_in_table() { (Some(record), None) } else { (None, Some(record.value)) };
        let updated = self.table.update_value(
            key,
            current,
            |_| expires,
            |current: Option<&DeliveryRecord>| {
                let unwritten = unwritten.take();
                let mut next = current.cloned().or(unwritten)?;
                change(&mut next);
                Some(next)
            },
        );
        Ok(updated.await?.map(|record| record.value.delivery))
    }

    /// Inserts new records in as few calls as possible. Use `update_record` for the unwritten ones. Large payloads must
    /// already be stored externally.
    pub async fn insert_records<H>(&self, records: Vec<(DeliveryRecord, H)>, deadline: Instant) -> BatchInsertion<H> {
        let item = |(record, handle): (DeliveryRecord, H)| {
            let key = keys::build_delivery_key(record.webhook, record.delivery.id);
            let expires = self.table.compute_delivery_expiry(record.delivery.id);
            (self.table.build_item(key, &Stored::new(record), Some(expires)), handle)
        };
        self.table.insert_items(records.into_iter().map(item).collect(), Some(deadline)).await
    }

    /// Rewrites `record` under the index partition that this release uses. A record that has changed since it was read
    /// is already indexed correctly.
    pub async fn reindex_record(&self, record: &Stored<DeliveryRecord>) -> Result<()> {
        let key = keys::build_delivery_key(record.webhook, record.delivery.id);
        self.table
            .compare_and_swap(key, record, Some(self.table.compute_delivery_expiry(record.delivery.id)))
            .await
            .map(drop)
    }

    /// Moves a new record's payload to a separate item if it exceeds `MAX_INLINE_BYTES`. Idempotent.
    pub async fn externalize_large_payload(&self, record: &mut Stored<DeliveryRecord>) -> Result<()> {
        let Some(payload) = record.get_oversized_payload() else { return Ok(()) };
        let id = record.delivery.id;
        self.table
            .compare_and_swap(
                keys::build_payload_key(record.webhook, id),
                &payload,
                Some(self.table.compute_delivery_expiry(id)),
            )
            .await?;
        record.value.payload = RecordPayload::External { bytes: payload.0.len() };
        Ok(())
    }

    /// Returns each record's payload, in order, or `None` where it is erased or unreadable.
    pub async fn get_payloads(&self, records: &[&DeliveryRecord]) -> Result<Vec<Option<Arc<str>>>> {
        let key = |record: &DeliveryRecord| keys::build_payload_key(record.webhook, record.delivery.id);
        let external = records.iter().filter(|record| matches!(record.payload, RecordPayload::External { .. }));
        let items = self.table.get_items(external.map(|record| key(record)).collect()).await?;
        let payload = |record: &&DeliveryRecord| match &record.payload {
            RecordPayload::Inline(text) => Some(text.clone()),
            RecordPayload::Erased(_) => None,
            RecordPayload::External { .. } => {
                Some(self.table.decode_item_or_report::<ExternalPayload>(items.get(&key(record))?.clone())?.value.0)
            }
        };
        Ok(records.iter().map(payload).collect())
    }

    /// Like `get_payloads`, but returns the tombstone of an erased event. For display only, never for sending.
    pub async fn get_display_payloads(&self, records: &[&DeliveryRecord]) -> Result<Vec<Option<Arc<str>>>> {
        let payloads = records.iter().zip(self.get_payloads(records).await?);
        Ok(payloads.map(|(record, payload)| payload.or_else(|| record.payload.get_tombstone())).collect())
    }

    /// Returns `None` if the payload has been erased.
    pub async fn get_payload(&self, record: &DeliveryRecord) -> Result<Option<Arc<str>>> {
        match &record.payload {
            RecordPayload::Inline(text) => return Ok(Some(text.clone())),
            RecordPayload::Erased(_) => return Ok(None),
            RecordPayload::External { .. } => {}
        }
        Ok(self
            .table
            .get_value::<ExternalPayload>(keys::build_payload_key(record.webhook, record.delivery.id))
            .await?
            .map(|stored| stored.value.0))
    }
}

impl TypedTable {
    pub(crate) async fn read_snapshot_with_keys(&self, webhooks: &[WebhookKey], others: Vec<Key>) -> Result<Snapshot> {
        let webhooks = webhooks.iter().map(|key| keys::build_webhook_key(key.scope(), key.id));
        let items = self.get_items(webhooks.chain(others).collect()).await?;
        Ok(Snapshot { items, taken_at: self.system.now() })
    }
}
