//! Tests against fixtures of every kind of item, message and API response of release 1.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use taskhook_rules::request::signing::compute_task_signature;
use taskhook_rules::time::Time;
use taskhook_services::ports::Message;
use taskhook_tests::environment::{Project, QueueName};

use super::compatibility::find_breaking_changes;
use super::snapshot::{create_environment_at, restore_table};
use super::{DELETED_PROJECT, PROJECT, TENANT, load_fixture};

const SAVED_AT: Time = Time::from_millis(1_780_026_707_500);

async fn restore_release() -> Project {
    let env = create_environment_at(SAVED_AT).await;
    restore_table(&env, load_fixture("v1/items.json")).await;
    env.create_project_with_ids(TENANT, PROJECT)
}

#[tokio::test(start_paused = true)]
async fn stored_items_produce_compatible_responses() {
    let project = restore_release().await;
    let responses: BTreeMap<String, Value> = load_fixture("v1/answers.json");
    for (path, released) in responses {
        assert_eq!(find_breaking_changes(&released, &project.get_json(&path).await, &path), [""; 0]);
    }
    let deleted = project.env.create_project_with_ids(TENANT, DELETED_PROJECT);
    assert_eq!(deleted.call_api("GET /webhooks", json!(null)).await.status, 404);
}

#[tokio::test(start_paused = true)]
async fn queued_and_scheduled_work_completes() {
    let project = restore_release().await;
    let env = &project.env;
    for body in load_fixture::<Vec<String>>("v1/messages.json") {
        env.infra.enqueue_message(QueueName::Deliveries, Message { body, ..Message::default() });
    }
    env.publish_message(&project.build_event("task.created", "keyed"), Some("key"));
    env.publish_message(&project.build_event("sprint.started", "last in line"), None);
    env.wait_until_idle().await;

    let requests = env.list_requests();
    let texts = ["スプリント", "スプリント", "retry by queue", "held 1", "held 2", "retry by schedule"];
    assert!(
        requests.len() == texts.len() && requests.iter().zip(texts).all(|(request, text)| request.body.contains(text)),
        "{requests:#?}"
    );
    assert_eq!(
        requests[1].at.duration_since(requests[0].at).as_secs(),
        2,
        "the new chat message should wait for the stored rate-limit permit"
    );
    let retry = &requests[5];
    assert_eq!((retry.url.as_str(), retry.get_attempt_number()), ("https://main.test/hook?key=1", 4));
    assert_eq!(
        [retry.get_header("authorization"), retry.get_header("x-key")],
        ["Basic dXNlcjpwYXNzd29yZA==", "header value"]
    );
    assert_eq!(retry.get_header("x-task-signature"), compute_task_signature("old secret", retry.body.as_bytes()));

    let [mail] = &env.infra.mailer.list_sent_mails()[..] else { panic!("expected exactly one mail") };
    assert!(mail.to == "owner@tenant.test" && mail.text.contains("dead.test") && !mail.subject.is_ascii());
    assert!(!format!("{:?}", env.infra.table.list_items()).contains("erased"));
}

#[test]
fn openapi_document_is_backward_compatible() {
    let mut released: Value = load_fixture("v1/openapi.json");
    let mut current = taskhook_api::openapi::build_document();

    // `NewWebhook` was `WebhookChanges` with `url` and `events` required. A pull webhook has no `url`.
    let schemas = &mut released["components"]["schemas"];
    schemas["NewWebhook"] = schemas["WebhookChanges"].clone();
    schemas["NewWebhook"]["required"] = json!(["events"]);
    // An enum that now accepts any string must still list every released value.
    for schema in current["components"]["schemas"].as_object_mut().unwrap().values_mut() {
        if let Some(known_values) = schema.pointer("/anyOf/0/enum").cloned() {
            schema["enum"] = known_values;
        }
    }
    assert_eq!(find_breaking_changes(&released, &current, "/openapi.json"), [""; 0]);
}
