//! The routes that send a single delivery on request: a redelivery or a test.

use axum::http::StatusCode;
use axum::response::Response;
use taskhook_rules::delivery::Delivery;
use taskhook_rules::event::EventName;
use taskhook_rules::idempotency::StoredResponse;
use taskhook_rules::ids::{ProjectId, WebhookKey};
use taskhook_rules::webhook::edit::{self, TestRequest};
use taskhook_services::views::delivery::DeliveryView;
use uuid::Uuid;

use crate::App;
use crate::change_request::{ChangeRequest, build_json_response};
use crate::extract::JsonBody;
use crate::problem::Problem;

/// Send a delivery's event again
///
/// Each call creates a new delivery, with the same body and `event_id` and the current URL and secret. 409 while the
/// webhook is inactive, and once the event is erased.
#[utoipa::path(
    post, path = "/webhooks/{id}/deliveries/{did}/redeliver", operation_id = "redeliver",
    responses((status = ACCEPTED, description = "The new delivery", body = DeliveryView))
)]
pub async fn redeliver_event(request: ChangeRequest) -> Result<Response, Problem> {
    let plan = || async {
        let webhook = request.load_readable_webhook().await?;
        let (source, payload) = request.app.load_delivery(webhook.key, request.delivery_id).await?;
        if source.delivery.erased_at.is_some() {
            return Err(Problem::EventErased);
        }
        if !webhook.is_active() {
            return Err(Problem::WebhookInactive);
        }
        let mut change = request.begin_change();
        let redelivery = change.create_redelivery(&webhook, source, payload.clone()).await?;
        Ok((change, build_accepted_response(&request.app, webhook.key, redelivery, &payload)?))
    };
    request.execute_change(plan).await
}

/// Send a `ping`, or an event's example
///
/// The test gets one attempt, even while the webhook is inactive, and has no effect on deactivation.
#[utoipa::path(
    post, path = "/webhooks/{id}/test", operation_id = "send_test", request_body = Option<TestRequest>,
    responses((status = ACCEPTED, description = "The test's delivery", body = DeliveryView))
)]
pub async fn send_test(request: ChangeRequest) -> Result<Response, Problem> {
    let plan = || async {
        let webhook = request.load_readable_webhook().await?.key;
        let event = edit::parse_test_event(
            &JsonBody::parse_ignoring_non_objects(request.get_body_bytes()?)?.into_body_or_default(),
        )?;
        let payload = build_test_payload(&request.app, webhook, &event).await?;

        let mut change = request.begin_change();
        let test = change.send_test(webhook, event, payload.as_str().into()).await?;
        Ok((change, build_accepted_response(&request.app, webhook, test, &payload)?))
    };
    request.execute_change(plan).await
}

async fn build_test_payload(app: &App, webhook: WebhookKey, event: &EventName) -> Result<String, Problem> {
    let WebhookKey { project, id, .. } = webhook;
    let now = app.services.now();
    if event.is_ping() {
        let project = serde_json::json!(project);
        return Ok(format!(r#"{{"event":"ping","timestamp":"{now}","project_id":{project},"webhook_id":"{id}"}}"#));
    }
    let event_type =
        app.services.store.event_types.get(event).await?.ok_or_else(|| edit::build_unknown_test_event_errors(event))?;
    // Every event needs a project id, and a tenant-level webhook has none, so the nil UUID is used.
    Ok(event_type.build_test_payload(project.unwrap_or(ProjectId(Uuid::nil())), now))
}

fn build_accepted_response(
    app: &App,
    webhook: WebhookKey,
    delivery: Delivery,
    payload: &str,
) -> Result<StoredResponse, Problem> {
    let view = DeliveryView::new(&app.key, webhook.id, delivery, payload)?;
    Ok(build_json_response(StatusCode::ACCEPTED, webhook.id, &view))
}
