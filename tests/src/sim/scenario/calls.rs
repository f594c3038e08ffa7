//! The scenario's API calls. Each call is retried until its status is below 502.

use std::collections::BTreeSet;

use axum::body::Body;
use http::Request;
use serde_json::{Value, json};
use taskhook_rules::ids::DeliveryId;
use taskhook_rules::time::SECOND;

use super::Scenario;
use crate::environment::{ApiResponse, Project};

/// A `POST` that got a successful response.
pub struct AcceptedCall {
    /// The last segment of the request path, such as `redeliver`.
    pub action: String,
    pub response: Value,
}

/// The receiver of a pull webhook.
#[derive(Default)]
pub struct Puller {
    /// The id of every delivery that a pull has returned.
    pub received: BTreeSet<DeliveryId>,
    /// The same deliveries with their bodies, in order of first arrival.
    pub received_in_order: Vec<(DeliveryId, String)>,
    /// The deliveries that were returned again after their acknowledgement had succeeded.
    pub repeated: Vec<DeliveryId>,
    acknowledged: BTreeSet<DeliveryId>,
    secret: String,
}

impl Puller {
    pub fn new(secret: &str) -> Self {
        Self { secret: secret.into(), ..Self::default() }
    }
}

impl Scenario {
    /// Calls a route under the webhook's path.
    pub(super) async fn call_webhook_route(
        &mut self,
        hook: usize,
        method: &str,
        rest: &str,
        body: Value,
    ) -> ApiResponse {
        let route = format!("{method} {}{rest}", self.hooks[hook].build_path());
        self.with_new_idempotency_key(self.hooks[hook].project).call_api(&route, body).await
    }

    pub(super) async fn post_action(&mut self, hook: usize, path: &str, body: Value) {
        let response = self.call_webhook_route(hook, "POST", &format!("/{path}"), body).await;
        assert!(response.status < 300 || [404, 409].contains(&response.status), "{path}: {response:?}");
        if response.status < 300 {
            let action = path.rsplit('/').next().unwrap().into();
            self.hooks[hook].accepted_calls.push(AcceptedCall { action, response: response.parse_json() });
        }
    }

    /// Returns a client for `project` with a new `Idempotency-Key`, which all retries of one call share.
    pub(super) fn with_new_idempotency_key(&mut self, project: usize) -> Project {
        self.projects[project].with_header("idempotency-key", &self.rng.u64(..).to_string())
    }

    /// Acknowledges all received deliveries, and fetches up to `limit` more. Returns whether any were returned or more
    /// are available.
    pub(super) async fn pull_deliveries(&mut self, hook: usize, limit: usize) -> bool {
        let hook = &mut self.hooks[hook];
        let path = format!("/pull/{}/{}", self.projects[hook.project].id, hook.id);
        let puller = hook.puller.as_mut().expect("the webhook is a pull webhook");
        let ids: Vec<_> = puller.received.difference(&puller.acknowledged).copied().collect();
        let body = json!({"ack": ids, "limit": limit}).to_string();
        let response = loop {
            let request = Request::post(&path).header("authorization", format!("Bearer {}", puller.secret));
            let response = self.env.send_request(request.body(Body::from(body.clone())).unwrap()).await;
            if response.status < 502 {
                break response;
            }
            tokio::time::sleep(SECOND).await;
        };
        if response.status != 200 {
            assert!(response.status == 409 || hook.deleted, "{response:?}");
            return false;
        }
        puller.acknowledged.extend(ids);

        let response = response.parse_json();
        let items = response["items"].as_array().unwrap();
        for item in items {
            let id = item["id"].as_str().unwrap().parse().unwrap();
            // A delivery that is returned again is acknowledged again.
            if puller.acknowledged.remove(&id) {
                puller.repeated.push(id);
            }
            if puller.received.insert(id) {
                puller.received_in_order.push((id, item["body"].as_str().unwrap().into()));
            }
        }
        !items.is_empty() || response["poll_after_seconds"] == 0
    }
}
