//! A lazy JSON parser for payloads, which parses one level at a time on demand.
//!
//! `serde_json::Value` would reject some valid JSON (deep nesting, lone surrogates, `1e999`) and round long numbers.

use std::borrow::Cow;
use std::fmt;

use icu_normalizer::ComposingNormalizerBorrowed;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// The source text of one JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Json<'a>(&'a str);

/// An object's members in source order, including duplicate keys.
#[derive(Debug, Default)]
pub struct Object<'a>(Vec<(Cow<'a, str>, Json<'a>)>);

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str::<&RawValue>(text).map(Self::from)
    }

    /// Wraps `text` that has already been validated, such as a stored payload. Invalid JSON behaves as an empty value.
    pub fn from_validated(text: &'a str) -> Self {
        Self(text.trim_ascii())
    }

    pub fn source(self) -> &'a str {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_number(self) -> bool {
        self.0.starts_with(|first: char| first == '-' || first.is_ascii_digit())
    }

    /// Parses an object's members. Returns an empty object for any other type.
    pub fn to_object(self) -> Object<'a> {
        serde_json::from_str(self.0).unwrap_or_default()
    }

    pub fn to_items(self) -> Option<Vec<Self>> {
        let items: Vec<&RawValue> = serde_json::from_str(self.0).ok()?;
        Some(items.into_iter().map(Self::from).collect())
    }

    /// Iterates over the items of an array that contains only scalars. Skips validation, so it is several times faster
    /// than `to_items`.
    pub fn iter_scalars(self) -> impl Iterator<Item = Self> {
        let mut rest = self.0.strip_prefix('[').unwrap_or_default();
        std::iter::from_fn(move || {
            rest = rest.trim_ascii_start();
            let length = match rest.starts_with('"') {
                true => parse_first_value(rest)?.get().len(),
                false => rest.bytes().position(|byte| byte == b',' || byte == b']')?,
            };
            let (item, after) = rest.split_at(length);
            rest = after.trim_ascii_start().strip_prefix(',').unwrap_or_default();
            (!item.is_empty()).then(|| Self(item.trim_ascii_end()))
        })
    }

    /// Returns a string's unescaped text, or `None` for any other type. A lone surrogate becomes U+FFFD.
    pub fn decode_string(self) -> Option<Cow<'a, str>> {
        let content = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if !content.contains('\\') {
            return Some(content.into());
        }
        serde_json::from_str(self.0).ok().map(|LossyString(text)| text)
    }

    /// Iterates over every string value at any depth in a single pass, excluding member names.
    pub fn iter_strings(self) -> impl Iterator<Item = Cow<'a, str>> {
        let values = self.iter_tokens().filter(|(_, rest)| !rest.trim_ascii_start().starts_with(':'));
        values.filter_map(|(token, _)| Self(token).decode_string())
    }

    /// Returns the maximum nesting depth of arrays and objects.
    pub fn compute_depth(self) -> usize {
        let depths = self.iter_tokens().scan(0_usize, |depth, (token, _)| {
            match token {
                "[" | "{" => *depth += 1,
                "]" | "}" => *depth = depth.saturating_sub(1),
                _ => {}
            }
            Some(*depth)
        });
        depths.max().unwrap_or(0)
    }

    /// Iterates over the string and bracket tokens, each with the text that follows it.
    fn iter_tokens(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            rest = &rest[rest.bytes().position(|byte| b"\"[]{}".contains(&byte))?..];
            let length = if rest.starts_with('"') { parse_first_value(rest)?.get().len() } else { 1 };
            let token = &rest[..length];
            rest = &rest[length..];
            Some((token, rest))
        })
    }
}

impl<'a> Object<'a> {
    /// Returns the value of `name`, treating null as absent. The last duplicate key wins, as in most JSON parsers.
    pub fn get(&self, name: &str) -> Option<Json<'a>> {
        self.get_all(name).last().filter(|value| !value.is_null())
    }

    /// Returns every value of `name`, including null.
    pub fn get_all(&self, name: &str) -> impl Iterator<Item = Json<'a>> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| *value)
    }

    pub fn get_object(&self, name: &str) -> Self {
        self.get(name).map(Json::to_object).unwrap_or_default()
    }

    pub fn get_items(&self, name: &str) -> Vec<Json<'a>> {
        self.get(name).and_then(Json::to_items).unwrap_or_default()
    }

    pub fn iter_members(&self) -> impl Iterator<Item = (&str, Json<'a>)> {
        self.0.iter().map(|(name, value)| (name.as_ref(), *value))
    }

    pub fn into_members(self) -> impl DoubleEndedIterator<Item = (Cow<'a, str>, Json<'a>)> {
        self.0.into_iter()
    }
}

/// Serializes an object from `members`, whose values are already JSON text.
pub fn write_object(members: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let write = |name: &str, value: &str| format!("{}:{value}", serde_json::Value::from(name));
    let members: Vec<_> = members.into_iter().map(|(name, value)| write(name.as_ref(), value.as_ref())).collect();
    format!("{{{}}}", members.join(","))
}

/// Normalizes `text` to Unicode NFC, so that が compares equal whichever system it was typed on.
pub fn normalize_nfc(text: Cow<'_, str>) -> Cow<'_, str> {
    let normalizer = ComposingNormalizerBorrowed::new_nfc();
    if text.is_ascii() || normalizer.is_normalized(&text) {
        text
    } else {
        normalizer.normalize(&text).into_owned().into()
    }
}

fn parse_first_value(text: &str) -> Option<&RawValue> {
    Deserialize::deserialize(&mut serde_json::Deserializer::from_str(text)).ok()
}

impl<'a> From<&'a RawValue> for Json<'a> {
    fn from(raw: &'a RawValue) -> Self {
        Self(raw.get())
    }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectVisitor)
    }
}

struct ObjectVisitor;

impl<'de> Visitor<'de> for ObjectVisitor {
    type Value = Object<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object<'de>, A::Error> {
        let mut members = Vec::new();
        while let Some((LossyString(name), value)) = map.next_entry::<_, &RawValue>()? {
            members.push((name, value.into()));
        }
        Ok(Object(members))
    }
}

/// Deserialized as bytes, since serde_json accepts a lone surrogate only in that mode.
struct LossyString<'a>(Cow<'a, str>);

impl<'de> Deserialize<'de> for LossyString<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(LossyVisitor)
    }
}

struct LossyVisitor;

impl<'de> Visitor<'de> for LossyVisitor {
    type Value = LossyString<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
        Ok(LossyString(String::from_utf8_lossy(bytes)))
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(LossyString(String::from_utf8_lossy(bytes).into_owned().into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn iter_strings_yields_unescaped_values_at_any_depth() {
        let json = Json::from_validated(r#" {"a" : "\u8acb求", "b":[{"c":["x\"[", 7]}], "d\":":null, "e":""} "#);
        assert_eq!(json.iter_strings().collect::<Vec<_>>(), ["請求", "x\"[", ""]);
        assert_eq!(json.compute_depth(), 4);
    }

    #[test]
    fn iter_scalars_yields_items_regardless_of_whitespace() {
        for list in ["[]", "[ ]", "[7]", r#"["a,]\"",-1.5e3,null]"#, "[\n true ,\t\"\" , 2\r\n]"] {
            let list = Json::parse(list).unwrap();
            assert_eq!(Some(list.iter_scalars().collect()), list.to_items());
        }
        assert_eq!(Json::from_validated(r#"{"a":[1]}"#).iter_scalars().count(), 0);
    }

    #[test]
    fn unusual_valid_members_do_not_affect_other_members() {
        let text =
            format!(r#"{{"\ud800":1e999,"a":1,"deep":{}{},"a":2,"b":null}}"#, "[".repeat(9999), "]".repeat(9999));
        let object = Json::parse(&text).unwrap().to_object();
        assert_eq!((object.get("a").map(Json::source), object.get_all("a").count()), (Some("2"), 2));
        assert_eq!((object.get("b"), object.get_all("b").count()), (None, 1));
    }
}
