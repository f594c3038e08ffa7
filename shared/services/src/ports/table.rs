//! A sorted key-value table with compare-and-swap and one sparse index.

use std::ops::RangeInclusive;
use std::sync::Arc;

use async_trait::async_trait;

use super::Unavailable;

/// Table reads are strongly consistent; index reads may lag. Expired items may remain for days.
#[async_trait]
pub trait Table: Send + Sync {
    /// Whether large items should be compressed, which is worthwhile where each kilobyte written is billed.
    fn prefers_compression(&self) -> bool {
        true
    }

    /// Returns the existing items, without duplicates and in any order. `keys` may have any length and contain
    /// duplicates.
    async fn get_items(&self, keys: Vec<Key>) -> Result<Vec<Item>, Unavailable>;

    /// Writes `item` if `expect` holds. Returns `Done` if the stored revision is already that of `item`, which means
    /// that an earlier try of this request succeeded.
    async fn put_item(&self, item: Item, expect: Expect) -> Result<Put, Unavailable>;

    /// Inserts any number of distinct items that are expected to be absent, in as few calls as possible. For an item
    /// that was not written, `put_item` reveals the conflict.
    async fn insert_items(&self, items: Vec<Item>) -> Insertion;

    /// Atomically applies 1 to 100 `writes` to distinct items. Returns `false` if any item is not as expected or is
    /// being written concurrently.
    async fn transact_writes(&self, writes: Vec<Write>) -> Result<bool, Unavailable>;

    /// Unconditionally deletes any number of distinct `keys`.
    async fn delete_items(&self, keys: Vec<Key>) -> Result<(), Unavailable>;

    async fn query_items(&self, query: Query) -> Result<Page<Item>, Unavailable>;

    /// Like `query_items`, but fetches only the keys.
    async fn query_keys(&self, query: Query) -> Result<Page<Key>, Unavailable>;

    /// The keys of the items whose `index` is the query's partition.
    async fn query_index(&self, query: Query) -> Result<Page<Key>, Unavailable>;
}

#[derive(Debug, Default)]
pub struct Insertion {
    /// For each item in order, whether it is known to have been written.
    pub written: Vec<bool>,
    /// The last error, other than an already existing item or throttling.
    pub error: Option<Unavailable>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub partition: String,
    pub sort: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub key: Key,
    /// The encoding version, which determines how the record is stored in `doc`, `payload` and `packed`.
    pub version: u8,
    /// Random, and regenerated on each write.
    pub revision: u64,
    /// The record's JSON, or empty if absent.
    pub doc: String,
    pub payload: Option<Arc<str>>,
    pub packed: Option<Vec<u8>>,
    /// The index partition that lists this item, if any.
    pub index: Option<String>,
    /// Epoch seconds, for TTL.
    pub expires: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    Absent,
    Revision(u64),
}

/// One part of a transaction.
#[derive(Clone, Debug)]
pub enum Write {
    Put(Item, Expect),
    /// The item must exist with this revision.
    Delete(Key, u64),
}

impl Write {
    pub fn key(&self) -> &Key {
        match self {
            Self::Put(item, _) => &item.key,
            Self::Delete(key, _) => key,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Put {
    Done,
    /// The item that is currently stored, if any.
    Conflict(Option<Item>),
}

#[derive(Clone, Debug)]
pub struct Query {
    pub partition: String,
    /// Bounds on the sort key; never empty.
    pub range: Option<RangeInclusive<String>>,
    pub order: Order,
    pub limit: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Ascending,
    Descending,
}

/// A page may end before its limit, at 1 MB. It is not empty if `has_more` is set, though the next page may be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub has_more: bool,
}
