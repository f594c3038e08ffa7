//! Parses the fields that are stored unencrypted.

use serde::Deserialize;
use serde_json::Value;

use super::form::{Field, FieldCode, ValidationError};
use super::{ValidationContext, WebhookPatch, fields};
use crate::event::filter::Filter;
use crate::event::incoming::parse_mail_address;
use crate::request::Format;
use crate::webhook::rate::Rate;
use crate::webhook::{Mode, RateLimit, Settings};

const MAX_FILTER_BYTES: usize = 64 * 1024;

/// An absent or invalid field keeps its stored value, or its default in a new webhook.
pub fn read_settings(patch: &WebhookPatch, stored: Option<&Settings>, context: &ValidationContext) -> Settings {
    let old = stored.cloned().unwrap_or_default();
    let mode = patch.mode.read(|value| parse_mode(value, stored)).unwrap_or(old.mode);
    let format = patch.format.read(fields::parse_format).unwrap_or(old.format);
    let (rate_limit, has_teams_rate) = read_rate_limit(patch.rate_limit_per_minute, &old, format);
    let (filter, exclude) = read_filters(patch.filter, patch.exclude, &old);
    let contact_email = patch.contact_email.read(|value| parse_contact_email(value, &old, context.verified_email));
    let settings = Settings {
        mode,
        format,
        rate_limit,
        has_teams_rate,
        filter,
        exclude,
        contact_email: contact_email.unwrap_or(old.contact_email),
        description: patch.description.read(fields::parse_description).unwrap_or(old.description),
        external_id: patch.external_id.read(fields::parse_external_id).unwrap_or(old.external_id),
        events: patch
            .events
            .read(|value| fields::parse_events(value, context.custom_event_types))
            .unwrap_or(old.events),
        max_in_flight: patch.max_in_flight.read(fields::parse_max_in_flight).unwrap_or(old.max_in_flight),
        ordered: patch.ordered.read(|value| parse_ordered(value, stored, context)).unwrap_or(old.ordered),
        accept_redirect: patch.accept_redirect.read(fields::parse_boolean).unwrap_or(old.accept_redirect),
    };
    if settings.ordered && settings.max_in_flight > Some(1) {
        patch.max_in_flight.reject(FieldCode::InvalidValue.with_message("must be null or 1 for an ordered webhook"));
    }
    if mode == Mode::Pull {
        reject_push_settings(patch, &settings);
    }
    settings
}

/// Reads `filter` and `exclude`, which share the limit `MAX_FILTER_BYTES`.
pub fn read_filters(filter_field: Field, exclude_field: Field, stored: &Settings) -> (Option<Filter>, Option<Filter>) {
    let filter = filter_field.read_raw(fields::parse_filter).unwrap_or_else(|| stored.filter.clone());
    let exclude = exclude_field.read_raw(fields::parse_filter).unwrap_or_else(|| stored.exclude.clone());

    // Release 1 expanded numbers, so a stored filter may exceed the limit. It may keep its size, but not grow.
    let bytes = |filter: &Option<Filter>| filter.as_ref().map_or(0, Filter::compute_json_size);
    let limit = MAX_FILTER_BYTES.max(bytes(&stored.filter) + bytes(&stored.exclude));
    if bytes(&filter) + bytes(&exclude) > limit {
        let grown = if bytes(&exclude) > bytes(&stored.exclude) { exclude_field } else { filter_field };
        grown.reject(FieldCode::TooLong.with_message("is too long: `filter` and `exclude` together may be 64 KiB"));
    }
    (filter, exclude)
}

fn parse_mode(value: &Value, stored: Option<&Settings>) -> Result<Mode, ValidationError> {
    fields::parse_string(value)?;
    let mode = Mode::deserialize(value).map_err(|_| FieldCode::InvalidValue.with_message("must be push or pull"))?;
    if stored.is_some_and(|stored| stored.mode != mode) {
        return Err(build_immutable_field_error());
    }
    Ok(mode)
}

fn parse_ordered(
    value: &Value,
    stored: Option<&Settings>,
    context: &ValidationContext,
) -> Result<bool, ValidationError> {
    match (fields::parse_boolean(value)?, stored) {
        (ordered, Some(stored)) if ordered != stored.ordered => Err(build_immutable_field_error()),
        (true, None) if !context.has_ordered_events => {
            Err(FieldCode::InvalidValue
                .with_message("needs a queue for ordered events, which this service does not have"))
        }
        (ordered, _) => Ok(ordered),
    }
}

fn build_immutable_field_error() -> ValidationError {
    FieldCode::InvalidValue.with_message("is fixed at creation; create another webhook instead")
}

/// Returns the rate limit, and whether it is the Teams default. A default that a client sends back unchanged stays a
/// default, so that it still follows the format.
fn read_rate_limit(field: Field, stored: &Settings, format: Format) -> (RateLimit, bool) {
    const TEAMS: RateLimit = RateLimit::PerMinute(Rate::TEAMS);
    let keeps_format = format == stored.format;
    let provided = field.read(fields::parse_rate_limit);
    if let Some(chosen) =
        provided.filter(|provided| !keeps_format || provided.to_rate(format) != stored.get_effective_rate())
    {
        return (chosen, false);
    }
    // Release 2 does not clear `has_teams_rate` when it changes the limit.
    let has_teams_rate = stored.has_teams_rate && stored.rate_limit == TEAMS;
    let is_default = has_teams_rate || stored.rate_limit == RateLimit::Unset;
    match format {
        _ if keeps_format || !is_default => (stored.rate_limit, has_teams_rate),
        Format::Teams => (TEAMS, true),
        _ => (RateLimit::Unset, false),
    }
}

/// Accepts only the stored address or `verified_email`, so that a caller cannot direct mail to a third party.
fn parse_contact_email(
    value: &Value,
    stored: &Settings,
    verified_email: Option<&str>,
) -> Result<Option<String>, ValidationError> {
    if value.is_null() {
        return Ok(None);
    }
    let input = fields::parse_string(value)?.trim();
    let mut allowed = stored.contact_email.as_deref().into_iter().chain(verified_email.map(str::trim));
    let Some(address) = allowed.find(|address| address.eq_ignore_ascii_case(input)) else {
        return Err(
            FieldCode::InvalidValue.with_message("must be null, or your own verified address: the token's `email`")
        );
    };
    parse_mail_address(address)
        .map(Some)
        .ok_or_else(|| FieldCode::InvalidValue.with_message("must be one ASCII mail address"))
}

fn reject_push_settings(patch: &WebhookPatch, settings: &Settings) {
    if settings.format != Format::Json {
        patch.format.reject(fields::build_push_only_error());
    }
    if matches!(settings.rate_limit, RateLimit::PerMinute(_)) && !settings.has_teams_rate {
        patch.rate_limit_per_minute.reject(fields::build_push_only_error());
    }
    if settings.max_in_flight.is_some() {
        patch.max_in_flight.reject(fields::build_push_only_error());
    }
}
