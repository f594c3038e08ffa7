use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::Deserialize;
use taskhook_rules::delivery::Status;
use taskhook_rules::delivery::search::Criteria;
use taskhook_rules::event::EventName;
use taskhook_rules::ids::{DeliveryId, WebhookKey};
use taskhook_services::operations::search::{HistorySearch, SearchHit};
use taskhook_services::views::delivery::{DeliveryPage, DeliveryView};
use utoipa::IntoParams;
use uuid::Uuid;

use crate::auth::Caller;
use crate::extract::{OwnDelivery, OwnWebhook};
use crate::problem::Problem;
use crate::query::{self, Parameters};
use crate::{App, cursor};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DeliverySearch {
    /// A delivery's id, its `event_id`, or words that are each found in its payload's text, in any letter case and
    /// width. `#42` also finds the task with that number.
    #[param(max_length = 200)]
    q: Option<String>,
    /// Only deliveries created at this time or later.
    #[param(format = DateTime)]
    since: Option<String>,
    /// Only deliveries created before this time.
    #[param(format = DateTime)]
    until: Option<String>,
    /// May briefly lag behind the delivery's status.
    #[param(value_type = Option<Status>)]
    status: Option<String>,
    #[param(value_type = Option<EventName>)]
    event: Option<String>,
    #[param(value_type = Option<u32>, minimum = 1, maximum = 100, default = 25)]
    limit: Option<String>,
    /// The previous page's `next_cursor`.
    cursor: Option<String>,
}

/// List or search a webhook's deliveries, newest first
///
/// A page may be shorter than `limit`, even empty; only a null `next_cursor` ends the list.
#[utoipa::path(
    get, path = "/webhooks/{id}/deliveries", operation_id = "list_deliveries", params(DeliverySearch),
    responses((status = OK, description = "A page", body = DeliveryPage))
)]
pub async fn list_deliveries(
    State(app): State<Arc<App>>,
    OwnWebhook(webhook): OwnWebhook,
    Parameters(search): Parameters<DeliverySearch>,
) -> Result<Json<DeliveryPage>, Problem> {
    search.fetch_page(&app, webhook.key.id.0, &[webhook.key]).await.map(Json)
}

/// List or search the deliveries of all the project's webhooks, newest first
///
/// A page may be shorter than `limit`, even empty; only a null `next_cursor` ends the list.
#[utoipa::path(
    get, path = "/deliveries", operation_id = "list_project_deliveries", params(DeliverySearch),
    responses((status = OK, description = "A page", body = DeliveryPage))
)]
pub async fn list_project_deliveries(
    State(app): State<Arc<App>>,
    caller: Caller,
    Parameters(search): Parameters<DeliverySearch>,
) -> Result<Json<DeliveryPage>, Problem> {
    let scope = app.services.store.webhooks.get_scope(caller.scope).await?.ok_or(Problem::SCOPE_DELETED)?;
    let webhooks: Vec<_> = scope.webhooks.into_iter().map(|webhook| webhook.key).collect();
    search.fetch_page(&app, caller.scope.into(), &webhooks).await.map(Json)
}

/// Read a delivery's event, byte for byte
///
/// 410 once the event is erased.
#[utoipa::path(
    get, path = "/webhooks/{id}/deliveries/{did}/payload", operation_id = "get_payload",
    responses((status = OK, description = "The event as it was published", body = Object))
)]
pub async fn get_payload(delivery: OwnDelivery) -> Result<impl IntoResponse, Problem> {
    if delivery.record.delivery.erased_at.is_some() {
        return Err(Problem::PayloadErased);
    }
    Ok(([(CONTENT_TYPE, "application/json")], delivery.payload.to_string()))
}

/// Read a delivery
#[utoipa::path(
    get, path = "/webhooks/{id}/deliveries/{did}", operation_id = "get_delivery",
    responses((status = OK, description = "The delivery", body = DeliveryView))
)]
pub async fn get_delivery(
    State(app): State<Arc<App>>,
    OwnDelivery { record, payload }: OwnDelivery,
) -> Result<Json<DeliveryView>, Problem> {
    Ok(Json(DeliveryView::new(&app.key, record.webhook, record.value.delivery, &payload)?))
}

impl DeliverySearch {
    /// Returns one page of the deliveries of `webhooks`. Cursors are valid only for `owner`, which is a webhook or a
    /// scope.
    async fn fetch_page(&self, app: &App, owner: Uuid, webhooks: &[WebhookKey]) -> Result<DeliveryPage, Problem> {
        let from = query::parse_cursor(&self.cursor, owner)?.map(DeliveryId);
        let search = HistorySearch { services: &app.services, webhooks };
        let results = search.search_page(&self.parse_criteria()?, from, query::parse_limit(&self.limit)?).await?;
        let view = |found: SearchHit| DeliveryView::new(&app.key, found.webhook, found.delivery, &found.payload);
        Ok(DeliveryPage {
            items: results.deliveries.into_iter().map(view).collect::<Result<_, _>>()?,
            next_cursor: results.next.map(|id| cursor::encode(owner, id.0)),
            searched_to: results.searched_to.to_utc(),
        })
    }

    fn parse_criteria(&self) -> Result<Criteria, Problem> {
        let status =
            query::parse_optional(&self.status, parse_status, "`status` must be pending, succeeded, failed or held.")?;
        Ok(Criteria { status, ..query::parse_criteria(&self.q, &self.since, &self.until, &self.event)? })
    }
}

fn parse_status(text: &str) -> Option<Status> {
    serde_json::from_value(text.into()).ok()
}
