//! An in-memory fake of DynamoDB.

mod limits;
mod state;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use taskhook_services::ports::{Expect, Insertion, Item, Key, Page, Put, Query, System, Table, Unavailable, Write};

use super::require_valid_request;
pub use limits::compute_item_size;
use limits::{build_page, check_item, check_key, get_key_bounds};
use state::TableState;

pub struct MemoryTable {
    system: Arc<dyn System>,
    state: Mutex<TableState>,
}

impl MemoryTable {
    /// Creates an empty table with no index lag and no TTL lag.
    pub fn new(system: Arc<dyn System>) -> Self {
        Self { system, state: Mutex::default() }
    }

    /// Sets the delay before a write appears in the index.
    pub fn set_index_lag(&self, lag: Duration) {
        self.lock_state().index_lag = lag;
    }

    /// Sets the delay before an expired item is deleted.
    pub fn set_ttl_lag(&self, lag: Duration) {
        self.lock_state().ttl_lag = lag;
    }

    pub fn get_item(&self, key: &Key) -> Option<Item> {
        self.lock_state().get_item(key).cloned()
    }

    /// Returns every item, in key order.
    pub fn list_items(&self) -> Vec<Item> {
        self.lock_state().items().values().cloned().collect()
    }

    pub fn list_keys(&self) -> Vec<Key> {
        self.lock_state().items().keys().cloned().collect()
    }

    fn lock_state(&self) -> MutexGuard<'_, TableState> {
        let mut state = self.state.lock().unwrap();
        state.advance_to(self.system.now());
        state
    }
}

#[async_trait]
impl Table for MemoryTable {
    async fn get_items(&self, keys: Vec<Key>) -> Result<Vec<Item>, Unavailable> {
        keys.iter().try_for_each(|key| check_key("BatchGetItem", key))?;
        let state = self.lock_state();
        // Returns descending order, to detect a caller that depends on the order.
        Ok(BTreeSet::from_iter(keys).iter().rev().filter_map(|key| state.get_item(key)).cloned().collect())
    }

    async fn put_item(&self, item: Item, expect: Expect) -> Result<Put, Unavailable> {
        check_item(&item)?;
        let mut state = self.lock_state();
        let found = state.get_item(&item.key);
        if is_as_expected(found, expect) {
            state.write_item(item.key.clone(), Some(item));
        } else if found.is_none_or(|found| found.revision != item.revision) {
            return Ok(Put::Conflict(found.cloned()));
        }
        Ok(Put::Done)
    }

    async fn insert_items(&self, items: Vec<Item>) -> Insertion {
        let mut written = Vec::new();
        for item in items {
            written.push(matches!(self.put_item(item, Expect::Absent).await, Ok(Put::Done)));
        }
        Insertion { written, error: None }
    }

    async fn transact_writes(&self, writes: Vec<Write>) -> Result<bool, Unavailable> {
        const OPERATION: &str = "TransactWriteItems";
        require_valid_request((1..=100).contains(&writes.len()), OPERATION, "a transaction has 1 to 100 writes")?;
        let keys = BTreeSet::from_iter(writes.iter().map(Write::key));
        require_valid_request(keys.len() == writes.len(), OPERATION, "no key is repeated")?;
        let mut state = self.lock_state();
        let mut is_all_as_expected = true;
        for write in &writes {
            let expect = match write {
                Write::Put(item, expect) => check_item(item).map(|()| *expect)?,
                Write::Delete(key, revision) => check_key(OPERATION, key).map(|()| Expect::Revision(*revision))?,
            };
            is_all_as_expected &= is_as_expected(state.get_item(write.key()), expect);
        }
        if !is_all_as_expected {
            return Ok(false);
        }
        for write in writes {
            match write {
                Write::Put(item, _) => state.write_item(item.key.clone(), Some(item)),
                Write::Delete(key, _) => state.write_item(key, None),
            }
        }
        Ok(true)
    }

    async fn delete_items(&self, keys: Vec<Key>) -> Result<(), Unavailable> {
        keys.iter().try_for_each(|key| check_key("BatchWriteItem", key))?;
        require_valid_request(BTreeSet::from_iter(&keys).len() == keys.len(), "BatchWriteItem", "no key is repeated")?;
        let mut state = self.lock_state();
        for key in keys {
            state.write_item(key, None);
        }
        Ok(())
    }

    async fn query_items(&self, query: Query) -> Result<Page<Item>, Unavailable> {
        let (low, high) = get_key_bounds(&query)?;
        let state = self.lock_state();
        let items = state.items().range(low..=high).map(|(_, item)| item);
        Ok(build_page(&query, items.map(|item| (item.clone(), compute_item_size(item)))))
    }

    async fn query_keys(&self, query: Query) -> Result<Page<Key>, Unavailable> {
        let (low, high) = get_key_bounds(&query)?;
        let state = self.lock_state();
        // The 1 MiB page limit counts whole items, regardless of the projection.
        Ok(build_page(
            &query,
            state.items().range(low..=high).map(|(key, item)| (key.clone(), compute_item_size(item))),
        ))
    }

    async fn query_index(&self, query: Query) -> Result<Page<Key>, Unavailable> {
        let (low, high) = get_key_bounds(&query)?;
        let entry = |key: &Key| (key.clone(), query.partition.len() + key.partition.len() + key.sort.len());
        Ok(build_page(&query, self.lock_state().scan_index(low, high).map(entry)))
    }
}

fn is_as_expected(found: Option<&Item>, expect: Expect) -> bool {
    found.map_or(Expect::Absent, |found| Expect::Revision(found.revision)) == expect
}
