//! A mutating request, and its idempotent execution.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header::{ETAG, IF_MATCH};
use axum::http::request::Parts;
use axum::http::{HeaderName, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use taskhook_rules::idempotency::{KeyedRequest, StoredResponse};
use taskhook_rules::ids::{DeliveryId, WebhookId};
use taskhook_rules::webhook::Webhook;
use taskhook_services::operations::change::Change;
use taskhook_services::store::{KeyLookup, KeyUsage, Stored};

use crate::App;
use crate::auth::Caller;
use crate::extract::{JsonBody, MAX_BODY_BYTES, parse_path_id};
use crate::problem::Problem;

pub const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// A mutating request of which only the token and the `Idempotency-Key` have been validated. A retry gets the stored
/// response regardless of later changes, so everything else is validated later, and again after each conflict.
pub struct ChangeRequest {
    pub app: Arc<App>,
    pub caller: Caller,
    pub delivery_id: Option<DeliveryId>,
    pub if_match: Option<String>,
    webhook_id: Option<WebhookId>,
    /// `None` if the body exceeds `MAX_BODY_BYTES`.
    body: Option<Bytes>,
    keyed_request: Option<KeyedRequest>,
}

impl FromRequest<Arc<App>> for ChangeRequest {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        let (mut parts, body) = request.into_parts();
        let caller = Caller::from_request_parts(&mut parts, app).await?;
        let body = axum::body::to_bytes(body, MAX_BODY_BYTES).await.ok();
        Ok(Self {
            app: app.clone(),
            keyed_request: parse_keyed_request(&parts, &caller, body.as_deref())?,
            if_match: parts.headers.get(IF_MATCH).map(|tags| String::from_utf8_lossy(tags.as_bytes()).into()),
            webhook_id: parse_path_id(&mut parts, "id").await,
            delivery_id: parse_path_id(&mut parts, "did").await,
            caller,
            body,
        })
    }
}

impl ChangeRequest {
    pub fn parse_body(&self) -> Result<JsonBody, Problem> {
        JsonBody::parse(self.get_body_bytes()?)
    }

    pub fn get_body_bytes(&self) -> Result<&[u8], Problem> {
        self.body.as_deref().ok_or(Problem::BodyTooLarge)
    }

    /// Loads the webhook named in the path, even if some of its fields are unreadable.
    pub async fn load_webhook(&self) -> Result<Stored<Webhook>, Problem> {
        let id = self.webhook_id.ok_or(Problem::NO_WEBHOOK)?;
        self.app.services.store.webhooks.get(self.caller.scope, id).await?.ok_or(Problem::NO_WEBHOOK)
    }

    /// Loads the webhook named in the path. Fails if any part of it is unreadable.
    pub async fn load_readable_webhook(&self) -> Result<Stored<Webhook>, Problem> {
        let webhook = self.load_webhook().await?;
        let destination = self.app.services.store.keys.open_destination(&webhook, &self.app.key).await?;
        let options = self.app.services.store.keys.open_options(&webhook, &self.app.key).await?;
        if destination.is_none() || options.is_none() || !webhook.is_readable() {
            return Err(Problem::WebhookUnreadable);
        }
        Ok(webhook)
    }

    pub fn begin_change(&self) -> Change<'_> {
        self.app.services.begin_change(&self.app.key, Some(self.caller.to_author()))
    }

    /// Commits the change that `plan` returns, and returns its response. If the idempotency key has a stored response,
    /// returns that instead.
    pub async fn execute_change<'a, F>(&'a self, plan: impl Fn() -> F) -> Result<Response, Problem>
    where
        F: Future<Output = Result<(Change<'a>, StoredResponse), Problem>>,
    {
        let services = &self.app.services;
        let response = match &self.keyed_request {
            None => services.execute_change(plan).await?,
            Some(keyed) => services.execute_change(|| self.plan_idempotent_change(keyed, &plan)).await?,
        };
        Ok(to_http_response(response))
    }

    async fn plan_idempotent_change<'a, F>(
        &'a self,
        keyed: &KeyedRequest,
        plan: impl Fn() -> F,
    ) -> Result<(Change<'a>, StoredResponse), Problem>
    where
        F: Future<Output = Result<(Change<'a>, StoredResponse), Problem>>,
    {
        let store = &self.app.services.store;
        let unused = match store.idempotency.look_up_key(keyed, &self.app.key).await? {
            KeyLookup::Unused(unused) => unused,
            KeyLookup::Used(usage) => return self.replay_response(usage),
        };
        let rejection = match plan().await {
            Ok((mut change, response)) => {
                change.store_response(unused, &response);
                return Ok((change, response));
            }
            Err(rejection) => rejection,
        };
        // The rejection may be caused by a concurrent duplicate of this request that has completed meanwhile.
        match store.idempotency.look_up_key(keyed, &self.app.key).await? {
            KeyLookup::Unused(_) => Err(rejection),
            KeyLookup::Used(usage) => self.replay_response(usage),
        }
    }

    /// Returns the stored response with an empty change, or the problem if `usage` has no response to replay.
    fn replay_response(&self, usage: KeyUsage) -> Result<(Change<'_>, StoredResponse), Problem> {
        match usage {
            KeyUsage::Completed(response) => Ok((self.begin_change(), response)),
            KeyUsage::ResponseErased => Err(Problem::RESPONSE_ERASED),
            KeyUsage::DifferentRequest => Err(Problem::IdempotencyKeyReused),
        }
    }
}

pub fn build_json_response(status: StatusCode, webhook: WebhookId, view: &impl Serialize) -> StoredResponse {
    let body = Some(serde_json::value::to_raw_value(view).expect("views serialise"));
    StoredResponse { webhook, status: status.as_u16(), etag: None, body }
}

pub fn build_empty_response(webhook: WebhookId) -> StoredResponse {
    StoredResponse { webhook, status: StatusCode::NO_CONTENT.as_u16(), etag: None, body: None }
}

fn to_http_response(response: StoredResponse) -> Response {
    let status = StatusCode::from_u16(response.status).expect("the stored status is valid");
    let Some(body) = response.body else { return status.into_response() };
    let etag = response.etag.map(|etag| [(ETAG, etag)]);
    (status, etag, Json(body)).into_response()
}

fn parse_keyed_request(parts: &Parts, caller: &Caller, body: Option<&[u8]>) -> Result<Option<KeyedRequest>, Problem> {
    let Some(key) = parts.headers.get(IDEMPOTENCY_KEY).filter(|_| parts.method == Method::POST) else {
        return Ok(None);
    };
    let body = body.map(canonicalize_body).unwrap_or_default();
    let keyed = KeyedRequest::new(caller.scope, caller.user, key.as_bytes(), parts.uri.path(), &body);
    keyed.map(Some).ok_or(Problem::MalformedHeader("`Idempotency-Key` must have 1 to 255 characters."))
}

/// Normalises `body` for comparison: field order is ignored, and an empty body equals `null`.
fn canonicalize_body(body: &[u8]) -> Vec<u8> {
    match JsonBody::parse(body) {
        Ok(fields) => serde_json::to_vec(&fields.into_body_or_default()).expect("parsed JSON serialises"),
        Err(_) => body.to_vec(),
    }
}
