//! The delays between attempts.

use std::str::FromStr;
use std::time::Duration;

pub const MAX_ATTEMPTS: u8 = 5;
const MAX_RETRY_AFTER: Duration = Duration::from_hours(2);
/// Limits the retries of a mail to about a day.
const MAX_MAIL_ATTEMPTS: u32 = 100;
const MAX_MAIL_RETRY_DELAY: Duration = Duration::from_mins(15);

/// The retry delays after the first four attempts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backoff([Duration; MAX_ATTEMPTS as usize - 1]);

#[derive(Debug, thiserror::Error)]
#[error("retry delays are four whole numbers of seconds, with commas between")]
pub struct ParseBackoffError;

impl Backoff {
    /// Returns the delay after attempt number `attempt`, extended to `retry_after` (at most `MAX_RETRY_AFTER`). Returns
    /// `None` after the last attempt.
    pub fn get_retry_delay(&self, attempt: u8, retry_after: Option<Duration>) -> Option<Duration> {
        let delay = *self.0.get(usize::from(attempt).checked_sub(1)?)?;
        Some(delay.max(retry_after.unwrap_or_default().min(MAX_RETRY_AFTER)))
    }

    /// Returns the first delay doubled `failure_count` times, at most `MAX_MAIL_RETRY_DELAY`. Returns `None` after
    /// `MAX_MAIL_ATTEMPTS` failures, when the operator must intervene.
    pub fn get_mail_retry_delay(&self, failure_count: u32) -> Option<Duration> {
        let delay = self.0[0].saturating_mul(2_u32.saturating_pow(failure_count));
        (failure_count < MAX_MAIL_ATTEMPTS).then_some(delay.min(MAX_MAIL_RETRY_DELAY))
    }
}

impl FromStr for Backoff {
    type Err = ParseBackoffError;

    fn from_str(text: &str) -> Result<Self, ParseBackoffError> {
        let seconds = text.split(',').map(|part| part.trim().parse::<u32>().or(Err(ParseBackoffError)));
        let seconds: [u32; 4] = seconds.collect::<Result<Vec<_>, _>>()?.try_into().or(Err(ParseBackoffError))?;
        Ok(Self(seconds.map(|seconds| Duration::from_secs(seconds.into()))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_delay_seconds(attempt: u8, retry_after: Option<Duration>) -> Option<u64> {
        let backoff: Backoff = "30, 300,1800,7200".parse().unwrap();
        backoff.get_retry_delay(attempt, retry_after).map(|delay| delay.as_secs())
    }

    #[test]
    fn only_first_four_attempts_have_retry_delay() {
        assert_eq!(
            [1, 2, 3, 4, 5].map(|n| get_delay_seconds(n, None)),
            [Some(30), Some(300), Some(1800), Some(7200), None]
        );
    }

    #[test]
    fn retry_after_only_extends_delay_up_to_two_hours() {
        let retry_after = [Duration::from_secs(5), Duration::from_secs(90), Duration::MAX];
        assert_eq!(
            retry_after.map(|retry_after| get_delay_seconds(1, Some(retry_after))),
            [Some(30), Some(90), Some(7200)]
        );
    }
}
