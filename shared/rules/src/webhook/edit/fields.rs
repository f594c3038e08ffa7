//! Parses and validates the value of each field.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::form::{FieldCode, ValidationError};
use crate::event::EventName;
use crate::event::filter::{self, Filter};
use crate::event::payload::MAX_PATH_SEGMENTS;
use crate::event::subscription::Subscription;
use crate::json::Json;
use crate::request::Format;
use crate::request::guard::AddressGuard;
use crate::request::receiver_url::{ReceiverUrl, UrlError};
use crate::secret::{MASK, Secret};
use crate::time::Time;
use crate::webhook::rate::Rate;
use crate::webhook::{MAX_IN_FLIGHT, RateLimit};

const MAX_SECRET_BYTES: usize = 512;
const MAX_DESCRIPTION_CHARS: usize = 200;
const MAX_EXTERNAL_ID_CHARS: usize = 128;
const MAX_OVERLAP_SECONDS: u32 = 604_800;

pub fn parse_url(
    value: &Value,
    stored: Option<&ReceiverUrl>,
    guard: &AddressGuard,
) -> Result<ReceiverUrl, ValidationError> {
    let url = ReceiverUrl::parse_edit(parse_string(value)?, stored).map_err(|parse_error| match parse_error {
        UrlError::TooLong => FieldCode::TooLong.with_message(parse_error.to_string()),
        _ => FieldCode::InvalidUrl.with_message(parse_error.to_string()),
    })?;
    if !guard.is_literal_allowed(&url.to_target_url()) {
        return Err(FieldCode::BlockedAddress.with_message("must be a public address, not a private or reserved one"));
    }
    url.unmask(stored).ok_or_else(|| FieldCode::MaskedValue.with_message("must be entered again with its hidden part"))
}

pub fn parse_secret(value: &Value) -> Result<Secret, ValidationError> {
    match parse_string(value)? {
        "" => Err(FieldCode::Empty.with_message("must not be empty; leave it out to have one generated")),
        MASK => Err(FieldCode::MaskedValue.with_message("must be the real value, not the mask")),
        text if text.len() > MAX_SECRET_BYTES => Err(FieldCode::TooLong.with_message("must be at most 512 bytes")),
        text => Ok(Secret::new(text)),
    }
}

pub fn parse_description(value: &Value) -> Result<String, ValidationError> {
    let text = parse_string(value)?;
    if text.chars().count() > MAX_DESCRIPTION_CHARS {
        return Err(FieldCode::TooLong.with_message("must be at most 200 characters"));
    }
    Ok(text.to_owned())
}

/// Trims surrounding white space, as the lookup by `external_id` does.
pub fn parse_external_id(value: &Value) -> Result<Option<String>, ValidationError> {
    if value.is_null() {
        return Ok(None);
    }
    match parse_string(value)?.trim() {
        "" => Err(FieldCode::Empty.with_message("must not be empty; use null for none")),
        id if id.chars().count() > MAX_EXTERNAL_ID_CHARS => {
            Err(FieldCode::TooLong.with_message("must be at most 128 characters"))
        }
        id => Ok(Some(id.to_owned())),
    }
}

pub fn parse_events(value: &Value, custom_event_types: &[EventName]) -> Result<Vec<Subscription>, ValidationError> {
    let names =
        Vec::<&str>::deserialize(value).map_err(|_| FieldCode::WrongType.with_message("must be a list of names"))?;
    let mut events = Vec::new();
    for name in names {
        let subscription =
            Subscription::parse(name, custom_event_types).ok_or_else(|| build_unknown_event_error(name))?;
        if !events.contains(&subscription) {
            events.push(subscription);
        }
    }
    if events.is_empty() { Err(FieldCode::Empty.with_message("must name at least one event")) } else { Ok(events) }
}

pub fn build_unknown_event_error(name: &str) -> ValidationError {
    FieldCode::UnknownEvent.with_message(format!("has {name:?}, which matches no event in GET /event-types"))
}

pub fn build_push_only_error() -> ValidationError {
    FieldCode::InvalidValue.with_message("cannot be chosen for a webhook whose `mode` is `pull`")
}

pub fn parse_filter(value: Json) -> Result<Option<Filter>, ValidationError> {
    if value.is_null() {
        return Ok(None);
    }
    let wrong_type = || FieldCode::WrongType.with_message("must be null, or map each path to a list of values");
    if !value.is_object() {
        return Err(wrong_type());
    }
    let mut entries = BTreeMap::new();
    for (path, values) in value.to_object().into_members() {
        entries.insert(path.into_owned(), values.to_items().ok_or_else(wrong_type)?);
    }
    if entries.len() > filter::MAX_ENTRIES {
        return Err(FieldCode::TooMany.with_message("must have at most 10 entries"));
    }
    for (path, values) in &entries {
        if let Some(reason) = find_filter_entry_error(path, values) {
            return Err(FieldCode::InvalidFilter.with_message(format!("has the path {path:?}, which {reason}")));
        }
    }
    Ok(Some(Filter::new(entries)))
}

fn find_filter_entry_error(path: &str, values: &[Json]) -> Option<&'static str> {
    if path.split('.').any(|name| name.is_empty() || name != name.trim()) {
        Some("must be field names joined by dots")
    } else if path.split('.').count() > MAX_PATH_SEGMENTS {
        Some("must have at most 16 parts")
    } else if values.is_empty() {
        Some("needs at least one value")
    } else if values.iter().any(|value| value.is_array() || value.is_object()) {
        Some("may list only strings, numbers, booleans and null")
    } else {
        None
    }
}

pub fn parse_format(value: &Value) -> Result<Format, ValidationError> {
    parse_string(value)?;
    Format::deserialize(value)
        .map_err(|error| FieldCode::InvalidValue.with_message(format!("is not a format: {error}")))
}

pub fn parse_rate_limit(value: &Value) -> Result<RateLimit, ValidationError> {
    if value.is_null() {
        return Ok(RateLimit::Unlimited);
    }
    let rate = parse_integer(value)?.and_then(Rate::new);
    rate.map(RateLimit::PerMinute)
        .ok_or_else(|| FieldCode::OutOfRange.with_message("must be null, or from 1 to 60,000"))
}

pub fn parse_max_in_flight(value: &Value) -> Result<Option<u32>, ValidationError> {
    if value.is_null() {
        return Ok(None);
    }
    let limit = parse_integer(value)?.filter(|limit| (1..=MAX_IN_FLIGHT).contains(limit));
    limit.map(Some).ok_or_else(|| FieldCode::OutOfRange.with_message("must be null, or from 1 to 100"))
}

pub fn parse_overlap(value: &Value) -> Result<Duration, ValidationError> {
    let seconds = parse_integer(value)?.filter(|seconds| *seconds <= MAX_OVERLAP_SECONDS);
    let seconds = seconds.ok_or_else(|| FieldCode::OutOfRange.with_message("must be from 0 to 604,800"))?;
    Ok(Duration::from_secs(seconds.into()))
}

pub fn parse_time(value: &Value) -> Result<Time, ValidationError> {
    let time = Time::parse(parse_string(value)?.trim());
    time.ok_or_else(|| FieldCode::InvalidValue.with_message("must be a time such as 2026-05-27T10:00:00Z"))
}

pub fn parse_nullable<T>(
    value: &Value,
    read: impl FnOnce(&Value) -> Result<T, ValidationError>,
) -> Result<Option<T>, ValidationError> {
    if value.is_null() { Ok(None) } else { read(value).map(Some) }
}

pub fn parse_boolean(value: &Value) -> Result<bool, ValidationError> {
    value.as_bool().ok_or_else(|| FieldCode::WrongType.with_message("must be true or false"))
}

pub fn parse_string(value: &Value) -> Result<&str, ValidationError> {
    value.as_str().ok_or_else(|| FieldCode::WrongType.with_message("must be a string"))
}

/// Returns `Ok(None)` for an integer outside the range of `u32`.
pub fn parse_integer(value: &Value) -> Result<Option<u32>, ValidationError> {
    let number = value.as_f64().filter(|number| number.fract() == 0.0);
    let number = number.ok_or_else(|| FieldCode::WrongType.with_message("must be a whole number"))?;
    Ok(u32::try_from(number as i64).ok())
}
