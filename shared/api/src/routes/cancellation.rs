//! The route that cancels a delivery.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::Response;
use taskhook_rules::delivery::Status;
use taskhook_rules::webhook::Webhook;
use taskhook_services::store::{DeliveryRecord, Stored};
use taskhook_services::views::delivery::DeliveryView;

use crate::change_request::{ChangeRequest, build_json_response};
use crate::problem::Problem;

/// Cancel a delivery
///
/// It becomes `failed` and gets no more attempts, and is excluded from recovery, replay, health and deactivation. A
/// request that is already in flight may still succeed. The id may be that of a logged delivery that is still queued.
/// 409 if it has succeeded.
#[utoipa::path(
    post, path = "/webhooks/{id}/deliveries/{did}/cancel", operation_id = "cancel_delivery",
    responses((status = OK, description = "The delivery", body = DeliveryView))
)]
pub async fn cancel_delivery(request: ChangeRequest) -> Result<Response, Problem> {
    let plan = || async {
        let webhook = request.load_readable_webhook().await?;
        let (record, payload) = match request.app.load_delivery(webhook.key, request.delivery_id).await {
            Err(Problem::NotFound(_)) => load_queued_delivery(&request, &webhook).await?,
            found => found?,
        };
        if record.delivery.status() == Status::Succeeded {
            return Err(Problem::AlreadyDelivered);
        }
        let mut change = request.begin_change();
        let cancelled = change.cancel_delivery(&webhook, record).await?;
        let view = DeliveryView::new(&request.app.key, webhook.key.id, cancelled, &payload)?;
        Ok((change, build_json_response(StatusCode::OK, webhook.key.id, &view)))
    };
    request.execute_change(plan).await
}

/// Builds a record for a delivery that so far exists only in the event log. Erased events are excluded, since erasure
/// writes the records of all their deliveries.
async fn load_queued_delivery(
    request: &ChangeRequest,
    webhook: &Webhook,
) -> Result<(Stored<DeliveryRecord>, Arc<str>), Problem> {
    let store = &request.app.services.store;
    let id = request.delivery_id.ok_or(Problem::NO_DELIVERY)?;
    let event = store
        .event_log
        .find_event_by_first_delivery(std::slice::from_ref(webhook), id)
        .await?
        .filter(|event| event.erased_at.is_none());
    let event = event.ok_or(Problem::NO_DELIVERY)?;
    // The record may have been written meanwhile, or may exist with a missing payload.
    let record = store.deliveries.get_record(webhook.key, id).await?;
    let record = record.unwrap_or_else(|| Stored::from_logged_event(webhook.key.id, id, &event));
    let payload = record.payload.get_tombstone().unwrap_or(event.payload);
    Ok((record, payload))
}
