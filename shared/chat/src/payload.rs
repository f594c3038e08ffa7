//! Extracts display text from a payload's values.

use taskhook_rules::json::{Json, Object};

use crate::text::is_visible;

/// Returns `value` as text if it is a non-blank string or a number. A number keeps its original digits.
pub fn extract_text(value: Json) -> Option<String> {
    if value.is_number() {
        return Some(value.source().to_owned());
    }
    value.decode_string().filter(|text| text.contains(is_visible)).map(Into::into)
}

pub trait DisplayFields {
    fn get_text(&self, field: &str) -> Option<String>;

    /// Returns the object's display name, from the first name-like field that has text.
    fn get_display_name(&self) -> Option<String> {
        ["display_name", "name", "title", "user_name", "login"].into_iter().find_map(|field| self.get_text(field))
    }
}

impl DisplayFields for Object<'_> {
    fn get_text(&self, field: &str) -> Option<String> {
        extract_text(self.get(field)?)
    }
}
