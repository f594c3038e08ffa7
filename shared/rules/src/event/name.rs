//! The name of an event type, as sent to receivers.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};

const PING: &str = "ping";
const MAX_BYTES: usize = 200;

/// Two or three dotted parts of `[a-z0-9_]`, or `ping`. The catalog determines whether the event type exists. A stored
/// name is deserialized without validation, so that a later release's events stay readable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct EventName(String);

impl EventName {
    /// Returns `None` if `text` is not a valid name for a published event.
    pub fn parse(text: &str) -> Option<Self> {
        let is_part =
            |part: &str| !part.is_empty() && part.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        let has_parts = (2..=3).contains(&text.split('.').count()) && text.split('.').all(is_part);
        (has_parts && text.len() <= MAX_BYTES).then(|| Self(text.to_owned()))
    }

    /// The name of the default test delivery, which cannot be published or subscribed to.
    pub fn ping() -> Self {
        Self(PING.to_owned())
    }

    pub fn is_ping(&self) -> bool {
        self.0 == PING
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for EventName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl utoipa::PartialSchema for EventName {
    fn schema() -> RefOr<Schema> {
        let names = super::catalog::list_built_in().iter().map(|event| event.name.as_str()).chain([PING]);
        ObjectBuilder::new().schema_type(Type::String).enum_values(Some(names)).into()
    }
}

impl utoipa::ToSchema for EventName {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn name_requires_two_or_three_lowercase_ascii_parts() {
        for name in ["task.moved", "wiki.page_2.saved"] {
            assert!(EventName::parse(name).is_some(), "{name}");
        }
        for name in ["ping", "a.b.c.d", "Task.moved", "task.", "task.*", "task.移動", &format!("a.{}", "b".repeat(199))]
        {
            assert_eq!(EventName::parse(name), None);
        }
    }
}
