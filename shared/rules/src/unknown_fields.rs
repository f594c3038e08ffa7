//! Keeps the fields that a later release added to a stored document, when this release writes the document again.

use std::borrow::Cow;

use crate::json::{self, Json};

/// Returns `new` plus each field that `original` has and `known` lacks. `known` is `original` as this release would
/// serialize it, so the missing fields are those unknown to this release.
pub fn preserve_unknown_fields(original: &str, known: &str, new: &str) -> String {
    merge_values(Json::from_validated(original), Json::from_validated(known), Json::from_validated(new)).into_owned()
}

fn merge_values<'a>(original: Json<'a>, known: Json<'a>, new: Json<'a>) -> Cow<'a, str> {
    if original == known {
        return new.source().into();
    }
    if new == known {
        return original.source().into();
    }
    if original.is_object() && new.is_object() {
        return merge_objects(original, known, new).into();
    }
    match (original.to_items(), known.to_items(), new.to_items()) {
        (Some(original), Some(known), Some(new)) => merge_lists(&original, &known, &new).into(),
        _ => new.source().into(),
    }
}

fn merge_objects(original: Json, known: Json, new: Json) -> String {
    let original = original.to_object();
    let known = known.to_object();
    let mut members = Vec::new();
    for (name, value) in new.to_object().into_members() {
        let merged = match (original.get(&name), known.get(&name)) {
            (Some(original), Some(known)) => merge_values(original, known, value),
            _ => value.source().into(),
        };
        members.push((name, merged));
    }
    for (name, value) in original.into_members() {
        let is_unknown = known.get_all(&name).next().is_none() && members.iter().all(|(existing, _)| *existing != name);
        if is_unknown {
            members.push((name, value.source().into()));
        }
    }
    json::write_object(members)
}

/// Array elements have no keys, so an element keeps its unknown fields only if its known fields are unchanged.
fn merge_lists(original: &[Json], known: &[Json], new: &[Json]) -> String {
    let with_unknown_fields = |element: &Json| {
        let unchanged = known.iter().position(|known| known == element).and_then(|index| original.get(index));
        unchanged.unwrap_or(element).source().to_owned()
    };
    format!("[{}]", new.iter().map(with_unknown_fields).collect::<Vec<_>>().join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn preserves_unknown_fields_and_updates_known_fields() {
        for (original, known, new, expected) in [
            (r#"{"a":1,"x":1e999}"#, r#"{"a":1}"#, r#"{"a":2}"#, r#"{"a":2,"x":1e999}"#),
            (r#"{"a":1,"b":2,"x":null}"#, r#"{"a":1,"b":2}"#, r#"{"a":1}"#, r#"{"a":1,"x":null}"#),
            (r#"{"s":{"a":1,"x":2}}"#, r#"{"s":{"a":1}}"#, r#"{"s":{"a":3}}"#, r#"{"s":{"a":3,"x":2}}"#),
            (r#"{"on":{"a":1,"x":2}}"#, r#"{"on":{"a":1}}"#, r#"{"off":{"a":1}}"#, r#"{"off":{"a":1}}"#),
            (r#"[{"a":1,"x":1},{"a":2,"x":2}]"#, r#"[{"a":1},{"a":2}]"#, r#"[{"a":2},3]"#, r#"[{"a":2,"x":2},3]"#),
            (r#"{"a":1,"off":false}"#, r#"{"a":1}"#, r#"{"a":1,"off":true}"#, r#"{"a":1,"off":true}"#),
        ] {
            assert_eq!(preserve_unknown_fields(original, known, new), expected);
        }
    }
}
