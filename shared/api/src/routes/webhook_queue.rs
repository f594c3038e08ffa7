//! The route that shows a webhook queue.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use taskhook_rules::ids::{DeliveryId, WebhookKey};
use taskhook_services::store::{DeliveryRecord, DeliveryRepository, Stored};
use taskhook_services::views::delivery::DeliveryView;
use utoipa::ToSchema;

use crate::App;
use crate::extract::OwnWebhook;
use crate::problem::Problem;

const MAX_COUNTED_ENTRIES: usize = 1000;
const RECORD_BATCH_SIZE: usize = 25;

#[derive(Serialize, ToSchema)]
#[schema(as = Line)]
pub struct WebhookQueueView {
    /// The next delivery to be sent. For an ordered webhook, nothing else is sent until it succeeds or is cancelled.
    #[schema(required)]
    first: Option<DeliveryView>,
    /// The number of deliveries queued behind `first`.
    waiting: usize,
    /// False if there were too many to count, in which case `waiting` is a lower bound.
    waiting_is_exact: bool,
}

/// Read the first delivery in the webhook's queue, and the number behind it
#[utoipa::path(
    get, path = "/webhooks/{id}/line", operation_id = "get_line",
    responses((status = OK, description = "The webhook's queue", body = WebhookQueueView))
)]
pub async fn get_webhook_queue(
    State(app): State<Arc<App>>,
    OwnWebhook(webhook): OwnWebhook,
) -> Result<Json<WebhookQueueView>, Problem> {
    let deliveries = &app.services.store.deliveries;
    let entries = app.services.queues.list_entries(webhook.key, MAX_COUNTED_ENTRIES + 1).await?;
    let ids: Vec<_> = entries.iter().map(|entry| entry.delivery).collect();
    let first = find_first_unfinished(deliveries, webhook.key, &ids).await?;

    let first_id = first.as_ref().map(|record| record.delivery.id);
    let behind = ids.iter().skip_while(|id| Some(**id) != first_id).filter(|id| Some(**id) != first_id);
    let first = match first {
        Some(record) => {
            let payload = deliveries.get_display_payloads(&[&record]).await?.remove(0).unwrap_or_else(|| "null".into());
            Some(DeliveryView::new(&app.key, webhook.key.id, record.value.delivery, &payload)?)
        }
        None => None,
    };
    let waiting = behind.collect::<BTreeSet<_>>().len();
    Ok(Json(WebhookQueueView { first, waiting, waiting_is_exact: entries.len() <= MAX_COUNTED_ENTRIES }))
}

/// Returns the first of `ids` that has neither succeeded nor been cancelled. Finished deliveries stay queued until the
/// worker removes them, which it does not do while the webhook is inactive.
async fn find_first_unfinished(
    deliveries: &DeliveryRepository,
    webhook: WebhookKey,
    ids: &[DeliveryId],
) -> Result<Option<Stored<DeliveryRecord>>, Problem> {
    for ids in ids.chunks(RECORD_BATCH_SIZE) {
        let records = deliveries.get_records(webhook, ids).await?;
        if let Some(record) = records.into_iter().find(|record| !record.delivery.is_succeeded_or_cancelled()) {
            return Ok(Some(record));
        }
    }
    Ok(None)
}
