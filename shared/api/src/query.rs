//! Query string parsing. Parameters are extracted as strings, so that an invalid value gets an error that names the
//! expected format.

use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use chrono::TimeDelta;
use serde::de::DeserializeOwned;
use taskhook_rules::delivery::search::{Criteria, SearchText};
use taskhook_rules::event::EventName;
use taskhook_rules::time::{self, Time};
use uuid::Uuid;

use crate::problem::Problem;

const DEFAULT_LIMIT: usize = 25;
const MAX_LIMIT: usize = 100;

pub struct Parameters<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Parameters<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = Query::try_from_uri(&parts.uri);
        query
            .map(|Query(parameters)| Self(parameters))
            .or(Err(Problem::MalformedQuery("Give each parameter at most once.")))
    }
}

/// Returns the trimmed `value`, or `None` if it is blank, since a form sends an unfilled field as an empty value.
pub fn get_non_blank(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

/// Parses `value` unless it is blank. `error_message` is the error message if `parse` rejects it.
pub fn parse_optional<T>(
    value: &Option<String>,
    parse: impl FnOnce(&str) -> Option<T>,
    error_message: &'static str,
) -> Result<Option<T>, Problem> {
    get_non_blank(value).map(|text| parse(text).ok_or(Problem::MalformedQuery(error_message))).transpose()
}

pub fn parse_limit(value: &Option<String>) -> Result<usize, Problem> {
    let parse = |text: &str| text.parse().ok().filter(|limit| (1..=MAX_LIMIT).contains(limit));
    Ok(parse_optional(value, parse, "`limit` must be a whole number from 1 to 100.")?.unwrap_or(DEFAULT_LIMIT))
}

/// Decodes a cursor, which is valid only for the list that `owner` identifies.
pub fn parse_cursor(value: &Option<String>, owner: Uuid) -> Result<Option<Uuid>, Problem> {
    get_non_blank(value).map(|text| crate::cursor::decode(owner, text).ok_or(Problem::MalformedCursor)).transpose()
}

/// Parses the criteria that delivery searches and event searches share.
pub fn parse_criteria(
    q: &Option<String>,
    since: &Option<String>,
    until: &Option<String>,
    event: &Option<String>,
) -> Result<Criteria, Problem> {
    Ok(Criteria {
        text: parse_optional(q, SearchText::new, "`q` must be at most 200 characters.")?,
        since: self::parse_since(since)?,
        until: parse_optional(until, parse_time_bound, "`until` must be a time such as 2026-05-27T10:00:00Z.")?,
        event: parse_optional(event, parse_event_name, "`event` must be the name of one event.")?,
        status: None,
    })
}

pub fn parse_since(value: &Option<String>) -> Result<Option<Time>, Problem> {
    parse_optional(value, parse_time_bound, "`since` must be a time such as 2026-05-27T10:00:00Z.")
}

fn parse_event_name(text: &str) -> Option<EventName> {
    EventName::parse(text).or_else(|| Some(EventName::ping()).filter(|ping| ping.as_str() == text))
}

/// Parses a `since` or `until` value. Stored times are whole milliseconds, so a finer time is rounded up.
pub fn parse_time_bound(text: &str) -> Option<Time> {
    // A `+` that was not escaped arrives as a space.
    let with_plus = || text.rsplit_once(' ').map(|(local, offset)| format!("{local}+{offset}"));
    let exact = time::parse_datetime(text).or_else(|| time::parse_datetime(&with_plus()?))?;
    Some(Time::from(exact + TimeDelta::nanoseconds(999_999)))
}
