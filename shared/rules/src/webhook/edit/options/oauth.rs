//! The `oauth` field.

use serde_json::Value;

use super::{Members, build_masked_value_error, parse_bounded_string, parse_secret};
use crate::request::Destination;
use crate::request::guard::AddressGuard;
use crate::request::oauth::{ClientAuth, OAuth};
use crate::request::receiver_url::ReceiverUrl;
use crate::webhook::edit::fields;
use crate::webhook::edit::form::{FieldCode, ValidationError};

const MEMBERS: [&str; 6] = ["token_url", "client_id", "client_secret", "scope", "audience", "client_auth"];

pub fn parse_oauth(
    value: Option<&Value>,
    stored: Option<&OAuth>,
    is_same_origin: bool,
    guard: &AddressGuard,
) -> Result<Option<OAuth>, ValidationError> {
    let members = match value {
        None if stored.is_some() && !is_same_origin => {
            return Err(build_masked_value_error().with_member("client_secret"));
        }
        None => return Ok(stored.cloned()),
        Some(Value::Null) => return Ok(None),
        Some(value) => Members::from_value(value, &MEMBERS)?,
    };
    let token_url = members.parse_required("token_url", |text| parse_token_url(text, stored, guard))?;
    let reusable = stored.filter(|stored| is_same_origin && stored.token_url.has_same_origin(&token_url));
    Ok(Some(OAuth {
        client_id: members.parse_required("client_id", parse_bounded_string)?,
        client_secret: members.parse_required("client_secret", |text| {
            parse_secret(text, reusable.map(|reusable| &reusable.client_secret))
        })?,
        scope: members.parse_optional("scope", parse_bounded_string)?,
        audience: members.parse_optional("audience", parse_bounded_string)?,
        client_auth: members.parse_optional("client_auth", parse_client_auth)?.unwrap_or_default(),
        token_url,
    }))
}

/// The token is sent in the `Authorization` header, so `destination` must not set that header too.
pub fn check_authorization_conflict(destination: &Destination) -> Result<(), ValidationError> {
    let has_header = destination.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
    if has_header || destination.url.as_ref().and_then(ReceiverUrl::build_basic_authorization).is_some() {
        let conflict = "cannot stand beside an Authorization header, or a user and password in the URL";
        return Err(FieldCode::AuthorizationConflict.with_message(conflict));
    }
    Ok(())
}

fn parse_token_url(text: &str, stored: Option<&OAuth>, guard: &AddressGuard) -> Result<ReceiverUrl, ValidationError> {
    let url = fields::parse_url(&parse_bounded_string(text)?.into(), None, guard)?;
    if url.build_basic_authorization().is_some() {
        return Err(FieldCode::InvalidUrl
            .with_message("must have no user or password: give those as the client's id and secret"));
    }
    let is_unchanged = stored.is_some_and(|stored| stored.token_url.to_target_url() == url.to_target_url());
    if url.to_target_url().scheme() == "http" && !is_unchanged && !guard.has_allowed_networks() {
        return Err(
            FieldCode::InvalidUrl.with_message("must start with https://, since the client secret is sent to it")
        );
    }
    Ok(url)
}

fn parse_client_auth(text: &str) -> Result<ClientAuth, ValidationError> {
    serde_json::from_value(text.into()).map_err(|_| FieldCode::InvalidValue.with_message("must be basic or body"))
}
