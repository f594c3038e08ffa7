//! A delivery, with its attempts and its payload.

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::value::RawValue;
use taskhook_rules::delivery::{Delivery, HeldReason, Status, WaitingFor};
use taskhook_rules::event::EventName;
use taskhook_rules::event::incoming::extract_project_id;
use taskhook_rules::ids::{DeliveryId, EventId, ProjectId, WebhookId};
use taskhook_rules::json::{self, Json};
use taskhook_rules::locale::Locale;
use taskhook_rules::request::attempt::{Attempt, ErrorCode, Outcome, TransportError};
use taskhook_rules::request::explain;
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::time::Time;
use utoipa::ToSchema;

use crate::{Error, Result};

#[derive(Serialize, ToSchema)]
pub struct DeliveryPage {
    pub items: Vec<DeliveryView>,
    #[schema(required)]
    pub next_cursor: Option<String>,
    /// How far back the pages so far have searched. On the last page it is `since`, or the start of the history.
    pub searched_to: DateTime<Utc>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Delivery)]
pub struct DeliveryView {
    id: DeliveryId,
    webhook_id: WebhookId,
    /// The event's project. Null for a test of a tenant's own webhook.
    #[schema(required)]
    project_id: Option<ProjectId>,
    event: EventName,
    /// The same for every delivery of one event.
    event_id: EventId,
    /// The publisher's sequence number for the event, if it gave one.
    #[schema(required)]
    sequence: Option<u64>,
    /// Whether it was sent as a test, or is a redelivery of a test.
    is_test: bool,
    /// Whether a recovery or a replay created it.
    is_from_run: bool,
    status: Status,
    #[schema(required)]
    held_reason: Option<HeldReason>,
    /// What a pending delivery waits for; null if it is queued or being sent.
    #[schema(required)]
    waiting_for: Option<WaitingFor>,
    /// The latest attempt's number; 1 before the first attempt.
    attempt: usize,
    /// The latest attempt's HTTP status code.
    #[schema(required)]
    status_code: Option<u16>,
    /// When the event was queued or the redelivery was requested.
    created_at: DateTime<Utc>,
    #[schema(required)]
    delivered_at: Option<DateTime<Utc>>,
    #[schema(required)]
    next_attempt_at: Option<DateTime<Utc>>,
    /// A cancelled delivery is `failed`, and no recovery or replay sends it.
    #[schema(required)]
    cancelled_at: Option<DateTime<Utc>>,
    /// Once its event is erased, `payload` has only `event`, `timestamp` and `project_id`.
    #[schema(required)]
    erased_at: Option<DateTime<Utc>>,
    /// The delivery that this one repeats.
    #[schema(required)]
    redelivery_of: Option<DeliveryId>,
    /// The latest delivery that repeats this one.
    #[schema(required)]
    redelivered_as: Option<DeliveryId>,
    /// Oldest first.
    attempts: Vec<AttemptView>,
    /// The event, with its digits and key order untouched. A field nested over 512 levels deep reads as null here.
    #[schema(value_type = Object)]
    payload: Box<RawValue>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Attempt)]
struct AttemptView {
    number: u8,
    started_at: DateTime<Utc>,
    duration_ms: u32,
    #[schema(required)]
    status_code: Option<u16>,
    /// The first 2 KiB, or 256 bytes on success; null if there was no response, or the event is erased.
    #[schema(required)]
    response_body: Option<String>,
    /// Where a redirect pointed, without credentials or query.
    #[schema(required)]
    location: Option<String>,
    #[schema(required)]
    error: Option<AttemptError>,
}

#[derive(Serialize, ToSchema)]
struct AttemptError {
    code: ErrorCode,
    message: String,
    /// More specific than `code`, for failures with no HTTP status. Later releases may add values.
    #[schema(required)]
    cause: Option<TransportError>,
}

impl DeliveryView {
    pub fn new(key: &SealingKey, webhook_id: WebhookId, delivery: Delivery, payload: &str) -> Result<Self> {
        let project_id = delivery.project.or_else(|| extract_project_id(payload).filter(|project| !project.0.is_nil()));
        let payload =
            to_embeddable_json(payload).map_err(|_| Error::Unreadable(format!("the payload of {}", delivery.id)))?;
        Ok(Self {
            id: delivery.id,
            webhook_id,
            project_id,
            event: delivery.event.clone(),
            event_id: delivery.event_id,
            sequence: delivery.sequence,
            is_test: delivery.is_test,
            is_from_run: delivery.is_bulk_redelivery,
            status: delivery.status(),
            held_reason: delivery.held_reason(),
            waiting_for: delivery.waiting_for(),
            attempt: delivery.latest_attempt_number(),
            status_code: delivery.status_code(),
            created_at: delivery.id.created_at().to_utc(),
            delivered_at: delivery.delivered_at().map(Time::to_utc),
            next_attempt_at: delivery.next_attempt_at().map(Time::to_utc),
            cancelled_at: delivery.cancelled_at().map(Time::to_utc),
            erased_at: delivery.erased_at.map(Time::to_utc),
            redelivery_of: delivery.redelivery_of,
            redelivered_as: delivery.redelivered_as,
            attempts: (1..)
                .zip(delivery.attempts)
                .map(|(number, attempt)| AttemptView::new(number, attempt, key, webhook_id))
                .map(|view| AttemptView {
                    response_body: view.response_body.filter(|_| delivery.erased_at.is_none()),
                    ..view
                })
                .collect(),
            payload,
        })
    }
}

impl AttemptView {
    fn new(number: u8, attempt: Attempt, key: &SealingKey, webhook: WebhookId) -> Self {
        Self {
            number,
            started_at: attempt.started_at.to_utc(),
            duration_ms: attempt.duration_ms,
            status_code: attempt.outcome.status_code(),
            response_body: attempt.outcome.body().map(str::to_owned),
            location: attempt.location.as_ref().and_then(|sealed| key.open(sealed, webhook).ok()),
            error: AttemptError::from_outcome(&attempt.outcome).filter(|_| !attempt.is_success()),
        }
    }
}

impl AttemptError {
    fn from_outcome(outcome: &Outcome) -> Option<Self> {
        Some(Self {
            code: outcome.to_error_code()?,
            message: explain::describe_failure(outcome, Locale::En)?,
            cause: outcome.transport_error(),
        })
    }
}

/// Returns `payload` with any field nested deeper than `MAX_DEPTH` replaced by null. Common JSON parsers overflow on
/// very deep nesting, so one such payload would make a whole page unparsable.
pub(super) fn to_embeddable_json(payload: &str) -> serde_json::Result<Box<RawValue>> {
    const MAX_DEPTH: usize = 512;
    let json = Json::from_validated(payload);
    if json.compute_depth() <= MAX_DEPTH {
        return serde_json::from_str(payload);
    }
    let members = json.to_object().into_members();
    let members =
        members.map(|(name, value)| (name, if value.compute_depth() < MAX_DEPTH { value.source() } else { "null" }));
    RawValue::from_string(json::write_object(members))
}
