//! Request extractors. Ids in the path are looked up within the caller's scope only.

use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::request::Parts;
use serde_json::value::RawValue;
use taskhook_rules::ids::{DeliveryId, Scope, WebhookKey};
use taskhook_rules::webhook::Webhook;
use taskhook_rules::webhook::edit::Body;
use taskhook_services::store::{DeliveryRecord, Stored};

use crate::App;
use crate::auth::Caller;
use crate::problem::Problem;

pub const MAX_BODY_BYTES: usize = 64 * 1024;

/// The caller's scope, verified not to be deleted.
pub struct LiveScope(pub Scope);

pub struct OwnWebhook(pub Stored<Webhook>);

pub struct OwnDelivery {
    pub record: Stored<DeliveryRecord>,
    pub payload: Arc<str>,
}

/// A JSON object, whatever the `Content-Type` says; `None` if the body is blank or `null`.
pub struct JsonBody(Option<Body>);

impl FromRequestParts<Arc<App>> for LiveScope {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let scope = Caller::from_request_parts(parts, app).await?.scope;
        if app.services.store.webhooks.is_scope_deleted(scope).await? {
            Err(Problem::SCOPE_DELETED)
        } else {
            Ok(Self(scope))
        }
    }
}

impl FromRequestParts<Arc<App>> for OwnWebhook {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let caller = Caller::from_request_parts(parts, app).await?;
        let id = parse_path_id(parts, "id").await.ok_or(Problem::NO_WEBHOOK)?;
        app.services.store.webhooks.get(caller.scope, id).await?.map(Self).ok_or(Problem::NO_WEBHOOK)
    }
}

impl FromRequestParts<Arc<App>> for OwnDelivery {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let OwnWebhook(webhook) = OwnWebhook::from_request_parts(parts, app).await?;
        let (record, payload) = app.load_delivery(webhook.key, parse_path_id(parts, "did").await).await?;
        Ok(Self { record, payload })
    }
}

impl App {
    /// Loads a delivery's record and its payload, or the tombstone of an erased payload. `id` is `None` if the path
    /// segment is not a UUID.
    pub(crate) async fn load_delivery(
        &self,
        webhook: WebhookKey,
        id: Option<DeliveryId>,
    ) -> Result<(Stored<DeliveryRecord>, Arc<str>), Problem> {
        let store = &self.services.store;
        let record =
            store.deliveries.get_record(webhook, id.ok_or(Problem::NO_DELIVERY)?).await?.ok_or(Problem::NO_DELIVERY)?;
        let payload = store
            .deliveries
            .get_payload(&record)
            .await?
            .or_else(|| record.payload.get_tombstone())
            .ok_or(Problem::NO_DELIVERY)?;
        Ok((record, payload))
    }
}

impl JsonBody {
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        let json = strip_byte_order_mark(bytes);
        if json.trim_ascii().is_empty() {
            return Ok(Self(None));
        }
        match serde_json::from_slice(json) {
            Ok(body) => Ok(Self(body)),
            Err(error) if error.is_data() => Err(Problem::MalformedJson("The body must be a JSON object.".into())),
            Err(error) => Err(Problem::MalformedJson(format!("The body is not JSON in UTF-8: {error}."))),
        }
    }

    /// Like `parse`, but JSON that is not an object counts as no body.
    pub fn parse_ignoring_non_objects(bytes: &[u8]) -> Result<Self, Problem> {
        let json = strip_byte_order_mark(bytes).trim_ascii();
        let is_other_json = !json.starts_with(b"{") && serde_json::from_slice::<&RawValue>(json).is_ok();
        if is_other_json { Ok(Self(None)) } else { Self::parse(bytes) }
    }

    pub fn into_required(self) -> Result<Body, Problem> {
        self.0.ok_or_else(|| Problem::MalformedJson("The body is empty; it must be a JSON object.".into()))
    }

    pub fn into_body_or_default(self) -> Body {
        self.0.unwrap_or_default()
    }
}

impl<S: Sync> FromRequest<S> for JsonBody {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let bytes = axum::body::to_bytes(request.into_body(), MAX_BODY_BYTES).await.or(Err(Problem::BodyTooLarge))?;
        Self::parse(&bytes)
    }
}

fn strip_byte_order_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

pub async fn parse_path_id<T: FromStr>(parts: &mut Parts, name: &str) -> Option<T> {
    let parameters = RawPathParams::from_request_parts(parts, &()).await.ok()?;
    parameters.iter().find(|(key, _)| *key == name)?.1.parse().ok()
}
