//! The statements that write items. Each locks its keys in sorted order, to prevent deadlocks.

use std::collections::HashSet;

use taskhook_services::ports::{Expect, Item, Key, Write};

use super::columns::{self, Columns, UNNEST_ROWS, WRITE_COLUMNS};
use crate::{Database, Error};

/// Inserts the items of `requests`, and returns for each whether it was written. An item whose key exists is not
/// written.
pub async fn insert_items(database: Database, requests: Vec<Vec<Item>>) -> Result<Vec<Vec<bool>>, Error> {
    let mut items: Vec<_> = requests.iter().flatten().collect();
    items.sort_by_key(|item| &item.key);
    let rows = database.query(&build_insert_sql(), &Columns::from_items(items).to_parameters()).await?;
    let written: HashSet<(&str, &str, i64)> = rows.iter().map(|row| (row.get(0), row.get(1), row.get(2))).collect();
    let is_written =
        |item: &Item| written.contains(&(&item.key.partition, &item.key.sort, item.revision.cast_signed()));
    Ok(requests.iter().map(|items| items.iter().map(is_written).collect()).collect())
}

/// Replaces the stored item with `item` if its revision is `expected_revision`, and returns whether it did.
pub async fn replace_item(database: &Database, item: &Item, expected_revision: u64) -> Result<bool, Error> {
    let (columns, expected_revision) = (Columns::from_items([item]), expected_revision.cast_signed());
    let parameters = [columns.to_parameters(), vec![&expected_revision]].concat();
    Ok(!database.query(&build_replacement_sql(), &parameters).await?.is_empty())
}

pub async fn execute_transaction(database: &Database, mut writes: Vec<Write>) -> Result<bool, Error> {
    writes.sort_by(|a, b| a.key().cmp(b.key()));
    let transaction = database.begin_transaction().await?;
    for write in &writes {
        let written_rows = match write {
            Write::Put(item, Expect::Revision(expected_revision)) => {
                let (columns, expected_revision) = (Columns::from_items([item]), expected_revision.cast_signed());
                let parameters = [columns.to_parameters(), vec![&expected_revision]].concat();
                transaction.query(&build_replacement_sql(), &parameters).await?
            }
            Write::Put(item, Expect::Absent) => {
                transaction.query(&build_insert_sql(), &Columns::from_items([item]).to_parameters()).await?
            }
            Write::Delete(key, expected_revision) => {
                let sql = "DELETE FROM taskhook.items WHERE pk = $1 AND sk = $2 AND revision = $3 RETURNING true";
                transaction.query(sql, &[&key.partition, &key.sort, &expected_revision.cast_signed()]).await?
            }
        };
        if written_rows.is_empty() {
            transaction.rollback().await?;
            return Ok(false);
        }
    }
    transaction.commit().await?;
    Ok(true)
}

pub async fn delete_items(database: &Database, mut keys: Vec<Key>) -> Result<(), Error> {
    keys.sort();
    let (partitions, sorts) = columns::split_keys(&keys);
    let sql = "DELETE FROM taskhook.items USING unnest($1::text[], $2::text[]) AS key (part, sort)
               WHERE pk = part AND sk = sort";
    database.query(sql, &[&partitions, &sorts]).await.map(drop)
}

/// `$11` is the expected revision.
fn build_replacement_sql() -> String {
    format!(
        "UPDATE taskhook.items SET ({WRITE_COLUMNS}) = (SELECT * FROM {UNNEST_ROWS})
         WHERE pk = ($1::text[])[1] AND sk = ($2::text[])[1] AND revision = $11 RETURNING true"
    )
}

fn build_insert_sql() -> String {
    format!(
        "INSERT INTO taskhook.items ({WRITE_COLUMNS}) SELECT * FROM {UNNEST_ROWS} ON CONFLICT DO NOTHING RETURNING pk, sk, revision"
    )
}
