//! Parses the fields that are stored encrypted. The API returns them masked, and a mask in a request keeps the stored
//! value.

use serde_json::Value;

use super::form::FieldCode;
use super::{ValidationContext, WebhookPatch, WebhookValues, fields, headers};
use crate::request::Destination;
use crate::request::receiver_url::ReceiverUrl;
use crate::request::signing::Secrets;
use crate::secret::MASK;
use crate::webhook::Settings;

/// `secrets` are the stored secrets, or a generated secret. Returns `None` if a field is invalid.
pub fn parse_for_push(
    patch: &WebhookPatch,
    stored: Option<&WebhookValues>,
    settings: &Settings,
    secrets: Secrets,
    context: &ValidationContext,
) -> Option<Destination> {
    let chosen_secrets = patch.secret.read(|value| match stored {
        Some(_) if is_secret_unchanged(value, &secrets) => Ok(secrets.clone()),
        _ => fields::parse_secret(value).map(Secrets::new),
    });
    let url = parse_url(patch, stored, settings, context);
    let headers = patch.headers.read_or_absent(|value| {
        let headers = headers::parse_headers(value, stored.map(|stored| &stored.destination), url.as_ref())?;
        headers::check_required_header(&headers, settings.format)?;
        Ok(headers)
    });
    Some(Destination { url: Some(url?), secrets: chosen_secrets.unwrap_or(secrets), headers: headers? })
}

/// A pull webhook has no configurable destination, so each field must be empty or equal to what the API returned.
pub fn parse_for_pull(
    patch: &WebhookPatch,
    stored: Option<&WebhookValues>,
    secrets: Secrets,
    context: &ValidationContext,
) -> Destination {
    let reject_unless = |is_allowed: bool| if is_allowed { Ok(()) } else { Err(fields::build_push_only_error()) };
    patch.url.read(|value| reject_unless(value.is_null() || has_text(value, context.pull_url)));
    patch.secret.read(|value| reject_unless(stored.is_some() && is_secret_unchanged(value, &secrets)));
    patch.headers.read(|value| reject_unless(value.as_object().is_some_and(|headers| headers.is_empty())));
    Destination { url: None, secrets, headers: Default::default() }
}

/// Whether `value` is the mask or the current secret, which the responses to creation and rotation return unmasked.
fn is_secret_unchanged(value: &Value, secrets: &Secrets) -> bool {
    value == MASK || value == secrets.current.expose()
}

fn has_text(value: &Value, expected: Option<&str>) -> bool {
    value.as_str().is_some_and(|text| Some(text.trim()) == expected)
}

fn parse_url(
    patch: &WebhookPatch,
    stored: Option<&WebhookValues>,
    new: &Settings,
    context: &ValidationContext,
) -> Option<ReceiverUrl> {
    let Some(stored_url) = stored.and_then(|stored| stored.destination.url.as_ref()) else {
        patch.url.require();
        return patch.url.read(|value| fields::parse_url(value, None, context.guard));
    };
    let was_masked = stored.is_some_and(|stored| stored.settings.format.should_mask_url());
    let masked_url = stored_url.to_masked_string(was_masked);
    patch.url.read_or_absent(|value| {
        if let Some(changed) = value.filter(|value| !has_text(value, Some(&masked_url))) {
            return fields::parse_url(changed, Some(stored_url), context.guard);
        }
        if was_masked && !new.format.should_mask_url() {
            return Err(
                FieldCode::MaskedValue.with_message("must be entered again, since the `json` format would show it")
            );
        }
        Ok(stored_url.clone())
    })
}
