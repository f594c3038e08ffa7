//! Explains why an event would get no delivery, and which of its values match a filter.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Settings, SkipReason, Webhook};
use crate::event::EventName;
use crate::event::filter::Filter;
use crate::event::payload::Payload;
use crate::json::Json;
use crate::time::Time;

const MAX_VALUES_SHOWN: usize = 10;
const MAX_CHARS_SHOWN: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SkipExplanation {
    pub reason: SkipReason,
    /// A sentence in English.
    pub detail: String,
    /// The path that caused the skip, if any.
    pub deciding_path: Option<PathValues>,
}

/// A path, and the event's first values at that path, as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct PathValues {
    pub path: String,
    pub values: Vec<String>,
}

impl Webhook {
    /// Returns `None` if the event would be sent if it arrived at `now`.
    pub fn explain_skip(&self, name: &EventName, payload: &Payload, now: Time) -> Option<SkipExplanation> {
        self.settings.explain_skip(name, payload).or_else(|| self.explain_inactive_skip(now))
    }

    fn explain_inactive_skip(&self, now: Time) -> Option<SkipExplanation> {
        self.deactivation()?;
        let consequence = if self.is_holding(now) { "held until it is recovered" } else { "neither sent nor recorded" };
        let detail = format!("The webhook is switched off, so the event would be {consequence}.");
        Some(SkipExplanation { reason: SkipReason::Inactive, detail, deciding_path: None })
    }
}

impl Settings {
    /// Explains the result of `find_skip_reason`, which also decides for real events.
    pub fn explain_skip(&self, name: &EventName, payload: &Payload) -> Option<SkipExplanation> {
        let reason = self.find_skip_reason(name, payload)?;
        Some(match reason {
            SkipReason::Filter => explain_filter_mismatch(self.filter.as_ref()?, payload),
            SkipReason::Exclude => explain_exclusion(self.exclude.as_ref()?, payload),
            _ => {
                let detail = format!("`event` holds \"{name}\", to which the webhook does not subscribe.");
                SkipExplanation { reason, detail, deciding_path: None }
            }
        })
    }

    /// Returns the matching values that determined the result: those of `exclude` if it skips the event, or those of
    /// `filter` if the event is accepted.
    pub fn find_deciding_matches(&self, explanation: Option<&SkipExplanation>, payload: &Payload) -> Vec<PathValues> {
        let condition = match explanation.map(|explanation| explanation.reason) {
            None => self.filter.as_ref(),
            Some(SkipReason::Exclude) => self.exclude.as_ref(),
            Some(_) => None,
        };
        let listed = condition.into_iter().flat_map(|condition| condition.find_matching_values(payload));
        listed.map(|(path, values)| PathValues::from_values(path, &values)).collect()
    }
}

fn explain_filter_mismatch(filter: &Filter, payload: &Payload) -> SkipExplanation {
    let deciding_path = filter.find_unmatched_path(payload).map(|path| PathValues::from_payload(path, payload));
    let detail = match &deciding_path {
        Some(path_values) if path_values.values.is_empty() => {
            format!("{}, so the filter does not match.", path_values.describe_values())
        }
        Some(path_values) => format!("{}, which the filter does not list.", path_values.describe_values()),
        None => {
            let paths = describe_all_paths(filter, payload);
            format!("The filter's paths match, but not in the same element of an array: {paths}.")
        }
    };
    SkipExplanation { reason: SkipReason::Filter, detail, deciding_path }
}

fn explain_exclusion(exclude: &Filter, payload: &Payload) -> SkipExplanation {
    SkipExplanation {
        reason: SkipReason::Exclude,
        detail: format!("The event matches `exclude`: {}.", describe_all_paths(exclude, payload)),
        deciding_path: exclude.entries().next().map(|(path, _)| PathValues::from_payload(path, payload)),
    }
}

fn describe_all_paths(filter: &Filter, payload: &Payload) -> String {
    let paths: Vec<_> =
        filter.entries().map(|(path, _)| PathValues::from_payload(path, payload).describe_values()).collect();
    paths.join("; ")
}

impl PathValues {
    fn from_payload(path: &str, payload: &Payload) -> Self {
        Self::from_values(path, &payload.get_values_at(path))
    }

    fn from_values(path: &str, found: &[Json]) -> Self {
        let mut values: Vec<_> = found.iter().take(MAX_VALUES_SHOWN).copied().map(format_value).collect();
        if found.len() > MAX_VALUES_SHOWN {
            values.push("…".to_owned());
        }
        Self { path: path.to_owned(), values }
    }

    fn describe_values(&self) -> String {
        let values = if self.values.is_empty() { "no value".to_owned() } else { self.values.join(", ") };
        format!("`{}` holds {values}", self.path)
    }
}

/// Formats `value` as JSON with minimal escaping, truncated to `MAX_CHARS_SHOWN`.
fn format_value(value: Json) -> String {
    let json =
        value.decode_string().map_or_else(|| value.source().to_owned(), |text| serde_json::json!(text).to_string());
    match json.char_indices().nth(MAX_CHARS_SHOWN) {
        Some((end, _)) => format!("{}…", &json[..end]),
        None => json,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::subscription::Subscription;

    const PAYLOAD: &str = r#"{"title":"\u8acb求","seq":42.0,"task":{},"changes":[{"field":"title","to":"Done"},{"field":"status","to":null}]}"#;

    fn explain_event(webhook: &Webhook, payload: &str) -> Option<SkipExplanation> {
        webhook.explain_skip(&EventName::parse("task.updated").unwrap(), &Payload::new(payload), Time::default())
    }

    fn build_filtered_webhook(filter: &str, exclude: &str) -> Webhook {
        let mut webhook = Webhook::example();
        webhook.settings.filter = serde_json::from_str(filter).unwrap();
        webhook.settings.exclude = serde_json::from_str(exclude).unwrap();
        webhook
    }

    #[test]
    fn detail_includes_path_and_actual_values() {
        for (filter, exclude, expected) in [
            (r#"{"seq":[42],"title":["x"]}"#, "null", r#"`title` holds "請求", which the filter does not list."#),
            (r#"{"seq":["42"]}"#, "null", "`seq` holds 42.0, which the filter does not list."),
            (r#"{"task.due":[null]}"#, "null", "`task.due` holds no value, so the filter does not match."),
            (
                r#"{"changes.field":["status"],"changes.to":["Done"]}"#,
                "null",
                "The filter's paths match, but not in the same element of an array: \
                 `changes.field` holds \"title\", \"status\"; `changes.to` holds \"Done\", null.",
            ),
            ("null", r#"{"seq":[42]}"#, "The event matches `exclude`: `seq` holds 42.0."),
        ] {
            assert_eq!(explain_event(&build_filtered_webhook(filter, exclude), PAYLOAD).unwrap().detail, expected);
        }
    }

    #[test]
    fn matches_include_only_listed_values_of_deciding_filter() {
        let matches = |filter, exclude| {
            let webhook = build_filtered_webhook(filter, exclude);
            let paths = webhook
                .settings
                .find_deciding_matches(explain_event(&webhook, PAYLOAD).as_ref(), &Payload::new(PAYLOAD));
            Vec::from_iter(paths.iter().map(PathValues::describe_values))
        };
        let (by_field, by_number) = (r#"{"changes.field":["due","status"]}"#, r#"{"seq":[1,42]}"#);
        assert_eq!(matches(by_field, "null"), [r#"`changes.field` holds "status""#]);
        assert_eq!(matches(by_field, by_number), ["`seq` holds 42.0"]);
        assert!(matches(r#"{"seq":[42],"title":["x"]}"#, by_number).is_empty());
    }

    #[test]
    fn inactive_reason_is_checked_last_and_reports_holding() {
        let mut webhook = Webhook::example();
        assert_eq!(explain_event(&webhook, PAYLOAD), None);
        webhook.set_active(false, Time::default());
        assert!(explain_event(&webhook, PAYLOAD).unwrap().detail.contains("neither sent nor recorded"));
        webhook.set_holding(true, Time::default());
        assert!(explain_event(&webhook, PAYLOAD).unwrap().detail.contains("held"));
        webhook.settings.events = vec![Subscription::parse("sprint.*", &[]).unwrap()];
        assert_eq!(explain_event(&webhook, PAYLOAD).unwrap().reason, SkipReason::NotSubscribed);
    }

    #[test]
    fn truncates_value_length_and_count() {
        let values: Vec<_> = (0..100).map(|number| format!("{number}{}", "長".repeat(500))).collect();
        let payload = serde_json::json!({ "a": values }).to_string();
        let shown = explain_event(&build_filtered_webhook(r#"{"a":[1]}"#, "null"), &payload)
            .unwrap()
            .deciding_path
            .unwrap()
            .values;
        assert_eq!(shown.len(), MAX_VALUES_SHOWN + 1);
        assert!(shown.iter().all(|value| value.ends_with('…') && value.chars().count() <= MAX_CHARS_SHOWN + 1));
    }
}
