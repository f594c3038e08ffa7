//! The event log. A scope's log has one entry for each event, with every webhook's decision about it.

mod claim;
mod decisions;

use std::sync::Arc;

pub use self::claim::{Claim, FirstMessage};
pub use self::decisions::{Decision, Decisions, WebhookRef};
use crate::delivery::Delivery;
use crate::delivery::bulk_redelivery::BulkRedelivery;
use crate::event::EventName;
use crate::event::incoming::extract_project_id;
use crate::event::payload::Payload;
use crate::ids::{DeliveryId, EventId, LogId, ProjectId, WebhookId};
use crate::json::{self, Json};
use crate::time::Time;
use crate::webhook::Webhook;

/// The payload fields that remain after an event is erased.
const FIELDS_NEVER_ERASED: [&str; 3] = ["event", "timestamp", "project_id"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoggedEvent {
    /// Its timestamp is when the message was sent to the events queue. The ids of the event's first deliveries have the
    /// same timestamp.
    pub id: LogId,
    pub event_id: EventId,
    pub name: EventName,
    pub project: ProjectId,
    /// When the publisher first queued the event. Earlier than the timestamp of `id` if it was dead-lettered and
    /// redriven.
    pub queued_at: Time,
    pub sequence: Option<u64>,
    pub payload: Arc<str>,
    pub erased_at: Option<Time>,
    pub decisions: Decisions,
}

impl LoggedEvent {
    /// Reconstructs the event from `delivery`, without the webhooks' decisions. Returns `None` for a test delivery.
    pub fn from_delivery(delivery: &Delivery, payload: Arc<str>) -> Option<Self> {
        let project = extract_project_id(&payload)?;
        (!delivery.is_test).then(|| Self {
            id: LogId::from_event(delivery.queued_at, delivery.event_id),
            event_id: delivery.event_id,
            name: delivery.event.clone(),
            project,
            queued_at: delivery.queued_at,
            sequence: delivery.sequence,
            payload,
            erased_at: None,
            decisions: Decisions::default(),
        })
    }

    /// Returns the id of the event's first delivery to `webhook`, if that webhook accepted it.
    pub fn derive_delivery_id(&self, webhook: WebhookId) -> DeliveryId {
        DeliveryId::from_event(self.id.created_at(), self.event_id, webhook)
    }

    /// Builds an unattempted delivery of this event.
    pub fn to_delivery(&self, id: DeliveryId) -> Delivery {
        let base = Delivery::new(id, self.name.clone(), self.event_id);
        Delivery { project: Some(self.project), queued_at: self.queued_at, sequence: self.sequence, ..base }
    }

    /// Also compares `queued_at`, since the publisher may reuse an idempotency key days later, which gives the same
    /// `event_id`.
    pub fn matches_delivery(&self, delivery: &Delivery) -> bool {
        self.event_id == delivery.event_id && self.queued_at == delivery.queued_at
    }

    /// Whether `bulk_redelivery` selects this event, which was not delivered to `webhook` at ingest but matches its
    /// current settings. An earlier bulk redelivery may already have sent it.
    pub fn should_be_replayed(&self, bulk_redelivery: &BulkRedelivery, webhook: &Webhook) -> bool {
        bulk_redelivery.replay.as_ref().is_some_and(|replay| replay.matches_event(&self.name))
            && self.erased_at.is_none()
            && !self.decisions.is_accepted_by(webhook)
            && webhook.settings.find_skip_reason(&self.name, &Payload::new(&self.payload)).is_none()
    }

    pub fn erase(&mut self, now: Time) {
        let fields = Json::from_validated(&self.payload).to_object();
        let kept = FIELDS_NEVER_ERASED.iter().filter_map(|name| Some((name, fields.get(name)?.source())));
        self.payload = json::write_object(kept).into();
        self.erased_at.get_or_insert(now);
    }
}

#[cfg(test)]
impl LoggedEvent {
    pub(crate) fn example(payload: &str) -> Self {
        let event_id = EventId(uuid::Uuid::max());
        Self {
            id: LogId::from_event(Time::default(), event_id),
            event_id,
            name: EventName::parse("task.created").unwrap(),
            project: ProjectId(uuid::Uuid::nil()),
            queued_at: Time::default(),
            sequence: None,
            payload: payload.into(),
            erased_at: None,
            decisions: Decisions::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::DAY;

    #[test]
    fn erase_keeps_required_fields_and_first_erasure_time() {
        let mut event = LoggedEvent::example(r#" {"a":{"event":"x"},"project_id":"p","event":"e","timestamp":"t"}"#);
        event.erase(Time::from_millis(1));
        event.erase(Time::from_millis(2));
        assert_eq!(&*event.payload, r#"{"event":"e","timestamp":"t","project_id":"p"}"#);
        assert_eq!(event.erased_at, Some(Time::from_millis(1)));
    }

    #[test]
    fn reused_idempotency_key_is_different_event() {
        let event = LoggedEvent::example("{}");
        let later = LoggedEvent { queued_at: event.queued_at + 2 * DAY, ..event.clone() };
        let id = DeliveryId::first_at(later.queued_at);
        assert!(event.matches_delivery(&event.to_delivery(id).to_redelivery(id.increment())));
        assert!(!event.matches_delivery(&later.to_delivery(id)));
    }
}
