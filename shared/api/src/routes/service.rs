//! The stack's settings that its users need to know.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use taskhook_rules::time::DAY;
use utoipa::ToSchema;

use crate::App;
use crate::extract::LiveScope;

#[derive(Serialize, ToSchema)]
#[schema(as = Service)]
pub struct ServiceView {
    /// The fixed addresses that requests come from. Empty if they may come from any of AWS's.
    source_addresses: Vec<String>,
    /// How long the history and the audit trail are kept.
    retention_days: u64,
    /// How long the log keeps an event; 0 if there is no log.
    event_log_days: u64,
    /// How long a webhook that is paused, or deactivated for failures, holds new events.
    holding_days: u64,
    /// Whether a webhook can be `ordered`.
    has_ordered_events: bool,
}

/// Read the stack's source addresses and retention
#[utoipa::path(get, path = "/service", operation_id = "get_service", responses((status = OK, description = "The settings", body = ServiceView)))]
pub async fn get_service(State(app): State<Arc<App>>, _: LiveScope) -> Json<ServiceView> {
    let config = &app.services.config;
    Json(ServiceView {
        source_addresses: config.source_addresses.clone(),
        retention_days: config.retention.as_secs() / DAY.as_secs(),
        event_log_days: config.log_retention.as_secs() / DAY.as_secs(),
        holding_days: config.get_holding_days(),
        has_ordered_events: config.has_ordered_events,
    })
}
