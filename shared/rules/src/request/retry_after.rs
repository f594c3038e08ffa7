//! Parses the retry delay that an overloaded receiver requests.

use std::time::{Duration, UNIX_EPOCH};

use http::header::RETRY_AFTER;

use super::Format;
use super::response::ReceiverResponse;
use crate::json::Json;
use crate::time::Time;

/// Returns the delay in the `Retry-After` of a 429 or 503, or else in the field specific to `service`. Other receivers
/// use the same field names with other units, so only the field of `service` is read.
pub fn parse_retry_after(response: &ReceiverResponse, service: Format, now: Time) -> Option<Duration> {
    if !matches!(response.status, 429 | 503) {
        return None;
    }
    let standard = response.get_header(RETRY_AFTER).and_then(|value| parse_date_or_seconds(value.trim(), now));
    standard.or_else(|| match service {
        Format::Chatwork => {
            let reset_since_epoch = parse_seconds(response.get_header("x-ratelimit-reset")?.trim())?;
            Some(reset_since_epoch.saturating_sub(now.duration_since(Time::default())))
        }
        Format::Discord => {
            parse_seconds(Json::from_validated(&response.decode_body()).to_object().get("retry_after")?.source())
        }
        _ => None,
    })
}

fn parse_date_or_seconds(value: &str, now: Time) -> Option<Duration> {
    let Ok(date) = httpdate::parse_http_date(value) else { return parse_seconds(value) };
    Some((Time::default() + date.duration_since(UNIX_EPOCH).ok()?).duration_since(now))
}

/// Parses `value` as a float, to accept the fractions that some services send and numbers too large for an integer.
fn parse_seconds(value: &str) -> Option<Duration> {
    let seconds = value.parse::<f64>().ok().filter(|_| value.starts_with(|c: char| c.is_ascii_digit()))?;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two minutes after the `now` of `parse_delay_seconds`.
    const RESET: (&str, &str) = ("x-ratelimit-reset", "1779876120");
    const DISCORD_BODY: &str = r#"{"message": "You are being rate limited.", "retry_after": 64.5, "global": false}"#;

    fn parse_delay_seconds(service: Format, status: u16, headers: &[(&str, &str)], body: &str) -> Option<f64> {
        let now = Time::parse("2026-05-27T10:00:00Z").unwrap();
        parse_retry_after(&ReceiverResponse::example(status, headers, body), service, now)
            .map(|wait| wait.as_secs_f64())
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_on_a_429_or_503() {
        let parse_header = |status, value| parse_delay_seconds(Format::Json, status, &[("retry-after", value)], "");
        assert_eq!(parse_header(429, "90.5"), Some(90.5));
        assert_eq!(parse_header(503, "Wed, 27 May 2026 10:10:00 GMT"), Some(600.0));
        assert_eq!(parse_header(503, "Wed, 27 May 2026 09:00:00 GMT"), Some(0.0));
        assert_eq!(parse_header(429, "9999999999999999999999999999999999999999"), Some(Duration::MAX.as_secs_f64()));
        for (status, ignored) in [(429, "-90"), (429, "inf"), (429, "soon"), (500, "90")] {
            assert_eq!(parse_header(status, ignored), None, "{status} {ignored}");
        }
    }

    #[test]
    fn falls_back_to_service_specific_retry_delay() {
        for (service, expected) in
            [(Format::Chatwork, Some(120.0)), (Format::Discord, Some(64.5)), (Format::Json, None)]
        {
            assert_eq!(parse_delay_seconds(service, 429, &[RESET], DISCORD_BODY), expected);
            assert_eq!(parse_delay_seconds(service, 429, &[RESET, ("retry-after", "7")], DISCORD_BODY), Some(7.0));
            assert_eq!(parse_delay_seconds(service, 400, &[RESET], DISCORD_BODY), None);
            assert_eq!(parse_delay_seconds(service, 429, &[], "<html>"), None);
        }
    }
}
