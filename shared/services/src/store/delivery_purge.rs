//! Purges the ended deliveries of a deleted project from a tenant's own history.

use std::collections::{BTreeMap, BTreeSet};

use taskhook_rules::delivery::project_deletion::ProjectDeletion;
use taskhook_rules::ids::{DeliveryId, EventId, WebhookKey};
use taskhook_rules::time::HOUR;

use super::{DeliveryRecord, PurgeRepository, Stored};
use crate::records::purge::PurgePass;
use crate::{Result, keys};

/// Deliveries of one webhook, each with its event's id if that is known.
pub type DeliveryEvents = BTreeMap<DeliveryId, Option<EventId>>;

impl PurgeRepository {
    /// False if another job has claimed this pass of the chain, or a later one.
    pub async fn claim_purge_pass(
        &self,
        webhook: WebhookKey,
        deletion: ProjectDeletion,
        pass: PurgePass,
    ) -> Result<bool> {
        let key = keys::purge_chain(webhook.id, pass.chain_id);
        let current = self.table.get_value(key.clone()).await?;
        let claim = |claimed: Option<&PurgePass>| claimed.is_none_or(|it| it.number < pass.number).then_some(pass);
        let claimed =
            self.table.update_value(key, current, |_| Some(deletion.delivery_deadline() + HOUR), claim).await?;
        Ok(claimed.is_some_and(|claimed| claimed.value == pass))
    }

    /// Returns those of `deliveries` that remain, and their redeliveries. Safe to repeat after a failure at any step.
    pub async fn purge_ended_deliveries(
        &self,
        webhook: WebhookKey,
        deletion: ProjectDeletion,
        deliveries: &DeliveryEvents,
    ) -> Result<DeliveryEvents> {
        let now = self.table.now();
        let record_key = |id: &DeliveryId| keys::build_delivery_key(webhook.id, *id);
        let payload_key = |id: &DeliveryId| keys::build_payload_key(webhook.id, *id);
        // Payloads are read first. Otherwise a record that is written between the two reads could be missed.
        let unidentified = deliveries.iter().filter(|(_, event_id)| event_id.is_none());
        let payloads = self.table.get_items(unidentified.map(|(id, _)| payload_key(id)).collect()).await?;
        let mut records = self.table.get_items(deliveries.keys().map(record_key).collect()).await?;

        let (mut remaining, mut redeliveries) = (DeliveryEvents::new(), DeliveryEvents::new());
        let (mut event_ids, mut ended, mut tombstones) = (BTreeSet::new(), Vec::new(), Vec::new());
        for (id, event_id) in deliveries {
            let item = records.remove(&record_key(id));
            let is_stored = item.is_some() || payloads.contains_key(&payload_key(id));
            let delivery = item
                .and_then(|item| self.table.decode_item_or_report::<DeliveryRecord>(item))
                .map(|row| row.value.delivery);
            let event_id = delivery.as_ref().map(|delivery| delivery.event_id).or(*event_id);
            event_ids.extend(event_id);
            if !deletion.is_purge_due(delivery.as_ref(), now) {
                remaining.extend(is_stored.then_some((*id, event_id)));
                continue;
            }
            ended.push(*id);
            let Some(delivery) = delivery else { continue };
            redeliveries.extend(delivery.redelivered_as.map(|redelivery| (redelivery, event_id)));
            if delivery.is_cancelled_or_erased() && now < deletion.delivery_deadline() {
                let expires = Some(deletion.delivery_deadline() + HOUR);
                tombstones.push(self.table.build_item(
                    keys::delivery_tombstone(webhook.id, *id),
                    &Stored::new(()),
                    expires,
                ));
            }
        }
        self.table.insert_items_if_absent(tombstones).await?;
        self.table.raw.delete_items(ended.iter().map(payload_key).collect()).await?;
        self.table.raw.delete_items(ended.iter().map(record_key).collect()).await?;

        // A redelivery cannot commit once its source is purged, so these lists are final for the purged deliveries.
        let event_ids = Vec::from_iter(event_ids);
        for (event_id, list) in event_ids.iter().zip(self.deliveries.get_redelivery_lists(webhook, &event_ids).await?) {
            redeliveries.extend(list.iter().flat_map(|list| list.iter_ids()).map(|id| (id, Some(*event_id))));
        }
        let unlisted = Vec::from_iter(redeliveries.keys().copied().filter(|id| !deliveries.contains_key(id)));
        remaining.extend(
            self.deliveries
                .filter_recorded_ids(webhook, &unlisted)
                .await?
                .into_iter()
                .map(|id| (id, redeliveries[&id])),
        );

        let finished = event_ids.into_iter().filter(|id| !remaining.values().any(|other| *other == Some(*id)));
        self.table
            .raw
            .delete_items(finished.map(|event_id| keys::build_redeliveries_key(webhook.id, event_id)).collect())
            .await?;
        Ok(remaining)
    }

    /// Those of `deliveries` that are cancelled or erased, including purged ones, whose jobs may still be queued.
    pub async fn find_withdrawn_deliveries(
        &self,
        deliveries: &[(WebhookKey, DeliveryId)],
    ) -> Result<BTreeSet<DeliveryId>> {
        // A purge writes the tombstone before it deletes the record, so reading in this order finds one of the two.
        let records = self.deliveries.read_snapshot(&[], deliveries).await?;
        let tombstone_key = |(webhook, id): &(WebhookKey, DeliveryId)| keys::delivery_tombstone(webhook.id, *id);
        let tombstones = self.table.get_items(deliveries.iter().map(tombstone_key).collect()).await?;
        let is_withdrawn = |delivery: &&(WebhookKey, DeliveryId)| {
            let record = records.get_delivery_record(delivery.0, delivery.1).ok().flatten();
            record.is_some_and(|row| row.delivery.is_cancelled_or_erased())
                || tombstones.contains_key(&tombstone_key(delivery))
        };
        Ok(deliveries.iter().filter(is_withdrawn).map(|(_, id)| *id).collect())
    }
}
