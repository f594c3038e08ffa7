//! A client for one project, which acts as its administrator and as the publisher.

use std::sync::Arc;

use axum::body::Body;
use http::{HeaderMap, HeaderValue, Request};
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};
use taskhook_rules::ids::{ProjectId, TenantId, WebhookKey};
use taskhook_rules::time::SECOND;
use taskhook_services::config::API_TIMEOUT;
use taskhook_services::operations::change::OperatorActivation;
use taskhook_services::ports::{Attribute, Message, System};
use tower::ServiceExt;
use uuid::Uuid;

use super::{QueueName, TOKEN_SECRET, TestEnvironment};

#[derive(Clone)]
pub struct Project {
    pub env: Arc<TestEnvironment>,
    pub tenant: Uuid,
    pub id: Uuid,
    claims: Value,
    headers: HeaderMap,
}

#[derive(Debug, Default)]
pub struct ApiResponse {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl TestEnvironment {
    pub fn create_project(self: &Arc<Self>) -> Project {
        let system: &dyn System = &*self.infra.system;
        self.create_project_with_ids(
            Uuid::from_bytes(system.generate_random_bytes()),
            Uuid::from_bytes(system.generate_random_bytes()),
        )
    }

    pub fn create_project_with_ids(self: &Arc<Self>, tenant: Uuid, id: Uuid) -> Project {
        let user = Uuid::from_u128(1);
        let claims = json!({"sub": user, "tenant_id": tenant, "project_id": id, "aud": "webhooks", "exp": u32::MAX});
        Project { env: self.clone(), tenant, id, claims, headers: HeaderMap::new() }
    }

    /// Sends `request` to the API function. A crash or timeout yields a 502, as it does from API Gateway.
    pub async fn send_request(&self, request: Request<Body>) -> ApiResponse {
        let invocation = self.infra.begin_invocation(None, Vec::new());
        let response = invocation
            .run_with_timeout(&self.infra, API_TIMEOUT, self.get_functions().api.clone().oneshot(request))
            .await;
        let Some(Ok(response)) = response else { return ApiResponse { status: 502, ..ApiResponse::default() } };
        let (parts, body) = response.into_parts();
        let bytes = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        ApiResponse {
            status: parts.status.as_u16(),
            headers: parts.headers,
            text: String::from_utf8_lossy(&bytes).into(),
        }
    }

    pub fn publish_message(&self, body: &str, idempotency_key: Option<&str>) {
        self.publish_tenant_message(None, body, idempotency_key);
    }

    pub fn publish_fifo_message(&self, project: Uuid, body: &str, idempotency_key: Option<&str>) {
        let attributes =
            idempotency_key.map(|key| ("idempotency_key".to_owned(), Attribute::from_text(key))).into_iter().collect();
        let message = Message { body: body.into(), attributes, group: Some(project.to_string()), ..Message::default() };
        self.infra.enqueue_message_at(QueueName::OrderedEvents, message, self.now(), self.now());
    }

    /// Publishes `body` with `tenant` as both the `tenant_id` attribute and the message group.
    pub fn publish_tenant_message(&self, tenant: Option<Uuid>, body: &str, idempotency_key: Option<&str>) {
        let group = tenant.map(|tenant| tenant.to_string());
        let attribute_values = [("idempotency_key", idempotency_key), ("tenant_id", group.as_deref())].into_iter();
        let attributes =
            attribute_values.filter_map(|(name, text)| Some((name.to_owned(), Attribute::from_text(text?)))).collect();
        self.infra
            .enqueue_message(QueueName::Events, Message { body: body.into(), attributes, group, ..Message::default() });
    }
}

impl Project {
    /// Returns a client for the same project whose token has `claims` added or replaced.
    pub fn with_claims(&self, claims: Value) -> Self {
        let mut caller = self.clone();
        caller.claims.as_object_mut().unwrap().extend(claims.as_object().unwrap().clone());
        caller
    }

    /// Returns a client that calls as the administrator of the project's tenant. It still publishes events for the
    /// project.
    pub fn as_tenant(&self) -> Self {
        self.with_claims(json!({"project_id": null, "webhooks_scope": "tenant"}))
    }

    /// Returns a client for the same project that sends the header `name` on every request.
    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut caller = self.clone();
        caller.headers.insert(name, HeaderValue::from_bytes(value.as_bytes()).unwrap());
        caller
    }

    pub fn create_token(&self) -> String {
        let key = EncodingKey::from_secret(TOKEN_SECRET.as_bytes()).unwrap();
        jsonwebtoken::encode(&Header::default(), &self.claims, &key).unwrap()
    }

    /// Sends one request with a raw `body`. `route` is a method and a path, such as `GET /webhooks`.
    pub async fn call_api_once(&self, route: &str, body: impl Into<Body>) -> ApiResponse {
        let (method, path) = route.split_once(' ').unwrap();
        let token = self.create_token();
        let request = Request::builder().method(method).uri(path).header("authorization", format!("Bearer {token}"));
        let mut request = request.body(body.into()).unwrap();
        request.headers_mut().extend(self.headers.clone());
        self.env.send_request(request).await
    }

    /// Calls `route`, retrying while the status is 502 or higher. A null `body` is sent as an empty body.
    pub async fn call_api(&self, route: &str, body: Value) -> ApiResponse {
        loop {
            let response =
                self.call_api_once(route, if body.is_null() { String::new() } else { body.to_string() }).await;
            if response.status < 502 {
                return response;
            }
            tokio::time::sleep(SECOND).await;
        }
    }

    /// Calls `route` with retries, asserts a successful status, and returns the JSON body.
    pub async fn call_api_ok(&self, route: &str, body: Value) -> Value {
        let response = self.call_api(route, body).await;
        assert!(response.status < 300, "{route}: {response:?}");
        response.parse_json()
    }

    pub async fn get_json(&self, path: &str) -> Value {
        self.call_api_ok(&format!("GET {path}"), Value::Null).await
    }

    /// Creates a webhook from `fields`, by default for all task events at `host`, and returns its path.
    pub async fn create_webhook(&self, host: &str, mut fields: Value) -> String {
        let defaults = [("url", json!(format!("https://{host}/hook"))), ("events", json!(["task.*"]))];
        for (name, value) in defaults {
            fields.as_object_mut().unwrap().entry(name).or_insert(value);
        }
        format!("/webhooks/{}", self.call_api_ok("POST /webhooks", fields).await["id"].as_str().unwrap())
    }

    /// Returns the deliveries of `webhook` that match `query`, from all pages.
    pub async fn list_deliveries(&self, webhook: &str, query: &str) -> Vec<Value> {
        self.list_all_items(&format!("{webhook}/deliveries?{query}")).await
    }

    /// Returns the items of all pages of `path`, which must have a query string, even if empty.
    pub async fn list_all_items(&self, path: &str) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), String::new());
        loop {
            let mut page = self.get_json(&format!("{path}&cursor={cursor}")).await;
            items.append(page["items"].as_array_mut().unwrap());
            let Some(next) = page["next_cursor"].as_str() else { return items };
            cursor = next.into();
        }
    }

    pub fn build_event(&self, name: &str, title: &str) -> String {
        let task = json!({"title": title});
        json!({"event": name, "timestamp": self.env.now().to_string(), "project_id": self.id, "task": task}).to_string()
    }

    pub fn publish_event(&self, title: &str) {
        self.env.publish_message(&self.build_event("task.created", title), None);
    }

    /// Pauses `webhook` as the operator, retrying on errors. Returns whether the last attempt changed it.
    pub async fn pause_webhook(&self, webhook: &str) -> bool {
        let worker = &self.env.get_functions().dispatcher;
        let switch = OperatorActivation { services: &worker.services, key: &worker.key };
        retry_until_ok(|| switch.pause_webhook(self.build_webhook_key(webhook))).await
    }

    pub async fn resume_webhook(&self, webhook: &str) -> bool {
        let worker = &self.env.get_functions().dispatcher;
        let switch = OperatorActivation { services: &worker.services, key: &worker.key };
        retry_until_ok(|| switch.resume_webhook(self.build_webhook_key(webhook), None)).await
    }

    pub fn build_webhook_key(&self, webhook: &str) -> WebhookKey {
        let id = webhook["/webhooks/".len()..].parse().unwrap();
        WebhookKey { tenant: TenantId(self.tenant), project: Some(ProjectId(self.id)), id }
    }

    pub fn set_owner(&self, email: Option<&str>, timestamp: &str) {
        let body =
            json!({"event": "tenant.updated", "timestamp": timestamp, "tenant_id": self.tenant, "owner_email": email});
        self.env.publish_message(&body.to_string(), None);
    }
}

impl ApiResponse {
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }
}

async fn retry_until_ok<T, F: Future<Output = taskhook_services::Result<T>>>(command: impl Fn() -> F) -> T {
    loop {
        match command().await {
            Ok(outcome) => return outcome,
            Err(_) => tokio::time::sleep(SECOND).await,
        }
    }
}
