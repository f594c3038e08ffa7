//! A message's top-level fields. Each field is validated only for the message types that use it.

use std::str::FromStr;

use chrono::{DateTime, Utc};

use super::InvalidMessage;
use crate::json::{Json, Object};
use crate::time;

pub struct Fields<'a>(Object<'a>);

impl<'a> Fields<'a> {
    pub fn from_json(json: Json<'a>) -> Self {
        Self(json.to_object())
    }

    pub fn is_sns_envelope(&self) -> bool {
        self.0.get("event").is_none() && self.0.get("TopicArn").is_some() && self.0.get("Message").is_some()
    }

    /// Returns the field `name`, or an error if it is duplicated, since JSON parsers disagree on which duplicate wins.
    pub fn get_value(&self, name: &'static str) -> Result<Option<Json<'a>>, InvalidMessage> {
        let mut values = self.0.get_all(name);
        let first = values.next();
        if values.next().is_some() { Err(InvalidMessage::Ambiguous(name)) } else { Ok(first) }
    }

    /// Parses the string field `name`, treating null as absent. `expected` describes the valid input for the error
    /// message.
    pub fn parse_optional<T>(
        &self,
        name: &'static str,
        expected: &'static str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, InvalidMessage> {
        let Some(value) = self.get_value(name)?.filter(|value| !value.is_null()) else { return Ok(None) };
        value.decode_string().and_then(|text| parse(&text)).map(Some).ok_or(InvalidMessage::Malformed(name, expected))
    }

    pub fn parse_required<T>(
        &self,
        name: &'static str,
        expected: &'static str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, InvalidMessage> {
        self.parse_optional(name, expected, parse)?.ok_or(InvalidMessage::Missing(name))
    }

    pub fn parse_id<T: FromStr>(&self, name: &'static str) -> Result<T, InvalidMessage> {
        self.parse_required(name, "a UUID", |text| text.parse().ok())
    }

    pub fn parse_timestamp(&self) -> Result<DateTime<Utc>, InvalidMessage> {
        self.parse_required("timestamp", "an RFC 3339 time with an offset", time::parse_datetime)
    }
}
