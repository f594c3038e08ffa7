//! A project, in a tenant that no other test shares.

use chrono::Utc;
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};
use taskhook_tests::stack::Stack;
use uuid::Uuid;

use super::{Api, Emulator, Platform, SECRET, Server, Webhook, backlog, merge_objects, platform::Mail, wait_until};

pub struct Project {
    pub id: String,
    pub tenant_id: String,
    pub user_id: String,
    /// An API client authenticated as the project's administrator.
    pub api: Api,
    pub stack: Stack,
    pub platform: Box<dyn Platform>,
}

impl Project {
    pub fn new() -> Self {
        Self::in_tenant(&Uuid::new_v4().to_string())
    }

    pub fn in_tenant(tenant_id: &str) -> Self {
        let [id, user_id] = [(); 2].map(|()| Uuid::new_v4().to_string());
        let (tenant_id, stack) = (tenant_id.to_owned(), Stack::from_env());
        let platform: Box<dyn Platform> =
            if stack.is_server() { Box::new(Server::connect()) } else { Box::new(Emulator::connect()) };
        let project = Self { id, tenant_id, user_id, api: Api::anonymous(), stack, platform };
        Self { api: Api::with_token(project.sign_token(&project.build_claims())), ..project }
    }

    pub fn build_claims(&self) -> Value {
        json!({
            "sub": self.user_id,
            "tenant_id": self.tenant_id,
            "project_id": self.id,
            "aud": "webhooks",
            "exp": Utc::now().timestamp() + 3600,
        })
    }

    pub fn sign_token(&self, claims: &Value) -> String {
        let key = EncodingKey::from_secret(self.stack.token_secret.as_bytes()).unwrap();
        jsonwebtoken::encode(&Header::default(), claims, &key).unwrap()
    }

    /// Creates a webhook to `url` that subscribes to `task.created` and signs with [`SECRET`].
    pub async fn create_webhook(&self, url: &str) -> Webhook {
        self.create_webhook_with(url, json!({})).await
    }

    pub async fn create_webhook_with(&self, url: &str, fields: Value) -> Webhook {
        let defaults = json!({"url": url, "secret": SECRET, "events": ["task.created"]});
        let created = self.api.post("/webhooks", merge_objects(defaults, fields)).await.expect_status(201).parse_json();
        Webhook::new(&self.api, &created)
    }

    /// Builds the body of the event `name`, without publishing it.
    pub fn build_event(&self, name: &str, fields: Value) -> String {
        merge_objects(json!({"event": name, "timestamp": "2026-05-27T10:00:00Z", "project_id": self.id}), fields)
            .to_string()
    }

    /// Builds the body of a `task.created` event with a unique task id.
    pub fn build_task_event(&self, title: &str) -> String {
        self.build_event("task.created", json!({"task": {"id": Uuid::new_v4(), "seq_id": 7, "title": title}}))
    }

    /// Publishes `body`, and returns it for comparison with the received request.
    pub async fn publish_event(&self, body: String) -> String {
        self.platform.send_events(std::slice::from_ref(&body)).await;
        body
    }

    pub async fn publish_task(&self) -> String {
        self.publish_event(self.build_task_event("請求書の様式を直す")).await
    }

    pub async fn publish_tasks(&self, count: usize) -> Vec<String> {
        let bodies: Vec<_> = (1..=count).map(|number| self.build_task_event(&format!("Task {number}"))).collect();
        self.platform.send_events(&bodies).await;
        bodies
    }

    /// Sends `tenant.updated`, and waits until it has been applied.
    pub async fn update_tenant(&self, fields: Value) {
        let defaults = json!({"event": "tenant.updated", "timestamp": Utc::now(), "tenant_id": self.tenant_id});
        self.publish_event(merge_objects(defaults, fields).to_string()).await;
        self.wait_until_idle().await;
    }

    /// Sends `project.moved`, and waits until it has been applied.
    pub async fn move_to(&self, tenant_id: &str) {
        self.publish_event(self.build_event("project.moved", json!({"tenant_id": tenant_id}))).await;
        self.wait_until_idle().await;
    }

    /// Waits until the stack has no pending event, retry, mail or purge for this project.
    pub async fn wait_until_idle(&self) {
        let ids = [self.id.as_str(), &self.tenant_id];
        let description = format!("no message or schedule is left for project {}", self.id);
        wait_until(&description, async || backlog::is_idle_for(&*self.platform, &ids).await).await;
    }

    pub async fn list_mail(&self) -> Vec<Mail> {
        self.platform.find_mail_containing(&self.id).await
    }

    pub fn build_settings_path(&self) -> String {
        format!("/tenants/{}/projects/{}/settings/webhooks", self.tenant_id, self.id)
    }
}
