//! The routes that preview how a webhook would handle an event, without sending it.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use taskhook_rules::event::EventName;
use taskhook_rules::event::incoming::{self, IncomingMessage, InvalidMessage};
use taskhook_rules::event::payload::Payload;
use taskhook_rules::ids::{EventId, WebhookId, WebhookKey};
use taskhook_rules::request::SendOptions;
use taskhook_rules::request::template::Inputs;
use taskhook_rules::secret::{MASK, Secret};
use taskhook_rules::webhook::Settings;
use taskhook_rules::webhook::edit::{Draft, DraftPreview, DraftValues, FieldCode, FieldError};
use taskhook_rules::webhook::preview::SkipExplanation;
use taskhook_services::operations::body::Renderer;
use uuid::Uuid;

use crate::App;
use crate::auth::Caller;
use crate::extract::{JsonBody, LiveScope, OwnWebhook};
use crate::problem::Problem;
use crate::views::preview::PreviewView;

/// Allows for the settings, and for a maximum-size event with every byte as a six-byte escape.
const MAX_DRAFT_BYTES: usize = 7 * incoming::MAX_BYTES;

/// An event that the events queue would accept.
struct PreviewEvent {
    name: EventName,
    text: Arc<str>,
}

/// Preview whether an event would be delivered, and with what body
///
/// The request body is an event of up to 256 KiB. Nothing is sent or stored, so a read-only token may do this.
#[utoipa::path(
    post, path = "/webhooks/{id}/preview", operation_id = "preview_event", request_body = Object,
    responses((status = OK, description = "The preview", body = PreviewView))
)]
pub async fn preview_event(
    State(app): State<Arc<App>>,
    OwnWebhook(webhook): OwnWebhook,
    body: Body,
) -> Result<Json<PreviewView>, Problem> {
    let bytes = axum::body::to_bytes(body, incoming::MAX_BYTES).await.or(Err(Problem::EventTooLarge))?;
    let event = PreviewEvent::parse(
        &app,
        str::from_utf8(&bytes).map_err(|_| build_invalid_event_problem("it is not in UTF-8"))?,
    )
    .await?;
    if !webhook.is_readable() {
        return Err(Problem::WebhookUnreadable);
    }
    let rejection = webhook.explain_skip(&event.name, &Payload::new(&event.text), app.services.now());
    let options = app.services.store.keys.open_options(&webhook, &app.key).await?.ok_or(Problem::WebhookUnreadable)?;
    event.build_preview(&app, rejection, webhook.key, &webhook.settings, &options).await.map(Json)
}

/// Preview an event against settings that are not saved yet
#[utoipa::path(
    post, path = "/preview", operation_id = "preview_draft", request_body = DraftPreview,
    responses((status = OK, description = "The preview", body = PreviewView))
)]
pub async fn preview_draft(
    State(app): State<Arc<App>>,
    caller: Caller,
    LiveScope(scope): LiveScope,
    body: Body,
) -> Result<Json<PreviewView>, Problem> {
    let bytes = axum::body::to_bytes(body, MAX_DRAFT_BYTES).await.or(Err(Problem::EventTooLarge))?;
    let draft = Draft::parse(&JsonBody::parse(&bytes)?.into_required()?)?;
    let DraftValues { settings, options } =
        draft.parse_values(&app.load_custom_types_for_body(&draft.webhook).await?)?;
    let event = PreviewEvent::parse(&app, &draft.event).await?;
    let rejection = settings.explain_skip(&event.name, &Payload::new(&event.text));
    let unsaved = WebhookKey { tenant: caller.tenant, project: scope.project(), id: WebhookId(Uuid::nil()) };
    event.build_preview(&app, rejection, unsaved, &settings, &options).await.map(Json)
}

impl PreviewEvent {
    /// Parses and validates `text`. Accepts any `project_id`, so that an example can be previewed unchanged.
    async fn parse(app: &App, text: &str) -> Result<Self, Problem> {
        let name = match incoming::parse(text) {
            Ok(IncomingMessage::Event { name, .. }) => name,
            Ok(_) => return Err(build_invalid_event_problem("it is a control message, which no webhook gets")),
            Err(InvalidMessage::TooLarge(_)) => return Err(Problem::EventTooLarge),
            Err(cause) => return Err(build_invalid_event_problem(cause)),
        };
        if app.services.store.event_types.get(&name).await?.is_none() {
            return Err(build_invalid_event_problem(InvalidMessage::unknown_event(name.as_str())));
        }
        Ok(Self { name, text: text.into() })
    }

    async fn build_preview(
        self,
        app: &App,
        rejection: Option<SkipExplanation>,
        webhook: WebhookKey,
        settings: &Settings,
        options: &SendOptions,
    ) -> Result<PreviewView, Problem> {
        let matched = settings.find_deciding_matches(rejection.as_ref(), &Payload::new(&self.text));
        if let Some(rejection) = rejection {
            return Ok(PreviewView::from_rejection(rejection, matched));
        }
        let (renderer, format) = (Renderer { services: &app.services, webhook, name: &self.name }, settings.format);
        let Some(template) = &options.template else {
            let text = match format.is_chat() {
                true => Some(renderer.render_plain_message(&self.text).await?),
                false => None,
            };
            let body = renderer.render_body(format, self.text).await?;
            return Ok(PreviewView::new_accepted(matched, body, text));
        };
        let inputs = Inputs {
            event: &self.text,
            // An event has no id until it is queued.
            event_id: EventId(Uuid::nil()),
            summary: &renderer.render_summary(Some(template), &self.text).await?,
            secrets: &options.template_secrets.keys().map(|name| (name.clone(), Secret::new(MASK))).collect(),
        };
        let body = template.render(format, &inputs);
        Ok(body.map_or(PreviewView::new_too_large(), |body| PreviewView::new_accepted(matched, body.into(), None)))
    }
}

fn build_invalid_event_problem(cause: impl std::fmt::Display) -> Problem {
    let message = format!("`event` is not valid: {cause}.");
    Problem::InvalidFields(vec![FieldError::new("event", FieldCode::InvalidValue, message)])
}
