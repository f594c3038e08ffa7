//! Pull webhooks, whose receiver polls for its deliveries.

mod access;
mod webhook_queue;

use axum::body::Body;
use http::Request;
use serde_json::{Value, json};
use taskhook_rules::time::SECOND;
use taskhook_tests::environment::{ApiResponse, Project, TestEnvironment};
use tokio::time::sleep;

use super::collect_field;

#[derive(Clone)]
struct Puller {
    project: Project,
    webhook: String,
    url: String,
    secret: String,
}

impl Puller {
    async fn new() -> Self {
        let project = TestEnvironment::without_faults().create_project();
        let created = project.call_api_ok("POST /webhooks", json!({"mode": "pull", "events": ["*"]})).await;
        let text = |field: &str| created[field].as_str().unwrap().to_owned();
        Self { project, webhook: format!("/webhooks/{}", text("id")), url: text("url"), secret: text("secret") }
    }

    /// Publishes `count` events titled `title`, one second apart, and returns their bodies.
    async fn publish_events(&self, count: usize, title: &str) -> Vec<String> {
        let mut events = Vec::new();
        for _ in 0..count {
            events.push(self.project.build_event("task.created", title));
            self.project.env.publish_message(events.last().unwrap(), None);
            sleep(SECOND).await;
        }
        events
    }

    async fn send_pull_request(&self, body: Value) -> ApiResponse {
        let request = Request::post(&self.url).header("authorization", format!("Bearer {}", self.secret));
        self.project.env.send_request(request.body(Body::from(body.to_string())).unwrap()).await
    }

    /// Pulls with `body`, and returns the response's `items` and `poll_after_seconds`.
    async fn pull_items(&self, body: Value) -> (Vec<Value>, u64) {
        let response = self.send_pull_request(body).await;
        assert_eq!(response.status, 200, "{response:?}");
        let json = response.parse_json();
        (json["items"].as_array().unwrap().clone(), json["poll_after_seconds"].as_u64().unwrap())
    }

    async fn list_delivery_field(&self, field: &str) -> Value {
        collect_field(&self.project.list_deliveries(&self.webhook, "").await, field)
    }
}
