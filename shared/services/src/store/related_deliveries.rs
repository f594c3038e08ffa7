//! Finds a logged event's deliveries to one webhook.

use std::collections::{BTreeMap, BTreeSet};

use taskhook_rules::delivery::redeliveries::Redeliveries;
use taskhook_rules::ids::DeliveryId;
use taskhook_rules::log::LoggedEvent;
use taskhook_rules::webhook::Webhook;

use super::{DeliveryRecord, DeliveryRepository, Stored};
use crate::Result;

/// One event's first delivery to a webhook, and its redeliveries.
pub struct RelatedDeliveries {
    /// Oldest first.
    pub records: Vec<Stored<DeliveryRecord>>,
    /// The deliveries that have no record yet, because they are still on a queue.
    pub queued: Vec<DeliveryId>,
    /// `None` if the list is unreadable.
    pub redeliveries: Option<Stored<Redeliveries>>,
}

impl RelatedDeliveries {
    /// Whether the history may contain more related deliveries, which only a search can find.
    pub fn is_incomplete(&self) -> bool {
        self.redeliveries.as_ref().is_none_or(|redeliveries| redeliveries.is_full())
    }
}

impl DeliveryRepository {
    /// Returns the related deliveries of each of `events`, in order.
    pub async fn list_related(&self, webhook: &Webhook, events: &[LoggedEvent]) -> Result<Vec<RelatedDeliveries>> {
        let event_ids: Vec<_> = events.iter().map(|event| event.event_id).collect();
        let lists = self.get_redelivery_lists(webhook.key, &event_ids).await?;
        let first_ids = events.iter().map(|event| event.derive_delivery_id(webhook.key.id));
        let ids: BTreeSet<_> = first_ids.chain(lists.iter().flatten().flat_map(|list| list.iter_ids())).collect();
        let records = self.get_records(webhook.key, &Vec::from_iter(ids)).await?;
        let records: BTreeMap<_, _> = records.into_iter().map(|record| (record.delivery.id, record)).collect();
        Ok(events
            .iter()
            .zip(lists)
            .map(|(event, list)| collect_related_deliveries(webhook, event, list, &records))
            .collect())
    }
}

fn collect_related_deliveries(
    webhook: &Webhook,
    event: &LoggedEvent,
    redeliveries: Option<Stored<Redeliveries>>,
    records: &BTreeMap<DeliveryId, Stored<DeliveryRecord>>,
) -> RelatedDeliveries {
    let first = event.derive_delivery_id(webhook.key.id);
    let record = |id: &DeliveryId| records.get(id).filter(|record| event.matches_delivery(&record.delivery));
    let mut sources = redeliveries.as_ref().map(|list| list.0.clone()).unwrap_or_default();
    sources.insert(first, None);
    let is_queued = |id: &DeliveryId, source: &Option<DeliveryId>| match source {
        _ if records.contains_key(id) => false,
        Some(source) => *source == first || record(source).is_some(),
        None => *id == first && event.decisions.is_accepted_by(webhook),
    };
    RelatedDeliveries {
        records: sources.keys().filter_map(record).cloned().collect(),
        queued: sources.iter().filter(|(id, source)| is_queued(id, source)).map(|(id, _)| *id).collect(),
        redeliveries,
    }
}
