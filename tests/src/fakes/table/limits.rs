//! DynamoDB's limits on keys, items and pages.

use taskhook_services::ports::{Item, Key, Order, Page, Query, Unavailable};

use crate::fakes::require_valid_request;

const MAX_PARTITION_BYTES: usize = 2048;
const MAX_SORT_BYTES: usize = 1024;
const MAX_ITEM_BYTES: usize = 400 * 1024;
const MAX_PAGE_BYTES: usize = 1024 * 1024;

pub fn check_key(operation: &'static str, key: &Key) -> Result<(), Unavailable> {
    let fits =
        (1..=MAX_PARTITION_BYTES).contains(&key.partition.len()) && (1..=MAX_SORT_BYTES).contains(&key.sort.len());
    require_valid_request(fits, operation, "a partition key is 1 to 2,048 bytes, and a sort key 1 to 1,024")
}

pub fn check_item(item: &Item) -> Result<(), Unavailable> {
    check_key("PutItem", &item.key)?;
    require_valid_request(item.index.as_deref() != Some(""), "PutItem", "an index key is not empty")?;
    require_valid_request(compute_item_size(item) <= MAX_ITEM_BYTES, "PutItem", "an item is at most 400 KB")
}

/// Validates `query`, and returns the lowest and highest keys that it can match.
pub fn get_key_bounds(query: &Query) -> Result<(Key, Key), Unavailable> {
    let whole = || ("\0".into(), "\u{10ffff}".repeat(4));
    let (low, high) = query.range.clone().map_or_else(whole, |range| range.into_inner());
    let [low, high] = [low, high].map(|sort| Key { partition: query.partition.clone(), sort });
    check_key("Query", &low)?;
    check_key("Query", &high)?;
    require_valid_request(low <= high, "Query", "the lower bound is not above the upper")?;
    require_valid_request(query.limit > 0, "Query", "the limit is at least 1")?;
    Ok((low, high))
}

/// Builds one page from `matches`, which yields each item with its stored size. As in DynamoDB, a full page sets `more`
/// without checking for further items.
pub fn build_page<T>(query: &Query, mut matches: impl DoubleEndedIterator<Item = (T, usize)>) -> Page<T> {
    let (mut items, mut bytes) = (Vec::new(), 0);
    while items.len() < query.limit as usize && bytes < MAX_PAGE_BYTES {
        let next = if query.order == Order::Ascending { matches.next() } else { matches.next_back() };
        let Some((item, size)) = next else { return Page { items, has_more: false } };
        items.push(item);
        bytes += size;
    }
    Page { items, has_more: true }
}

/// Returns the size of the attribute names and values of `item`, in bytes. A number takes one byte per two digits, plus
/// one.
pub fn compute_item_size(item: &Item) -> usize {
    let number = |value: u64| (value.checked_ilog10().unwrap_or(0) as usize + 1).div_ceil(2) + 1;
    let attributes = [
        ("pk", Some(item.key.partition.len())),
        ("sk", Some(item.key.sort.len())),
        ("v", Some(number(item.version.into()))),
        ("rev", Some(number(item.revision))),
        ("doc", Some(item.doc.len()).filter(|bytes| *bytes > 0)),
        ("z", item.packed.as_ref().map(Vec::len)),
        ("payload", item.payload.as_deref().map(str::len)),
        ("ix", item.index.as_deref().map(str::len)),
        ("ttl", item.expires.map(|expires| number(expires.unsigned_abs()))),
    ];
    attributes.into_iter().filter_map(|(name, bytes)| Some(name.len() + bytes?)).sum()
}
