//! Parses a template's JSON, and the placeholders in its strings.

use std::collections::BTreeSet;

use serde_json::Value;

use super::paths::Paths;
use super::{MAX_BYTES, Node, ParsedTemplate, Segment};
use crate::event::payload::MAX_PATH_SEGMENTS;
use crate::json::Json;

/// Parsing and rendering are recursive, and a list of webhooks must stay within the depth limit of common JSON parsers.
const MAX_DEPTH: usize = 64;
const MAX_QUOTED_CHARS: usize = 60;

/// Each message is phrased to follow the field's name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TemplateError {
    #[error("must be a JSON object or array")]
    NotObjectOrArray,
    #[error("must be at most 16 KiB")]
    TooLong,
    #[error("must be nested at most 64 levels deep")]
    TooDeep,
    #[error("has the member {0:?} twice")]
    DuplicateMember(String),
    #[error("has a placeholder that is not closed with }}}}: {0:?}")]
    Unclosed(String),
    #[error("has the placeholder {0:?}, which is none of $event, $event_id, $summary and $secrets.NAME")]
    UnknownName(String),
    #[error("has the placeholder {0:?}, which must be up to 16 field names or numbers joined by dots")]
    InvalidPath(String),
}

#[derive(Default)]
struct Parser {
    compact: String,
    paths: Paths,
    secret_names: Vec<String>,
    uses_summary: bool,
}

pub(super) fn parse_template(json: Json) -> Result<ParsedTemplate, TemplateError> {
    if !json.is_object() && !json.is_array() {
        return Err(TemplateError::NotObjectOrArray);
    }
    if json.compute_depth() > MAX_DEPTH {
        return Err(TemplateError::TooDeep);
    }
    let mut parser = Parser::default();
    let root = parser.parse_node(json)?;
    let Parser { compact, paths, secret_names, uses_summary } = parser;
    Ok(ParsedTemplate { compact, root, paths, secret_names, uses_summary })
}

impl Parser {
    fn parse_node(&mut self, json: Json) -> Result<Node, TemplateError> {
        if json.is_object() {
            self.parse_object(json)
        } else if let Some(items) = json.to_items() {
            self.parse_array(items)
        } else if let Some(text) = json.decode_string() {
            self.append_compact(&Value::from(&*text).to_string())?;
            self.parse_segments(&text).map(Node::Text)
        } else {
            self.append_compact(json.source())?;
            Ok(Node::Scalar(json.source().to_owned()))
        }
    }

    fn parse_object(&mut self, json: Json) -> Result<Node, TemplateError> {
        let mut names = BTreeSet::new();
        let mut members = Vec::new();
        self.append_compact("{")?;
        for (name, value) in json.to_object().into_members() {
            if !names.insert(name.clone()) {
                return Err(TemplateError::DuplicateMember(truncate_for_error(&name)));
            }
            let separator = if members.is_empty() { "" } else { "," };
            self.append_compact(&format!("{separator}{}:", Value::from(&*name)))?;
            members.push((name.into_owned(), self.parse_node(value)?));
        }
        self.append_compact("}")?;
        Ok(Node::Object(members))
    }

    fn parse_array(&mut self, items: Vec<Json>) -> Result<Node, TemplateError> {
        let mut nodes = Vec::new();
        self.append_compact("[")?;
        for item in items {
            self.append_compact(if nodes.is_empty() { "" } else { "," })?;
            nodes.push(self.parse_node(item)?);
        }
        self.append_compact("]")?;
        Ok(Node::Array(nodes))
    }

    fn parse_segments(&mut self, mut text: &str) -> Result<Vec<Segment>, TemplateError> {
        let literal = |text: &str| (!text.is_empty()).then(|| Segment::Literal(text.to_owned()));
        let mut segments = Vec::new();
        while let Some(first_brace) = text.find("{{") {
            // In a sequence of more than two braces, the last two open the placeholder.
            let inside = text[first_brace..].trim_start_matches('{');
            let (before, placeholder) = text.split_at(text.len() - inside.len() - 2);
            let closed = inside.split_once("}}").filter(|(name, _)| !name.contains(['{', '}']));
            let (name, after) = closed.ok_or_else(|| TemplateError::Unclosed(truncate_for_error(placeholder)))?;
            segments.extend(literal(before));
            segments.push(self.parse_placeholder(name.trim())?);
            text = after;
        }
        segments.extend(literal(text));
        Ok(segments)
    }

    fn parse_placeholder(&mut self, name: &str) -> Result<Segment, TemplateError> {
        if let Some(secret) = name.strip_prefix("$secrets.") {
            self.secret_names.push(secret.to_owned());
            return Ok(Segment::Secret(secret.to_owned()));
        }
        match name {
            "$event" => Ok(Segment::Path(self.paths.get_or_insert_slot([]))),
            "$event_id" => Ok(Segment::EventId),
            "$summary" => {
                self.uses_summary = true;
                Ok(Segment::Summary)
            }
            _ if name.starts_with('$') => Err(TemplateError::UnknownName(truncate_for_error(name))),
            _ if is_path(name) => Ok(Segment::Path(self.paths.get_or_insert_slot(name.split('.')))),
            _ => Err(TemplateError::InvalidPath(truncate_for_error(name))),
        }
    }

    fn append_compact(&mut self, json: &str) -> Result<(), TemplateError> {
        self.compact.push_str(json);
        if self.compact.len() > MAX_BYTES { Err(TemplateError::TooLong) } else { Ok(()) }
    }
}

fn is_path(name: &str) -> bool {
    name.split('.').count() <= MAX_PATH_SEGMENTS && name.split('.').all(|part| !part.is_empty() && part == part.trim())
}

fn truncate_for_error(text: &str) -> String {
    text.chars().take(MAX_QUOTED_CHARS).collect()
}
