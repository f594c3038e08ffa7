//! Parses the OAuth, TLS and template fields. The API returns their secrets masked, and a stored secret is never reused
//! with another host.

mod oauth;
pub mod template;
mod tls;

use serde_json::{Map, Value};

use super::form::{FieldCode, ValidationError};
use super::{WebhookPatch, WebhookValues, fields};
use crate::request::guard::AddressGuard;
use crate::request::receiver_url::ReceiverUrl;
use crate::request::{Destination, Format, SendOptions};
use crate::secret::{MASK, Secret};

const MAX_VALUE_BYTES: usize = 2048;

/// `destination` is the new destination, or `None` if it was rejected. An absent field is equivalent to sending back
/// what the API returned. A rejected field is empty in the result.
pub fn parse_for_push(
    patch: &WebhookPatch,
    stored: Option<&WebhookValues>,
    format: Format,
    destination: Option<&Destination>,
    guard: &AddressGuard,
) -> SendOptions {
    let old = stored.map(|stored| stored.options.clone()).unwrap_or_default();
    let old_url = stored.and_then(|stored| stored.destination.url.as_ref());
    let is_same_origin = has_same_origin(old_url, destination.and_then(|destination| destination.url.as_ref()));

    let oauth = patch.oauth.read_or_absent(|value| {
        let oauth = oauth::parse_oauth(value, old.oauth.as_ref(), is_same_origin, guard)?;
        oauth.as_ref().and(destination).map_or(Ok(()), oauth::check_authorization_conflict)?;
        Ok(oauth)
    });
    let oauth = oauth.flatten();
    let [old_token_url, token_url] = [&old.oauth, &oauth].map(|oauth| oauth.as_ref().map(|oauth| &oauth.token_url));
    let are_hosts_unchanged = is_same_origin && has_same_origin(old_token_url, token_url);
    // The client certificate is also presented to the token endpoint, so a newly added endpoint counts as a new host
    // unless it has the receiver's origin.
    let can_reuse_key = are_hosts_unchanged && (old_token_url.is_some() || has_same_origin(old_url, token_url));

    let tls = patch.tls.read_or_absent(|value| tls::parse_tls(value, old.tls.as_ref(), can_reuse_key)).flatten();
    let (template, template_secrets) = template::read_template_and_secrets(patch, format, &old, are_hosts_unchanged);
    SendOptions { oauth, tls, template, template_secrets }
}

/// A pull webhook cannot have these options, so each field must be null or empty, as the API returns it.
pub fn parse_for_pull(patch: &WebhookPatch) -> SendOptions {
    let reject_unless = |is_unset: bool| if is_unset { Ok(()) } else { Err(fields::build_push_only_error()) };
    for field in [patch.oauth, patch.tls, patch.template] {
        field.read(|value| reject_unless(value.is_null()));
    }
    patch.template_secrets.read(|value| reject_unless(value.is_null() || value.as_object().is_some_and(Map::is_empty)));
    SendOptions::default()
}

/// Also `true` if either URL is missing, since no secret then moves between hosts.
fn has_same_origin(old: Option<&ReceiverUrl>, new: Option<&ReceiverUrl>) -> bool {
    old.zip(new).is_none_or(|(old, new)| new.has_same_origin(old))
}

/// An object whose members are strings. A null or blank member is treated as absent.
struct Members<'a>(&'a Map<String, Value>);

impl<'a> Members<'a> {
    fn from_value(value: &'a Value, known_names: &[&str]) -> Result<Self, ValidationError> {
        let members =
            value.as_object().ok_or_else(|| FieldCode::WrongType.with_message("must be null or an object"))?;
        match members.keys().find(|name| !known_names.contains(&name.as_str())) {
            Some(unknown) => Err(FieldCode::UnknownField.with_message("is not a known field").with_member(unknown)),
            None => Ok(Self(members)),
        }
    }

    fn parse_optional<T>(
        &self,
        name: &str,
        read: impl FnOnce(&'a str) -> Result<T, ValidationError>,
    ) -> Result<Option<T>, ValidationError> {
        let Some(value) = self.0.get(name).filter(|value| !value.is_null()) else { return Ok(None) };
        let read_unless_blank = |text: &'a str| (!text.is_empty()).then(|| read(text)).transpose();
        fields::parse_string(value).map(str::trim).and_then(read_unless_blank).map_err(|error| error.with_member(name))
    }

    fn parse_required<T>(
        &self,
        name: &str,
        read: impl FnOnce(&'a str) -> Result<T, ValidationError>,
    ) -> Result<T, ValidationError> {
        self.parse_optional(name, read)?
            .ok_or_else(|| FieldCode::Required.with_message(format!("must have {name:?}")).with_key(name))
    }
}

fn parse_bounded_string(text: &str) -> Result<String, ValidationError> {
    if text.len() > MAX_VALUE_BYTES {
        Err(FieldCode::TooLong.with_message("is longer than 2 KiB"))
    } else {
        Ok(text.into())
    }
}

/// Parses a secret. If `text` is the mask, returns `reusable`, the stored value if it may be reused.
fn parse_secret(text: &str, reusable: Option<&Secret>) -> Result<Secret, ValidationError> {
    if text == MASK {
        reusable.cloned().ok_or_else(build_masked_value_error)
    } else {
        parse_bounded_string(text).map(Secret::new)
    }
}

fn build_masked_value_error() -> ValidationError {
    FieldCode::MaskedValue
        .with_message("needs its real value entered: a hidden one does not follow a new host or template")
}
