//! Scans the table for items that hold a sealed value.

use taskhook_services::ports::Key;

use super::columns;
use crate::{Database, Error};

/// How many rows a statement examines, which bounds its time however few of them match.
const PAGE_SIZE: i64 = 1000;

/// Returns the matching keys of one page, and the page's last key unless the page is empty.
pub async fn scan_sealed_keys(database: &Database, after: Option<Key>) -> Result<(Vec<Key>, Option<Key>), Error> {
    // A sealed value is a JSON string that starts with its format's version.
    let sql = format!(
        r#"SELECT pk, sk, packed IS NOT NULL OR position('"v1.'::bytea IN doc) > 0 FROM taskhook.items
           WHERE (pk, sk) > ($1, $2) ORDER BY pk, sk LIMIT {PAGE_SIZE}"#
    );
    let (partition, sort) = after.map(|key| (key.partition, key.sort)).unwrap_or_default();
    let rows = database.query(&sql, &[&partition, &sort]).await?;
    Ok((rows.iter().filter(|row| row.get(2)).map(columns::parse_key).collect(), rows.last().map(columns::parse_key)))
}
