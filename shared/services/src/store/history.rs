//! Reads a webhook's deliveries. TTL deletion lags, so deliveries past their retention are filtered out here.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use futures_util::TryFutureExt;
use futures_util::future::{try_join, try_join_all};
use taskhook_rules::delivery::Status;
use taskhook_rules::ids::{DeliveryId, WebhookKey};

use super::{DeliveryRecord, DeliveryRepository, Stored};
use crate::ports::{Item, Key, Order, Page, Query};
use crate::{Result, keys};

/// A range of delivery ids in one webhook's history, with a read order.
#[derive(Clone, Debug)]
pub struct HistoryRange {
    pub webhook: WebhookKey,
    pub ids: RangeInclusive<DeliveryId>,
    pub order: Order,
}

/// A page of delivery records, and the range that remains after them. `records` may be empty even though `rest` is set.
#[derive(Default)]
pub struct HistoryPage {
    pub records: Vec<Stored<DeliveryRecord>>,
    pub rest: Option<HistoryRange>,
}

impl HistoryRange {
    /// Returns the part of the range that follows `id` in read order.
    pub fn skip_past(&self, id: DeliveryId) -> Self {
        let ids = match self.order {
            Order::Ascending => id.increment()..=*self.ids.end(),
            Order::Descending => *self.ids.start()..=id.decrement(),
        };
        Self { ids, ..*self }
    }

    fn build_query(&self, partition: String, limit: u32) -> Query {
        let range = Some(self.ids.start().to_string()..=self.ids.end().to_string());
        Query { partition, range, order: self.order, limit }
    }
}

impl DeliveryRepository {
    /// Unlike the multi-record reads, fails if the record is unreadable.
    pub async fn get_record(&self, webhook: WebhookKey, id: DeliveryId) -> Result<Option<Stored<DeliveryRecord>>> {
        let item = self.table.raw.get_items(vec![keys::build_delivery_key(webhook.id, id)]).await?.pop();
        let record = item.filter(|item| self.is_record_unexpired(item)).map(Stored::decode_item).transpose()?;
        Ok(self.exclude_deleted_projects(webhook, record.into_iter().collect()).await?.pop())
    }

    /// Returns the records that exist, in the order of `ids`.
    pub async fn get_records(&self, webhook: WebhookKey, ids: &[DeliveryId]) -> Result<Vec<Stored<DeliveryRecord>>> {
        let keys: Vec<_> = ids.iter().map(|id| keys::build_delivery_key(webhook.id, *id)).collect();
        let mut items = self.table.get_items(keys.clone()).await?;
        self.exclude_deleted_projects(
            webhook,
            self.decode_unexpired_records(keys.iter().filter_map(|key| items.remove(key))),
        )
        .await
    }

    /// Returns those of `ids` that have a delivery record, even an unreadable record.
    pub async fn filter_recorded_ids(&self, webhook: WebhookKey, ids: &[DeliveryId]) -> Result<Vec<DeliveryId>> {
        let items =
            self.table.get_items(ids.iter().map(|id| keys::build_delivery_key(webhook.id, *id)).collect()).await?;
        Ok(items.keys().filter_map(parse_delivery_id).collect())
    }

    /// Returns the first `limit` records in `history_range`, of any status.
    pub async fn list_deliveries(&self, history_range: &HistoryRange, limit: u32) -> Result<HistoryPage> {
        let Some(history_range) = self.clamp_to_retention(history_range) else { return Ok(HistoryPage::default()) };
        let page = self
            .table
            .raw
            .query_items(history_range.build_query(keys::build_history_partition(history_range.webhook.id), limit))
            .await?;
        let last = page.items.last().filter(|_| page.has_more).and_then(|item| parse_delivery_id(&item.key));
        let records =
            self.exclude_deleted_projects(history_range.webhook, self.decode_unexpired_records(page.items)).await?;
        Ok(HistoryPage { records, rest: last.map(|id| history_range.skip_past(id)) })
    }

    /// Returns the first `limit` records in `history_range` that are listed under `status`, which must not be
    /// `Succeeded`. The index lags, so a record's status may have changed.
    pub async fn list_by_status(
        &self,
        history_range: &HistoryRange,
        status: Status,
        limit: u32,
    ) -> Result<HistoryPage> {
        let Some(history_range) = self.clamp_to_retention(history_range) else { return Ok(HistoryPage::default()) };
        let webhook = history_range.webhook.id;
        let pages = if status == Status::Pending {
            let queued = self.list_indexed_ids(
                &history_range,
                vec![keys::build_unfinished_index_partition(webhook, status)],
                limit,
            );
            let (queued, in_queue) = try_join(queued, self.list_queued_ids(&history_range, limit)).await?;
            [queued, in_queue].concat()
        } else {
            self.list_indexed_ids(
                &history_range,
                vec![
                    keys::build_unfinished_index_partition(webhook, status),
                    keys::build_closed_index_partition(webhook, status),
                ],
                limit,
            )
            .await?
        };
        self.load_merged_page(pages, &history_range, limit).await
    }

    /// Returns the first `limit` recoverable records in `history_range`.
    pub async fn list_unfinished(&self, history_range: &HistoryRange, limit: u32) -> Result<HistoryPage> {
        let Some(history_range) = self.clamp_to_retention(history_range) else { return Ok(HistoryPage::default()) };
        let partitions = [Status::Failed, Status::Held, Status::Pending]
            .map(|status| keys::build_unfinished_index_partition(history_range.webhook.id, status));
        self.load_merged_page(
            self.list_indexed_ids(&history_range, partitions.into(), limit).await?,
            &history_range,
            limit,
        )
        .await
    }

    async fn list_indexed_ids(
        &self,
        history_range: &HistoryRange,
        partitions: Vec<String>,
        limit: u32,
    ) -> Result<Vec<Page<DeliveryId>>> {
        let queries = partitions
            .into_iter()
            .map(|partition| self.table.raw.query_index(history_range.build_query(partition, limit)));
        Ok(try_join_all(queries).await?.into_iter().map(|page| extract_ids(page, parse_delivery_id)).collect())
    }

    /// The webhook queue lists retries, first attempts and ordered deliveries in separate key ranges.
    async fn list_queued_ids(&self, history_range: &HistoryRange, limit: u32) -> Result<Vec<Page<DeliveryId>>> {
        let queries = [false, true].map(|is_first_attempt| {
            let range = Some(keys::build_entry_range_for_deliveries(is_first_attempt, &history_range.ids));
            self.table.raw.query_keys(Query {
                range,
                ..history_range.build_query(keys::build_queue_partition(history_range.webhook.id), limit)
            })
        });
        let entry_id = |key: &Key| Some(keys::parse_entry(key)?.delivery);
        // Ordered entries sort by position rather than by delivery id, so all of their keys are read.
        let partition = keys::build_queue_partition(history_range.webhook.id);
        let ordered = self.table.list_keys(partition, keys::build_ordered_entry_range(), usize::MAX, keys::parse_entry);
        let (pages, ordered) = try_join(try_join_all(queries).err_into(), ordered).await?;
        let ordered = BTreeSet::from_iter(ordered.iter().map(|entry| entry.delivery));
        let ordered =
            Page { items: ordered.into_iter().filter(|id| history_range.ids.contains(id)).collect(), has_more: false };
        Ok(pages.into_iter().map(|page| extract_ids(page, entry_id)).chain([ordered]).collect())
    }

    async fn load_merged_page(
        &self,
        lists: Vec<Page<DeliveryId>>,
        history_range: &HistoryRange,
        limit: u32,
    ) -> Result<HistoryPage> {
        let page = merge_pages(lists, history_range.order, limit as usize);
        let rest = page.items.last().filter(|_| page.has_more).map(|id| history_range.skip_past(*id));
        Ok(HistoryPage { records: self.get_records(history_range.webhook, &page.items).await?, rest })
    }

    /// Returns `None` if all of `history_range` is past the retention.
    fn clamp_to_retention(&self, history_range: &HistoryRange) -> Option<HistoryRange> {
        let oldest_kept = DeliveryId::first_at(self.table.now() - self.table.retention);
        let ids = oldest_kept.max(*history_range.ids.start())..=*history_range.ids.end();
        (!ids.is_empty()).then_some(HistoryRange { ids, ..*history_range })
    }

    fn decode_unexpired_records(&self, items: impl IntoIterator<Item = Item>) -> Vec<Stored<DeliveryRecord>> {
        items
            .into_iter()
            .filter(|item| self.is_record_unexpired(item))
            .filter_map(|item| self.table.decode_item_or_report(item))
            .collect()
    }

    /// The retention may have changed since the record was written, and the earlier expiry applies.
    pub(crate) fn is_record_unexpired(&self, record: &Item) -> bool {
        let now = self.table.now();
        let is_unexpired = record.expires.is_none_or(|expires| now.seconds() <= expires);
        is_unexpired && parse_delivery_id(&record.key).is_some_and(|id| now < self.table.compute_delivery_expiry(id))
    }
}

fn parse_delivery_id(key: &Key) -> Option<DeliveryId> {
    keys::parse_delivery(key).map(|(_, id)| id)
}

fn extract_ids(page: Page<Key>, parse_id: impl Fn(&Key) -> Option<DeliveryId>) -> Page<DeliveryId> {
    Page { items: page.items.iter().filter_map(parse_id).collect(), has_more: page.has_more }
}

/// Merges sorted `pages`, up to `limit` ids. Stops at the last id of any page that has more, because that page's next
/// id is unknown.
fn merge_pages(pages: Vec<Page<DeliveryId>>, order: Order, limit: usize) -> Page<DeliveryId> {
    let ends: Vec<_> =
        pages.iter().filter(|page| page.has_more).filter_map(|page| page.items.last().copied()).collect();
    let mut items: Vec<_> = pages.into_iter().flat_map(|page| page.items).collect();
    items.sort();
    items.dedup();
    if order == Order::Descending {
        items.reverse();
    }
    let known = items.iter().position(|id| ends.contains(id)).map_or(items.len(), |end| end + 1);
    let more = !ends.is_empty() || items.len() > limit;
    items.truncate(known.min(limit));
    Page { items, has_more: more }
}
