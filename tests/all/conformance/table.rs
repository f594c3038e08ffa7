//! Behaviour required of every `Table`.

use futures_util::future::try_join_all;
use taskhook_services::ports::{Expect, Item, Key, Order, Put, Query, Table, Write};

use super::{Backend, generate_unique_name, wait_until};

const FAR_FUTURE: i64 = 32_000_000_000;

pub async fn item_round_trips_with_all_fields(backend: &impl Backend) {
    let (table, partition) = (backend.table(), generate_unique_name());
    let full = Item {
        version: u8::MAX,
        revision: u64::MAX,
        doc: "\"あ\"\u{0}\\".into(),
        payload: Some("{\r\n\"😀\":9007199254740993}".into()),
        packed: Some(vec![0, 255, 10]),
        index: Some(generate_unique_name()),
        expires: Some(FAR_FUTURE),
        ..build_item(&partition, "full", 0)
    };
    for item in [full, build_item(&partition, "bare", 0)] {
        insert_items(&*table, [item.clone()]).await;
        assert_eq!(table.get_items(vec![item.key.clone()]).await.unwrap(), [item]);
    }
}

pub async fn get_accepts_any_key_count_and_duplicates(backend: &impl Backend) {
    let (table, partition) = (backend.table(), generate_unique_name());
    insert_items(&*table, ["0", "99"].map(|sort| build_item(&partition, sort, 1))).await;
    let mut found = table.get_items((0..150).chain(0..150).map(|n| build_key(&partition, n)).collect()).await.unwrap();
    found.sort_by(|a, b| a.key.cmp(&b.key));
    assert_eq!(found, [build_item(&partition, "0", 1), build_item(&partition, "99", 1)]);
    assert_eq!(table.get_items(vec![]).await.unwrap(), []);
}

pub async fn put_succeeds_only_if_condition_matches(backend: &impl Backend) {
    let (table, partition) = (backend.table(), generate_unique_name());
    // These revisions would compare equal if converted to floating point.
    let [first, second, third] = [0, 1, 2].map(|n| u64::MAX - n);
    let put = async |revision, expect| table.put_item(build_item(&partition, "a", revision), expect).await.unwrap();
    assert_eq!(put(first, Expect::Revision(second)).await, Put::Conflict(None));
    assert_eq!(put(first, Expect::Absent).await, Put::Done);
    assert_eq!(put(second, Expect::Absent).await, Put::Conflict(Some(build_item(&partition, "a", first))));
    assert_eq!(put(second, Expect::Revision(first)).await, Put::Done);
    assert_eq!(put(third, Expect::Revision(first)).await, Put::Conflict(Some(build_item(&partition, "a", second))));
}

pub async fn put_is_idempotent(backend: &impl Backend) {
    let (table, partition) = (backend.table(), generate_unique_name());
    for (revision, expect) in [(1, Expect::Absent), (2, Expect::Revision(1))] {
        for _ in 0..2 {
            assert_eq!(table.put_item(build_item(&partition, "a", revision), expect).await.unwrap(), Put::Done);
        }
    }
}

pub async fn exactly_one_concurrent_put_succeeds(backend: &impl Backend) {
    let (table, partition) = (backend.table(), generate_unique_name());
    let puts =
        try_join_all((0..8).map(|revision| table.put_item(build_item(&partition, "a", revision), Expect::Absent)))
            .await
            .unwrap();
    assert_eq!(puts.iter().filter(|put| **put == Put::Done).count(), 1);
}

pub async fn transaction_is_atomic(backend: &impl Backend) {
    let (table, partition) = (backend.table(), generate_unique_name());
    insert_items(&*table, ["changed", "deleted"].map(|sort| build_item(&partition, sort, 1))).await;
    let valid_writes = vec![
        Write::Put(build_item(&partition, "added", 2), Expect::Absent),
        Write::Put(build_item(&partition, "changed", 2), Expect::Revision(1)),
        Write::Delete(build_key(&partition, "deleted"), 1),
    ];
    let list_items = async || table.query_items(build_partition_query(&partition)).await.unwrap().items;
    for (index, stale) in [
        (0, Write::Put(build_item(&partition, "added", 2), Expect::Revision(1))),
        (1, Write::Put(build_item(&partition, "changed", 2), Expect::Absent)),
        (1, Write::Put(build_item(&partition, "changed", 2), Expect::Revision(7))),
        (2, Write::Delete(build_key(&partition, "deleted"), 7)),
        (2, Write::Delete(build_key(&partition, "missing"), 1)),
    ] {
        let mut writes = valid_writes.clone();
        writes[index] = stale;
        assert!(!table.transact_writes(writes).await.unwrap());
        assert_eq!(list_items().await, ["changed", "deleted"].map(|sort| build_item(&partition, sort, 1)));
    }
    assert!(table.transact_writes(valid_writes).await.unwrap());
    assert_eq!(list_items().await, ["added", "changed"].map(|sort| build_item(&partition, sort, 2)));
}

pub async fn purge_accepts_any_key_count(backend: &impl Backend) {
    let (table, partition) = (backend.table(), generate_unique_name());
    insert_items(&*table, ["0", "59", "kept"].map(|sort| build_item(&partition, sort, 1))).await;
    table.delete_items(vec![]).await.unwrap();
    table.delete_items((0..60).map(|n| build_key(&partition, n)).collect()).await.unwrap();
    assert_eq!(query_sort_keys(&*table, build_partition_query(&partition)).await, ["kept"]);
}

pub async fn query_respects_partition_range_order_and_limit(backend: &impl Backend) {
    let (table, partition) = (backend.table(), generate_unique_name());
    insert_items(&*table, ["b", "Z", "あ", "a", "c"].map(|sort| build_item(&partition, sort, 1))).await;
    insert_items(&*table, [build_item(&format!("{partition}-next"), "a", 1)]).await;
    let build_range_query =
        |low: &str, high: &str| Query { range: Some(low.into()..=high.into()), ..build_partition_query(&partition) };

    assert_eq!(query_sort_keys(&*table, build_partition_query(&partition)).await, ["Z", "a", "b", "c", "あ"]);
    assert_eq!(query_sort_keys(&*table, build_range_query("a", "c")).await, ["a", "b", "c"]);
    assert_eq!(
        query_sort_keys(&*table, Query { order: Order::Descending, limit: 2, ..build_range_query("a", "c") }).await,
        ["c", "b"]
    );
    assert!(table.query_items(Query { limit: 2, ..build_partition_query(&partition) }).await.unwrap().has_more);
    assert!(!table.query_items(build_partition_query(&partition)).await.unwrap().has_more);
    assert!(table.query_items(build_range_query("c", "a")).await.is_err());
}

pub async fn pagination_returns_each_large_item_once(backend: &impl Backend) {
    let (table, partition) = (backend.table(), generate_unique_name());
    insert_items(
        &*table,
        (0..6).map(|n| Item { payload: Some("x".repeat(300_000).into()), ..build_item(&partition, n, 1) }),
    )
    .await;
    let first = table.query_items(build_partition_query(&partition)).await.unwrap();
    assert!(first.has_more && (1..6).contains(&first.items.len()), "a page stops at 1 MB");

    let after = format!("{} ", first.items.last().unwrap().key.sort);
    let rest = table
        .query_items(Query { range: Some(after..="~".into()), ..build_partition_query(&partition) })
        .await
        .unwrap();
    let keys: Vec<_> = first.items.into_iter().chain(rest.items).map(|item| item.key).collect();
    assert_eq!(keys, Vec::from_iter((0..6).map(|n| build_key(&partition, n))));
    table.delete_items(keys).await.unwrap();
}

pub async fn index_reflects_puts_and_deletes(backend: &impl Backend) {
    let (table, partition, index) = (backend.table(), generate_unique_name(), generate_unique_name());
    let build_indexed_item = |sort| Item { index: Some(index.clone()), ..build_item(&partition, sort, 1) };
    let wait_for_index = async |expected: &[&str]| {
        let expected: Vec<_> = expected.iter().map(|sort| build_key(&partition, sort)).collect();
        let newest_first =
            Query { order: Order::Descending, range: Some("a".into()..="d".into()), ..build_partition_query(&index) };
        let is_listed =
            async || (table.query_index(newest_first.clone()).await.unwrap().items == expected).then_some(());
        wait_until("the index", is_listed).await;
    };
    insert_items(
        &*table,
        [
            build_indexed_item("a"),
            build_indexed_item("b"),
            build_item(&partition, "c", 1),
            build_indexed_item("d"),
            build_indexed_item("e"),
        ],
    )
    .await;
    wait_for_index(&["d", "b", "a"]).await;

    table.put_item(build_item(&partition, "a", 2), Expect::Revision(1)).await.unwrap();
    table.delete_items(vec![build_key(&partition, "d")]).await.unwrap();
    wait_for_index(&["b"]).await;
}

pub async fn insert_writes_only_absent_items(backend: &impl Backend) {
    let (table, partition) = (backend.table(), generate_unique_name());
    insert_items(&*table, [build_item(&partition, "03", 1)]).await;
    let new = |n| Item {
        packed: Some(vec![0, 255, n]),
        expires: Some(FAR_FUTURE),
        ..build_item(&partition, format!("{n:02}"), u64::MAX)
    };
    let insertion = table.insert_items((0..30).map(new).collect()).await;
    assert!(insertion.error.is_none(), "{insertion:?}");
    assert_eq!(insertion.written, Vec::from_iter((0..30).map(|n| n != 3)));
    let expected = (0..30).map(|n| if n == 3 { build_item(&partition, "03", 1) } else { new(n) });
    assert_eq!(table.query_items(build_partition_query(&partition)).await.unwrap().items, Vec::from_iter(expected));
    assert!(table.insert_items(Vec::new()).await.written.is_empty());
}

pub fn build_key(partition: &str, sort: impl ToString) -> Key {
    Key { partition: partition.into(), sort: sort.to_string() }
}

pub fn build_item(partition: &str, sort: impl ToString, revision: u64) -> Item {
    Item {
        key: build_key(partition, sort),
        version: 1,
        revision,
        doc: "{}".into(),
        payload: None,
        packed: None,
        index: None,
        expires: None,
    }
}

pub fn build_partition_query(partition: &str) -> Query {
    Query { partition: partition.into(), range: None, order: Order::Ascending, limit: 100 }
}

pub async fn insert_items(table: &dyn Table, items: impl IntoIterator<Item = Item>) {
    for item in items {
        assert_eq!(table.put_item(item, Expect::Absent).await.unwrap(), Put::Done);
    }
}

async fn query_sort_keys(table: &dyn Table, query: Query) -> Vec<String> {
    table.query_items(query).await.unwrap().items.into_iter().map(|item| item.key.sort).collect()
}
