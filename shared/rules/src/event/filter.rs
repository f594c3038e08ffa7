//! Selects events by the values in their payload. A webhook's `filter` and `exclude` are each a `Filter`.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::payload::{Node, Payload, Scalar, Tree};
use crate::json::Json;

pub const MAX_ENTRIES: usize = 10;

/// Maps each dotted path to a list of values, one of which the payload must have at that path. Lists are kept as source
/// text, which preserves the digits of numbers and uses much less memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Filter(BTreeMap<String, Box<RawValue>>);

impl Filter {
    pub fn new<'a>(entries: impl IntoIterator<Item = (String, Vec<Json<'a>>)>) -> Self {
        let list = |values: Vec<Json>| {
            let values: Vec<_> = values.into_iter().map(Json::source).collect();
            RawValue::from_string(format!("[{}]", values.join(","))).expect("a list of JSON values is JSON")
        };
        Self(entries.into_iter().map(|(path, values)| (path, list(values))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Iterates over each path and its list of values.
    pub fn entries(&self) -> impl Iterator<Item = (&str, Json<'_>)> {
        self.0.iter().map(|(path, values)| (path.as_str(), Json::from(&**values)))
    }

    /// Returns the filter's size in bytes as compact JSON.
    pub fn compute_json_size(&self) -> usize {
        serde_json::to_string(self).expect("a filter serialises").len()
    }

    /// Takes one pass over the filter and at most one pass over `payload`.
    pub fn matches(&self, payload: &Payload) -> bool {
        self.is_empty() || matches_all_entries(self.entries(), payload.get_tree())
    }

    /// Returns the first path at which `payload` has none of the listed values. A filter can also fail with no such
    /// path, when its paths match in different elements of an array.
    pub fn find_unmatched_path(&self, payload: &Payload) -> Option<&str> {
        self.entries().find(|entry| !matches_all_entries([*entry], payload.get_tree())).map(|(path, _)| path)
    }

    /// Returns each path with the values of `payload` at that path that the filter lists.
    pub fn find_matching_values<'a>(&self, payload: &Payload<'a>) -> impl Iterator<Item = (&str, Vec<Json<'a>>)> {
        self.entries().map(|(path, list)| {
            let listed: HashSet<_> = list.iter_scalars().map(|value| Scalar::from_value_at(path, value)).collect();
            let mut values = payload.get_values_at(path);
            values.retain(|value| listed.contains(&Scalar::from_value_at(path, *value)));
            (path, values)
        })
    }
}

impl PartialEq for Filter {
    fn eq(&self, other: &Self) -> bool {
        self.entries().eq(other.entries())
    }
}

impl Eq for Filter {}

fn matches_all_entries<'a>(entries: impl IntoIterator<Item = (&'a str, Json<'a>)>, tree: &Tree) -> bool {
    let mut pattern = Pattern::default();
    for (path, values) in entries {
        let mut is_listed = vec![false; tree.symbols.len()];
        let mut is_any_in_payload = false;
        for value in values.iter_scalars() {
            if let Some(symbol) = tree.symbols.get(&Scalar::from_value_at(path, value)) {
                is_listed[*symbol] = true;
                is_any_in_payload = true;
            }
        }
        if !is_any_in_payload {
            return false;
        }
        let names: Option<Vec<_>> = path.split('.').map(|name| tree.find_symbol(name)).collect();
        let Some(names) = names else { return false };
        names.into_iter().fold(&mut pattern, Pattern::get_or_insert_member).lists.push(is_listed);
    }
    pattern.matches(&tree.root)
}

/// A filter's paths as a trie. Paths with a common prefix are matched together, so they must match in the same element
/// of any array under that prefix.
#[derive(Default)]
struct Pattern {
    /// Child patterns, keyed by the symbol of the member's name in the payload.
    members: Vec<(usize, Pattern)>,
    /// For each path that ends here, whether it lists each of the payload's values, indexed by symbol.
    lists: Vec<Vec<bool>>,
}

impl Pattern {
    fn get_or_insert_member(&mut self, name: usize) -> &mut Self {
        let index = self.members.iter().position(|(existing, _)| *existing == name).unwrap_or(self.members.len());
        if index == self.members.len() {
            self.members.push((name, Self::default()));
        }
        &mut self.members[index].1
    }

    fn matches(&self, node: &Node) -> bool {
        node.as_elements().iter().any(|element| match element {
            Node::Value { symbol, .. } => self.members.is_empty() && self.lists.iter().all(|list| list[*symbol]),
            object => self.lists.is_empty() && self.matches_members(object),
        })
    }

    fn matches_members(&self, object: &Node) -> bool {
        self.members
            .iter()
            .all(|(name, pattern)| object.get_member(*name).is_some_and(|member| pattern.matches(member)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn build_filter(entries: Value) -> Filter {
        serde_json::from_str(&entries.to_string()).unwrap()
    }

    fn is_match(entries: Value, payload: &str) -> bool {
        build_filter(entries).matches(&Payload::new(payload))
    }

    #[test]
    fn paths_through_same_array_must_match_same_element() {
        let done = || json!({"changes.field": ["status"], "changes.new_value": ["Done"]});
        let change = |field, value| format!(r#"{{"field":"{field}","new_value":"{value}"}}"#);
        let payload = |a, b| format!(r#" {{"changes":[{a},[{b}]]}}"#);
        assert!(is_match(done(), &payload(change("title", "x"), change("status", "Done"))));
        assert!(!is_match(done(), &payload(change("title", "Done"), change("status", "Open"))));
    }

    #[test]
    fn values_match_by_type_and_a_missing_path_is_not_null() {
        let payload = r#"{"a":null,"n":42.0,"big":9007199254740993,"tags":["x","y"],"odd":[1e999,"\ud800"],"o":{}}"#;
        for filter in [json!({}), json!({"a": [null]}), json!({"n": [1, 42], "tags": ["y"]})] {
            assert!(is_match(filter, payload));
        }
        let near_miss = json!({"big": [9007199254740992_u64]});
        let mismatched = [json!({"b": [null]}), json!({"a.b": [null]}), json!({"o": [null]}), json!({"n": ["x"]})];
        for filter in mismatched.into_iter().chain([json!({"n": ["42"]}), json!({"a": ["null"]}), near_miss]) {
            assert!(!is_match(filter, payload));
        }
    }

    #[test]
    fn text_matches_across_unicode_normalization_forms() {
        let (composed, decomposed) = ("バグ", "ハ\u{3099}ク\u{3099}");
        for (listed, actual) in [(composed, decomposed), (decomposed, composed)] {
            assert!(is_match(json!({listed: [listed]}), &json!({actual: actual}).to_string()));
        }
        assert!(!is_match(json!({"a": ["ハク"]}), &json!({"a": decomposed}).to_string()));
    }

    #[test]
    fn project_id_matches_in_every_uuid_format() {
        let id = uuid::Uuid::from_u128(0xabcdef01_2345_4789_8bcd_ef0123456789);
        let uppercase = id.to_string().to_uppercase();
        let formats =
            [id.to_string(), id.simple().to_string(), id.braced().to_string(), id.urn().to_string(), uppercase];
        for in_event in &formats {
            let text = json!({"project_id": in_event, "task_id": in_event, "task": {"project_id": in_event}});
            let text = text.to_string();
            for in_filter in &formats {
                let (filter, payload) = (build_filter(json!({"project_id": [in_filter]})), Payload::new(&text));
                assert!(filter.matches(&payload), "{in_filter} against {in_event}");
                assert_eq!(filter.find_unmatched_path(&payload), None);
                let (_, listed_values) = filter.find_matching_values(&payload).next().unwrap();
                assert_eq!(listed_values[0].decode_string().unwrap(), in_event.as_str());
                for text_path in ["task_id", "task.project_id"] {
                    assert_eq!(is_match(json!({text_path: [in_filter]}), &text), in_filter == in_event);
                }
            }
            assert!(!is_match(json!({"project_id": [uuid::Uuid::nil(), "other", null]}), &text));
        }
    }

    #[test]
    fn last_duplicate_key_wins() {
        assert_eq!([1, 2].map(|value| is_match(json!({"a": [value]}), r#"{"a":1,"a":2}"#)), [false, true]);
    }

    #[test]
    fn mismatch_reports_path_and_actual_values() {
        let payload = Payload::new(r#"{"a":1,"changes":[{"field":"title"},{"field":"status"}]}"#);
        assert_eq!(
            build_filter(json!({"a": [1], "changes.field": ["due"]})).find_unmatched_path(&payload),
            Some("changes.field")
        );
        let actual: Vec<_> = payload.get_values_at("changes.field").into_iter().map(Json::source).collect();
        assert_eq!(actual, [r#""title""#, r#""status""#]);
    }
}
