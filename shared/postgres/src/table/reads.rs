//! The statements that read items.

use std::collections::{BTreeSet, HashMap};

use taskhook_services::ports::{Item, Key, Order, Page, Query};

use super::columns::{self, READ_COLUMNS};
use crate::{Database, Error};

/// A page ends with the item that reaches this size, which bounds the memory needed to page through a history.
const MAX_PAGE_BYTES: i64 = 1024 * 1024;
const MAX_SORT_KEY: &str = "\u{10ffff}";

pub enum KeySource {
    Table,
    Index,
}

pub async fn get_items(database: Database, requests: Vec<Vec<Key>>) -> Result<Vec<Vec<Item>>, Error> {
    let (partitions, sorts) = columns::split_keys(BTreeSet::from_iter(requests.iter().flatten()));
    let sql = format!(
        "SELECT {READ_COLUMNS} FROM unnest($1::text[], $2::text[]) AS key (pk, sk) JOIN taskhook.items USING (pk, sk)"
    );
    let rows = database.query(&sql, &[&partitions, &sorts]).await?;
    let found: HashMap<_, _> = rows.iter().map(|row| ((row.get::<_, &str>(0), row.get::<_, &str>(1)), row)).collect();
    let item = |key: &Key| found.get(&(key.partition.as_str(), key.sort.as_str())).map(|row| columns::parse_item(row));
    Ok(requests.iter().map(|keys| keys.iter().filter_map(item).collect()).collect())
}

pub async fn query_pages(database: Database, queries: Vec<Query>) -> Result<Vec<Page<Item>>, Error> {
    let mut pages = vec![Page { items: Vec::new(), has_more: false }; queries.len()];
    for order in [Order::Ascending, Order::Descending] {
        let chosen = || (0_i32..).zip(&queries).filter(|(_, query)| query.order == order);
        let (indexes, partitions): (Vec<_>, Vec<_>) = chosen().map(|(index, query)| (index, &query.partition)).unzip();
        if indexes.is_empty() {
            continue;
        }
        let (lows, highs): (Vec<_>, Vec<_>) = chosen().map(|(_, query)| get_sort_key_bounds(query)).unzip();
        let limits: Vec<_> = chosen().map(|(_, query)| i64::from(query.limit)).collect();
        for row in database.query(&build_pages_sql(order), &[&indexes, &partitions, &lows, &highs, &limits]).await? {
            let index = row.get::<_, i32>("place") as usize;
            pages[index].items.push(columns::parse_item(&row));
            pages[index].has_more = row.get("is_full") || pages[index].items.len() == queries[index].limit as usize;
        }
    }
    Ok(pages)
}

pub async fn list_keys(database: &Database, source: KeySource, query: Query) -> Result<Page<Key>, Error> {
    let partition = match source {
        KeySource::Table => "pk",
        KeySource::Index => "ix",
    };
    let sql = format!(
        "SELECT pk, sk FROM taskhook.items WHERE {partition} = $1 AND sk BETWEEN $2 AND $3 ORDER BY sk {} LIMIT $4",
        to_sql_direction(query.order)
    );
    let (low, high) = get_sort_key_bounds(&query);
    let rows = database.query(&sql, &[&query.partition, &low, &high, &i64::from(query.limit)]).await?;
    Ok(Page { has_more: rows.len() == query.limit as usize, items: rows.iter().map(columns::parse_key).collect() })
}

/// Builds the statement that reads one page per query. Each query's rows are in order, since a lateral join runs its
/// subquery once per query.
fn build_pages_sql(order: Order) -> String {
    let direction = to_sql_direction(order);
    format!(
        "SELECT {READ_COLUMNS}, place, bytes_so_far >= {MAX_PAGE_BYTES} AS is_full
         FROM unnest($1::integer[], $2::text[], $3::text[], $4::text[], $5::bigint[]) AS query (place, part, low, high, most),
         LATERAL (
             SELECT {READ_COLUMNS}, bytes, sum(bytes) OVER (ORDER BY sk {direction} ROWS UNBOUNDED PRECEDING) AS bytes_so_far
             FROM taskhook.items,
                  LATERAL (SELECT length(doc) + coalesce(length(payload), 0) + coalesce(length(packed), 0)) AS size (bytes)
             WHERE pk = part AND sk BETWEEN low AND high
             ORDER BY sk {direction} LIMIT most
         ) AS page
         WHERE bytes_so_far - bytes < {MAX_PAGE_BYTES}"
    )
}

fn get_sort_key_bounds(query: &Query) -> (&str, &str) {
    query.range.as_ref().map_or(("", MAX_SORT_KEY), |range| (range.start(), range.end()))
}

fn to_sql_direction(order: Order) -> &'static str {
    match order {
        Order::Ascending => "ASC",
        Order::Descending => "DESC",
    }
}
