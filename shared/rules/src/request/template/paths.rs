//! The paths that a template references, as a trie, so that an event is parsed once for any number of placeholders.

use std::collections::BTreeMap;

use crate::json::Json;

/// A path's index in the values that [`Paths::resolve_values`] returns. Slot 0 is the event itself.
pub type Slot = usize;

/// For each slot, its child slots by member name.
#[derive(Debug, PartialEq, Eq)]
pub struct Paths(Vec<BTreeMap<String, Slot>>);

impl Default for Paths {
    fn default() -> Self {
        Self(vec![BTreeMap::new()])
    }
}

impl Paths {
    pub fn get_or_insert_slot<'a>(&mut self, path: impl IntoIterator<Item = &'a str>) -> Slot {
        path.into_iter().fold(0, |parent, name| {
            let next_slot = self.0.len();
            let slot = *self.0[parent].entry(name.to_owned()).or_insert(next_slot);
            if slot == next_slot {
                self.0.push(BTreeMap::new());
            }
            slot
        })
    }

    /// Returns the value in `event` for each slot. The last duplicate key wins, as in most JSON parsers.
    pub fn resolve_values<'a>(&self, event: Json<'a>) -> Vec<Option<Json<'a>>> {
        let mut values = vec![None; self.0.len()];
        values[0] = Some(event);
        // A slot comes after its parent's, so one pass fills them all.
        for (parent, children) in self.0.iter().enumerate().filter(|(_, children)| !children.is_empty()) {
            let Some(value) = values[parent] else { continue };
            if value.is_array() {
                let items = value.to_items().unwrap_or_default();
                for (name, slot) in children {
                    values[*slot] = name.parse().ok().and_then(|index: usize| items.get(index).copied());
                }
            } else {
                for (name, member) in value.to_object().iter_members() {
                    if let Some(slot) = children.get(name) {
                        values[*slot] = Some(member);
                    }
                }
            }
        }
        values
    }
}
