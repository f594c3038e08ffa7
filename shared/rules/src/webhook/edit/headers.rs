//! Parses custom headers. Their stored values must never be reused with a URL on another host.

use std::collections::BTreeMap;

use http::HeaderName;
use serde::Deserialize;
use serde_json::Value;

use super::form::{FieldCode, ValidationError};
use crate::request::Destination;
use crate::request::Format;
use crate::request::headers::is_reserved;
use crate::request::receiver_url::ReceiverUrl;
use crate::secret::{MASK, Secret};

const MAX_HEADERS: usize = 10;
const MAX_NAME_BYTES: usize = 256;
const MAX_VALUE_BYTES: usize = 8192;

type Headers = BTreeMap<String, Secret>;

/// `url` is the new URL, or `None` if it was rejected. An absent `value` is equivalent to sending every stored header
/// masked.
pub fn parse_headers(
    value: Option<&Value>,
    stored: Option<&Destination>,
    url: Option<&ReceiverUrl>,
) -> Result<Headers, ValidationError> {
    let provided: BTreeMap<&str, &str> = match value {
        Some(value) => Deserialize::deserialize(value)
            .map_err(|_| FieldCode::WrongType.with_message("must map each header's name to a string"))?,
        None => stored.iter().flat_map(|stored| stored.headers.keys()).map(|name| (name.as_str(), MASK)).collect(),
    };
    if provided.len() > MAX_HEADERS {
        return Err(FieldCode::TooMany.with_message("must have at most 10 entries"));
    }
    let is_on_same_host =
        |stored: &&Destination| url.zip(stored.url.as_ref()).is_none_or(|(new, old)| new.has_same_origin(old));
    let reusable = stored.filter(is_on_same_host);
    let mut headers = Headers::new();
    for (name, value) in provided {
        check_name(name, &headers)?;
        let value = match value {
            MASK => reusable.and_then(|stored| find_header(&stored.headers, name)).cloned().ok_or_else(|| {
                FieldCode::MaskedValue
                    .with_message("needs its value entered again, for a new name or a new host")
                    .with_member(name)
            })?,
            value => parse_header_value(name, value)?,
        };
        headers.insert(name.to_owned(), value);
    }
    if find_header(&headers, "authorization").is_some()
        && url.is_some_and(|url| url.build_basic_authorization().is_some())
    {
        let conflict = "cannot stand beside a user and password in the URL";
        return Err(FieldCode::AuthorizationConflict.with_message(conflict).with_member("Authorization"));
    }
    Ok(headers)
}

pub fn check_required_header(headers: &Headers, format: Format) -> Result<(), ValidationError> {
    let Some(name) = format.required_header() else { return Ok(()) };
    if find_header(headers, name).is_none_or(|value| value.expose().is_empty()) {
        return Err(FieldCode::Required.with_message(format!("must have {name:?} with the API token, for this format")));
    }
    Ok(())
}

fn check_name(name: &str, earlier: &Headers) -> Result<(), ValidationError> {
    if name.len() > MAX_NAME_BYTES {
        return Err(FieldCode::TooLong.with_message("must have names of at most 256 bytes").with_key(name));
    }
    let Ok(parsed) = name.parse::<HeaderName>() else {
        return Err(FieldCode::InvalidHeader.with_message("is not a valid header name").with_member(name));
    };
    if is_reserved(&parsed) {
        return Err(FieldCode::ReservedHeader.with_message("is reserved").with_member(name));
    }
    if find_header(earlier, name).is_some() {
        return Err(FieldCode::InvalidHeader.with_message("is there twice").with_member(name));
    }
    Ok(())
}

fn parse_header_value(name: &str, value: &str) -> Result<Secret, ValidationError> {
    if value.contains(char::is_control) {
        return Err(FieldCode::InvalidHeader
            .with_message("holds a line break or another control character")
            .with_member(name));
    }
    if value.len() > MAX_VALUE_BYTES {
        return Err(FieldCode::TooLong.with_message("is longer than 8,192 bytes").with_member(name));
    }
    match value.trim() {
        MASK => Err(FieldCode::MaskedValue.with_message("must be the real value, not the mask").with_member(name)),
        value => Ok(Secret::new(value)),
    }
}

fn find_header<'a>(headers: &'a Headers, name: &str) -> Option<&'a Secret> {
    headers.iter().find_map(|(header_name, value)| header_name.eq_ignore_ascii_case(name).then_some(value))
}
