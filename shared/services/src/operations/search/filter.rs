//! Filters delivery records by search criteria, reading as few payloads as possible.

use std::collections::{BTreeMap, BTreeSet};

use taskhook_rules::delivery::search::Criteria;
use taskhook_rules::ids::EventId;
use taskhook_rules::time::Time;

use super::timeline::Timeline;
use crate::Result;
use crate::store::{DeliveryRecord, DeliveryRepository};

/// Payload bytes fetched and searched per batch. Bounds memory use, and how far a page can exceed its timeout.
const BATCH_BYTES: usize = 1024 * 1024;

pub struct RecordFilter<'a> {
    deliveries: &'a DeliveryRepository,
    criteria: &'a Criteria,
    /// Whether each searched payload contains the search text.
    payload_matches: BTreeMap<PayloadId, bool>,
    pub scanned_count: usize,
    pub bytes_searched: usize,
}

/// Identifies a payload. Every delivery of an event has its own copy, so searching one copy covers all. The event id
/// alone is insufficient, because the publisher may reuse an idempotency key for another body.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PayloadId {
    event: EventId,
    queued_at: Time,
    bytes: usize,
}

impl<'a> RecordFilter<'a> {
    pub fn new(deliveries: &'a DeliveryRepository, criteria: &'a Criteria) -> Self {
        Self { deliveries, criteria, payload_matches: BTreeMap::new(), scanned_count: 0, bytes_searched: 0 }
    }

    /// Takes a batch of records from `timeline`, and returns those that match.
    pub async fn filter_next_batch(&mut self, timeline: &mut Timeline<'_>) -> Result<Vec<DeliveryRecord>> {
        let mut records = Vec::new();
        let mut unsearched = BTreeSet::new();
        let batch_end = self.bytes_searched + BATCH_BYTES;
        while self.bytes_searched < batch_end
            && let Some(record) = timeline.pop_newest()
        {
            self.scanned_count += 1;
            if self.check_match(&record).is_none() && unsearched.insert(PayloadId::from_record(&record)) {
                self.bytes_searched += record.payload.count_bytes();
            }
            records.push(record);
        }
        self.search_payloads(&records).await?;
        records.retain(|record| self.check_match(record) == Some(true));
        Ok(records)
    }

    /// Returns whether `record` matches, or `None` if that depends on a payload that has not been searched.
    fn check_match(&self, record: &DeliveryRecord) -> Option<bool> {
        if !self.criteria.matches_metadata(&record.delivery) {
            return Some(false);
        }
        if self.criteria.text.as_ref().is_none_or(|text| text.matches_id(&record.delivery)) {
            return Some(true);
        }
        self.payload_matches.get(&PayloadId::from_record(record)).copied()
    }

    /// Searches one copy of each payload that has no result yet. If that copy is unreadable, tries the next copy.
    async fn search_payloads(&mut self, records: &[DeliveryRecord]) -> Result<()> {
        let Some(text) = &self.criteria.text else { return Ok(()) };
        let mut untried: Vec<_> = records.iter().collect();
        loop {
            untried.retain(|record| self.check_match(record).is_none());
            if untried.is_empty() {
                return Ok(());
            }
            let mut chosen = BTreeSet::new();
            let copies: Vec<_> =
                untried.extract_if(.., |record| chosen.insert(PayloadId::from_record(record))).collect();
            for (record, payload) in copies.iter().zip(self.deliveries.get_display_payloads(&copies).await?) {
                self.payload_matches.extend(payload.map(|payload| {
                    (PayloadId::from_record(record), text.matches_event(record.delivery.event_id, &payload))
                }));
            }
        }
    }
}

impl PayloadId {
    fn from_record(record: &DeliveryRecord) -> Self {
        Self {
            event: record.delivery.event_id,
            queued_at: record.delivery.queued_at,
            bytes: record.payload.count_bytes(),
        }
    }
}
