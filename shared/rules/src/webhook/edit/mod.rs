//! Parses a request body into a webhook's new values, or into an error for each invalid field.

mod actions;
mod destination;
mod draft;
mod fields;
mod form;
mod headers;
mod options;
mod patch;
mod pull;
mod settings;

use std::collections::BTreeMap;

use serde_json::value::RawValue;

pub use self::actions::{
    RecoveryRequest, ReplayRange, ReplayRequest, Rotation, RotationRequest, TestRequest, Toggle, ToggleRequest,
    build_unknown_test_event_errors, parse_recovery, parse_replay, parse_rotation, parse_test_event, parse_toggle,
};
pub use self::draft::{Draft, DraftPreview, DraftValues};
use self::form::Form;
pub use self::form::{FieldCode, FieldError};
pub use self::patch::{NewWebhook, WebhookPatch};
pub use self::pull::{Pull, PullRequest, parse_pull};
use crate::event::EventName;
use crate::request::guard::AddressGuard;
use crate::request::signing::Secrets;
use crate::request::{Destination, SendOptions};
use crate::secret::Secret;
use crate::webhook::{Mode, Settings};

/// A request's fields, each as unparsed JSON.
pub type Body = BTreeMap<String, Box<RawValue>>;

/// These fields are ignored, so that a client can send back a webhook that it fetched.
const READ_ONLY_FIELDS: &[&str] = &[
    "id",
    "tenant_id",
    "project_id",
    "created_by",
    "created_at",
    "updated_at",
    "failing_since",
    "deactivated_at",
    "deactivated_reason",
    "is_holding",
    "secret_overlap_ends_at",
    "unreadable_fields",
    "client_certificate_expires_at",
    "certificates",
];

/// A webhook's writable values, decrypted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WebhookValues {
    pub settings: Settings,
    pub destination: Destination,
    pub options: SendOptions,
    pub is_active: bool,
}

/// The inputs to validation other than the stored values.
#[derive(Clone, Copy)]
pub struct ValidationContext<'a> {
    pub guard: &'a AddressGuard,
    /// The event types that the tracker has added.
    pub custom_event_types: &'a [EventName],
    /// The verified mail address in the caller's token.
    pub verified_email: Option<&'a str>,
    pub has_ordered_events: bool,
    /// The `url` that the API returns for the stored webhook, if it is a pull webhook.
    pub pull_url: Option<&'a str>,
}

pub fn parse_creation(
    body: &Body,
    context: &ValidationContext,
    generated: Secret,
) -> Result<WebhookValues, Vec<FieldError>> {
    parse_values(body, None, Secrets::new(generated), context)
}

pub fn parse_update(
    body: &Body,
    context: &ValidationContext,
    stored: &WebhookValues,
) -> Result<WebhookValues, Vec<FieldError>> {
    parse_values(body, Some(stored), stored.destination.secrets.clone(), context)
}

/// Returns `None` if `external_id` is absent, null or invalid.
pub fn extract_external_id(body: &Body) -> Option<String> {
    WebhookPatch::new(&Form::new(body)).external_id.read(fields::parse_external_id).flatten()
}

/// `stored` is `None` for a new webhook.
fn parse_values(
    body: &Body,
    stored: Option<&WebhookValues>,
    secrets: Secrets,
    context: &ValidationContext,
) -> Result<WebhookValues, Vec<FieldError>> {
    let form = Form::new(body);
    let patch = WebhookPatch::new(&form);
    if stored.is_none() {
        patch.events.require();
    }
    let settings = settings::read_settings(&patch, stored.map(|stored| &stored.settings), context);
    let was_active = stored.is_none_or(|stored| stored.is_active);
    let is_active = patch.is_active.read(fields::parse_boolean).unwrap_or(was_active);
    let destination = match settings.mode {
        Mode::Push => destination::parse_for_push(&patch, stored, &settings, secrets, context),
        Mode::Pull => Some(destination::parse_for_pull(&patch, stored, secrets, context)),
    };
    let options = match settings.mode {
        Mode::Push => options::parse_for_push(&patch, stored, settings.format, destination.as_ref(), context.guard),
        Mode::Pull => options::parse_for_pull(&patch),
    };
    form.finish(
        READ_ONLY_FIELDS,
        destination.map(|destination| WebhookValues { settings, destination, options, is_active }),
    )
}

#[cfg(test)]
mod tests;
