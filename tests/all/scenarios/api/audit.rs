//! The audit trail.

use serde_json::{Value, json};
use taskhook_rules::time::{DAY, MINUTE, SECOND};
use taskhook_tests::environment::{Project, TestEnvironment};
use tokio::time::sleep;
use uuid::Uuid;

use super::{
    HOST, dump_table, extract_webhook_id, get_rejection, list_audit_actions, list_audit_entries,
    set_up_deactivated_webhook, set_up_webhook,
};

const MASK: &str = "********";

/// Waits one second, calls `route` with `body`, and returns the single audit entry that the call adds.
async fn call_and_get_audit_entry(project: &Project, route: &str, body: Value) -> Value {
    sleep(SECOND).await;
    let entries_before = list_audit_entries(project, "").await.len();
    project.call_api_ok(route, body).await;
    let mut entries = list_audit_entries(project, "").await;
    assert_eq!(entries.len(), entries_before + 1, "{route}");
    entries.remove(0)
}

fn build_change(from: impl Into<Value>, to: impl Into<Value>) -> Value {
    json!({"from": from.into(), "to": to.into()})
}

#[tokio::test(start_paused = true)]
async fn audit_entry_records_user_and_changes_with_secrets_masked() {
    let fields = json!({"description": "old", "secret": "first-secret", "headers": {"X-Key": "first-value"}});
    let (project, webhook) = set_up_webhook(200, fields).await;
    let created = json!({
        "description": build_change((), "old"), "events": build_change((), json!(["task.*"])), "secret": build_change((), MASK),
        "headers": build_change((), json!({"X-Key": MASK})), "url": build_change((), "https://receiver.test"),
    });
    assert_eq!(list_audit_entries(&project, "").await[0]["changes"], created);

    let other_user = Uuid::from_u128(2);
    let edit = json!({
        "description": "new", "url": "http://user:password@other.test/path?query", "secret": "second-secret",
        "headers": {"X-Key": "second-value"}, "is_active": false, "max_in_flight": 1, "events": ["task.*"],
    });
    let entry =
        call_and_get_audit_entry(&project.with_claims(json!({"sub": other_user})), &format!("PUT {webhook}"), edit)
            .await;
    let expected = json!({
        "id": entry["id"], "at": project.env.now().to_utc(), "user_id": other_user, "user_name": null,
        "action": "updated", "webhook_id": extract_webhook_id(&webhook), "description": "new",
        "changes": {
            "description": build_change("old", "new"), "url": build_change("https://receiver.test", "http://other.test"),
            "secret": build_change(MASK, MASK), "headers": build_change(json!({"X-Key": MASK}), json!({"X-Key": MASK})),
            "is_active": build_change(true, false), "max_in_flight": build_change((), 1),
        },
    });
    assert_eq!(entry, expected);
}

#[tokio::test(start_paused = true)]
async fn name_claim_is_normalized_truncated_or_ignored_if_invalid() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    for (claim, recorded) in [
        (json!(" 管理者\nAdmin "), json!("管理者 Admin")),
        (json!("名".repeat(500)), json!("名".repeat(100))),
        (json!(" "), json!(null)),
        (json!({"given": "Admin"}), json!(null)),
    ] {
        let named = project.with_claims(json!({"name": claim}));
        assert_eq!(
            call_and_get_audit_entry(&named, &format!("POST {webhook}/toggle"), json!(null)).await["user_name"],
            recorded
        );
    }
    assert!(!dump_table(&project).contains("Admin"));
}

#[tokio::test(start_paused = true)]
async fn toggle_records_matching_action_and_no_op_records_nothing() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let toggle = format!("POST {webhook}/toggle");
    for (body, action, changes) in [
        (json!(null), "deactivated", json!({"is_active": build_change(true, false)})),
        (json!({"hold": true}), "updated", json!({"is_holding": build_change(false, true)})),
        (json!({"is_active": true}), "activated", json!({"is_active": build_change(false, true)})),
    ] {
        let entry = call_and_get_audit_entry(&project, &toggle, body).await;
        assert_eq!((&entry["action"], &entry["changes"]), (&json!(action), &changes));
    }
    project.call_api_ok(&toggle, json!({"is_active": true})).await;
    project.call_api_ok(&format!("PUT {webhook}"), project.get_json(&webhook).await).await;
    project.call_api_ok(&format!("POST {webhook}/test"), json!(null)).await;
    assert_eq!(get_rejection(&project, &format!("PUT {webhook}"), json!({"url": ""})).await, "422 invalid_fields");
    assert_eq!(list_audit_actions(&project).await.len(), 4);
}

#[tokio::test(start_paused = true)]
async fn automatic_deactivation_records_one_entry_without_user() {
    let (project, _) = set_up_deactivated_webhook(json!({})).await;
    let [entry, _created] = &list_audit_entries(&project, "").await[..] else { panic!("two entries were expected") };
    let expected = [&json!("deactivated"), &json!(null), &json!({"is_active": build_change(true, false)})];
    assert_eq!([&entry["action"], &entry["user_id"], &entry["changes"]], expected);
}

#[tokio::test(start_paused = true)]
async fn audit_entries_match_applied_changes_despite_crashes() {
    let (project, webhook) = set_up_webhook(200, json!({"description": "0"})).await;
    let set_faults = |probability: f64| {
        let mut faults = project.env.infra.faults.lock().unwrap();
        faults.error_probability = probability;
        faults.crash_probability = probability;
    };
    let mut applied_descriptions = vec![json!("0")];
    let mut unconfirmed_changes = 0;
    for number in 1..100 {
        sleep(SECOND).await;
        let description = json!(number.to_string());
        set_faults(0.15);
        let response =
            project.call_api_once(&format!("PUT {webhook}"), json!({"description": description}).to_string()).await;
        set_faults(0.0);
        if project.get_json(&webhook).await["description"] == description {
            applied_descriptions.push(description);
            unconfirmed_changes += usize::from(response.status != 200);
        }
    }
    assert!(unconfirmed_changes > 3 && applied_descriptions.len() < 90, "too few faults were injected");
    let recorded = list_audit_entries(&project, "")
        .await
        .into_iter()
        .rev()
        .map(|entry| entry["changes"]["description"]["to"].clone());
    assert_eq!(recorded.collect::<Vec<_>>(), applied_descriptions);
}

#[tokio::test(start_paused = true)]
async fn audit_trail_paginates_newest_first_for_every_page_size() {
    let project = TestEnvironment::without_faults().create_project();
    let webhooks = [project.create_webhook(HOST, json!({})).await, project.create_webhook(HOST, json!({})).await];
    for number in 0..6 {
        sleep(SECOND).await;
        project.call_api_ok(&format!("PUT {}", webhooks[number % 2]), json!({"description": number.to_string()})).await;
    }
    for limit in [1, 2, 4, 100] {
        let descriptions = async |query: &str| {
            let entries = list_audit_entries(&project, &format!("limit={limit}&{query}")).await;
            entries.iter().map(|entry| entry["description"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
        };
        assert_eq!(descriptions("").await, ["5", "4", "3", "2", "1", "0", "", ""]);
        assert_eq!(
            descriptions(&format!("webhook_id={}", extract_webhook_id(&webhooks[0]))).await,
            ["4", "2", "0", ""]
        );
    }
    assert_eq!(
        list_audit_entries(&project.env.create_project(), &format!("webhook_id={}", extract_webhook_id(&webhooks[0])))
            .await
            .len(),
        0
    );
    for (query, expected) in [("limit=0", "query"), ("webhook_id=x", "query"), ("cursor=x", "cursor")] {
        assert_eq!(
            get_rejection(&project, &format!("GET /audit?{query}"), json!(null)).await,
            format!("400 malformed_{expected}")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn entries_survive_webhook_deletion_anonymized_until_project_deletion() {
    let (project, webhook) = set_up_webhook(200, json!({"description": "the billing bot"})).await;
    call_and_get_audit_entry(&project, &format!("DELETE {webhook}"), json!(null)).await;
    project.env.wait_until_idle().await;
    assert_eq!(list_audit_actions(&project).await, ["deleted", "created"]);
    let table_dump = dump_table(&project);
    assert!(
        [extract_webhook_id(&webhook), "billing", HOST].iter().all(|name| !table_dump.contains(name)),
        "{table_dump}"
    );

    let deletion = json!({"event": "project.deleted", "timestamp": "2026-05-27T10:00:00Z", "project_id": project.id});
    project.env.publish_message(&deletion.to_string(), None);
    project.env.wait_until_idle().await;
    for route in ["GET /audit", "GET /service", "GET /event-types"] {
        assert_eq!(get_rejection(&project, route, json!(null)).await, "404 not_found");
    }
    let keys = project.env.infra.table.list_keys();
    assert_eq!(keys.iter().map(|key| key.sort.as_str()).collect::<Vec<_>>(), ["deleted", "key"]);
}

#[tokio::test(start_paused = true)]
async fn audit_entries_expire_after_90_days_despite_ttl_lag() {
    let (project, _) = set_up_webhook(200, json!({})).await;
    project.env.infra.table.set_ttl_lag(DAY);
    sleep(90 * DAY - MINUTE).await;
    assert_eq!(list_audit_actions(&project).await, ["created"]);
    sleep(2 * MINUTE).await;
    assert!(list_audit_actions(&project).await.is_empty() && dump_table(&project).contains("U#"));
    sleep(DAY).await;
    assert!(!dump_table(&project).contains("U#"));
}
