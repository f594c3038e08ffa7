//! The encoding of keys and items as DynamoDB attributes. Attribute names are permanent, and short because they are
//! billed.

use std::collections::HashMap;
use std::str::FromStr;

use aws_sdk_dynamodb::types::AttributeValue;
use taskhook_services::ports::{Item, Key};

pub type Attributes = HashMap<String, AttributeValue>;

pub fn from_key(key: Key) -> Attributes {
    [("pk".into(), AttributeValue::S(key.partition)), ("sk".into(), AttributeValue::S(key.sort))].into()
}

pub fn from_item(item: Item) -> Attributes {
    list_attributes(item).map(|(name, value)| (name.into(), value)).collect()
}

/// Returns the name and value of each attribute that is set in `item`.
pub fn list_attributes(item: Item) -> impl Iterator<Item = (&'static str, AttributeValue)> {
    let attributes = [
        ("pk", Some(AttributeValue::S(item.key.partition))),
        ("sk", Some(AttributeValue::S(item.key.sort))),
        ("v", Some(encode_number(item.version))),
        ("rev", Some(encode_number(item.revision))),
        ("doc", Some(item.doc).filter(|doc| !doc.is_empty()).map(AttributeValue::S)),
        ("payload", item.payload.map(|payload| AttributeValue::S(payload.as_ref().into()))),
        ("z", item.packed.map(|bytes| AttributeValue::B(bytes.into()))),
        ("ix", item.index.map(AttributeValue::S)),
        ("ttl", item.expires.map(encode_number)),
    ];
    attributes.into_iter().filter_map(|(name, value)| Some((name, value?)))
}

pub fn encode_number(value: impl ToString) -> AttributeValue {
    AttributeValue::N(value.to_string())
}

/// DynamoDB stores no item without both parts of its key.
pub fn to_key(attributes: &mut Attributes) -> Key {
    Key {
        partition: take_text(attributes, "pk").unwrap_or_default(),
        sort: take_text(attributes, "sk").unwrap_or_default(),
    }
}

/// Infallible, so that one malformed item cannot fail the read of the others. Missing attributes get default values,
/// and the store then reports the item as unreadable.
pub fn to_item(attributes: &mut Attributes) -> Item {
    Item {
        key: to_key(attributes),
        version: take_number(attributes, "v").unwrap_or_default(),
        revision: take_number(attributes, "rev").unwrap_or_default(),
        doc: take_text(attributes, "doc").unwrap_or_default(),
        payload: take_text(attributes, "payload").map(Into::into),
        packed: take_bytes(attributes, "z"),
        index: take_text(attributes, "ix"),
        expires: take_number(attributes, "ttl"),
    }
}

fn take_bytes(attributes: &mut Attributes, name: &str) -> Option<Vec<u8>> {
    match attributes.remove(name)? {
        AttributeValue::B(bytes) => Some(bytes.into_inner()),
        _ => None,
    }
}

fn take_text(attributes: &mut Attributes, name: &str) -> Option<String> {
    match attributes.remove(name)? {
        AttributeValue::S(text) => Some(text),
        _ => None,
    }
}

fn take_number<T: FromStr>(attributes: &mut Attributes, name: &str) -> Option<T> {
    attributes.remove(name)?.as_n().ok()?.parse().ok()
}
