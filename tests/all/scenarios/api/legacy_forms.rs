//! Forms that releases 2 and 3 stored, and that this release reads but no longer writes.

use serde_json::{Value, json};
use taskhook_rules::time::SECOND;
use taskhook_services::keys;
use taskhook_services::ports::Key;
use taskhook_services::records::{Contents, DeliveryRecord, Record};
use taskhook_tests::environment::START;
use tokio::time::sleep;
use uuid::Uuid;

use super::{HOST, build_webhook_item_key, extract_webhook_id, rewrite_item, rewrite_webhook, set_up_webhook};

/// Reads a delivery record whose only attempt has the fields of `outcome`.
fn read_record(mut outcome: Value) -> DeliveryRecord {
    (outcome["t"], outcome["ms"]) = (json!(0), json!(1));
    let doc = json!({"e": "task.created", "eid": Uuid::nil(), "s": "failed", "a": [outcome]}).to_string();
    let key = Key { partition: format!("D#{}", Uuid::nil()), sort: Uuid::nil().to_string() };
    DeliveryRecord::from_contents(&key, &Contents { doc, payload: Some("{}".into()), is_known_version: true }).unwrap()
}

#[test]
fn outcome_beside_placeholder_reads_as_its_current_form() {
    for (why, current_form) in [
        (json!("template_too_large"), json!({"fault": "template"})),
        (json!({"no_token": {"http": [403, "no"]}}), json!({"no_token": {"http": [403, "no"]}})),
        (json!({"no_token": {"fault": "timeout"}}), json!({"no_token": {"fault": "timeout"}})),
        (json!({"refused": [200, "no", "challenge"]}), json!({"refused": [200, "no", "challenge"]})),
    ] {
        let legacy_record = read_record(json!({"fault": "invalid_response", "why": why}));
        assert_eq!(legacy_record, read_record(current_form));
        assert!(!legacy_record.to_doc().contains("invalid_response"));
    }
}

#[tokio::test(start_paused = true)]
async fn slow_flag_is_cleared_by_a_fast_response() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    rewrite_webhook(&project, &webhook, |doc| doc["slow"] = json!(true)).await;
    project.publish_event("fast");
    project.env.wait_until_idle().await;

    let item = project.env.infra.table.get_item(&build_webhook_item_key(&project, &webhook)).unwrap();
    assert!(!item.doc.contains("slow"), "{}", item.doc);
}

#[tokio::test(start_paused = true)]
async fn replay_of_missing_events_does_not_affect_the_next_replay() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    project.publish_event("first");
    sleep(SECOND).await;
    let (route, range) = (format!("POST {webhook}/replay"), json!({"since": START.to_string()}));
    project.call_api_ok(&route, range.clone()).await;
    project.env.wait_until_idle().await;
    let key = keys::build_bulk_redelivery_key(extract_webhook_id(&webhook).parse().unwrap());
    let convert_to_release_3_form = |stored: Contents| {
        let mut doc: Value = stored.doc.parse().unwrap();
        doc["next_step_at"] = json!(0);
        (doc["replay"]["events"], doc["replay"]["missing"]) = (json!([]), json!({"events": null}));
        doc.to_string()
    };
    rewrite_item(&project, &key, convert_to_release_3_form).await;

    project.call_api_ok(&route, range).await;
    project.env.wait_until_idle().await;
    assert_eq!(project.env.list_requests_to(HOST).len(), 3);
}
