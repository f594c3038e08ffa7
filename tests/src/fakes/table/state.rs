//! The table's items, with a lagging index and lagging TTL deletion.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use taskhook_rules::time::Time;
use taskhook_services::ports::{Item, Key};

#[derive(Default)]
pub struct TableState {
    pub index_lag: Duration,
    pub ttl_lag: Duration,
    now: Time,
    items: BTreeMap<Key, Item>,
    expiries: BTreeSet<(i64, Key)>,
    /// Each entry is an item's key within the index, then within the table.
    index: BTreeSet<(Key, Key)>,
    unindexed: VecDeque<IndexChange>,
}

struct IndexChange {
    made_at: Time,
    removed: Option<(Key, Key)>,
    added: Option<(Key, Key)>,
}

impl TableState {
    /// Applies the TTL deletions and index changes that are due at `now`.
    pub fn advance_to(&mut self, now: Time) {
        self.now = now;
        while let Some((expires, key)) = self.expiries.first()
            && *expires < (now - self.ttl_lag).seconds()
        {
            self.write_item(key.clone(), None);
        }
        while let Some(change) = self.unindexed.pop_front_if(|change| change.made_at + self.index_lag <= now) {
            if let Some(entry) = change.removed {
                self.index.remove(&entry);
            }
            self.index.extend(change.added);
        }
    }

    /// Replaces the item at `key` with `new_item`, or deletes it if `new_item` is `None`.
    pub fn write_item(&mut self, key: Key, new_item: Option<Item>) {
        let old = self.items.remove(&key);
        if let Some(expires) = old.as_ref().and_then(|item| item.expires) {
            self.expiries.remove(&(expires, key.clone()));
        }
        self.expiries.extend(new_item.as_ref().and_then(|item| item.expires).map(|expires| (expires, key.clone())));
        let (removed, added) =
            (old.as_ref().and_then(build_index_entry), new_item.as_ref().and_then(build_index_entry));
        if removed != added {
            self.unindexed.push_back(IndexChange { made_at: self.now, removed, added });
        }
        self.items.extend(new_item.map(|new_item| (key, new_item)));
    }

    pub fn items(&self) -> &BTreeMap<Key, Item> {
        &self.items
    }

    pub fn get_item(&self, key: &Key) -> Option<&Item> {
        self.items.get(key)
    }

    /// Returns the table keys of the items whose index keys are in `low..=high`.
    pub fn scan_index(&self, low: Key, high: Key) -> impl DoubleEndedIterator<Item = &Key> {
        let edge = |partition: &str| Key { partition: partition.into(), sort: String::new() };
        self.index.range((low, edge(""))..=(high, edge("\u{10ffff}"))).map(|(_, key)| key)
    }
}

fn build_index_entry(item: &Item) -> Option<(Key, Key)> {
    Some((Key { partition: item.index.clone()?, sort: item.key.sort.clone() }, item.key.clone()))
}
