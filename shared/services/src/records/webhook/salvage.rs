//! Partially decodes a webhook that has values from a later release, so that it can still be displayed and deleted, and
//! its events held.

use serde_json::Value;
use taskhook_rules::event::subscription::Subscription;
use taskhook_rules::ids::{UserId, WebhookKey};
use taskhook_rules::sealing::Sealed;
use taskhook_rules::time::Time;
use taskhook_rules::webhook::{Settings, Webhook};

use super::parse_doc;
use crate::records::{Contents, Record};

/// Returns `None` if even the webhook's ids cannot be read.
pub fn salvage_webhook(contents: &Contents) -> Option<Webhook> {
    let stored: Value = contents.doc.parse().ok()?;
    let placeholders = build_placeholder(serde_json::from_value(stored["at"].clone()).ok()?);
    let mut doc: Value = placeholders.to_doc().parse().ok()?;
    let mut unreadable_fields = Vec::new();
    for group in ["/settings", ""] {
        let stored_fields = stored.pointer(group).and_then(Value::as_object).into_iter().flatten();
        for (name, value) in stored_fields.filter(|(name, _)| *name != "settings") {
            let mut with_field = doc.clone();
            with_field.pointer_mut(group)?[name] = value.clone();
            match parse_doc(&with_field.to_string()) {
                Some(_) => doc = with_field,
                None => unreadable_fields.push(name.clone()),
            }
        }
    }
    // Every field parsed individually, so either the version is a later one or a field is missing.
    if unreadable_fields.is_empty() {
        unreadable_fields.push("version".to_owned());
    }
    Some(Webhook { unreadable_fields, ..parse_doc(&doc.to_string())? })
}

/// The placeholder is active and subscribes to every event: a surplus event can stay held, but a skipped event is lost.
fn build_placeholder(key: WebhookKey) -> Webhook {
    let settings = Settings { events: vec![Subscription::wildcard()], ..Settings::default() };
    Webhook::new(key, UserId(uuid::Uuid::nil()), settings, Sealed::default(), Time::default())
}
