//! Tenant webhooks, which receive the events of all the tenant's projects.

mod deleted_project;
mod deletion;
mod features;
mod intake;
mod isolation;

use serde_json::{Value, json};
use taskhook_tests::environment::{Project, TestEnvironment};

use super::api::support::{dump_table, extract_webhook_id, get_rejection};
use super::{HOST, collect_field};

/// Returns a project, a client for its tenant's administrator, and the path of a tenant webhook created from `fields`.
async fn set_up_tenant_webhook(fields: Value) -> (Project, Project, String) {
    let project = TestEnvironment::without_faults().create_project();
    let tenant = project.as_tenant();
    let webhook = tenant.create_webhook(HOST, fields).await;
    (project, tenant, webhook)
}

/// Creates another project in the tenant of `project`.
fn create_sibling_project(project: &Project) -> Project {
    project.env.create_project_with_ids(project.tenant, project.env.create_project().id)
}

/// Publishes an event titled `title` with the `tenant_id` attribute.
fn publish_tenant_event(project: &Project, title: &str) {
    project.env.publish_tenant_message(Some(project.tenant), &project.build_event("task.created", title), None);
}

fn publish_control_message(env: &TestEnvironment, event: &str, mut fields: Value) {
    fields["event"] = json!(event);
    fields["timestamp"] = json!(env.now().to_string());
    env.publish_message(&fields.to_string(), None);
}

fn list_titles_sent_to(env: &TestEnvironment, host: &str) -> Vec<String> {
    let title = |body: &str| body.parse::<Value>().unwrap()["task"]["title"].as_str().unwrap().to_owned();
    let mut titles: Vec<_> = env.list_requests_to(host).iter().map(|request| title(&request.body)).collect();
    titles.sort();
    titles
}
