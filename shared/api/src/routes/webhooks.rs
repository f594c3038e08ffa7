//! Creating, changing and deleting webhooks.

use axum::http::StatusCode;
use axum::response::Response;
use taskhook_rules::event::EventName;
use taskhook_rules::idempotency::StoredResponse;
use taskhook_rules::ids::{WebhookId, WebhookKey};
use taskhook_rules::request::signing::generate_secret;
use taskhook_rules::webhook::Webhook;
use taskhook_rules::webhook::edit::{
    self, NewWebhook, RotationRequest, ToggleRequest, ValidationContext, WebhookPatch,
};
use taskhook_services::views::webhook::WebhookView;

use crate::change_request::{ChangeRequest, build_empty_response, build_json_response};
use crate::problem::Problem;

/// Create a webhook
#[utoipa::path(
    post, path = "/webhooks", operation_id = "create_webhook", request_body = NewWebhook,
    responses((status = CREATED, description = "The webhook, with its secret in plain text this once", body = WebhookView))
)]
pub async fn create_webhook(request: ChangeRequest) -> Result<Response, Problem> {
    let services = &request.app.services;
    let caller = &request.caller;
    let plan = || async {
        let body = request.parse_body()?.into_required()?;
        let scope = services.store.webhooks.get_scope(caller.scope).await?.ok_or(Problem::SCOPE_DELETED)?;
        let custom_event_types = request.app.load_custom_types_for_body(&body).await?;
        let values = edit::parse_creation(
            &body,
            &build_validation_context(&request, &custom_event_types),
            generate_secret(services.system.generate_random_bytes()),
        )?;
        let slot = scope.find_free_slot(caller.scope).ok_or(Problem::WebhookLimit)?;
        let id = WebhookId::from_slot(slot, services.system.generate_random_bytes());
        let key = WebhookKey { tenant: scope.moved_to.unwrap_or(caller.tenant), project: caller.scope.project(), id };

        let mut change = request.begin_change();
        if !change.reserve_external_id(key, &values).await? {
            return Err(Problem::ExternalIdTaken);
        }
        let webhook = change.create_webhook(key, caller.user, &values).await?;
        let secret = &values.destination.secrets.current;
        let view = request.app.build_viewer().build_view_with_options(&webhook, key.tenant, &values.options).await?;
        Ok((change, build_webhook_response(StatusCode::CREATED, &webhook, view.with_revealed_secret(secret))))
    };
    request.execute_change(plan).await
}

/// Update the fields present in the body
///
/// Read-only fields are ignored, and a masked value sent back unchanged keeps the stored value.
#[utoipa::path(
    put, path = "/webhooks/{id}", operation_id = "update_webhook", request_body = WebhookPatch,
    params(("If-Match" = Option<String>, Header, nullable = false, description = "The `ETag` that was read. If it is stale, the response is 412.")),
    responses((status = OK, description = "The webhook", body = WebhookView))
)]
pub async fn update_webhook(request: ChangeRequest) -> Result<Response, Problem> {
    let app = &request.app;
    let plan = || async {
        let webhook = request.load_readable_webhook().await?;
        if request.if_match.as_ref().is_some_and(|tags| !webhook.matches_etag(tags)) {
            return Err(Problem::ChangedMeanwhile);
        }
        let body = request.parse_body()?.into_required()?;
        let custom_event_types = app.load_custom_types_for_body(&body).await?;
        let pull_url = app.services.config.build_pull_url(webhook.key);
        let context =
            ValidationContext { pull_url: Some(&pull_url), ..build_validation_context(&request, &custom_event_types) };

        let mut change = request.begin_change();
        let old = change.load_values(&webhook).await?;
        let new = edit::parse_update(&body, &context, &old)?;
        let is_renamed = new.settings.external_id != old.settings.external_id;
        if is_renamed && !change.reserve_external_id(webhook.key, &new).await? {
            return Err(Problem::ExternalIdTaken);
        }
        let webhook = change.update_webhook(webhook, &old, &new).await?;
        let tenant = app.services.store.tenants.get_current_tenant(webhook.key).await?;
        let view = app.build_viewer().build_view_with_options(&webhook, tenant, &new.options).await?;
        Ok((change, build_webhook_response(StatusCode::OK, &webhook, view)))
    };
    request.execute_change(plan).await
}

/// Delete a webhook, stop its retries and erase its history
#[utoipa::path(delete, path = "/webhooks/{id}", operation_id = "delete_webhook", responses((status = NO_CONTENT, description = "Deleted")))]
pub async fn delete_webhook(request: ChangeRequest) -> Result<Response, Problem> {
    let plan = || async {
        let webhook = request.load_webhook().await?;
        let mut change = request.begin_change();
        change.delete_webhook(&webhook).await?;
        Ok((change, build_empty_response(webhook.key.id)))
    };
    request.execute_change(plan).await
}

/// Activate, deactivate or pause a webhook
///
/// With no body, inverts `is_active`.
#[utoipa::path(
    post, path = "/webhooks/{id}/toggle", operation_id = "toggle_webhook", request_body = Option<ToggleRequest>,
    responses((status = OK, description = "The webhook", body = WebhookView))
)]
pub async fn toggle_webhook(request: ChangeRequest) -> Result<Response, Problem> {
    let plan = || async {
        let webhook = request.load_readable_webhook().await?;
        let toggle = edit::parse_toggle(&request.parse_body()?.into_body_or_default(), &webhook)?;

        let mut change = request.begin_change();
        let webhook =
            change.change_activation(webhook, |webhook| webhook.apply_toggle(toggle, request.app.services.now()))?;
        let tenant = request.app.services.store.tenants.get_current_tenant(webhook.key).await?;
        let view = request.app.build_viewer().build_view(&webhook, tenant).await?;
        Ok((change, build_webhook_response(StatusCode::OK, &webhook, view)))
    };
    request.execute_change(plan).await
}

/// Replace the secret, with an overlap
///
/// Until the overlap ends, `X-Task-Signature` uses the old secret and `webhook-signature` carries both.
#[utoipa::path(
    post, path = "/webhooks/{id}/rotate-secret", operation_id = "rotate_secret", request_body = RotationRequest,
    responses((status = OK, description = "The webhook, with its new secret in plain text this once", body = WebhookView))
)]
pub async fn rotate_secret(request: ChangeRequest) -> Result<Response, Problem> {
    let plan = || async {
        let webhook = request.load_readable_webhook().await?;
        let generated = generate_secret(request.app.services.system.generate_random_bytes());
        let rotation =
            edit::parse_rotation(&request.parse_body()?.into_body_or_default(), webhook.settings.mode, generated)?;

        let mut change = request.begin_change();
        let webhook = change.rotate_secret(webhook, &rotation).await?;
        let tenant = request.app.services.store.tenants.get_current_tenant(webhook.key).await?;
        let view = request.app.build_viewer().build_view(&webhook, tenant).await?;
        Ok((change, build_webhook_response(StatusCode::OK, &webhook, view.with_revealed_secret(&rotation.secret))))
    };
    request.execute_change(plan).await
}

fn build_validation_context<'a>(
    request: &'a ChangeRequest,
    custom_event_types: &'a [EventName],
) -> ValidationContext<'a> {
    ValidationContext {
        guard: &request.app.services.config.guard,
        custom_event_types,
        has_ordered_events: request.app.services.config.has_ordered_events,
        verified_email: request.caller.verified_email.as_deref(),
        pull_url: None,
    }
}

fn build_webhook_response(status: StatusCode, webhook: &Webhook, view: WebhookView) -> StoredResponse {
    StoredResponse { etag: Some(webhook.compute_etag()), ..build_json_response(status, webhook.key.id, &view) }
}
