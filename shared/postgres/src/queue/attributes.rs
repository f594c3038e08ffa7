//! A message's attributes as a JSON object. On PostgreSQL they are all text, since `publish` takes no others.

use std::collections::BTreeMap;

use taskhook_services::ports::Attribute;

pub fn to_json(attributes: &BTreeMap<String, Attribute>) -> String {
    let texts = attributes.iter().filter_map(|(name, attribute)| Some((name, attribute.as_text()?)));
    serde_json::to_string(&BTreeMap::from_iter(texts)).expect("text serialises")
}

pub fn from_json(json: &str) -> BTreeMap<String, Attribute> {
    let texts: BTreeMap<String, Option<String>> = serde_json::from_str(json).unwrap_or_default();
    texts.into_iter().filter_map(|(name, text)| Some((name, Attribute::from_text(text?)))).collect()
}
