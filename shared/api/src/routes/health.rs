use std::sync::Arc;
use taskhook_services::operations::health::HealthReader;

use axum::Json;
use axum::extract::State;

use crate::App;
use crate::extract::OwnWebhook;
use crate::problem::Problem;
use crate::views::health::HealthView;

/// Read a webhook's health
///
/// It is computed from the history on each call: the last 7 days, or the newest 5,000 deliveries if that is less.
#[utoipa::path(
    get, path = "/webhooks/{id}/health", operation_id = "get_health",
    responses((status = OK, description = "Its state and statistics", body = HealthView))
)]
pub async fn get_health(
    State(app): State<Arc<App>>,
    OwnWebhook(webhook): OwnWebhook,
) -> Result<Json<HealthView>, Problem> {
    Ok(Json(HealthReader { services: &app.services, webhook: &webhook }.build_report().await?.into()))
}
