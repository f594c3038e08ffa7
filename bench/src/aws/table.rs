//! A fake DynamoDB that supports the requests Taskhook builds, and meters their capacity units.

use std::collections::BTreeMap;

use chrono::Utc;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{as_array_or_empty, as_str_or_empty};
use crate::usage::{Meter, Unit};

const WRITE_UNIT_BYTES: usize = 1024;
const READ_UNIT_BYTES: usize = 4096;
const MAX_PAGE_BYTES: usize = 1024 * 1024;
/// Billed as storage for each item and each index entry, on top of its size.
const OVERHEAD_BYTES: usize = 100;
const MONTH_SECONDS: f64 = 730.0 * 3600.0;
/// The assumed lifetime of items without a TTL: webhooks and queue states, which a delivery barely enlarges.
const MONTHS_WITHOUT_EXPIRY: f64 = 3.0;

/// The partition key, the sort key, and the base table's partition key, which distinguishes index entries with equal
/// sort keys.
type Key = (String, String, String);

pub struct Table {
    meter: Meter,
    items: BTreeMap<Key, Value>,
    index: BTreeMap<Key, Value>,
}

impl Table {
    pub fn new(meter: Meter) -> Self {
        Self { meter, items: BTreeMap::new(), index: BTreeMap::new() }
    }

    /// Implements `PutItem`. If the condition fails, bills a write and returns the error response body.
    pub fn put_item(&mut self, mut request: Value) -> Result<(), Value> {
        let item = request["Item"].take();
        let old = self.items.get(&extract_key(&item, "pk"));
        let is_condition_met = match request["ConditionExpression"].as_str() {
            None => true,
            Some("attribute_not_exists(pk)") => old.is_none(),
            Some("rev = :rev") => old.is_some_and(|old| old["rev"] == request["ExpressionAttributeValues"][":rev"]),
            Some(other) => panic!("the fake DynamoDB does not support the condition {other}"),
        };
        if !is_condition_met {
            self.bill_write(old, Some(&item));
            return Err(json!({ "__type": "ConditionalCheckFailedException", "Item": old }));
        }
        self.write_item(extract_key(&item, "pk"), Some(item));
        Ok(())
    }

    /// Implements `BatchExecuteStatement`. Each statement is an `INSERT` whose parameters are its attribute values, in
    /// order.
    pub fn execute_statements(&mut self, request: &Value) -> Value {
        let mut insert = |statement: &Value| {
            let names = as_str_or_empty(&statement["Statement"]).split('\'').skip(1).step_by(2);
            let item = Value::from_iter(names.zip(as_array_or_empty(&statement["Parameters"]).iter().cloned()));
            match self.put_item(json!({ "Item": item, "ConditionExpression": "attribute_not_exists(pk)" })) {
                Ok(()) => json!({ "TableName": "bench" }),
                Err(_) => json!({ "TableName": "bench", "Error": { "Code": "DuplicateItem" } }),
            }
        };
        json!({ "Responses": Vec::from_iter(as_array_or_empty(&request["Statements"]).iter().map(&mut insert)) })
    }

    /// Implements `TransactWriteItems`, billing each write twice. The benchmark's transactions have no deletes and no
    /// conflicts.
    pub fn transact_write_items(&mut self, request: &Value) {
        for write in as_array_or_empty(&request["TransactItems"]) {
            let item = &write["Put"]["Item"];
            self.bill_write(self.items.get(&extract_key(item, "pk")), Some(item));
            self.put_item(write["Put"].clone()).expect("the put has no conflict");
        }
    }

    pub fn delete_items(&mut self, request: &Value) {
        for deletion in as_array_or_empty(&request["RequestItems"]["bench"]) {
            self.write_item(extract_key(&deletion["DeleteRequest"]["Key"], "pk"), None);
        }
    }

    /// Implements `BatchGetItem`. Read units are rounded up per key, and a missing item costs one unit.
    pub fn get_items(&self, request: &Value) -> Value {
        let keys = as_array_or_empty(&request["RequestItems"]["bench"]["Keys"]);
        let found: Vec<_> =
            keys.iter().map(|requested_key| self.items.get(&extract_key(requested_key, "pk"))).collect();
        self.meter.add(
            Unit::ReadUnits,
            found.iter().map(|item| count_capacity_units(item.map_or(0, compute_item_size), READ_UNIT_BYTES)).sum(),
        );
        json!({ "Responses": { "bench": Vec::from_iter(found.into_iter().flatten()) } })
    }

    pub fn query_items(&self, request: &Value) -> Value {
        let value = |name: &str| request["ExpressionAttributeValues"][name]["S"].as_str();
        let partition = value(":partition").unwrap_or_default();
        let bound = |name, open: &str| (partition.into(), value(name).unwrap_or(open).into(), open.into());
        let source = if request["IndexName"].is_null() { &self.items } else { &self.index };
        let mut matches = source.range(bound(":low", "")..=bound(":high", "\u{10ffff}")).map(|(_, item)| item);
        let limit = request["Limit"].as_u64().unwrap_or(u64::MAX) as usize;
        let mut page = Vec::new();
        let mut bytes = 0;
        while page.len() < limit && bytes < MAX_PAGE_BYTES {
            let next = if request["ScanIndexForward"] == false { matches.next_back() } else { matches.next() };
            let Some(item) = next else { break };
            bytes += compute_item_size(item);
            page.push(item);
        }
        let price = if request["ConsistentRead"] == true { 1.0 } else { 0.5 };
        self.meter.add(Unit::ReadUnits, price * count_capacity_units(bytes, READ_UNIT_BYTES));
        let is_full = page.len() == limit || bytes >= MAX_PAGE_BYTES;
        let last = page.last().filter(|_| is_full).map(|item| json!({ "pk": item["pk"], "sk": item["sk"] }));
        json!({ "Items": page, "LastEvaluatedKey": last })
    }

    /// Multiplies the length of every history and event log by `factor`, much faster than sending events would. Each
    /// copy of a record and its external payload is backdated by a whole number of minutes.
    pub fn multiply_history(&mut self, factor: u32) {
        let is_history = |(partition, sort, _): &&Key| {
            partition.starts_with("D#") || partition.starts_with("E#") || sort.starts_with("payload#")
        };
        for original in self.items.keys().filter(is_history).cloned().collect::<Vec<_>>() {
            let (prefix, id) = original.1.split_at(original.1.len() - uuid::fmt::Hyphenated::LENGTH);
            let id = id.parse::<Uuid>().expect("the key ends in an id").as_u128();
            for minutes in 1..u128::from(factor) {
                let mut copy = self.items[&original].clone();
                copy["sk"]["S"] = json!(format!("{prefix}{}", Uuid::from_u128(id - ((minutes * 60_000) << 80))));
                self.items.insert(extract_key(&copy, "pk"), copy);
            }
        }
    }

    /// Replaces the item at `key` with `new`, or deletes it if `new` is `None`.
    fn write_item(&mut self, key: Key, new: Option<Value>) {
        let old = self.items.remove(&key);
        self.bill_write(old.as_ref(), new.as_ref());
        self.meter.add(Unit::StoredByteMonths, compute_byte_months(new.as_ref()) - compute_byte_months(old.as_ref()));
        self.update_index(old.as_ref().and_then(build_index_entry), new.as_ref().and_then(build_index_entry));
        self.items.extend(new.map(|item| (key, item)));
    }

    fn bill_write(&self, old: Option<&Value>, new: Option<&Value>) {
        self.meter.add(
            Unit::WriteUnits,
            count_capacity_units(
                old.map_or(0, compute_item_size).max(new.map_or(0, compute_item_size)),
                WRITE_UNIT_BYTES,
            ),
        );
    }

    /// Replaces the index entry `old` with `new`. The removal and the insertion are each billed as a write.
    fn update_index(&mut self, old: Option<Value>, new: Option<Value>) {
        if old == new {
            return;
        }
        self.meter.add(
            Unit::WriteUnits,
            old.iter().chain(&new).map(|entry| count_capacity_units(compute_item_size(entry), WRITE_UNIT_BYTES)).sum(),
        );
        if let Some(entry) = old {
            self.index.remove(&extract_key(&entry, "ix"));
        }
        self.index.extend(new.map(|entry| (extract_key(&entry, "ix"), entry)));
    }
}

fn extract_key(item: &Value, partition: &str) -> Key {
    (
        as_str_or_empty(&item[partition]["S"]).into(),
        as_str_or_empty(&item["sk"]["S"]).into(),
        as_str_or_empty(&item["pk"]["S"]).into(),
    )
}

fn build_index_entry(item: &Value) -> Option<Value> {
    item.get("ix").map(|partition| json!({ "ix": partition, "pk": item["pk"], "sk": item["sk"] }))
}

/// Returns the size in bytes of the attribute names and values of `item`.
fn compute_item_size(item: &Value) -> usize {
    item.as_object().into_iter().flatten().map(|(name, value)| name.len() + compute_value_size(value)).sum()
}

/// A number takes one byte per two digits, plus one. A binary value counts its decoded length, not its base64 length.
fn compute_value_size(value: &Value) -> usize {
    match (value["N"].as_str(), value["B"].as_str()) {
        (Some(digits), _) => digits.len().div_ceil(2) + 1,
        (_, Some(base64)) => base64.trim_end_matches('=').len() * 3 / 4,
        _ => as_str_or_empty(&value["S"]).len(),
    }
}

/// Returns the storage, in byte-months, that `item` and its index entry use until they expire.
fn compute_byte_months(item: Option<&Value>) -> f64 {
    let Some(item) = item else { return 0.0 };
    let bytes = compute_item_size(item)
        + OVERHEAD_BYTES
        + build_index_entry(item).map_or(0, |entry| compute_item_size(&entry) + OVERHEAD_BYTES);
    let expiry = as_str_or_empty(&item["ttl"]["N"]).parse::<i64>();
    bytes as f64 * expiry.map_or(MONTHS_WITHOUT_EXPIRY, |at| (at - Utc::now().timestamp()) as f64 / MONTH_SECONDS)
}

fn count_capacity_units(bytes: usize, unit_bytes: usize) -> f64 {
    bytes.div_ceil(unit_bytes).max(1) as f64
}
