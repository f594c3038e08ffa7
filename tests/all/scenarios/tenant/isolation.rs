use serde_json::json;

use super::*;

/// The resources of one scope: a webhook, and an event that was delivered to it.
struct ScopeResources {
    caller: Project,
    webhook: String,
    delivery: String,
    event: String,
    /// The webhook's description, which is unique to this scope.
    name: String,
}

impl ScopeResources {
    async fn take_snapshot(&self) -> Vec<Vec<Value>> {
        let mut lists = Vec::new();
        for list in ["/webhooks?", "/deliveries?", "/events?", "/audit?"] {
            lists.push(self.caller.list_all_items(list).await);
        }
        lists
    }
}

/// Creates two tenants and two projects with colliding ids. One project has the id of its own tenant, and the other has
/// the id of an unrelated tenant.
async fn set_up_four_scopes() -> Vec<ScopeResources> {
    let env = TestEnvironment::without_faults();
    let (first_id, second_id) = (env.create_project().id, env.create_project().id);
    let projects = [
        env.create_project_with_ids(first_id, first_id),
        env.create_project_with_ids(env.create_project().id, second_id),
    ];
    let callers = [
        projects[0].clone(),
        projects[0].as_tenant(),
        projects[1].clone(),
        env.create_project_with_ids(second_id, env.create_project().id).as_tenant(),
    ];
    let mut scopes = Vec::new();
    for (number, caller) in callers.into_iter().enumerate() {
        let name = format!("scope-{number}");
        let webhook = extract_webhook_id(&caller.create_webhook(HOST, json!({"description": name})).await).to_owned();
        // A project's event has no tenant attribute, and a tenant's event comes from a project without webhooks, so
        // each event belongs to one scope.
        match number % 2 {
            0 => caller.publish_event(&name),
            _ => publish_tenant_event(&create_sibling_project(&caller), &name),
        }
        env.wait_until_idle().await;
        let event = caller.list_all_items("/events?").await.remove(0);
        let [event, delivery] =
            [&event["id"], &event["webhooks"][0]["delivery_id"]].map(|id| id.as_str().unwrap().into());
        scopes.push(ScopeResources { caller, webhook, delivery, event, name });
    }
    scopes
}

#[tokio::test(start_paused = true)]
async fn no_route_reads_or_modifies_another_scope() {
    let (scopes, document) = (set_up_four_scopes().await, taskhook_api::openapi::build_document());
    let mut before = Vec::new();
    for scope in &scopes {
        before.push(scope.take_snapshot().await);
    }
    let pairs = scopes.iter().flat_map(|ours| scopes.iter().map(move |theirs| (ours, theirs)));
    let mut rejection_count = 0;
    for (ours, theirs) in pairs.filter(|(ours, theirs)| ours.name != theirs.name) {
        for (template, operations) in document["paths"].as_object().unwrap() {
            let id = if template.starts_with("/events") { &theirs.event } else { &theirs.webhook };
            let with_ids = |id| {
                let path = template.replace("{project_id}", &theirs.caller.id.to_string());
                path.replace("{id}", id).replace("{did}", &theirs.delivery)
            };
            // Also requests the other scope's delivery id under the caller's own webhook.
            let paths = [Some(with_ids(id)), template.contains("{did}").then(|| with_ids(&ours.webhook))];
            let methods = operations.as_object().unwrap().keys().filter(|key| *key != "parameters");
            for (method, path) in methods.flat_map(|method| paths.iter().flatten().map(move |path| (method, path))) {
                let route = format!("{} {path}?webhook_id={}&q={}", method.to_uppercase(), theirs.webhook, theirs.name);
                let response = ours.caller.call_api(&route, json!({})).await;
                assert!(!response.text.contains(&theirs.name) && !response.text.contains(&theirs.webhook), "{route}");
                if template.contains('{') {
                    assert_eq!(response.status, if template.starts_with("/pull") { 401 } else { 404 }, "{route}");
                    rejection_count += 1;
                }
            }
        }
    }
    assert!(rejection_count >= 12 * 25, "{rejection_count}");
    for (scope, before) in scopes.iter().zip(before) {
        assert!(before.iter().all(|list| list.len() == 1) && scope.take_snapshot().await == before, "{}", scope.name);
    }
}

#[tokio::test(start_paused = true)]
async fn token_scope_is_either_project_or_tenant() {
    let project = TestEnvironment::without_faults().create_project();
    for (claims, status) in [
        (json!({"webhooks_scope": "project"}), 200),
        (json!({"webhooks_scope": "tenant", "project_id": null}), 200),
        (json!({"webhooks_scope": "tenant"}), 401),
        (json!({"project_id": null}), 401),
        (json!({"webhooks_scope": "project", "project_id": null}), 401),
        (json!({"webhooks_scope": "Tenant", "project_id": null}), 401),
        (json!({"webhooks_scope": ["project"]}), 401),
    ] {
        assert_eq!(
            project.with_claims(claims.clone()).call_api_once("GET /webhooks", "").await.status,
            status,
            "{claims}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn erasure_affects_only_callers_scope() {
    let (project, tenant, _) = set_up_tenant_webhook(json!({})).await;
    project.create_webhook("own.test", json!({})).await;
    publish_tenant_event(&project, "shared");
    project.env.wait_until_idle().await;
    let id = project.list_all_items("/events?").await[0]["id"].take();
    project.call_api_ok(&format!("DELETE /events/{}", id.as_str().unwrap()), json!(null)).await;
    project.env.wait_until_idle().await;

    for list in ["/events?q=shared", "/deliveries?q=shared"] {
        assert_eq!([project.list_all_items(list).await.len(), tenant.list_all_items(list).await.len()], [0, 1]);
    }
}
