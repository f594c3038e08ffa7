//! A dead letter: the original message, and the reason why it was dead-lettered.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::Deserialize;
use serde_json::json;
use taskhook_rules::event::incoming::{self, attribute};
use taskhook_rules::time::Time;
use taskhook_services::jobs::Job;
use taskhook_services::ports::{self, Attribute, HiddenMessage, MAX_ATTRIBUTES, Message};
use uuid::Uuid;

use crate::stack::QueueKind;
use crate::terminal;

const PREVIEW_CHARS: usize = 160;

pub struct DeadLetter {
    pub id: String,
    pub receipt_handle: String,
    pub queued_at: Time,
    pub reason: String,
    pub body: String,
    /// The sender's own attributes, without those that were added to explain the failure.
    attributes: BTreeMap<String, Attribute>,
    group: Option<String>,
    kind: QueueKind,
}

impl DeadLetter {
    pub fn from_message(kind: QueueKind, HiddenMessage { id, receipt, sent_at, message }: HiddenMessage) -> Self {
        let Message { mut body, group, mut attributes, .. } = message;
        let mut take_text = |name: &str| Some(attributes.remove(name)?.as_text()?.to_owned());
        let reason = match kind {
            QueueKind::Events | QueueKind::Ordered => {
                take_text("reason").unwrap_or_else(|| format_max_receives_reason("ingest"))
            }
            QueueKind::Deliveries | QueueKind::Slow => {
                take_text("reason").unwrap_or_else(|| format_max_receives_reason("dispatcher"))
            }
            QueueKind::Scheduler => {
                let mut parts = vec!["Scheduler could not queue it".to_owned()];
                parts.extend(["ERROR_CODE", "ERROR_MESSAGE"].into_iter().filter_map(take_text));
                // A schedule has no attributes of its own: all of them are Scheduler's failure details.
                attributes.clear();
                body = extract_schedule_input(body);
                parts.join(": ")
            }
        };
        let group = match kind {
            QueueKind::Events | QueueKind::Ordered => group,
            QueueKind::Deliveries | QueueKind::Slow | QueueKind::Scheduler => {
                Job::decode(&body).ok().map(|job| job.get_message_group())
            }
        };
        // If `ingest` wrote the dead letter, `sent_at` is the time of that write, and the attribute has the original
        // time.
        let original_time =
            attributes.remove(attribute::QUEUED_AT).and_then(|original_time| Time::parse(original_time.as_text()?));
        Self {
            id,
            receipt_handle: receipt,
            queued_at: original_time.unwrap_or(sent_at),
            reason,
            body,
            attributes,
            group,
            kind,
        }
    }

    /// A redriven message is a new one to SQS, so an event has to carry its first message's id and time.
    pub fn to_redrive_message(&self) -> Message {
        let mut attributes = Vec::from_iter(self.attributes.clone());
        if self.should_preserve_queued_at() {
            // A message that SQS dead-letters itself keeps its id. On PostgreSQL, `id` is only the row's number.
            if !self.attributes.contains_key(attribute::MESSAGE_ID) && self.id.parse::<Uuid>().is_ok() {
                attributes.push((attribute::MESSAGE_ID.to_owned(), Attribute::from_text(&self.id)));
            }
            attributes.push((attribute::QUEUED_AT.to_owned(), Attribute::from_text(self.queued_at.to_string())));
        }
        attributes.sort_by_key(|(name, _)| !attribute::RESERVED.contains(&name.as_str()));
        let attributes = attributes.into_iter().take(MAX_ATTRIBUTES).collect();
        let deduplication_id = (self.kind == QueueKind::Ordered).then(|| self.id.clone());
        Message { body: self.body.clone(), group: self.group.clone(), deduplication_id, attributes, delay_seconds: 0 }
    }

    /// Returns a hash that stays the same if the message is redriven and dead-lettered again.
    pub fn compute_fingerprint(&self) -> u64 {
        let time = self.should_preserve_queued_at().then(|| self.queued_at.millis());
        BuildHasherDefault::<DefaultHasher>::default().hash_one((&self.group, &self.body, time))
    }

    /// Whether a redrive adds the enqueue time. With an oversized body, that attribute could exceed SQS's size limit.
    fn should_preserve_queued_at(&self) -> bool {
        self.kind.is_from_publisher() && self.body.len() <= incoming::MAX_BYTES
    }

    pub fn as_dead_letter(&self) -> ports::DeadLetter<'_> {
        ports::DeadLetter { is_job: !self.kind.is_from_publisher(), body: &self.body, attributes: &self.attributes }
    }

    pub fn to_text(&self) -> String {
        let words = self.body.split_whitespace().collect::<Vec<_>>().join(" ");
        let preview = match words.char_indices().nth(PREVIEW_CHARS) {
            Some((end, _)) => format!("{}…", &words[..end]),
            None => words,
        };
        let preview = terminal::escape_line(&preview);
        let reason = terminal::escape_line(&self.reason);
        format!("  {}  {}\n    reason: {reason}\n    body:   {preview}", self.id, self.queued_at)
    }

    pub fn to_json(&self) -> String {
        let dead_letter = json!({
            "queue": self.kind.to_string(),
            "id": self.id,
            "queued_at": self.queued_at.to_string(),
            "reason": self.reason,
            "body": self.body,
        });
        dead_letter.to_string()
    }
}

/// Returns the reason to show when SQS's redrive policy moved the message, since SQS records none.
fn format_max_receives_reason(function: &str) -> String {
    format!("the {function} function failed on it too many times; its log has the cause")
}

/// Returns the schedule's input from `body`, which may be the whole `SendMessage` request that Scheduler attempted.
fn extract_schedule_input(body: String) -> String {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct SendMessage {
        message_body: String,
    }

    serde_json::from_str(&body).map_or(body, |request: SendMessage| request.message_body)
}
