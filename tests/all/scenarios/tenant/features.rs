use serde_json::json;
use taskhook_rules::time::SECOND;
use taskhook_tests::environment::START;

use super::*;

#[tokio::test(start_paused = true)]
async fn deactivated_tenant_webhook_mails_tenant_link_and_is_recoverable() {
    let (project, tenant, webhook) = set_up_tenant_webhook(json!({})).await;
    let env = &project.env;
    project.set_owner(Some("owner@tenant.test"), &START.to_string());
    env.set_response_status(HOST, 500);
    publish_tenant_event(&project, "missed");
    env.wait_until_idle().await;
    let link = format!(
        "https://tracker.test/tenants/{}/settings/webhooks?webhook={}",
        project.tenant,
        extract_webhook_id(&webhook)
    );
    let mailed: Vec<_> = env
        .infra
        .journal
        .lock()
        .unwrap()
        .mails
        .iter()
        .map(|mail| (mail.to.clone(), mail.text.contains(&link)))
        .collect();
    assert_eq!(mailed, [("owner@tenant.test".to_owned(), true)]);

    env.set_response_status(HOST, 200);
    tenant.call_api_ok(&format!("POST {webhook}/toggle"), json!({"is_active": true})).await;
    tokio::time::sleep(SECOND).await;
    tenant.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
    env.wait_until_idle().await;
    assert_eq!(tenant.get_json(&format!("{webhook}/health")).await["state"], "healthy");
    assert_eq!(
        collect_field(&tenant.list_all_items("/deliveries?q=missed").await, "project_id"),
        json!([project.id, project.id])
    );
    assert_eq!(
        collect_field(&tenant.list_all_items("/audit?").await, "action"),
        json!(["recovered", "activated", "deactivated", "created"])
    );
}

#[tokio::test(start_paused = true)]
async fn pull_url_uses_tenant_id_and_chat_links_to_project() {
    let (project, tenant, _) = set_up_tenant_webhook(json!({"format": "slack"})).await;
    let pulling = tenant.call_api_ok("POST /webhooks", json!({"mode": "pull", "events": ["*"]})).await;
    publish_tenant_event(&project, "pulled");
    project.env.wait_until_idle().await;
    assert!(
        project.env.list_requests()[0].body.contains(&format!("/tenants/{}/projects/{}", project.tenant, project.id))
    );

    let path = pulling["url"].as_str().unwrap().strip_prefix("https://webhooks.test").unwrap();
    assert!(path.starts_with(&format!("/pull/{}/", project.tenant)));
    let puller = project.with_header("authorization", &format!("Bearer {}", pulling["secret"].as_str().unwrap()));
    assert!(
        puller.call_api_ok(&format!("POST {path}"), json!(null)).await["items"][0]["body"]
            .to_string()
            .contains("pulled")
    );
}

#[tokio::test(start_paused = true)]
async fn tenant_webhook_and_ping_have_null_project_id() {
    let (project, tenant, webhook) = set_up_tenant_webhook(json!({})).await;
    let read = tenant.get_json(&webhook).await;
    assert_eq!((&read["tenant_id"], &read["project_id"]), (&json!(project.tenant), &json!(null)));
    let own = project.create_webhook(HOST, json!({})).await;
    for (caller, webhook, expected) in [(&tenant, webhook, json!(null)), (&project, own, json!(project.id))] {
        let ping = caller.call_api_ok(&format!("POST {webhook}/test"), json!(null)).await;
        assert_eq!([ping.get("project_id"), ping["payload"].get("project_id")], [Some(&expected); 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn tenant_is_limited_to_20_webhooks() {
    let (_, tenant, _) = set_up_tenant_webhook(json!({})).await;
    for _ in 1..20 {
        tenant.create_webhook(HOST, json!({})).await;
    }
    let one_more = json!({"url": "https://a.test/", "events": ["*"]});
    assert_eq!(get_rejection(&tenant, "POST /webhooks", one_more).await, "409 webhook_limit");
}

#[tokio::test(start_paused = true)]
async fn tenant_settings_page_is_served_under_any_prefix() {
    let project = TestEnvironment::without_faults().create_project();
    for path in ["/tenants/t/settings/webhooks", "/webhooks/v1/tenants/t/settings/webhooks/"] {
        assert!(project.call_api_once(&format!("GET {path}"), "").await.text.contains("taskhook-root"), "{path}");
    }
}
