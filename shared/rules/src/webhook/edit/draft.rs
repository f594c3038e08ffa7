//! The request body for a preview of unsaved settings.

use super::form::{FieldCode, Form, define_request_body};
use super::options::template;
use super::{Body, FieldError, fields, settings};
use crate::event::EventName;
use crate::request::{Format, SendOptions};
use crate::webhook::Settings;

/// Exceeds the size of any valid settings. Also bounds the number of unknown fields that an error response lists.
const MAX_BYTES_EXCLUDING_EVENT: usize = 128 * 1024;

define_request_body! {
    pub struct DraftPreview {
        webhook: DraftSettings,
        /// The event's JSON, of up to 256 KiB, as a string.
        event: String,
    }
}

define_request_body! {
    /// Each field has the same meaning as in a webhook.
    pub struct DraftSettings {
        #[schema(min_items = 1)]
        events: Vec<String>,
        filter: Option<BTreeMap<String, Vec<Value>>>,
        exclude: Option<BTreeMap<String, Vec<Value>>>,
        #[schema(nullable = false)]
        format: Option<Format>,
        template: Option<Value>,
        /// Only the names matter, since a preview shows each value as `********`.
        #[schema(nullable = false)]
        template_secrets: Option<BTreeMap<String, String>>,
    }
}

pub struct Draft {
    pub webhook: Body,
    pub event: String,
}

/// The part of a webhook that a preview depends on.
pub struct DraftValues {
    pub settings: Settings,
    pub options: SendOptions,
}

impl Draft {
    pub fn parse(body: &Body) -> Result<Self, Vec<FieldError>> {
        let other_fields = body.iter().filter(|(name, _)| *name != "event");
        if other_fields.map(|(name, value)| name.len() + value.get().len()).sum::<usize>() > MAX_BYTES_EXCLUDING_EVENT {
            let message = "`webhook` is larger than any that can be saved.".to_owned();
            return Err(vec![FieldError::new("webhook", FieldCode::TooLong, message)]);
        }
        let form = Form::new(body);
        let request = DraftPreview::new(&form);
        request.webhook.require();
        request.event.require();
        let webhook = request.webhook.read_raw(|value| {
            serde_json::from_str(value.source()).map_err(|_| FieldCode::WrongType.with_message("must be an object"))
        });
        let event = request.event.read_raw(|value| {
            value
                .decode_string()
                .map(String::from)
                .ok_or_else(|| FieldCode::WrongType.with_message("must be JSON in a string"))
        });
        form.finish(&[], webhook.zip(event).map(|(webhook, event)| Self { webhook, event }))
    }

    /// Validates the draft's settings by the same rules as when they are saved.
    pub fn parse_values(&self, custom_event_types: &[EventName]) -> Result<DraftValues, Vec<FieldError>> {
        let form = Form::new(&self.webhook);
        let draft = DraftSettings::new(&form);
        draft.events.require();
        let events = draft.events.read(|value| fields::parse_events(value, custom_event_types)).unwrap_or_default();
        let (filter, exclude) = settings::read_filters(draft.filter, draft.exclude, &Settings::default());
        let format = draft.format.read(fields::parse_format).unwrap_or_default();
        let (template, template_secrets) = template::read_draft(&draft, format);
        let settings = Settings { events, filter, exclude, format, ..Settings::default() };
        let options = SendOptions { template, template_secrets, ..SendOptions::default() };
        form.finish(&[], Some(DraftValues { settings, options }))
    }
}
