//! The route that lists event types.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use taskhook_rules::event::EventName;
use taskhook_rules::event::catalog::EventType;
use taskhook_rules::event::subscription::Subscription;
use taskhook_rules::webhook::edit::Body;
use utoipa::ToSchema;

use crate::App;
use crate::extract::LiveScope;
use crate::problem::Problem;

#[derive(Serialize, ToSchema)]
pub struct EventTypeList {
    items: Vec<EventType>,
}

/// List the events that a webhook can subscribe to
#[utoipa::path(
    get, path = "/event-types", operation_id = "list_event_types",
    responses((status = OK, description = "The built-in events, then those that the tracker has added", body = EventTypeList))
)]
pub async fn list_event_types(State(app): State<Arc<App>>, _: LiveScope) -> Result<Json<EventTypeList>, Problem> {
    let types = app.services.store.event_types.list().await?;
    Ok(Json(EventTypeList { items: types.into_iter().map(EventType::with_short_label).collect() }))
}

impl App {
    /// Returns the custom event types needed to validate the `events` field of `body`.
    pub(crate) async fn load_custom_types_for_body(&self, body: &Body) -> Result<Vec<EventName>, Problem> {
        let names: Option<Vec<String>> = body.get("events").and_then(|list| serde_json::from_str(list.get()).ok());
        self.load_custom_types_for_names(&names.unwrap_or_default()).await
    }

    /// Returns the custom event types needed to validate `names`. Skips the read if every name matches a built-in type.
    pub(crate) async fn load_custom_types_for_names(&self, names: &[String]) -> Result<Vec<EventName>, Problem> {
        if names.iter().all(|name| Subscription::parse(name, &[]).is_some()) {
            return Ok(Vec::new());
        }
        Ok(self.services.store.event_types.list_added_names().await?)
    }
}
