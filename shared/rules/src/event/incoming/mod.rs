//! Parses a message from the events queue: an event, or a control message about a tenant, a project or an event type.

mod fields;
#[cfg(test)]
mod tests;

use chrono::{DateTime, Utc};

use self::fields::Fields;
use super::EventName;
use super::catalog::{self, CustomEventType, Label};
use crate::ids::{ProjectId, TenantId};
use crate::json::Json;
use crate::locale::{Locale, Zone};

pub const MAX_BYTES: usize = 256 * 1024;
pub const MAX_IDEMPOTENCY_KEY_CHARS: usize = 128;
const MAX_SEQUENCE: u64 = 1 << 53;
const MAX_EVENT_TYPE_BYTES: usize = 16 * 1024;
/// Every project's list of event types embeds the schema and the example, and common JSON parsers fail at about twice
/// this depth.
const MAX_EVENT_TYPE_DEPTH: usize = 64;

/// The message attributes that we read.
pub mod attribute {
    pub const IDEMPOTENCY_KEY: &str = "idempotency_key";
    pub const SEQUENCE: &str = "sequence";
    pub const TENANT_ID: &str = "tenant_id";
    /// Set on a dead letter, so that a redrive preserves the time at which the publisher first queued the message.
    pub const QUEUED_AT: &str = "taskhook_queued_at";
    /// The id of the first message, from which an event without an idempotency key keeps its id on a redrive.
    pub const MESSAGE_ID: &str = "taskhook_message_id";
    /// The attributes to keep when a message has more than SQS allows.
    pub const RESERVED: [&str; 5] = [IDEMPOTENCY_KEY, SEQUENCE, TENANT_ID, QUEUED_AT, MESSAGE_ID];
}

const TENANT_UPDATED: &str = "tenant.updated";
const TENANT_DELETED: &str = "tenant.deleted";
const PROJECT_DELETED: &str = "project.deleted";
const PROJECT_MOVED: &str = "project.moved";
const EVENT_TYPE_UPDATED: &str = "event_type.updated";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum IncomingMessage {
    /// `name` is well formed. If it is not built in, the caller must look it up among the custom types.
    Event {
        name: EventName,
        project: ProjectId,
    },
    TenantUpdated {
        tenant: TenantId,
        owner: Owner,
    },
    TenantDeleted {
        tenant: TenantId,
    },
    ProjectDeleted {
        project: ProjectId,
    },
    ProjectMoved {
        project: ProjectId,
        to: ProjectMove,
    },
    EventTypeUpdated(CustomEventType),
}

/// The recipient of a tenant's mail, with their locale and time zone. The greatest value by `Ord` wins, so the order of
/// arrival does not matter, even for equal timestamps.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    pub as_of: DateTime<Utc>,
    pub email: Option<String>,
    pub locale: Option<Locale>,
    pub time_zone: Option<Zone>,
}

/// The tenant that a project now belongs to. As with `Owner`, the greatest value wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProjectMove {
    pub as_of: DateTime<Utc>,
    pub tenant: TenantId,
}

/// Why a message is permanently invalid. The error message becomes the dead letter's `reason`.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidMessage {
    #[error("the message is {0} bytes, over the limit of 256 KiB")]
    TooLarge(usize),
    #[error("the message is not JSON: it starts with a byte order mark")]
    ByteOrderMark,
    #[error("the message is not JSON: {0}")]
    NotJson(String),
    #[error("the message is not a JSON object")]
    NotAnObject,
    #[error("the message is in an SNS envelope: turn on raw message delivery for the queue's subscription")]
    SnsEnvelope,
    #[error("the message is ambiguous: duplicate field `{0}`")]
    Ambiguous(&'static str),
    #[error("the required field `{0}` is missing")]
    Missing(&'static str),
    #[error("`{0}` must be {1}")]
    Malformed(&'static str, &'static str),
    #[error("unknown event name \"{}\"", .0.escape_default())]
    UnknownEvent(String),
    #[error("`idempotency_key` must be a string of 1 to 128 characters")]
    IdempotencyKey,
    #[error("the event type is {0} bytes, over the limit of 16 KiB")]
    EventTypeTooLarge(usize),
    #[error("the limit of {} added event types has been reached", catalog::MAX_CUSTOM_TYPES)]
    TooManyEventTypes,
}

impl InvalidMessage {
    pub fn unknown_event(name: &str) -> Self {
        Self::UnknownEvent(name.chars().take(64).collect())
    }
}

pub fn parse(body: &str) -> Result<IncomingMessage, InvalidMessage> {
    let fields = Fields::from_json(parse_json_object(body)?);
    if fields.is_sns_envelope() {
        return Err(InvalidMessage::SnsEnvelope);
    }
    let event = fields.parse_required("event", "a string", |text| Some(text.to_owned()))?;
    let incoming = match event.as_str() {
        TENANT_UPDATED => parse_tenant_update(&fields)?,
        // Release 3 accepted an added event type of this name. Its events have a `project_id`, and must erase nothing.
        TENANT_DELETED if fields.get_value("project_id")?.is_some_and(|project| !project.is_null()) => {
            return Err(InvalidMessage::Malformed(
                "project_id",
                "absent from `tenant.deleted`, which is a control message",
            ));
        }
        TENANT_DELETED => IncomingMessage::TenantDeleted { tenant: fields.parse_id("tenant_id")? },
        PROJECT_DELETED => IncomingMessage::ProjectDeleted { project: fields.parse_id("project_id")? },
        PROJECT_MOVED => {
            let to = ProjectMove { as_of: fields.parse_timestamp()?, tenant: fields.parse_id("tenant_id")? };
            IncomingMessage::ProjectMoved { project: fields.parse_id("project_id")?, to }
        }
        EVENT_TYPE_UPDATED if body.len() > MAX_EVENT_TYPE_BYTES => {
            return Err(InvalidMessage::EventTypeTooLarge(body.len()));
        }
        EVENT_TYPE_UPDATED => IncomingMessage::EventTypeUpdated(parse_custom_event_type(&fields)?),
        name => {
            let name = EventName::parse(name).ok_or_else(|| InvalidMessage::unknown_event(name))?;
            IncomingMessage::Event { name, project: fields.parse_id("project_id")? }
        }
    };
    fields.parse_timestamp()?;
    Ok(incoming)
}

/// Whether it names a control message or a built-in event, so that no added event type may have it.
pub fn is_reserved(name: &EventName) -> bool {
    let control_messages = [TENANT_UPDATED, TENANT_DELETED, PROJECT_DELETED, PROJECT_MOVED, EVENT_TYPE_UPDATED];
    control_messages.contains(&name.as_str()) || catalog::is_built_in(name)
}

/// Returns the `project_id` of an ingested event's `payload`. A tenant's ping has none.
pub fn extract_project_id(payload: &str) -> Option<ProjectId> {
    Fields::from_json(Json::from_validated(payload)).parse_id("project_id").ok()
}

pub fn validate_idempotency_key(key: &str) -> Result<&str, InvalidMessage> {
    (1..=MAX_IDEMPOTENCY_KEY_CHARS).contains(&key.chars().count()).then_some(key).ok_or(InvalidMessage::IdempotencyKey)
}

/// Returns `None` unless `text` is an integer up to `MAX_SEQUENCE`, which a receiver in any language can represent
/// exactly.
pub fn parse_sequence(text: &str) -> Option<u64> {
    let (integer, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    integer.parse().ok().filter(|number| *number <= MAX_SEQUENCE && fraction.bytes().all(|digit| digit == b'0'))
}

/// Parses and trims one bare ASCII address, the only form that SES accepts.
pub fn parse_mail_address(text: &str) -> Option<String> {
    let address = text.trim();
    let is_allowed = |character: char| character.is_ascii_graphic() && !r#"@<>,;:()[]\""#.contains(character);
    let is_part = |part: &str| !part.is_empty() && part.chars().all(is_allowed);
    let (local, domain) = address.split_once('@')?;
    (is_part(local) && is_part(domain) && address.len() <= 254).then(|| address.to_owned())
}

fn parse_json_object(body: &str) -> Result<Json<'_>, InvalidMessage> {
    if body.len() > MAX_BYTES {
        return Err(InvalidMessage::TooLarge(body.len()));
    }
    if body.starts_with('\u{feff}') {
        return Err(InvalidMessage::ByteOrderMark);
    }
    let json = Json::parse(body).map_err(|error| InvalidMessage::NotJson(error.to_string()))?;
    if json.is_object() { Ok(json) } else { Err(InvalidMessage::NotAnObject) }
}

fn parse_tenant_update(fields: &Fields) -> Result<IncomingMessage, InvalidMessage> {
    let as_of = fields.parse_timestamp()?;
    let tenant = fields.parse_id("tenant_id")?;
    // Null erases the address. An omitted field is more likely a mistake, so it is rejected.
    fields.get_value("owner_email")?.ok_or(InvalidMessage::Missing("owner_email"))?;
    let email = fields.parse_optional("owner_email", "one ASCII mail address, or null", parse_mail_address)?;
    let locale = fields.parse_optional("locale", "`ja` or `en`", |text| text.parse().ok())?;
    // An invalid time zone falls back to UTC, so that it does not block the owner update.
    let time_zone = fields.parse_optional("time_zone", "an IANA name", Zone::from_name).unwrap_or(None);
    Ok(IncomingMessage::TenantUpdated { tenant, owner: Owner { as_of, email, locale, time_zone } })
}

fn parse_custom_event_type(fields: &Fields) -> Result<CustomEventType, InvalidMessage> {
    let name = fields.parse_required("name", "two or three dotted parts of [a-z0-9_]", EventName::parse)?;
    if is_reserved(&name) {
        return Err(InvalidMessage::Malformed("name", "other than a built-in event or a control message"));
    }
    let description = fields.get_value("description")?.ok_or(InvalidMessage::Missing("description"))?;
    let expected = "an object with text under `en`, and optionally under `ja`";
    let description =
        parse_label(&Fields::from_json(description)).ok_or(InvalidMessage::Malformed("description", expected))?;
    let document = |name| match fields.get_value(name)?.filter(|value| !value.is_null()) {
        None => Ok(None),
        Some(value) if value.is_object() && value.compute_depth() <= MAX_EVENT_TYPE_DEPTH => {
            Ok(Some(value.source().to_owned()))
        }
        Some(_) => Err(InvalidMessage::Malformed(name, "a JSON object, nested at most 64 levels deep")),
    };
    Ok(CustomEventType {
        as_of: fields.parse_timestamp()?,
        name,
        description,
        schema: document("schema")?,
        example: document("example")?,
    })
}

fn parse_label(languages: &Fields) -> Option<Label> {
    let text = |language| languages.parse_optional(language, "text", |text| Some(text.trim().to_owned())).ok();
    let en = text("en")?.filter(|en| !en.is_empty())?;
    let ja = text("ja")?.filter(|ja| !ja.is_empty()).unwrap_or_else(|| en.clone());
    Some(Label { en, ja })
}
