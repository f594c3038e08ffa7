//! The typed reads and compare-and-swap writes that every repository is built on.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use taskhook_rules::ids::DeliveryId;
use taskhook_rules::time::Time;
use tokio::time::{Instant, timeout_at};

use super::Stored;
use crate::Result;
use crate::metrics::{Metric, Metrics};
use crate::ports::{Expect, Item, Key, Order, Page, Put, Query, System, Table};
use crate::records::Record;

const KEY_PAGE_SIZE: usize = 5000;

/// The caller's handles for the items of a batch insertion, in their original order.
pub struct BatchInsertion<H> {
    pub written: Vec<H>,
    /// These need single writes, which identify the cause. After a timeout or an error, they may have been written.
    pub unwritten: Vec<H>,
}

pub(crate) struct TypedTable {
    pub raw: Arc<dyn Table>,
    pub system: Arc<dyn System>,
    /// How long deliveries and audit entries are kept.
    pub retention: Duration,
    pub metrics: Metrics,
}

impl TypedTable {
    pub fn now(&self) -> Time {
        self.system.now()
    }

    pub async fn get_value<T: Record>(&self, key: Key) -> Result<Option<Stored<T>>> {
        self.raw.get_items(vec![key]).await?.pop().map(Stored::decode_item).transpose()
    }

    /// The store's only compare-and-swap loop. Calls `change` with the item's value, again after each conflict, and
    /// stores the result with the expiry from `expires`. `None` or an equal value leaves the item unchanged. `current`
    /// is the value assumed on the first try. Returns the final stored value.
    pub async fn update_value<T: Record>(
        &self,
        key: Key,
        mut current: Option<Stored<T>>,
        expires: impl Fn(&T) -> Option<Time>,
        mut change: impl FnMut(Option<&T>) -> Option<T>,
    ) -> Result<Option<Stored<T>>> {
        loop {
            let old = current.as_deref();
            let Some(new) = change(old).filter(|new| Some(new) != old) else { return Ok(current) };
            let next = Stored::new_replacement(current, new);
            let item = self.build_item(key.clone(), &next, expires(&next));
            match self.raw.put_item(item.clone(), next.get_precondition()).await? {
                Put::Done => return Ok(Some(next.with_origin(item))),
                Put::Conflict(found) => current = found.map(Stored::decode_item).transpose()?,
            }
        }
    }

    /// Like `update_value`, for a value that has a default and may not be stored yet.
    pub async fn upsert_value<T: Record + Default>(
        &self,
        key: Key,
        expires: impl Fn(&T) -> Option<Time>,
        mut change: impl FnMut(&mut T),
    ) -> Result<T> {
        let current = self.get_value(key.clone()).await?;
        let updated = self.update_value(key, current, expires, |current| {
            let mut next = current.cloned().unwrap_or_default();
            change(&mut next);
            Some(next)
        });
        Ok(updated.await?.map(|stored| stored.value).unwrap_or_default())
    }

    /// Stores `value` unless the stored value is greater, as that of a later message is.
    pub async fn save_value_if_greater<T: Record + Ord>(&self, key: Key, value: &T) -> Result<()> {
        self.update_value(key, None, |_| None, |current| (current < Some(value)).then(|| value.clone())).await.map(drop)
    }

    /// Makes one attempt. Returns `false` if the item has changed since it was read.
    pub async fn compare_and_swap<T: Record>(
        &self,
        key: Key,
        stored: &Stored<T>,
        expires: Option<Time>,
    ) -> Result<bool> {
        Ok(self.raw.put_item(self.build_item(key, stored, expires), stored.get_precondition()).await? == Put::Done)
    }

    pub fn build_item<T: Record>(&self, key: Key, stored: &Stored<T>, expires: Option<Time>) -> Item {
        let revision = u64::from_le_bytes(self.system.generate_random_bytes());
        let item =
            stored.encode_contents(&key).into_item(key, revision, T::IS_PACKED && self.raw.prefers_compression());
        Item { index: stored.get_index_partition(), expires: expires.map(Time::seconds), ..item }
    }

    /// Inserts new items in as few calls as possible, and returns by `deadline`, if there is one. Of several items with
    /// the same key, only the first is attempted.
    pub async fn insert_items<H>(&self, items: Vec<(Item, H)>, deadline: Option<Instant>) -> BatchInsertion<H> {
        let (mut keys, mut distinct, mut handles) = (BTreeSet::new(), Vec::new(), Vec::new());
        for (item, handle) in items {
            let is_first = keys.insert(item.key.clone());
            distinct.extend(is_first.then_some(item));
            handles.push((handle, is_first));
        }
        let insertion = self.raw.insert_items(distinct);
        let insertion = match deadline {
            Some(deadline) => timeout_at(deadline, insertion).await.ok(),
            None => Some(insertion.await),
        };
        let (written, batch_error) =
            insertion.map(|insertion| (insertion.written, insertion.error)).unwrap_or_default();
        if let Some(batch_error) = batch_error {
            // Single writes compensate, so nothing else would reveal a persistent error, such as a denied IAM action.
            self.metrics.increment_counter(Metric::BatchWriteFailures);
            tracing::warn!(
                error = &batch_error as &dyn std::error::Error,
                "a batch of items will be written one by one"
            );
        }
        let mut written = written.into_iter();
        let mut batch = BatchInsertion { written: Vec::new(), unwritten: Vec::new() };
        for (handle, is_first) in handles {
            match is_first && written.next() == Some(true) {
                true => batch.written.push(handle),
                false => batch.unwritten.push(handle),
            }
        }
        batch
    }

    /// Inserts items that consist only of a key, for which an existing item is equivalent.
    pub async fn insert_items_if_absent(&self, items: Vec<Item>) -> Result<()> {
        let items = items.into_iter().map(|item| (item.clone(), item)).collect();
        let unwritten = self.insert_items::<Item>(items, None).await.unwritten;
        try_join_all(unwritten.into_iter().map(|item| self.raw.put_item(item, Expect::Absent))).await?;
        Ok(())
    }

    /// Returns the first `limit` keys in `range` that `parse` accepts, in ascending order.
    pub async fn list_keys<T>(
        &self,
        partition: String,
        mut range: RangeInclusive<String>,
        limit: usize,
        parse: fn(&Key) -> Option<T>,
    ) -> Result<Vec<T>> {
        let mut parsed = Vec::new();
        loop {
            let (partition, page_size) = (partition.clone(), KEY_PAGE_SIZE.min(limit - parsed.len()) as u32);
            let query = Query { partition, range: Some(range.clone()), order: Order::Ascending, limit: page_size };
            let page = self.raw.query_keys(query).await?;
            parsed.extend(page.items.iter().filter_map(parse));
            let Some(last) = page.items.last().filter(|_| page.has_more && parsed.len() < limit) else {
                return Ok(parsed);
            };
            range = get_next_sort_key(last)..=range.end().clone();
        }
    }

    /// Calls `visit` with every item of a small `partition`, reading one page at a time.
    pub async fn for_each_item(&self, partition: String, mut visit: impl FnMut(Item)) -> Result<()> {
        let mut range = None;
        loop {
            let query = Query { partition: partition.clone(), range, order: Order::Ascending, limit: 250 };
            let page = self.raw.query_items(query).await?;
            range = get_next_page_start(&page).map(|start| start..="~".to_owned());
            page.items.into_iter().for_each(&mut visit);
            if range.is_none() {
                return Ok(());
            }
        }
    }

    /// Decodes one item of a multi-item read. An unreadable item is reported and omitted, so that it does not fail the
    /// others.
    pub fn decode_item_or_report<T: Record>(&self, item: Item) -> Option<Stored<T>> {
        let report = |error: &crate::Error| {
            self.metrics.increment_counter(Metric::UnreadableItems);
            tracing::error!(error = error as &dyn std::error::Error, "an item was left out");
        };
        Stored::decode_item(item).inspect_err(report).ok()
    }

    pub fn compute_delivery_expiry(&self, id: DeliveryId) -> Time {
        id.created_at() + self.retention
    }

    pub async fn get_items(&self, keys: Vec<Key>) -> Result<BTreeMap<Key, Item>> {
        Ok(self.raw.get_items(keys).await?.into_iter().map(|item| (item.key.clone(), item)).collect())
    }
}

/// The sort key at which the next page begins, if there is one.
pub(crate) fn get_next_page_start(page: &Page<Item>) -> Option<String> {
    page.items.last().filter(|_| page.has_more).map(|last| get_next_sort_key(&last.key))
}

/// Returns the successor of `key`'s sort key. Sort keys are printable ASCII, so none sorts between the two.
fn get_next_sort_key(key: &Key) -> String {
    format!("{} ", key.sort)
}
