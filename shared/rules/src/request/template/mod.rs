//! User-defined templates for request bodies.
//!
//! A template is JSON whose strings may contain placeholders. It is parsed into a tree once, and each body is rendered
//! from that tree, so event data cannot change the body's structure or be interpreted as a placeholder.

mod parse;
mod paths;
mod render;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

pub use self::parse::TemplateError;
use self::paths::{Paths, Slot};
pub use self::render::{Inputs, MAX_BODY_BYTES, TooLarge};
use crate::json::Json;

pub const MAX_BYTES: usize = 16 * 1024;

/// Stored as its JSON in a string.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Template(Arc<ParsedTemplate>);

#[derive(Debug, PartialEq, Eq)]
struct ParsedTemplate {
    /// The source without white space, preserving number formatting and member order.
    compact: String,
    root: Node,
    paths: Paths,
    secret_names: Vec<String>,
    uses_summary: bool,
}

#[derive(Debug, PartialEq, Eq)]
enum Node {
    /// The source text of a number, a boolean or null.
    Scalar(String),
    Text(Vec<Segment>),
    Array(Vec<Node>),
    Object(Vec<(String, Node)>),
}

#[derive(Debug, PartialEq, Eq)]
enum Segment {
    Literal(String),
    /// A path into the event, or the whole event.
    Path(Slot),
    EventId,
    Summary,
    Secret(String),
}

impl Template {
    pub fn parse(json: Json) -> Result<Self, TemplateError> {
        parse::parse_template(json).map(|parsed| Self(Arc::new(parsed)))
    }

    pub fn to_json(&self) -> Box<RawValue> {
        RawValue::from_string(self.0.compact.clone()).expect("`compact` is valid JSON")
    }

    /// Whether the template is an object of strings, as `Format::Form` requires.
    pub fn is_flat(&self) -> bool {
        matches!(&self.0.root, Node::Object(members) if members.iter().all(|(_, node)| matches!(node, Node::Text(_))))
    }

    pub fn uses_summary(&self) -> bool {
        self.0.uses_summary
    }

    pub fn secret_names(&self) -> impl Iterator<Item = &str> {
        self.0.secret_names.iter().map(String::as_str)
    }

    /// Whether the templates differ only in member order or number formatting, which a client's JSON library may
    /// change.
    pub fn is_equivalent_to(&self, other: &Self) -> bool {
        let value = |template: &Self| template.0.compact.parse().ok().map(with_float_numbers);
        self == other || value(self).is_some_and(|own_value| Some(own_value) == value(other))
    }
}

fn with_float_numbers(value: Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => items.into_iter().map(with_float_numbers).collect(),
        Value::Object(members) => members.into_iter().map(|(name, value)| (name, with_float_numbers(value))).collect(),
        other => other,
    }
}

impl TryFrom<String> for Template {
    type Error = TemplateError;

    fn try_from(text: String) -> Result<Self, TemplateError> {
        Self::parse(Json::parse(&text).or(Err(TemplateError::NotObjectOrArray))?)
    }
}

impl From<Template> for String {
    fn from(template: Template) -> Self {
        template.0.compact.clone()
    }
}
