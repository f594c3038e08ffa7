//! An event's payload, parsed once and shared by all filters.

use std::borrow::Cow;
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

use crate::ids::ProjectId;
use crate::json::{Json, normalize_nfc};

pub const MAX_PATH_SEGMENTS: usize = 16;
/// Allows the longest path to cross an array at every segment. Each level rescans its text, so this bounds the parsing
/// cost.
const MAX_DEPTH: usize = 2 * MAX_PATH_SEGMENTS + 2;

/// Parsed lazily on first use, so an event that no filter examines is never parsed.
pub struct Payload<'a> {
    text: &'a str,
    tree: OnceLock<Tree<'a>>,
}

pub(super) struct Tree<'a> {
    pub root: Node<'a>,
    /// Interns each distinct value and member name as a symbol, so that a filter compares no strings while it traverses
    /// the tree.
    pub symbols: HashMap<Scalar<'a>, usize>,
}

pub(super) enum Node<'a> {
    Value {
        symbol: usize,
        source: Json<'a>,
    },
    /// Sorted by the symbols of the members' names.
    Object(Vec<(usize, Node<'a>)>),
    /// A filter matches any element, so duplicates are dropped and nested arrays are flattened.
    Array(Vec<Node<'a>>),
}

/// A value normalized for comparison: `42.0` equals `42`, and text is in NFC.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Scalar<'a> {
    Text(Cow<'a, str>),
    Integer(i128),
    /// The bits of an `f64`.
    Float(u64),
    /// `true`, `false` or `null`.
    Literal(&'a str),
    /// The top-level `project_id`, in any accepted UUID format.
    Project(ProjectId),
}

impl<'a> Payload<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, tree: OnceLock::new() }
    }

    /// Returns the source JSON of the values at the dotted `path`.
    pub fn get_values_at(&self, path: &str) -> Vec<Json<'a>> {
        let mut nodes = self.get_tree().root.as_elements().iter().collect::<Vec<_>>();
        for name in path.split('.') {
            let Some(name) = self.get_tree().find_symbol(name) else { return Vec::new() };
            nodes = nodes.into_iter().filter_map(|node| node.get_member(name)).flat_map(Node::as_elements).collect();
        }
        let source = |node: &Node<'a>| if let Node::Value { source, .. } = node { Some(*source) } else { None };
        nodes.into_iter().filter_map(source).collect()
    }

    pub(super) fn get_tree(&self) -> &Tree<'a> {
        self.tree.get_or_init(|| {
            let mut symbols = HashMap::default();
            Tree { root: Node::from_json(Json::from_validated(self.text), MAX_DEPTH, &mut symbols), symbols }
        })
    }
}

impl Tree<'_> {
    /// Returns the symbol of `name`, or `None` if the payload does not contain that string.
    pub fn find_symbol(&self, name: &str) -> Option<usize> {
        self.symbols.get(&Scalar::Text(normalize_nfc(name.into()))).copied()
    }
}

impl<'a> Node<'a> {
    pub fn get_member(&self, name: usize) -> Option<&Self> {
        let Self::Object(members) = self else { return None };
        let index = members.binary_search_by_key(&name, |(existing, _)| *existing).ok()?;
        Some(&members[index].1)
    }

    /// Returns an array's elements, or a slice of only this node if it is not an array.
    pub fn as_elements(&self) -> &[Self] {
        match self {
            Self::Array(elements) => elements,
            other => std::slice::from_ref(other),
        }
    }

    fn from_json(json: Json<'a>, remaining_depth: usize, symbols: &mut HashMap<Scalar<'a>, usize>) -> Self {
        if remaining_depth == 0 {
            return Self::Array(Vec::new());
        }
        if json.is_object() {
            let read = |(name, value): (Cow<'a, str>, Json<'a>)| {
                let is_top_level = remaining_depth == MAX_DEPTH;
                let node = match is_top_level.then(|| Scalar::parse_project_id(&name, value)).flatten() {
                    Some(project) => Self::Value { symbol: intern_scalar(project, symbols), source: value },
                    None => Self::from_json(value, remaining_depth - 1, symbols),
                };
                (intern_scalar(Scalar::Text(normalize_nfc(name)), symbols), node)
            };
            // Reversed, so that `dedup_by_key` keeps the last of duplicate keys.
            let mut members: Vec<_> = json.to_object().into_members().rev().map(read).collect();
            members.sort_by_key(|(name, _)| *name);
            members.dedup_by_key(|(name, _)| *name);
            return Self::Object(members);
        }
        if json.is_array() {
            let mut seen = HashSet::default();
            let mut elements = Vec::new();
            for item in json.to_items().into_iter().flatten().filter(|item| seen.insert(item.source())) {
                match Self::from_json(item, remaining_depth - 1, symbols) {
                    Self::Array(inner) => elements.extend(inner),
                    element => elements.push(element),
                }
            }
            return Self::Array(elements);
        }
        Self::Value { symbol: intern_scalar(Scalar::from_json(json), symbols), source: json }
    }
}

/// Returns the symbol of `scalar`, assigning the next unused symbol if it has none.
fn intern_scalar<'a>(scalar: Scalar<'a>, symbols: &mut HashMap<Scalar<'a>, usize>) -> usize {
    let next_symbol = symbols.len();
    *symbols.entry(scalar).or_insert(next_symbol)
}

impl<'a> Scalar<'a> {
    /// The form in which `json` is compared at the dotted `path`.
    pub fn from_value_at(path: &str, json: Json<'a>) -> Self {
        Self::parse_project_id(path, json).unwrap_or_else(|| Self::from_json(json))
    }

    fn parse_project_id(path: &str, json: Json<'a>) -> Option<Self> {
        if path == "project_id" { json.decode_string()?.parse().ok().map(Self::Project) } else { None }
    }

    fn from_json(json: Json<'a>) -> Self {
        if json.is_number() {
            return Self::from_digits(json.source());
        }
        match json.decode_string() {
            Some(text) => Self::Text(normalize_nfc(text)),
            None => Self::Literal(json.source()),
        }
    }

    /// Integers of up to 64 bits are compared exactly, and all other numbers as floats.
    fn from_digits(digits: &str) -> Self {
        if let Ok(integer) = digits.parse::<i64>().map(i128::from).or_else(|_| digits.parse::<u64>().map(i128::from)) {
            return Self::Integer(integer);
        }
        let float: f64 = digits.parse().unwrap_or(f64::NAN);
        let is_integer = float.fract() == 0.0 && float.abs() <= u64::MAX as f64;
        if is_integer { Self::Integer(float as i128) } else { Self::Float(float.to_bits()) }
    }
}
