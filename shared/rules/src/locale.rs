//! The language and the time zone of a tenant's mail and chat messages.

use std::str::FromStr;

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Locale {
    En,
    Ja,
}

#[derive(Debug, thiserror::Error)]
#[error("a locale is `en` or `ja`")]
pub struct UnknownLocale;

impl FromStr for Locale {
    type Err = UnknownLocale;

    fn from_str(text: &str) -> Result<Self, UnknownLocale> {
        match text {
            "en" => Ok(Self::En),
            "ja" => Ok(Self::Ja),
            _ => Err(UnknownLocale),
        }
    }
}

/// An IANA time zone, stored by name. A name that only a later release knows is treated as UTC.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Zone(String);

impl Zone {
    pub fn from_name(name: &str) -> Option<Self> {
        name.trim().parse::<Tz>().ok().map(|zone| Self(zone.name().to_owned()))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    /// Formats `time` in this zone with minute precision, such as `2026-06-10 08:45 JST`.
    pub fn format_time(&self, time: Time) -> String {
        time.to_utc().with_timezone(&self.0.parse().unwrap_or(Tz::UTC)).format("%Y-%m-%d %H:%M %Z").to_string()
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self(Tz::UTC.name().to_owned())
    }
}
