//! One labelled line of a message: a field's value, or its old and new values.

use taskhook_rules::json::{Json, Object};
use taskhook_rules::time::Time;

use crate::localizer::Localizer;
use crate::payload::{DisplayFields, extract_text};
use crate::text::{Escape, sanitize_text};

const MAX_LABEL_LENGTH: usize = 40;
/// For a change, the old and the new value are each limited to half of this length.
const MAX_VALUE_LENGTH: usize = 200;

pub struct Detail {
    label: String,
    old_value: Option<String>,
    value: String,
}

impl Detail {
    pub fn new(label: &str, value: String) -> Self {
        Self { label: label.into(), old_value: None, value }
    }

    pub fn from_field(object: &Object, field: &str, localizer: Localizer) -> Option<Self> {
        Some(Self::new(localizer.get_field_label(field), format_value(field, object.get(field)?, localizer)?))
    }

    pub fn from_change(change: &Object, localizer: Localizer) -> Option<Self> {
        let field = change.get_text("field")?;
        let format_member = |key| {
            let formatted = change.get(key).and_then(|value| format_value(&field, value, localizer));
            formatted.unwrap_or_else(|| localizer.get_empty_value_label().into())
        };
        Some(Self {
            label: localizer.get_field_label(&field).into(),
            old_value: Some(format_member("old_value")),
            value: format_member("new_value"),
        })
    }

    pub fn render_label(&self, escape: Escape) -> String {
        sanitize_text(&self.label, MAX_LABEL_LENGTH, escape)
    }

    pub fn render_value(&self, escape: Escape) -> String {
        let fit_half = |text| sanitize_text(text, MAX_VALUE_LENGTH / 2, escape);
        match &self.old_value {
            Some(old_value) => format!("{} → {}", fit_half(old_value), fit_half(&self.value)),
            None => sanitize_text(&self.value, MAX_VALUE_LENGTH, escape),
        }
    }
}

/// Formats the `value` of `field` for display. Returns `None` for an empty value.
fn format_value(field: &str, value: Json, localizer: Localizer) -> Option<String> {
    let Some(items) = value.to_items() else { return format_item(field, value, localizer) };
    let names: Vec<_> = if field == "assignees" {
        let names: Option<_> = items.iter().map(|assignee| assignee.to_object().get_display_name()).collect();
        // If any assignee has only an id, show a count: a list of the other names would omit that assignee.
        names.unwrap_or_else(|| vec![localizer.format_user_count(items.len())])
    } else {
        items.iter().filter_map(|item| format_item(field, *item, localizer)).collect()
    };
    (!names.is_empty()).then(|| names.join(localizer.get_list_separator()))
}

fn format_item(field: &str, value: Json, localizer: Localizer) -> Option<String> {
    if let source @ ("true" | "false") = value.source() {
        return Some(localizer.format_boolean(source == "true").into());
    }
    if value.is_object() || value.is_array() {
        return Some(value.to_object().get_display_name().unwrap_or_else(|| value.source().into()));
    }
    let text = extract_text(value)?;
    if let Some(time) = Time::parse(&text) {
        return Some(localizer.format_time(time));
    }
    Some(if field == "priority" { localizer.get_priority_label(&text).into() } else { text })
}
