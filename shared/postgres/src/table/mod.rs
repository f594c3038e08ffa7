//! The table as `taskhook.items`.

mod columns;
mod reads;
mod scan;
mod writes;

use std::collections::BTreeSet;

use async_trait::async_trait;
use taskhook_rules::ids::Scope;
use taskhook_services::keys;
use taskhook_services::ports::{
    Directory, Expect, Insertion, Item, Key, Page, Progress, Put, Query, Table, Unavailable, Write,
};

use self::reads::KeySource;
use crate::Database;
use crate::batcher::Batcher;

/// The table on PostgreSQL. The calls made for every event go through batchers.
pub struct PgTable {
    database: Database,
    gets: Batcher<Vec<Key>, Vec<Item>>,
    queries: Batcher<Query, Page<Item>>,
    insertions: Batcher<Vec<Item>, Vec<bool>>,
}

impl PgTable {
    pub fn new(database: &Database) -> Self {
        Self {
            database: database.clone(),
            gets: Batcher::spawn(database, reads::get_items),
            queries: Batcher::spawn(database, reads::query_pages),
            insertions: Batcher::spawn(database, writes::insert_items),
        }
    }
}

#[async_trait]
impl Table for PgTable {
    fn prefers_compression(&self) -> bool {
        false
    }

    async fn get_items(&self, mut keys: Vec<Key>) -> Result<Vec<Item>, Unavailable> {
        keys.sort();
        keys.dedup();
        keys.iter().try_for_each(check_key)?;
        if keys.is_empty() { Ok(Vec::new()) } else { Ok(self.gets.submit_request(keys).await?) }
    }

    async fn put_item(&self, item: Item, expect: Expect) -> Result<Put, Unavailable> {
        check_key(&item.key)?;
        let (key, revision) = (item.key.clone(), item.revision);
        let is_written = match expect {
            Expect::Absent => self.insertions.submit_request(vec![item]).await?[0],
            Expect::Revision(old) => writes::replace_item(&self.database, &item, old).await?,
        };
        if is_written {
            return Ok(Put::Done);
        }
        Ok(match self.get_items(vec![key]).await?.pop() {
            Some(found) if found.revision == revision => Put::Done,
            found => Put::Conflict(found),
        })
    }

    async fn insert_items(&self, items: Vec<Item>) -> Insertion {
        let count = items.len();
        let insertion = async {
            items.iter().try_for_each(|item| check_key(&item.key))?;
            Ok(if count == 0 { Vec::new() } else { self.insertions.submit_request(items).await? })
        };
        match insertion.await {
            Ok(written) => Insertion { written, error: None },
            Err(error) => Insertion { written: vec![false; count], error: Some(error) },
        }
    }

    async fn transact_writes(&self, writes: Vec<Write>) -> Result<bool, Unavailable> {
        Ok(writes::execute_transaction(&self.database, writes).await?)
    }

    async fn delete_items(&self, keys: Vec<Key>) -> Result<(), Unavailable> {
        if keys.is_empty() { Ok(()) } else { Ok(writes::delete_items(&self.database, keys).await?) }
    }

    async fn query_items(&self, query: Query) -> Result<Page<Item>, Unavailable> {
        check_query(&query)?;
        Ok(self.queries.submit_request(query).await?)
    }

    async fn query_keys(&self, query: Query) -> Result<Page<Key>, Unavailable> {
        check_query(&query)?;
        Ok(reads::list_keys(&self.database, KeySource::Table, query).await?)
    }

    async fn query_index(&self, query: Query) -> Result<Page<Key>, Unavailable> {
        check_query(&query)?;
        Ok(reads::list_keys(&self.database, KeySource::Index, query).await?)
    }
}

#[async_trait]
impl Directory for PgTable {
    async fn list_scopes(&self, index_partition: &str) -> Result<BTreeSet<Scope>, Unavailable> {
        let sql = "SELECT DISTINCT pk FROM taskhook.items WHERE ix = $1";
        let rows = self.database.query(sql, &[&index_partition]).await?;
        Ok(rows.iter().filter_map(|row| keys::parse_scope(row.get(0))).collect())
    }

    /// Release 1 never ran on PostgreSQL, so every webhook is already indexed.
    async fn index_old_webhooks(&self, _: &dyn Progress) -> Result<BTreeSet<Scope>, Unavailable> {
        self.list_scopes(keys::ALL_WEBHOOKS).await
    }

    async fn scan_sealed_items(&self, after: Option<Key>) -> Result<(Vec<Item>, Option<Key>), Unavailable> {
        let (keys, last_key) = scan::scan_sealed_keys(&self.database, after).await?;
        Ok((self.get_items(keys).await?, last_key))
    }
}

fn check_key(key: &Key) -> Result<(), Unavailable> {
    validate_key_parts([&key.partition, &key.sort])
}

fn check_query(Query { partition, range, .. }: &Query) -> Result<(), Unavailable> {
    if range.as_ref().is_some_and(|range| range.is_empty()) {
        return Err(Unavailable::new("a query", "its range is empty"));
    }
    validate_key_parts(range.iter().flat_map(|range| [range.start(), range.end()]).chain([partition]))
}

/// Validates key `parts` up front, since a key that PostgreSQL rejects would fail every caller in the batch.
fn validate_key_parts<'a>(parts: impl IntoIterator<Item = &'a String>) -> Result<(), Unavailable> {
    match parts.into_iter().all(|part| part.len() <= 1024 && !part.contains('\0')) {
        true => Ok(()),
        false => Err(Unavailable::new("using a key", "it is too long, or holds a NUL")),
    }
}
