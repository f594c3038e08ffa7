//! Erasing an event through one of its deliveries.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use taskhook_services::operations::event_erasure::EventEraser;

use crate::App;
use crate::auth::Caller;
use crate::extract::{OwnWebhook, parse_path_id};
use crate::problem::Problem;

/// Erase a delivery's event, and cancel its deliveries
///
/// The same as `DELETE /events/{id}`, also for an event that the log does not have. This cannot be undone.
#[utoipa::path(
    delete, path = "/webhooks/{id}/deliveries/{did}/payload", operation_id = "erase_payload",
    responses((status = NO_CONTENT, description = "Erased, now or earlier"))
)]
pub async fn erase_payload(
    State(app): State<Arc<App>>,
    caller: Caller,
    OwnWebhook(webhook): OwnWebhook,
    request: Request,
) -> Result<StatusCode, Problem> {
    let id = parse_path_id(&mut request.into_parts().0, "did").await.ok_or(Problem::NO_DELIVERY)?;
    let (store, author) = (&app.services.store, Some(caller.to_author()));
    let eraser = EventEraser { services: &app.services, key: &app.key, scope: caller.scope };
    let tenant = store.tenants.get_current_tenant(webhook.key).await?;
    if let Some(row) = store.deliveries.get_record(webhook.key, id).await? {
        let payload = store.deliveries.get_display_payloads(&[&row]).await?.remove(0);
        eraser.erase_event_of_delivery(webhook.key, &row.delivery, payload, tenant, author).await?;
    } else {
        // A delivery that is still queued is known only to the log.
        let event = store.event_log.find_event_by_first_delivery(std::slice::from_ref(&webhook.value), id).await?;
        eraser.erase_event(&event.ok_or(Problem::NO_DELIVERY)?, tenant, author).await?;
    }
    Ok(StatusCode::NO_CONTENT)
}
