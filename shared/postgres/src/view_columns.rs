//! The columns of the views `webhooks` and `webhook_deliveries`, computed when an item is written.
//!
//! The views cannot parse `doc` directly: one NUL in a receiver's response would make PostgreSQL fail the whole query.

use serde::Serialize;
use taskhook_rules::event::subscription::Subscription;
use taskhook_rules::ids::{DeliveryId, ProjectId, UserId, WebhookId};
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;
use taskhook_services::keys;
use taskhook_services::ports::Item;
use taskhook_services::store::{DeliveryRecord, Stored};

#[derive(Serialize)]
struct WebhookColumns<'a> {
    id: WebhookId,
    project_id: Option<ProjectId>,
    events: &'a [Subscription],
    is_active: bool,
    created_by: UserId,
    created_at: String,
}

#[derive(Serialize)]
struct DeliveryColumns<'a> {
    id: DeliveryId,
    event: &'a str,
    status_code: Option<u16>,
    attempt: usize,
    delivered_at: Option<String>,
    created_at: String,
    /// Replaces the payload of an erased event.
    #[serde(rename = "remains", skip_serializing_if = "Option::is_none")]
    tombstone: Option<&'a str>,
}

/// Returns the view columns of a webhook or delivery `item` as JSON, or `None` for any other item.
pub(crate) fn build_view_columns(item: &Item) -> Option<String> {
    let json = if keys::parse_slot(&item.key).is_some() {
        let webhook = Stored::<Webhook>::decode_item(item.clone()).ok()?;
        serde_json::to_string(&WebhookColumns {
            id: webhook.key.id,
            project_id: webhook.key.project,
            events: &webhook.settings.events,
            is_active: webhook.is_active(),
            created_by: webhook.created_by,
            created_at: webhook.created_at.to_string(),
        })
    } else {
        keys::parse_delivery(&item.key)?;
        let record = Stored::<DeliveryRecord>::decode_item(item.clone()).ok()?;
        let delivery = &record.delivery;
        serde_json::to_string(&DeliveryColumns {
            id: delivery.id,
            event: delivery.event.as_str(),
            status_code: delivery.status_code(),
            attempt: delivery.latest_attempt_number(),
            delivered_at: delivery.delivered_at().as_ref().map(Time::to_string),
            created_at: delivery.id.created_at().to_string(),
            tombstone: record.payload.get_tombstone().as_deref(),
        })
    };
    Some(json.expect("the columns serialise"))
}
