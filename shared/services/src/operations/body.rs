//! Renders the request body for an event.

use std::sync::Arc;

use futures_util::future::try_join;
use taskhook_rules::event::incoming::extract_project_id;
use taskhook_rules::event::{EventName, catalog};
use taskhook_rules::ids::WebhookKey;
use taskhook_rules::request::Format;
use taskhook_rules::request::template::Template;

use crate::{Result, Services};

/// Renders events of one type for one webhook.
#[derive(Clone, Copy)]
pub struct Renderer<'a> {
    pub services: &'a Services,
    pub webhook: WebhookKey,
    pub name: &'a EventName,
}

impl Renderer<'_> {
    /// Returns a chat message for a chat `format`, and otherwise `payload` unchanged, with no table read. Templates are
    /// applied later.
    pub async fn render_body(self, format: Format, payload: Arc<str>) -> Result<Arc<str>> {
        if !format.is_chat() {
            return Ok(payload);
        }
        let message = self.render_message(&payload, |event, chat_settings| {
            taskhook_chat::render_message(format, event, chat_settings)
        });
        Ok(message.await?.map_or(payload, Arc::from))
    }

    /// Returns the value of `{{$summary}}`. If `template` does not use it, returns an empty string with no table read.
    pub async fn render_summary(self, template: Option<&Template>, payload: &str) -> Result<String> {
        if !template.is_some_and(Template::uses_summary) {
            return Ok(String::new());
        }
        self.render_plain_message(payload).await
    }

    /// Renders the chat message as plain text, without any service's markup.
    pub async fn render_plain_message(self, payload: &str) -> Result<String> {
        self.render_message(payload, taskhook_chat::render_plain_text).await
    }

    /// Calls `render` with the event and the tenant's locale and time zone.
    async fn render_message<T>(
        self,
        payload: &str,
        render: impl FnOnce(&taskhook_chat::Event, &taskhook_chat::RenderContext) -> T,
    ) -> Result<T> {
        let Self { services, webhook, name } = self;
        let (notification_settings, event_type) =
            try_join(services.store.tenants.get_notification_settings(webhook), services.store.event_types.get(name))
                .await?;
        let locale = notification_settings.locale().unwrap_or(services.config.default_locale);
        let added_type = event_type.filter(|_| !catalog::is_built_in(name));
        let description = added_type.as_ref().map(|added| added.label.get_text(locale));
        let event = taskhook_chat::Event { name, description, payload };
        let project_url = &services
            .config
            .build_tracker_url(notification_settings.tenant, webhook.project.or_else(|| extract_project_id(payload)));
        let chat_settings =
            taskhook_chat::RenderContext { locale, time_zone: &notification_settings.time_zone(), project_url };
        Ok(render(&event, &chat_settings))
    }
}
