use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use taskhook_rules::ids::{ProjectId, Scope, TenantId};
use taskhook_rules::request::Destination;
use taskhook_rules::webhook::edit::{self, PullRequest};
use taskhook_rules::webhook::{Mode, Webhook};
use taskhook_services::Error;
use uuid::Uuid;

use crate::extract::{JsonBody, parse_path_id};
use crate::problem::Problem;
use crate::views::pull::PullResponse;
use crate::{App, auth};

/// The same response for every caller without the secret, so that it does not reveal which webhooks exist.
const UNAUTHORIZED_PULL: Problem =
    Problem::Unauthorized("Send a pull webhook's secret to its `url`, as `Authorization: Bearer`.");

/// A pull webhook whose secret the caller has presented. Tokens are not accepted.
pub struct Puller {
    webhook: Webhook,
    destination: Destination,
}

/// Acknowledge deliveries, and fetch the oldest pending ones
///
/// This is the `url` of a webhook whose `mode` is `pull`. A delivery is returned on each call until it is acknowledged.
/// 409 while the webhook is inactive. For a tenant's own webhook, `project_id` is the tenant's id.
#[utoipa::path(
    post, path = "/pull/{project_id}/{id}", operation_id = "pull_deliveries", request_body = Option<PullRequest>, security(("secret" = [])),
    responses((status = OK, description = "The pending deliveries", body = PullResponse))
)]
pub async fn pull_deliveries(
    State(app): State<Arc<App>>,
    Puller { webhook, destination }: Puller,
    body: JsonBody,
) -> Result<Json<PullResponse>, Problem> {
    if !webhook.is_readable() {
        return Err(Error::Unreadable(format!("the webhook {}", webhook.key.id)).into());
    }
    let request = edit::parse_pull(&body.into_body_or_default())?;
    if !webhook.is_active() {
        return Err(Problem::WebhookInactive);
    }
    app.services.queues.acknowledge_deliveries(&webhook, &request.acknowledged).await?;
    let pulled = app.services.queues.pull_deliveries(webhook.key, request.limit).await?;
    Ok(Json(PullResponse::new(pulled, webhook.settings.ordered, &destination, app.services.now())))
}

impl FromRequestParts<Arc<App>> for Puller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let owner: Uuid = parse_path_id(parts, "project_id").await.ok_or(UNAUTHORIZED_PULL)?;
        let id = parse_path_id(parts, "id").await.ok_or(UNAUTHORIZED_PULL)?;
        let presented_secret = auth::get_bearer_token(parts).ok_or(UNAUTHORIZED_PULL)?;
        let store = &app.services.store;
        let webhook = match store.webhooks.get(ProjectId(owner).into(), id).await? {
            Some(project_webhook) => project_webhook.value,
            None => store.webhooks.get(Scope::Tenant(TenantId(owner)), id).await?.ok_or(UNAUTHORIZED_PULL)?.value,
        };
        if webhook.settings.mode != Mode::Pull {
            return Err(UNAUTHORIZED_PULL);
        }
        let destination: Destination = app.key.open(&webhook.destination, id)?;
        if !destination.secrets.iter_active(app.services.now()).any(|secret| secret.is_equal_to(presented_secret)) {
            return Err(UNAUTHORIZED_PULL);
        }
        auth::AuthenticationFlag::set_on(parts);
        Ok(Self { webhook, destination })
    }
}
