//! Timestamps with millisecond precision, which round-trip through storage unchanged.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_mins(1);
pub const HOUR: Duration = Duration::from_hours(1);
pub const DAY: Duration = Duration::from_hours(24);

/// Milliseconds since the Unix epoch. Displays as RFC 3339 in UTC.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Time(i64);

impl Time {
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    /// Parses the formats that [`parse_datetime`] accepts.
    pub fn parse(text: &str) -> Option<Self> {
        parse_datetime(text).map(Self::from)
    }

    pub const fn millis(self) -> i64 {
        self.0
    }

    pub const fn seconds(self) -> i64 {
        self.0.div_euclid(1000)
    }

    pub fn to_utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).unwrap_or_default()
    }

    /// Returns the duration since `earlier`, or zero if `earlier` is later.
    pub fn duration_since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).try_into().unwrap_or(0))
    }
}

/// Parses RFC 3339, also accepting an offset written as `+0900` or `+09`. An offset can move a time outside the years 0
/// to 9999, which RFC 3339 cannot represent, so the result is clamped to that range.
pub fn parse_datetime(text: &str) -> Option<DateTime<Utc>> {
    const RFC_3339_RANGE_MILLIS: (i64, i64) = (-62_167_219_200_000, 253_402_300_799_999);
    let rfc_3339 = |text: &str| DateTime::parse_from_rfc3339(text).ok();
    let time = rfc_3339(text).or_else(|| rfc_3339(&normalize_offset(text)?))?.to_utc();
    Some(time.clamp(Time(RFC_3339_RANGE_MILLIS.0).to_utc(), Time(RFC_3339_RANGE_MILLIS.1).to_utc()))
}

fn normalize_offset(text: &str) -> Option<String> {
    let (start, offset) = text.split_at(text.rfind(['+', '-'])? + 1);
    let (hours, minutes) = offset.split_at_checked(2)?;
    Some(format!("{start}{hours}:{}", if minutes.is_empty() { "00" } else { minutes }))
}

impl From<DateTime<Utc>> for Time {
    fn from(time: DateTime<Utc>) -> Self {
        Self(time.timestamp_millis())
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration.as_millis() as i64)
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0 - duration.as_millis() as i64)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_utc().to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_and_format(text: &str) -> Option<String> {
        Time::parse(text).map(|time| time.to_string())
    }

    #[test]
    fn accepts_offset_without_colon_or_minutes() {
        for local in ["19:00:00+09:00", "19:00:00+0900", "19:00:00.000+09", "04:30:00-0530", "10:00:00Z"] {
            assert_eq!(parse_and_format(&format!("2026-05-27T{local}")).unwrap(), "2026-05-27T10:00:00.000Z");
        }
        for ambiguous in ["2026-05-27", "2026-05-27T19:00:00", "2026-05-27T19:00:00+9", "2026-05-27T19:00:00+900", ""] {
            assert_eq!(parse_and_format(ambiguous), None);
        }
    }

    #[test]
    fn clamps_time_to_rfc_3339_range() {
        assert_eq!(parse_and_format("9999-12-31T23:59:59-12:00").unwrap(), "9999-12-31T23:59:59.999Z");
        assert_eq!(parse_and_format("0000-01-01T00:00:00+12:00").unwrap(), "0000-01-01T00:00:00.000Z");
    }
}
