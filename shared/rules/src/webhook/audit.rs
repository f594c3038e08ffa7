//! The audit trail's entries: who changed what, with secrets masked.
//!
//! The serialized field names are stored and are returned by the API, so they must not change.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use utoipa::ToSchema;

use super::edit::WebhookValues;
use super::masked_options::MaskedOptions;
use super::{DeactivationReason, Settings, Webhook};
use crate::ids::{AuditId, EventId, UserId, WebhookId};
use crate::request::Destination;
use crate::request::signing::Secrets;
use crate::secret::{MASK, Secret};
use crate::time::Time;

const MAX_NAME_CHARS: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub id: AuditId,
    pub at: DateTime<Utc>,
    /// Null for an action by Taskhook or its operator.
    #[schema(required)]
    pub user_id: Option<UserId>,
    /// The `name` claim of the user's token at the time; null if it had none.
    #[schema(required)]
    pub user_name: Option<String>,
    pub action: AuditAction,
    /// The nil UUID if the entry does not concern a single webhook.
    pub webhook_id: WebhookId,
    /// The event that was erased, or of which a delivery was cancelled.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub event_id: Option<EventId>,
    /// The webhook's description at the time.
    pub description: String,
    /// Each changed field, with secrets masked and `url` reduced to scheme and host. `from` and `to` may therefore be
    /// equal.
    #[schema(value_type = BTreeMap<String, FieldChange>)]
    pub changes: Changes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuditAction {
    Created,
    Updated,
    Activated,
    Deactivated,
    SecretRotated,
    Redelivered,
    Recovered,
    Replayed,
    Deleted,
    Cancelled,
    EventErased,
}

/// The user who makes a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Author {
    pub id: UserId,
    pub name: Option<String>,
}

impl Author {
    /// `name` is only for display, so it is sanitized and truncated to `MAX_NAME_CHARS` rather than rejected.
    pub fn new(id: UserId, name: Option<&str>) -> Self {
        let line = name.unwrap_or_default().replace(char::is_control, " ");
        let name: String = line.trim().chars().take(MAX_NAME_CHARS).collect();
        Self { id, name: (!name.is_empty()).then_some(name) }
    }
}

pub type Changes = BTreeMap<String, FieldChange>;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FieldChange {
    #[schema(value_type = serde_json::Value)]
    pub from: Box<RawValue>,
    #[schema(value_type = serde_json::Value)]
    pub to: Box<RawValue>,
}

/// Returns the fields of `values` that differ from their defaults, each as a change from null.
pub fn diff_creation(values: &WebhookValues) -> Changes {
    let destination = Destination { url: None, secrets: Secrets::new(Secret::new("")), headers: BTreeMap::new() };
    let defaults =
        WebhookValues { settings: Settings::default(), destination, options: Default::default(), is_active: true };
    let mut changes = diff_edit(&defaults, values);
    changes.values_mut().for_each(|change| change.from = to_raw_json(&()));
    changes
}

pub fn diff_edit(old: &WebhookValues, new: &WebhookValues) -> Changes {
    let has_hidden_change = |name| match name {
        "url" => old.destination.url != new.destination.url,
        "secret" => old.destination.secrets != new.destination.secrets,
        "headers" => old.destination.headers != new.destination.headers,
        "oauth" => old.options.oauth != new.options.oauth,
        "tls" => old.options.tls != new.options.tls,
        "template_secrets" => old.options.template_secrets != new.options.template_secrets,
        _ => false,
    };
    let mut changes = Changes::new();
    for ((name, from), (_, to)) in serialize_masked_fields(old).zip(serialize_masked_fields(new)) {
        if from.get() != to.get() || has_hidden_change(name) {
            changes.insert(name.to_owned(), FieldChange { from, to });
        }
    }
    changes
}

/// Returns the action and the changes for a change of `is_active` or `is_holding`, or `None` if neither changed.
pub fn diff_activation(old: &Webhook, new: &Webhook, now: Time) -> Option<(AuditAction, Changes)> {
    let mut changes = Changes::new();
    let mut record_change = |name: &str, from: bool, to: bool| {
        if from != to {
            changes.insert(name.to_owned(), FieldChange { from: to_raw_json(&from), to: to_raw_json(&to) });
        }
    };
    record_change("is_active", old.is_active(), new.is_active());
    // An activation, or a deactivation for failures, determines `is_holding`, so that is not recorded separately.
    let has_just_failed =
        old.is_active() && new.deactivation().is_some_and(|off| off.reason == DeactivationReason::Failures);
    if !new.is_active() && !has_just_failed {
        record_change("is_holding", old.is_holding(now), new.is_holding(now));
    }
    let action = match (old.is_active(), new.is_active()) {
        (false, true) => AuditAction::Activated,
        (true, false) => AuditAction::Deactivated,
        _ => AuditAction::Updated,
    };
    (!changes.is_empty()).then_some((action, changes))
}

fn serialize_masked_fields(values: &WebhookValues) -> impl Iterator<Item = (&'static str, Box<RawValue>)> {
    let Destination { url, headers, .. } = &values.destination;
    let scheme_and_host = url.as_ref().map(|url| format!("{}://{}", url.to_target_url().scheme(), url.host()));
    let masked_headers: BTreeMap<_, _> = headers.keys().map(|name| (name, MASK)).collect();
    let MaskedOptions { oauth, tls, template, template_secrets } = (&values.options).into();
    let others = [
        ("url", to_raw_json(&scheme_and_host)),
        ("secret", to_raw_json(&MASK)),
        ("headers", to_raw_json(&masked_headers)),
        ("oauth", to_raw_json(&oauth)),
        ("tls", to_raw_json(&tls)),
        ("template", to_raw_json(&template)),
        ("template_secrets", to_raw_json(&template_secrets)),
        ("is_active", to_raw_json(&values.is_active)),
    ];
    serialize_settings(&values.settings).into_iter().chain(others)
}

/// Returns each setting with its API field name, serialized as in the API.
pub(super) fn serialize_settings(settings: &Settings) -> [(&'static str, Box<RawValue>); 12] {
    // Exhaustive destructuring causes a compile error here when a field is added.
    let Settings {
        description,
        events,
        filter,
        exclude,
        mode,
        format,
        rate_limit,
        has_teams_rate: _,
        max_in_flight,
        ordered,
        accept_redirect,
        contact_email,
        external_id,
    } = settings;
    [
        ("description", to_raw_json(description)),
        ("external_id", to_raw_json(external_id)),
        ("events", to_raw_json(events)),
        ("filter", to_raw_json(filter)),
        ("exclude", to_raw_json(exclude)),
        ("mode", to_raw_json(mode)),
        ("format", to_raw_json(format)),
        ("rate_limit_per_minute", to_raw_json(&rate_limit.to_rate(*format))),
        ("max_in_flight", to_raw_json(max_in_flight)),
        ("ordered", to_raw_json(ordered)),
        ("accept_redirect", to_raw_json(accept_redirect)),
        ("contact_email", to_raw_json(contact_email)),
    ]
}

fn to_raw_json(value: &impl Serialize) -> Box<RawValue> {
    to_raw_value(value).expect("a field serialises")
}
