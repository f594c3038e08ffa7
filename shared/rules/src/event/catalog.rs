//! The event types: built-in types from the `events` directory, and custom types that the tracker has added.
//!
//! A built-in type consists of a schema and an example with the same file name. An entry in `wording.json` sets its
//! label and its position in the list.

use std::sync::LazyLock;

use chrono::{DateTime, Utc};
use include_dir::{Dir, File, include_dir};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};
use utoipa::ToSchema;
use uuid::Uuid;

use super::EventName;
use crate::ids::ProjectId;
use crate::json::{self, Json};
use crate::locale::Locale;
use crate::time::Time;

pub const MAX_CUSTOM_TYPES: usize = 200;
const MAX_LABEL_CHARS: usize = 200;

static SCHEMAS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../events/schemas");
static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../events/examples");
const LABELS_JSON: &str = include_str!("../../../../events/wording.json");

/// An event that a webhook can subscribe to.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct EventType {
    pub name: EventName,
    pub description: String,
    pub label: Label,
    /// The payload's JSON Schema (2020-12). A payload may carry more fields than it lists.
    #[schema(value_type = HashMap<String, serde_json::Value>)]
    pub schema: Box<RawValue>,
    /// A payload that fits the schema.
    #[schema(value_type = HashMap<String, serde_json::Value>)]
    pub example: Box<RawValue>,
}

/// An event type's display name, in each language.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Label {
    pub en: String,
    pub ja: String,
}

/// A custom event type, as defined by the tracker. The greatest value by `Ord` wins, so the order of arrival does not
/// matter, even for equal timestamps.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CustomEventType {
    pub as_of: DateTime<Utc>,
    pub name: EventName,
    pub description: Label,
    /// The source text of a JSON object, as is `example`.
    pub schema: Option<String>,
    pub example: Option<String>,
}

pub fn list_built_in() -> &'static [EventType] {
    static TYPES: LazyLock<Vec<EventType>> = LazyLock::new(load_built_in_types);
    &TYPES
}

/// Parses no file, so it adds no cold-start latency.
pub fn is_built_in(name: &EventName) -> bool {
    SCHEMAS.contains(format!("{name}.json"))
}

pub fn find_built_in(name: &EventName) -> Option<&'static EventType> {
    list_built_in().iter().find(|event| event.name == *name)
}

impl EventType {
    /// Truncates the label to `MAX_LABEL_CHARS`. A custom type's label is its description, which may be too long to
    /// repeat twice in a listing.
    pub fn with_short_label(self) -> Self {
        let shorten = |text: &str| text.chars().take(MAX_LABEL_CHARS).collect();
        Self { label: Label { en: shorten(&self.label.en), ja: shorten(&self.label.ja) }, ..self }
    }

    /// Builds a test payload for `project` from `example`. A custom type's example is not validated, so this also sets
    /// the required fields.
    pub fn build_test_payload(&self, project: ProjectId, now: Time) -> String {
        let example = Json::from(&*self.example).to_object();
        let timestamp =
            example.get("timestamp").map_or_else(|| format!("\"{now}\""), |provided| provided.source().to_owned());
        let overrides = [
            ("event", format!("\"{}\"", self.name)),
            ("timestamp", timestamp),
            ("project_id", format!("\"{project}\"")),
            ("test", "true".to_owned()),
        ];
        let others =
            example.iter_members().filter(|(name, _)| overrides.iter().all(|(overrides, _)| overrides != name));
        let others = others.map(|(name, value)| (name, value.source()));
        json::write_object(overrides.iter().map(|(name, value)| (*name, value.as_str())).chain(others))
    }
}

impl Label {
    pub fn get_text(&self, locale: Locale) -> &str {
        match locale {
            Locale::En => &self.en,
            Locale::Ja => &self.ja,
        }
    }
}

impl From<CustomEventType> for EventType {
    /// An omitted schema or example defaults to one with only the three required fields.
    fn from(custom: CustomEventType) -> Self {
        let name = custom.name;
        let default_schema = json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": name,
            "type": "object",
            "required": ["event", "timestamp", "project_id"],
            "properties": {
                "event": { "type": "string", "const": name },
                "timestamp": { "type": "string", "format": "date-time" },
                "project_id": { "type": "string", "format": "uuid" },
            },
        });
        let timestamp = Time::from(custom.as_of).to_string();
        let default_example = json!({ "event": name, "timestamp": timestamp, "project_id": Uuid::nil() });
        let provided_or = |provided: Option<String>, default| {
            let provided = provided.and_then(|text| RawValue::from_string(text).ok());
            provided.unwrap_or_else(|| to_raw_value(&default).expect("a value serialises"))
        };
        Self {
            name,
            description: custom.description.en.clone(),
            label: custom.description,
            schema: provided_or(custom.schema, default_schema),
            example: provided_or(custom.example, default_example),
        }
    }
}

#[derive(Deserialize)]
struct LabelEntry {
    name: EventName,
    #[serde(flatten)]
    label: Label,
}

#[derive(Deserialize)]
struct SchemaMetadata {
    title: EventName,
    description: String,
}

fn load_built_in_types() -> Vec<EventType> {
    let labels: Vec<LabelEntry> =
        serde_json::from_str(LABELS_JSON).expect("wording.json is valid, as the tests verify");
    let mut types: Vec<_> = SCHEMAS.files().map(|schema| load_event_type(schema, &labels)).collect();
    types.sort_by_key(|event| labels.iter().position(|entry| entry.name == event.name).unwrap_or(usize::MAX));
    types
}

fn load_event_type(schema: &File, labels: &[LabelEntry]) -> EventType {
    let example = EXAMPLES.get_file(schema.path()).expect("every schema has an example, as the tests verify");
    let SchemaMetadata { title: name, description } = parse_embedded_file(schema);
    let label = match labels.iter().find(|entry| entry.name == name) {
        Some(entry) => entry.label.clone(),
        None => Label { en: description.clone(), ja: description.clone() },
    };
    EventType { name, description, label, schema: parse_embedded_file(schema), example: parse_embedded_file(example) }
}

fn parse_embedded_file<T: serde::de::DeserializeOwned>(file: &File) -> T {
    serde_json::from_slice(file.contents()).expect("every embedded file is valid, as the tests verify")
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn each_built_in_event_has_its_own_schema_and_example() {
        assert_eq!(list_built_in().len(), EXAMPLES.files().count());
        assert_eq!(list_built_in()[0].label.en, "Task created");
        for event in list_built_in() {
            let [schema, example] = [&event.schema, &event.example].map(|raw| raw.get().parse::<Value>().unwrap());
            assert!(is_built_in(&event.name) && EventName::parse(event.name.as_str()).is_some());
            assert_eq!(schema["properties"]["event"]["const"], event.name.as_str());
            assert_eq!(example["event"], event.name.as_str());
        }
    }

    #[test]
    fn event_without_label_entry_uses_description_as_label() {
        let event = load_event_type(SCHEMAS.get_file("task.deleted.json").unwrap(), &[]);
        assert_eq!(event.label.get_text(Locale::Ja), "A task was deleted.");
    }
}
