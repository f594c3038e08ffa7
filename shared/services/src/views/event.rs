//! An event in the log, with what each webhook did with it.

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::value::RawValue;
use taskhook_rules::delivery::{Delivery, HeldReason, Status, WaitingFor};
use taskhook_rules::event::EventName;
use taskhook_rules::ids::{DeliveryId, EventId, LogId, ProjectId, WebhookId};
use taskhook_rules::log::LoggedEvent;
use taskhook_rules::time::Time;
use taskhook_rules::webhook::{SkipReason, Webhook};
use utoipa::ToSchema;

use super::delivery::to_embeddable_json;
use crate::{Error, Result};

#[derive(Serialize, ToSchema)]
pub struct EventPage {
    pub items: Vec<EventView>,
    #[schema(required)]
    pub next_cursor: Option<String>,
    /// How far back the pages so far have searched. On the last page it is `since`, or the start of the log.
    pub searched_to: DateTime<Utc>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = LoggedEvent)]
pub struct EventView {
    id: LogId,
    /// The same as in its deliveries, and in their `webhook-id` header.
    event_id: EventId,
    event: EventName,
    project_id: ProjectId,
    /// When the publisher first queued the event.
    queued_at: DateTime<Utc>,
    /// The publisher's sequence number for the event, if it gave one.
    #[schema(required)]
    sequence: Option<u64>,
    /// The event, with its digits and key order untouched. A field nested over 512 levels deep reads as null here.
    #[schema(value_type = Object)]
    payload: Box<RawValue>,
    /// Once it is erased, `payload` has only `event`, `timestamp` and `project_id`.
    #[schema(required)]
    erased_at: Option<DateTime<Utc>>,
    /// Each webhook that existed when the event was logged and still exists.
    webhooks: Vec<DecisionView>,
    /// Only with `include=deliveries`. For each webhook whose history has the event: a success, or else the newest.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    deliveries: Option<Vec<DeliverySummary>>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Decision)]
struct DecisionView {
    webhook_id: WebhookId,
    /// Why the webhook skipped the event at the time. Null if a delivery was created, including a held delivery.
    #[schema(required)]
    reason: Option<SkipReason>,
    /// A delivery that is not in the history yet is still on a queue.
    #[schema(required)]
    delivery_id: Option<DeliveryId>,
}

/// Each field is as in a delivery.
#[derive(Serialize, ToSchema)]
struct DeliverySummary {
    id: DeliveryId,
    webhook_id: WebhookId,
    status: Status,
    #[schema(required)]
    held_reason: Option<HeldReason>,
    #[schema(required)]
    waiting_for: Option<WaitingFor>,
    #[schema(required)]
    cancelled_at: Option<DateTime<Utc>>,
}

impl EventView {
    /// `webhooks` are the current webhooks of the event's scope.
    pub fn new(event: &LoggedEvent, webhooks: &[Webhook]) -> Result<Self> {
        let decision = |webhook: &Webhook| {
            let (webhook_id, reason) = (webhook.key.id, event.decisions.find_decision(webhook)?.skipped);
            let delivery_id = reason.is_none().then(|| event.derive_delivery_id(webhook_id));
            Some(DecisionView { webhook_id, reason, delivery_id })
        };
        Ok(Self {
            id: event.id,
            event_id: event.event_id,
            event: event.name.clone(),
            project_id: event.project,
            queued_at: event.queued_at.to_utc(),
            sequence: event.sequence,
            payload: to_embeddable_json(&event.payload)
                .map_err(|_| Error::Unreadable(format!("the event {}", event.id)))?,
            erased_at: event.erased_at.map(Time::to_utc),
            webhooks: webhooks.iter().filter_map(decision).collect(),
            deliveries: None,
        })
    }

    pub fn set_deliveries(&mut self, deliveries: &[(WebhookId, Delivery)]) {
        let summary = |(webhook_id, delivery): &(WebhookId, Delivery)| DeliverySummary {
            id: delivery.id,
            webhook_id: *webhook_id,
            status: delivery.status(),
            held_reason: delivery.held_reason(),
            waiting_for: delivery.waiting_for(),
            cancelled_at: delivery.cancelled_at().map(Time::to_utc),
        };
        self.deliveries = Some(deliveries.iter().map(summary).collect());
    }
}
