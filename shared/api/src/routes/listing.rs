//! The routes that read webhooks.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header::ETAG;
use axum::response::{IntoResponse, Response};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;
use taskhook_services::views::webhook::WebhookView;
use utoipa::{IntoParams, ToSchema};

use crate::App;
use crate::auth::Caller;
use crate::extract::OwnWebhook;
use crate::problem::Problem;
use crate::query::{self, Parameters};
use crate::response_size::ResponseSize;

#[derive(Serialize, ToSchema)]
pub struct WebhookList {
    items: Vec<WebhookView>,
    /// Null unless the webhooks are too large for one response, which requires dozens of maximum-size settings with
    /// many escapes.
    #[schema(required)]
    next_cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ListQuery {
    /// Only the webhook that has this `external_id`. An empty value matches none.
    #[param(nullable = false)]
    external_id: Option<String>,
    /// The previous page's `next_cursor`.
    #[param(nullable = false)]
    cursor: Option<String>,
}

/// A webhook's position in its scope's list. It stays valid if that webhook is deleted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ListPosition {
    created_at: Time,
    slot: u16,
}

/// List the project's webhooks, oldest first
#[utoipa::path(
    get, path = "/webhooks", operation_id = "list_webhooks", params(ListQuery),
    responses((status = OK, description = "The webhooks", body = WebhookList))
)]
pub async fn list_webhooks(
    State(app): State<Arc<App>>,
    caller: Caller,
    Parameters(parameters): Parameters<ListQuery>,
) -> Result<Json<WebhookList>, Problem> {
    let start = query::get_non_blank(&parameters.cursor).map(ListPosition::from_cursor);
    let start = start.map(|position| position.ok_or(Problem::MalformedCursor)).transpose()?;
    let scope = app.services.store.webhooks.get_scope(caller.scope).await?.ok_or(Problem::SCOPE_DELETED)?;
    let mut webhooks: Vec<_> =
        scope.webhooks.iter().filter(|webhook| Some(ListPosition::from_webhook(webhook)) >= start).collect();
    // Unlike other parameters, an empty value is applied. Otherwise a script with an unset variable would get the whole
    // list.
    if let Some(external_id) = &parameters.external_id {
        webhooks.retain(|webhook| webhook.settings.external_id.as_deref() == Some(external_id.trim()));
    }
    let view = |webhook| app.build_viewer().build_view(webhook, scope.get_webhook_tenant(webhook));
    let views = try_join_all(webhooks.iter().copied().map(view)).await?;
    let mut items = Vec::new();
    let mut size = ResponseSize::default();
    for (webhook, view) in webhooks.into_iter().zip(views) {
        if !size.try_add(&serde_json::to_string(&view).expect("views serialise")) {
            return Ok(Json(WebhookList { items, next_cursor: Some(ListPosition::from_webhook(webhook).to_cursor()) }));
        }
        items.push(view);
    }
    Ok(Json(WebhookList { items, next_cursor: None }))
}

/// Read a webhook
#[utoipa::path(get, path = "/webhooks/{id}", operation_id = "get_webhook", responses((status = OK, description = "The webhook", body = WebhookView)))]
pub async fn get_webhook(State(app): State<Arc<App>>, OwnWebhook(webhook): OwnWebhook) -> Result<Response, Problem> {
    let tenant = app.services.store.tenants.get_current_tenant(webhook.key).await?;
    let view = app.build_viewer().build_view(&webhook, tenant).await?;
    Ok(([(ETAG, webhook.compute_etag())], Json(view)).into_response())
}

impl ListPosition {
    fn from_webhook(webhook: &Webhook) -> Self {
        Self { created_at: webhook.created_at, slot: webhook.key.id.slot() }
    }

    fn to_cursor(self) -> String {
        format!("{}.{}", self.created_at.millis(), self.slot)
    }

    fn from_cursor(cursor: &str) -> Option<Self> {
        let (millis, slot) = cursor.split_once('.')?;
        Some(Self { created_at: Time::from_millis(millis.parse().ok()?), slot: slot.parse().ok()? })
    }
}
