//! The stored format of a delivery. Field names are short because storage is billed by size.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use taskhook_rules::delivery::redeliveries::{Redeliveries, is_closed};
use taskhook_rules::delivery::{Delivery, HeldReason, Progress, Status};
use taskhook_rules::event::EventName;
use taskhook_rules::ids::{DeliveryId, EventId, JobId, ProjectId, WebhookId};
use taskhook_rules::request::attempt::{Attempt, Outcome};
use taskhook_rules::sealing::Sealed;
use taskhook_rules::time::Time;

use super::outcome::{LegacyOutcome, OutcomeRecord};
use super::{Contents, Record, is_default, record, to_json};
use crate::keys;
use crate::ports::Key;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeliveryRecord {
    pub webhook: WebhookId,
    pub delivery: Delivery,
    pub payload: RecordPayload,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RecordPayload {
    Inline(Arc<str>),
    /// A large payload is stored as a separate item, so that each attempt does not rewrite it.
    External {
        bytes: usize,
    },
    /// The tombstone of an erased event, which is shown and never sent.
    Erased(Arc<str>),
}

/// The item of a payload that is stored outside its delivery record.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct ExternalPayload(pub Arc<str>);

impl RecordPayload {
    pub fn count_bytes(&self) -> usize {
        match self {
            Self::Inline(text) | Self::Erased(text) => text.len(),
            Self::External { bytes } => *bytes,
        }
    }

    /// Returns `None` unless the payload has been erased.
    pub fn get_tombstone(&self) -> Option<Arc<str>> {
        match self {
            Self::Erased(tombstone) => Some(tombstone.clone()),
            _ => None,
        }
    }
}

impl Record for DeliveryRecord {
    const IS_PACKED: bool = true;

    fn to_doc(&self) -> String {
        let apart = if let RecordPayload::External { bytes } = self.payload { Some(bytes) } else { None };
        to_json(&DeliveryDocument {
            id: None,
            external_payload_bytes: apart,
            ..DeliveryDocument::from_delivery(&self.delivery)
        })
    }

    fn from_contents(key: &Key, contents: &Contents) -> Option<Self> {
        let (webhook, id) = keys::parse_delivery(key)?;
        let document: DeliveryDocument = serde_json::from_str(contents.get_known_doc()?).ok()?;
        let payload = match contents.payload.clone().or_else(|| document.legacy_tombstone.clone()) {
            Some(text) if document.erased_at.is_some() => RecordPayload::Erased(text),
            Some(text) => RecordPayload::Inline(text),
            None => RecordPayload::External { bytes: document.external_payload_bytes? },
        };
        Some(Self { webhook, delivery: document.into_delivery(id), payload })
    }

    fn get_payload(&self) -> Option<Arc<str>> {
        match &self.payload {
            RecordPayload::Inline(text) | RecordPayload::Erased(text) => Some(text.clone()),
            RecordPayload::External { .. } => None,
        }
    }

    /// Successes, which are nearly all records, are not indexed. Nor is a queued delivery, which its webhook queue
    /// lists.
    fn get_index_partition(&self) -> Option<String> {
        match self.delivery.status() {
            Status::Succeeded => None,
            Status::Pending if self.delivery.is_in_webhook_queue() => None,
            Status::Failed | Status::Held if is_closed(&self.delivery) => {
                Some(keys::build_closed_index_partition(self.webhook, self.delivery.status()))
            }
            status => Some(keys::build_unfinished_index_partition(self.webhook, status)),
        }
    }
}

impl Record for ExternalPayload {
    const IS_PACKED: bool = true;

    fn to_doc(&self) -> String {
        ().to_doc()
    }

    fn from_contents(_: &Key, contents: &Contents) -> Option<Self> {
        contents.payload.clone().map(Self)
    }

    fn get_payload(&self) -> Option<Arc<str>> {
        Some(self.0.clone())
    }
}

record!(Redeliveries, RedeliveriesRecord);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Redeliveries", transparent)]
struct RedeliveriesRecord(BTreeMap<DeliveryId, Option<DeliveryId>>);

/// Serializes a delivery that is embedded in a job.
pub(crate) fn serialize<S: Serializer>(delivery: &Delivery, serializer: S) -> Result<S::Ok, S::Error> {
    DeliveryDocument::from_delivery(delivery).serialize(serializer)
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Delivery, D::Error> {
    let document = DeliveryDocument::deserialize(deserializer)?;
    let id = document.id.ok_or_else(|| serde::de::Error::missing_field("id"))?;
    Ok(document.into_delivery(id))
}

#[derive(Serialize, Deserialize)]
struct DeliveryDocument {
    /// Omitted in the table, where the id is in the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<DeliveryId>,
    #[serde(rename = "e")]
    event: EventName,
    #[serde(rename = "eid")]
    event_id: EventId,
    #[serde(rename = "s", with = "ProgressRecord")]
    progress: Progress,
    #[serde(rename = "a", default, skip_serializing_if = "Vec::is_empty")]
    attempts: Vec<AttemptRecord>,
    #[serde(rename = "k", skip_serializing_if = "Option::is_none")]
    attempted_by: Option<JobId>,
    #[serde(rename = "of", skip_serializing_if = "Option::is_none")]
    redelivery_of: Option<DeliveryId>,
    #[serde(rename = "as", skip_serializing_if = "Option::is_none")]
    redelivered_as: Option<DeliveryId>,
    /// Omitted if it equals the creation time of `get_first_delivery_id`.
    #[serde(rename = "q", skip_serializing_if = "Option::is_none")]
    queued_at: Option<Time>,
    /// Omitted for a ping, which is always a test.
    #[serde(rename = "test", default, skip_serializing_if = "is_default")]
    is_test: bool,
    #[serde(rename = "run", default, skip_serializing_if = "is_default")]
    is_bulk_redelivery: bool,
    /// The length in bytes of a payload that is stored as a separate item.
    #[serde(rename = "apart", skip_serializing_if = "Option::is_none")]
    external_payload_bytes: Option<usize>,
    #[serde(rename = "proj", skip_serializing_if = "Option::is_none")]
    project: Option<ProjectId>,
    #[serde(rename = "seq", skip_serializing_if = "Option::is_none")]
    sequence: Option<u64>,
    #[serde(rename = "erased", skip_serializing_if = "Option::is_none")]
    erased_at: Option<Time>,
    /// Release 3 stored an erased event's tombstone here, not as the item's payload.
    #[serde(rename = "remains", skip_serializing)]
    legacy_tombstone: Option<Arc<str>>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Progress", rename_all = "snake_case")]
enum ProgressRecord {
    Queued,
    RetryAt(Time),
    #[serde(rename = "turn")]
    AwaitingPermit {
        #[serde(rename = "on")]
        activated_at: Time,
    },
    #[serde(rename = "pull")]
    AwaitingPull,
    Succeeded,
    #[serde(rename = "pulled")]
    AcknowledgedAt(Time),
    Failed,
    Held(HeldReason),
    #[serde(rename = "cancelled")]
    CancelledAt(Time),
}

#[derive(Serialize, Deserialize)]
struct AttemptRecord {
    #[serde(rename = "t")]
    started_at: Time,
    #[serde(rename = "ms")]
    duration_ms: u32,
    #[serde(flatten, with = "OutcomeRecord")]
    outcome: Outcome,
    #[serde(rename = "why", skip_serializing)]
    legacy_outcome: Option<LegacyOutcome>,
    #[serde(rename = "loc", skip_serializing_if = "Option::is_none")]
    location: Option<Sealed<String>>,
    #[serde(rename = "ok", default, skip_serializing_if = "is_default")]
    is_accepted_redirect: bool,
    #[serde(rename = "gone", default, skip_serializing_if = "is_default")]
    found_url_gone: bool,
}

impl DeliveryDocument {
    fn from_delivery(delivery: &Delivery) -> Self {
        let default_queued_at = get_first_delivery_id(delivery.id, delivery.redelivery_of).created_at();
        Self {
            id: Some(delivery.id),
            event: delivery.event.clone(),
            event_id: delivery.event_id,
            progress: delivery.progress,
            attempts: delivery.attempts.iter().cloned().map(Into::into).collect(),
            attempted_by: delivery.attempted_by,
            redelivery_of: delivery.redelivery_of,
            redelivered_as: delivery.redelivered_as,
            queued_at: Some(delivery.queued_at).filter(|time| *time != default_queued_at),
            is_test: delivery.is_test && !delivery.event.is_ping(),
            is_bulk_redelivery: delivery.is_bulk_redelivery,
            external_payload_bytes: None,
            project: delivery.project,
            sequence: delivery.sequence,
            erased_at: delivery.erased_at,
            legacy_tombstone: None,
        }
    }

    fn into_delivery(self, id: DeliveryId) -> Delivery {
        Delivery {
            id,
            is_test: self.is_test || self.event.is_ping(),
            event: self.event,
            event_id: self.event_id,
            queued_at: self.queued_at.unwrap_or(get_first_delivery_id(id, self.redelivery_of).created_at()),
            progress: self.progress,
            attempts: self.attempts.into_iter().map(Into::into).collect(),
            attempted_by: self.attempted_by,
            redelivery_of: self.redelivery_of,
            redelivered_as: self.redelivered_as,
            is_bulk_redelivery: self.is_bulk_redelivery,
            project: self.project,
            sequence: self.sequence,
            erased_at: self.erased_at,
        }
    }
}

/// Returns the earliest delivery of the event that a record references.
fn get_first_delivery_id(id: DeliveryId, redelivery_of: Option<DeliveryId>) -> DeliveryId {
    redelivery_of.unwrap_or(id)
}

impl From<Attempt> for AttemptRecord {
    fn from(attempt: Attempt) -> Self {
        let Attempt { started_at, duration_ms, outcome, location, is_accepted_redirect, is_url_gone: found_url_gone } =
            attempt;
        Self { started_at, duration_ms, outcome, legacy_outcome: None, location, is_accepted_redirect, found_url_gone }
    }
}

impl From<AttemptRecord> for Attempt {
    fn from(document: AttemptRecord) -> Self {
        let AttemptRecord { started_at, duration_ms, location, is_accepted_redirect, found_url_gone, .. } = document;
        let outcome = document.legacy_outcome.map_or(document.outcome, Into::into);
        Self { started_at, duration_ms, outcome, location, is_accepted_redirect, is_url_gone: found_url_gone }
    }
}
