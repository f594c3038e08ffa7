//! Recoveries and replays, and the redeliveries of each event.

use std::sync::Arc;

use taskhook_rules::delivery::bulk_redelivery::BulkRedelivery;
use taskhook_rules::delivery::redeliveries::Redeliveries;
use taskhook_rules::ids::{EventId, WebhookKey};
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;

use super::{DeliveryRepository, Stored, TypedTable};
use crate::{Result, keys};

/// Each webhook's latest recovery or replay.
#[derive(Clone)]
pub struct BulkRedeliveryRepository {
    pub(super) table: Arc<TypedTable>,
}

impl BulkRedeliveryRepository {
    /// An unreadable item is treated as absent, so that it does not block the webhook's queue.
    pub async fn get_latest(&self, webhook: WebhookKey) -> Result<Option<Stored<BulkRedelivery>>> {
        let item = self.table.raw.get_items(vec![keys::build_bulk_redelivery_key(webhook.id)]).await?.pop();
        Ok(item.and_then(|item| self.table.decode_item_or_report(item)))
    }

    /// Reads both in one call, and returns the bulk redelivery only if it is open. Returns `None` if the webhook has
    /// been deleted.
    pub async fn get_open_with_webhook(
        &self,
        key: WebhookKey,
    ) -> Result<Option<(Webhook, Option<Stored<BulkRedelivery>>)>> {
        let snapshot =
            self.table.read_snapshot_with_keys(&[key], vec![keys::build_bulk_redelivery_key(key.id)]).await?;
        let Some(webhook) = snapshot.get_webhook(key)? else { return Ok(None) };
        let bulk_redelivery = snapshot
            .get_item(&keys::build_bulk_redelivery_key(key.id))
            .and_then(|item| self.table.decode_item_or_report::<BulkRedelivery>(item));
        let open_redelivery = bulk_redelivery.filter(|bulk_redelivery| bulk_redelivery.can_fetch_batch(&webhook));
        Ok(Some((webhook, open_redelivery)))
    }

    /// Returns the bulk redelivery that a new one will replace. Fails if it is unreadable, so that it is not
    /// overwritten.
    pub async fn get_latest_to_replace(&self, webhook: WebhookKey) -> Result<Option<Stored<BulkRedelivery>>> {
        self.table.get_value(keys::build_bulk_redelivery_key(webhook.id)).await
    }

    /// Stores the result of `change`, if any, and returns the final stored value.
    pub async fn update_latest(
        &self,
        webhook: WebhookKey,
        change: impl FnMut(Option<&BulkRedelivery>) -> Option<BulkRedelivery>,
    ) -> Result<Option<BulkRedelivery>> {
        let (key, current) = (keys::build_bulk_redelivery_key(webhook.id), self.get_latest(webhook).await?);
        let expires = Some(self.table.now() + self.table.retention);
        Ok(self.table.update_value(key, current, |_| expires, change).await?.map(|stored| stored.value))
    }
}

impl DeliveryRepository {
    /// Returns the list of each of `events`, in order: empty if the event was never redelivered, and `None` if the list
    /// is unreadable.
    pub async fn get_redelivery_lists(
        &self,
        webhook: WebhookKey,
        events: &[EventId],
    ) -> Result<Vec<Option<Stored<Redeliveries>>>> {
        let keys: Vec<_> = events.iter().map(|event| keys::build_redeliveries_key(webhook.id, *event)).collect();
        let items = self.table.get_items(keys.clone()).await?;
        let read = |key| match items.get(key) {
            Some(item) => self.table.decode_item_or_report(item.clone()),
            None => Some(Stored::new(Redeliveries::default())),
        };
        Ok(keys.iter().map(read).collect())
    }
}

impl TypedTable {
    pub(crate) fn compute_redelivery_list_expiry(&self, redeliveries: &Redeliveries) -> Option<Time> {
        redeliveries.iter_ids().next_back().map(|newest| self.compute_delivery_expiry(newest))
    }
}
