//! Parses the request bodies of the routes that act on a webhook: toggle, rotate-secret, test, recover and replay.

use std::time::Duration;

use super::form::{FieldCode, Form, define_request_body};
use super::{Body, FieldError, fields};
use crate::event::EventName;
use crate::event::subscription::Subscription;
use crate::secret::Secret;
use crate::time::Time;
use crate::webhook::{Mode, Webhook};

/// The requested activation state of a webhook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Toggle {
    pub is_active: bool,
    /// Whether to hold new events while the webhook is inactive. `None` leaves the setting unchanged.
    pub hold: Option<bool>,
}

#[derive(Debug)]
pub struct Rotation {
    pub secret: Secret,
    pub overlap: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplayRange {
    pub since: Time,
    /// `None` means the time of the request.
    pub until: Option<Time>,
    /// `None` selects all event types.
    pub events: Option<Vec<Subscription>>,
    /// Delivers the events in the log that the webhook has no delivery for, instead of repeating its history.
    pub only_missing: bool,
}

define_request_body! {
    #[schema(as = Toggle)]
    pub struct ToggleRequest {
        #[schema(nullable = false)]
        is_active: Option<bool>,
        /// Whether to hold new events while the webhook is inactive. On an inactive webhook, changes only this setting.
        #[schema(nullable = false)]
        hold: Option<bool>,
    }
}

/// An empty `body` inverts `is_active`. With only `hold`, the webhook becomes or stays inactive.
pub fn parse_toggle(body: &Body, webhook: &Webhook) -> Result<Toggle, Vec<FieldError>> {
    let form = Form::new(body);
    let request = ToggleRequest::new(&form);
    let is_active = request.is_active.read(fields::parse_boolean);
    let hold = request.hold.read(fields::parse_boolean);
    if is_active == Some(true) && hold == Some(true) {
        request.hold.reject(FieldCode::InvalidValue.with_message("is only for a webhook that is to be off"));
    }
    let is_active = is_active.unwrap_or(hold.is_none() && !webhook.is_active());
    form.finish(&[], Some(Toggle { is_active, hold }))
}

define_request_body! {
    #[schema(as = Rotation)]
    pub struct RotationRequest {
        /// How long the old secret is still used for signing.
        #[schema(maximum = 604800)]
        overlap_seconds: u32,
        /// Generated if left out.
        #[schema(nullable = false, min_length = 1)]
        secret: Option<String>,
    }
}

pub fn parse_rotation(body: &Body, mode: Mode, generated: Secret) -> Result<Rotation, Vec<FieldError>> {
    let form = Form::new(body);
    let request = RotationRequest::new(&form);
    request.overlap_seconds.require();
    let chosen = request.secret.read(|value| match mode {
        Mode::Push => fields::parse_secret(value),
        Mode::Pull => Err(fields::build_push_only_error()),
    });
    let overlap = request.overlap_seconds.read(fields::parse_overlap);
    form.finish(&[], overlap.map(|overlap| Rotation { secret: chosen.unwrap_or(generated), overlap }))
}

define_request_body! {
    pub struct TestRequest {
        /// Sends this event's example instead of a `ping`.
        event: Option<EventName>,
    }
}

/// Returns the event type whose example is to be sent, or `ping`. Release 1 ignored the body, so unknown fields are
/// allowed.
pub fn parse_test_event(body: &Body) -> Result<EventName, Vec<FieldError>> {
    let form = Form::new(body);
    let request = TestRequest::new(&form);
    let name = request.event.read(|value| match value.as_str().map(str::trim) {
        None if value.is_null() => Ok(EventName::ping()),
        None => Err(FieldCode::WrongType.with_message("must be a string")),
        Some("ping") => Ok(EventName::ping()),
        Some(name) => EventName::parse(name).ok_or_else(|| fields::build_unknown_event_error(name)),
    });
    let all_fields: Vec<_> = body.keys().map(String::as_str).collect();
    form.finish(&all_fields, Some(name.unwrap_or_else(EventName::ping)))
}

/// Builds the errors for a test request whose event `name` is well formed but does not exist.
pub fn build_unknown_test_event_errors(name: &EventName) -> Vec<FieldError> {
    vec![fields::build_unknown_event_error(name.as_str()).into_field_error("event")]
}

define_request_body! {
    pub struct RecoveryRequest {
        /// Excludes deliveries created before this time.
        since: Option<DateTime<Utc>>,
    }
}

/// Returns the recovery's `since`, if the request sets one.
pub fn parse_recovery(body: &Body) -> Result<Option<Time>, Vec<FieldError>> {
    let form = Form::new(body);
    let request = RecoveryRequest::new(&form);
    let since = request.since.read(|value| fields::parse_nullable(value, fields::parse_time)).flatten();
    form.finish(&[], Some(since))
}

define_request_body! {
    pub struct ReplayRequest {
        /// Inclusive, on a delivery's `created_at`.
        since: DateTime<Utc>,
        /// Exclusive. The time of the call, if left out.
        until: Option<DateTime<Utc>>,
        /// Names, prefixes such as `task.*`, or `*`. All events, if left out.
        #[schema(min_items = 1)]
        events: Option<Vec<String>>,
        /// Sends the logged events that match the current `events`, `filter` and `exclude` and have no delivery to this
        /// webhook.
        only_missing: Option<bool>,
    }
}

pub fn parse_replay(body: &Body, custom_event_types: &[EventName]) -> Result<ReplayRange, Vec<FieldError>> {
    let form = Form::new(body);
    let request = ReplayRequest::new(&form);
    request.since.require();
    let since = request.since.read(fields::parse_time);
    let until = request.until.read(|value| fields::parse_nullable(value, fields::parse_time)).flatten();
    if since.zip(until).is_some_and(|(since, until)| until < since) {
        request.until.reject(FieldCode::OutOfRange.with_message("must not be before `since`"));
    }
    let events = request
        .events
        .read(|value| fields::parse_nullable(value, |list| fields::parse_events(list, custom_event_types)));
    let only_missing = request.only_missing.read(|value| fields::parse_nullable(value, fields::parse_boolean));
    let only_missing = only_missing.flatten().unwrap_or_default();
    form.finish(&[], since.map(|since| ReplayRange { since, until, events: events.flatten(), only_missing }))
}
