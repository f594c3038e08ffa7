//! The documented routes. Each handler's attribute gives both its path and its part of the OpenAPI document.

mod audit;
mod cancellation;
mod event_types;
mod events;
mod health;
mod history;
mod listing;
mod payload_erasure;
mod preview;
mod pull;
mod recovery;
mod sending;
mod service;
mod webhook_queue;
mod webhooks;

use std::sync::Arc;

use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::App;

pub fn build_documented_router() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(listing::list_webhooks, webhooks::create_webhook))
        .routes(routes!(listing::get_webhook, webhooks::update_webhook, webhooks::delete_webhook))
        .routes(routes!(webhooks::toggle_webhook))
        .routes(routes!(webhooks::rotate_secret))
        .routes(routes!(health::get_health))
        .routes(routes!(history::list_deliveries))
        .routes(routes!(history::list_project_deliveries))
        .routes(routes!(history::get_payload, payload_erasure::erase_payload))
        .routes(routes!(preview::preview_event))
        .routes(routes!(preview::preview_draft))
        .routes(routes!(pull::pull_deliveries))
        .routes(routes!(history::get_delivery))
        .routes(routes!(sending::redeliver_event))
        .routes(routes!(cancellation::cancel_delivery))
        .routes(routes!(events::list_events))
        .routes(routes!(events::get_event, events::erase_event))
        .routes(routes!(sending::send_test))
        .routes(routes!(webhook_queue::get_webhook_queue))
        .routes(routes!(recovery::start_recovery))
        .routes(routes!(recovery::get_recovery, recovery::stop_bulk_redelivery))
        .routes(routes!(recovery::start_replay, recovery::count_replay))
        .routes(routes!(audit::list_audit_entries))
        .routes(routes!(service::get_service))
        .routes(routes!(event_types::list_event_types))
}
