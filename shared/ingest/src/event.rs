//! An event parsed from a queue message.

use std::sync::Arc;

use taskhook_rules::event::EventName;
use taskhook_rules::event::incoming::{self, InvalidMessage, attribute};
use taskhook_rules::ids::{EventId, LogId, ProjectId, TenantId};
use taskhook_rules::log::{Decisions, LoggedEvent};
use taskhook_rules::time::Time;
use taskhook_services::batch::ReceivedMessage;
use taskhook_services::ports::Attribute;

use crate::MessageHandle;

pub struct Event {
    pub message: MessageHandle,
    pub id: EventId,
    pub name: EventName,
    pub project: ProjectId,
    /// The `tenant_id` attribute, which the publisher may omit.
    pub tenant: Option<TenantId>,
    pub payload: Arc<str>,
    pub has_key: bool,
    /// When the publisher first enqueued the event.
    pub queued_at: Time,
    /// When this message was queued, which is later after a redrive.
    sent_at: Time,
    sequence: Option<u64>,
}

impl Event {
    pub fn new(message: &MessageHandle, name: EventName, project: ProjectId) -> Result<Self, InvalidMessage> {
        let record = &message.record;
        let key = |raw_key: &Attribute| {
            incoming::validate_idempotency_key(raw_key.as_text().unwrap_or_default()).map(str::to_owned)
        };
        let key = record.attributes.get(attribute::IDEMPOTENCY_KEY).map(key).transpose()?;
        let id = match &key {
            Some(key) => EventId::from_idempotency_key(project, name.as_str(), key),
            None => EventId::from_message_id(project, get_first_message_id(record)),
        };
        let sequence_attribute = record.attributes.get(attribute::SEQUENCE);
        let sequence = sequence_attribute.and_then(Attribute::as_text).and_then(incoming::parse_sequence);
        if sequence_attribute.is_some() && sequence.is_none() {
            tracing::warn!(project_id = %project, event_id = %id, "`sequence` was ignored: it must be from 0 to 2^53");
        }
        let tenant_attribute = record.attributes.get(attribute::TENANT_ID);
        let tenant = tenant_attribute.and_then(Attribute::as_text).and_then(|text| text.trim().parse().ok());
        if tenant_attribute.is_some() && tenant.is_none() {
            tracing::warn!(project_id = %project, event_id = %id, "`tenant_id` was ignored: it must be a UUID");
        }
        Ok(Self {
            message: message.clone(),
            id,
            name,
            project,
            tenant,
            payload: record.body.as_str().into(),
            has_key: key.is_some(),
            queued_at: get_first_queued_at(record),
            sent_at: record.queued_at,
            sequence,
        })
    }

    /// The id of the event's log entry, unless another message has already claimed its idempotency key.
    pub fn derive_log_id(&self) -> LogId {
        LogId::from_event(self.sent_at, self.id)
    }

    pub fn to_logged_event(&self, decisions: Decisions) -> LoggedEvent {
        LoggedEvent {
            id: self.derive_log_id(),
            event_id: self.id,
            name: self.name.clone(),
            project: self.project,
            queued_at: self.queued_at,
            sequence: self.sequence,
            payload: self.payload.clone(),
            erased_at: None,
            decisions,
        }
    }

    pub fn create_span(&self) -> tracing::Span {
        tracing::info_span!("event", project_id = %self.project, event_id = %self.id)
    }
}

/// Returns when the message was first enqueued. A dead letter stores this time in an attribute, because a redrive
/// resets the queue's timestamp.
pub fn get_first_queued_at(record: &ReceivedMessage) -> Time {
    let recorded = record.attributes.get(attribute::QUEUED_AT).and_then(Attribute::as_text).and_then(Time::parse);
    recorded.map_or(record.queued_at, |recorded| recorded.min(record.queued_at))
}

/// A dead letter keeps this id in an attribute, since a redriven message gets a new one.
pub fn get_first_message_id(record: &ReceivedMessage) -> &str {
    record.attributes.get(attribute::MESSAGE_ID).and_then(Attribute::as_text).unwrap_or(&record.message_id)
}
