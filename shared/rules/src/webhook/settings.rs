//! A webhook's unencrypted settings.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::SkipReason;
use super::rate::Rate;
use crate::event::EventName;
use crate::event::filter::Filter;
use crate::event::payload::Payload;
use crate::event::subscription::Subscription;
use crate::request::Format;

pub const MAX_IN_FLIGHT: u32 = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub description: String,
    pub events: Vec<Subscription>,
    pub filter: Option<Filter>,
    pub exclude: Option<Filter>,
    pub mode: Mode,
    pub format: Format,
    pub rate_limit: RateLimit,
    /// Whether `rate_limit` is the default of the Teams format, and is cleared with that format. `Unset` cannot express
    /// this, since Teams webhooks from earlier releases keep their higher default.
    pub has_teams_rate: bool,
    pub max_in_flight: Option<u32>,
    /// Each event waits until the previous event has succeeded or is cancelled. Immutable after creation.
    pub ordered: bool,
    pub accept_redirect: bool,
    pub contact_email: Option<String>,
    /// An id chosen by the owner, unique within the webhook's scope.
    pub external_id: Option<String>,
}

/// Whether Taskhook posts deliveries to the receiver, or the receiver pulls them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Push,
    Pull,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RateLimit {
    /// Not set, so the format's default applies.
    #[default]
    Unset,
    Unlimited,
    PerMinute(Rate),
}

impl Settings {
    pub fn get_effective_rate(&self) -> Option<Rate> {
        self.rate_limit.to_rate(self.format)
    }

    /// Returns the first setting that skips the event, or `None` if the settings accept it.
    pub fn find_skip_reason(&self, name: &EventName, payload: &Payload) -> Option<SkipReason> {
        if !self.events.iter().any(|subscription| subscription.matches_event(name)) {
            return Some(SkipReason::NotSubscribed);
        }
        if self.filter.as_ref().is_some_and(|filter| !filter.matches(payload)) {
            return Some(SkipReason::Filter);
        }
        // An empty filter matches every event, but an empty `exclude` is meant to exclude nothing.
        let is_excluded = self.exclude.as_ref().is_some_and(|exclude| !exclude.is_empty() && exclude.matches(payload));
        is_excluded.then_some(SkipReason::Exclude)
    }
}

impl RateLimit {
    pub fn to_rate(self, format: Format) -> Option<Rate> {
        match self {
            Self::Unset => format.is_chat().then_some(Rate::CHAT),
            Self::Unlimited => None,
            Self::PerMinute(rate) => Some(rate),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skip_reason_is_first_setting_that_rejects_event() {
        let name = EventName::parse("task.created").unwrap();
        let (matching, other) = (r#"{"by":["bot"]}"#, r#"{"by":["person"]}"#);
        for (events, filter, exclude, expected) in [
            ("task.deleted", other, matching, Some(SkipReason::NotSubscribed)),
            ("task.*", other, matching, Some(SkipReason::Filter)),
            ("task.*", matching, matching, Some(SkipReason::Exclude)),
            ("task.*", matching, other, None),
            ("task.*", "{}", "{}", None),
            ("task.*", "null", "null", None),
        ] {
            let settings = Settings {
                events: vec![Subscription::parse(events, &[]).unwrap()],
                filter: serde_json::from_str(filter).unwrap(),
                exclude: serde_json::from_str(exclude).unwrap(),
                ..Settings::default()
            };
            assert_eq!(settings.find_skip_reason(&name, &Payload::new(r#"{"by":"bot"}"#)), expected, "{settings:?}");
        }
    }
}
