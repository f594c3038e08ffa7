//! An event's entry in the log, and the claim on its idempotency key.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use taskhook_rules::event::EventName;
use taskhook_rules::ids::{EventId, LogId, ProjectId};
use taskhook_rules::log::{Claim, Decision, Decisions, FirstMessage, LoggedEvent, WebhookRef};
use taskhook_rules::time::Time;
use taskhook_rules::webhook::SkipReason;

use super::{Contents, Record, to_json};
use crate::ports::Key;

#[derive(Serialize, Deserialize)]
struct LoggedEventRecord {
    #[serde(rename = "e")]
    name: EventName,
    #[serde(rename = "eid")]
    event_id: EventId,
    #[serde(rename = "p")]
    project: ProjectId,
    /// Omitted if it equals the timestamp in the id.
    #[serde(rename = "q", skip_serializing_if = "Option::is_none")]
    queued_at: Option<Time>,
    #[serde(rename = "seq", skip_serializing_if = "Option::is_none")]
    sequence: Option<u64>,
    #[serde(rename = "erased", skip_serializing_if = "Option::is_none")]
    erased_at: Option<Time>,
    #[serde(rename = "w")]
    decisions: DecisionsRecord,
}

/// Each webhook's slot and time of creation, and why it skipped the event.
#[derive(Serialize, Deserialize)]
struct DecisionsRecord(Vec<(u16, Time, Option<SkipReason>)>);

#[derive(Serialize, Deserialize)]
struct ClaimRecord {
    message_id: String,
    queued_at: Time,
    claimed_at: Time,
    fanned_out: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    first: Option<FirstMessageRecord>,
}

#[derive(Serialize, Deserialize)]
struct FirstMessageRecord {
    digest: u64,
    #[serde(rename = "q")]
    queued_at: Time,
    #[serde(rename = "seq", skip_serializing_if = "Option::is_none")]
    sequence: Option<u64>,
    #[serde(rename = "w")]
    decisions: DecisionsRecord,
}

impl Record for LoggedEvent {
    const IS_PACKED: bool = true;

    fn to_doc(&self) -> String {
        to_json(&LoggedEventRecord {
            name: self.name.clone(),
            event_id: self.event_id,
            project: self.project,
            queued_at: Some(self.queued_at).filter(|time| *time != self.id.created_at()),
            sequence: self.sequence,
            erased_at: self.erased_at,
            decisions: (&self.decisions).into(),
        })
    }

    fn from_contents(key: &Key, contents: &Contents) -> Option<Self> {
        let id: LogId = key.sort.parse().ok()?;
        let record: LoggedEventRecord = serde_json::from_str(contents.get_known_doc()?).ok()?;
        Some(Self {
            id,
            event_id: record.event_id,
            name: record.name,
            project: record.project,
            queued_at: record.queued_at.unwrap_or(id.created_at()),
            sequence: record.sequence,
            payload: contents.payload.clone()?,
            erased_at: record.erased_at,
            decisions: record.decisions.into(),
        })
    }

    fn get_payload(&self) -> Option<Arc<str>> {
        Some(self.payload.clone())
    }
}

impl Record for Claim {
    fn to_doc(&self) -> String {
        let first = self.first.as_ref().map(|first| FirstMessageRecord {
            digest: first.body_digest,
            queued_at: first.queued_at,
            sequence: first.sequence,
            decisions: (&first.decisions).into(),
        });
        to_json(&ClaimRecord {
            message_id: self.message_id.clone(),
            queued_at: self.sent_at,
            claimed_at: self.claimed_at,
            fanned_out: self.is_done,
            first,
        })
    }

    fn from_contents(_: &Key, contents: &Contents) -> Option<Self> {
        let record: ClaimRecord = serde_json::from_str(contents.get_known_doc()?).ok()?;
        let first = record.first.map(|first| FirstMessage {
            body_digest: first.digest,
            queued_at: first.queued_at,
            sequence: first.sequence,
            decisions: first.decisions.into(),
        });
        Some(Self {
            message_id: record.message_id,
            sent_at: record.queued_at,
            claimed_at: record.claimed_at,
            is_done: record.fanned_out,
            first,
        })
    }
}

impl From<&Decisions> for DecisionsRecord {
    fn from(decisions: &Decisions) -> Self {
        Self(decisions.0.iter().map(|entry| (entry.webhook.slot, entry.webhook.created_at, entry.skipped)).collect())
    }
}

impl From<DecisionsRecord> for Decisions {
    fn from(record: DecisionsRecord) -> Self {
        let decision = |(slot, created_at, skipped)| Decision { webhook: WebhookRef { slot, created_at }, skipped };
        Self(record.0.into_iter().map(decision).collect())
    }
}
