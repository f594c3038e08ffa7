//! The functions' real logic on the fakes, with the template's default settings and a virtual clock.

mod api;
mod bulk_redelivery;
mod chat;
mod cost;
mod erasure;
mod events;
mod gateways;
mod groups;
mod history;
mod limits;
mod log;
mod mail;
mod neighbours;
mod operator;
mod order;
mod pull;
mod queries;
mod recovery;
mod requests;
mod responses;
mod retries;
mod tenant;

use serde_json::{Value, json};
use taskhook_tests::environment::{Project, TestEnvironment};

const HOST: &str = "receiver.test";

/// Creates a project with one webhook from `fields`, whose receiver responds with `status`. Returns the project and the
/// webhook's path.
async fn set_up_webhook(status: u16, fields: Value) -> (Project, String) {
    let project = TestEnvironment::without_faults().create_project();
    project.env.set_response_status(HOST, status);
    let webhook = project.create_webhook(HOST, fields).await;
    (project, webhook)
}

/// Creates a webhook from `fields` and fails a delivery until the webhook is deactivated.
async fn set_up_deactivated_webhook(fields: Value) -> (Project, String) {
    let (project, webhook) = set_up_webhook(500, fields).await;
    project.publish_event("fatal");
    project.env.wait_until_idle().await;
    assert_eq!(project.get_json(&webhook).await["deactivated_reason"], "failures");
    (project, webhook)
}

async fn set_webhook_active(project: &Project, webhook: &str, is_active: bool) {
    project.call_api_ok(&format!("POST {webhook}/toggle"), json!({"is_active": is_active})).await;
}

fn collect_field(items: &[Value], field: &str) -> Value {
    items.iter().map(|item| item[field].clone()).collect()
}
