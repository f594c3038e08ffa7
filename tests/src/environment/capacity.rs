//! DynamoDB's throughput: the write limit of each partition, and the capacity consumed.

use std::collections::BTreeMap;

use taskhook_rules::time::Time;
use taskhook_services::ports::Item;

use crate::fakes::compute_item_size;

const WRITE_UNITS_PER_SECOND: u64 = 1000;
const WRITE_UNIT_BYTES: usize = 1024;

#[derive(Default)]
pub struct Capacity {
    /// Every write before this time is throttled, regardless of size.
    pub writes_throttled_until: Time,
    /// Every read before this time is throttled.
    pub reads_throttled_until: Time,
    /// The write units billed so far, including index entries and failed conditions.
    pub write_units: u64,
    /// The number of whole items read. Keys-only queries are not counted.
    pub items_read: usize,
    pub throttled_calls: usize,
    partitions: BTreeMap<String, TokenBucket>,
}

/// A token bucket that holds one second of write units, and refills at a constant rate.
#[derive(Default)]
struct TokenBucket {
    units: u64,
    filled_at: Time,
}

impl Capacity {
    /// Returns whether a read at `now` is allowed, and counts the read if it is throttled.
    pub(super) fn admit_read(&mut self, now: Time) -> bool {
        let is_admitted = now >= self.reads_throttled_until;
        self.throttled_calls += usize::from(!is_admitted);
        is_admitted
    }

    /// Returns whether a write of `units` to `partition` is allowed at `now`, and bills the write if so.
    pub(super) fn admit_write(&mut self, partition: &str, units: u64, now: Time) -> bool {
        let bucket = self.partitions.entry(partition.into()).or_default();
        let refill = now.duration_since(bucket.filled_at).as_millis() as u64 * WRITE_UNITS_PER_SECOND / 1000;
        bucket.units = WRITE_UNITS_PER_SECOND.min(bucket.units + refill);
        bucket.filled_at = now;
        if now < self.writes_throttled_until || bucket.units < units {
            self.throttled_calls += 1;
            return false;
        }
        bucket.units -= units;
        self.write_units += units;
        true
    }

    /// Bills the removal of the index entry of `old`, and the insertion of the index entry of `new`, if they differ.
    pub(super) fn bill_index(&mut self, old: Option<&Item>, new: Option<&Item>) {
        let removed = old.and_then(|item| item.index.as_ref());
        let added = new.and_then(|item| item.index.as_ref());
        if removed != added {
            self.write_units += u64::from(removed.is_some()) + u64::from(added.is_some());
        }
    }
}

/// Returns the cost of a write: one unit per KB, rounded up, of the larger of `old` and `new`.
pub fn compute_write_units(old: Option<&Item>, new: Option<&Item>) -> u64 {
    let bytes = old.into_iter().chain(new).map(compute_item_size).max().unwrap_or(1);
    bytes.div_ceil(WRITE_UNIT_BYTES) as u64
}
