//! Writes to several items that take effect together or not at all.

use std::sync::Arc;

use taskhook_rules::delivery::Delivery;
use taskhook_rules::delivery::bulk_redelivery::BulkRedelivery;
use taskhook_rules::delivery::redeliveries::{Redeliveries, mark_redelivered};
use taskhook_rules::ids::WebhookKey;
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;

use super::webhooks::ensure_readable;
use super::{DeliveryRecord, RecordPayload, Store, Stored};
use crate::ports::{Expect, Key, Write};
use crate::records::Record;
use crate::{Result, keys};

/// Each write expects its item to be as it was read.
pub struct Transaction<'a> {
    pub(crate) store: &'a Store,
    pub(super) writes: Vec<Write>,
}

impl Store {
    pub fn begin_transaction(&self) -> Transaction<'_> {
        Transaction { store: self, writes: Vec::new() }
    }
}

impl Transaction<'_> {
    /// A new webhook expects its slot to be free.
    pub fn save_webhook(&mut self, webhook: &Stored<Webhook>) -> Result<()> {
        ensure_readable(webhook)?;
        self.save_value(keys::build_webhook_key(webhook.key.scope(), webhook.key.id), webhook, None);
        Ok(())
    }

    pub fn delete_webhook(&mut self, webhook: &Stored<Webhook>) {
        self.delete_value(keys::build_webhook_key(webhook.key.scope(), webhook.key.id), webhook);
    }

    pub fn save_bulk_redelivery(&mut self, webhook: WebhookKey, bulk_redelivery: &Stored<BulkRedelivery>) {
        self.save_value(
            keys::build_bulk_redelivery_key(webhook.id),
            bulk_redelivery,
            Some(self.store.table.now() + self.store.table.retention),
        );
    }

    /// Writes a large payload in the same transaction, because no erasure could find a payload without its record.
    pub fn add_delivery_record(&mut self, mut record: Stored<DeliveryRecord>) {
        if let Some(payload) = record.get_oversized_payload() {
            let id = record.delivery.id;
            self.save_value(
                keys::build_payload_key(record.webhook, id),
                &payload,
                Some(self.store.table.compute_delivery_expiry(id)),
            );
            record.value.payload = RecordPayload::External { bytes: payload.0.len() };
        }
        self.save_delivery_record(&record);
    }

    /// A new record's large payload must already be stored externally.
    pub fn save_delivery_record(&mut self, record: &Stored<DeliveryRecord>) {
        self.save_value(
            keys::build_delivery_key(record.webhook, record.delivery.id),
            record,
            Some(self.store.table.compute_delivery_expiry(record.delivery.id)),
        );
    }

    /// The only way to create a redelivery: writes its record, marks `source` as superseded, and adds it to its event's
    /// `redeliveries`.
    pub fn add_redelivery(
        &mut self,
        webhook: WebhookKey,
        redelivery: Delivery,
        payload: Arc<str>,
        mut source: Stored<DeliveryRecord>,
        mut redeliveries: Stored<Redeliveries>,
    ) {
        redeliveries.value.add_redelivery(redelivery.id, source.delivery.id);
        mark_redelivered(&mut source.value.delivery, redelivery.id);
        let expires = self.store.table.compute_redelivery_list_expiry(&redeliveries);
        self.save_value(keys::build_redeliveries_key(webhook.id, redelivery.event_id), &redeliveries, expires);
        self.save_delivery_record(&source);
        self.add_delivery_record(Stored::new_record(webhook.id, redelivery, payload));
    }

    /// Makes one attempt. Returns `false`, with nothing written, if any item has changed since it was read.
    pub async fn commit(self) -> Result<bool> {
        if self.writes.is_empty() {
            return Ok(true);
        }
        Ok(self.store.table.raw.transact_writes(self.writes).await?)
    }

    pub(crate) fn delete_value<T: Record>(&mut self, key: Key, stored: &Stored<T>) {
        if let Expect::Revision(revision) = stored.get_precondition() {
            self.writes.push(Write::Delete(key, revision));
        }
    }

    pub(crate) fn save_value<T: Record>(&mut self, key: Key, stored: &Stored<T>, expires: Option<Time>) {
        self.writes.push(Write::Put(self.store.table.build_item(key, stored, expires), stored.get_precondition()));
    }
}
