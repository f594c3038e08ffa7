//! Compares a past release's responses with those of the current code.

use serde_json::Value;

/// This field is null only for a tenant token, which releases 1 and 2 did not accept.
const NOW_NULLABLE: &str = "/openapi.json/components/schemas/Webhook/properties/project_id";

/// Returns the JSON paths, under `path`, where `current` differs from `released` other than by additions or reworded
/// prose.
pub fn find_breaking_changes(released: &Value, current: &Value, path: &str) -> Vec<String> {
    let is_prose = |key: &str| match key {
        _ if path.ends_with("/properties") => false,
        "description" | "example" | "summary" | "version" => path.starts_with("/openapi.json"),
        key => key == "message",
    };
    let current = if path == NOW_NULLABLE && released["oneOf"].is_null() { &current["oneOf"][0] } else { current };
    match (released, current) {
        (Value::Object(released), _) => released
            .iter()
            .filter(|(key, _)| !is_prose(key))
            .flat_map(|(key, value)| find_breaking_changes(value, &current[key], &format!("{path}/{key}")))
            .collect(),
        (Value::Array(released), Value::Array(current)) => released
            .iter()
            .filter(|old| !current.iter().any(|new| find_breaking_changes(old, new, path).is_empty()))
            .map(|old| format!("{path}: {old}"))
            .collect(),
        _ if released == current => Vec::new(),
        _ => vec![path.to_owned()],
    }
}
