//! Writes a new release's fixtures: `make pin-release RELEASE=v4`.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};
use taskhook_rules::time::{HOUR, MINUTE, SECOND};
use taskhook_services::jobs::{Job, Task};
use taskhook_services::ports::Message;
use taskhook_tests::environment::{Project, QueueName, START, TestEnvironment};
use tokio::time::sleep;
use uuid::Uuid;

use super::outcome::Outcome;
use super::snapshot::{save_backlog, save_table};
use super::{DELETED_PROJECT, NEW_TENANT, PROJECT, TENANT, build_fixture_path};

pub const ISSUER: &str = "issuer.test";
pub const TOKEN: &str = r#"{"access_token": "token", "expires_in": 3600}"#;
const CONTACT: &str = "contact@tenant.test";
const FAILING_HOSTS: [&str; 5] = ["main.test", "dead.test", "ordered.test", "gateway.test", "tenant.test"];

#[tokio::test(start_paused = true)]
#[ignore = "writes fixtures; `make pin-release` runs it"]
async fn write_release_fixtures() {
    let release = std::env::var("RELEASE").expect("RELEASE names the new directory, such as v3");
    let directory = build_fixture_path(&release);
    assert!(!directory.join("items.json").exists(), "a release's fixtures are never written again");
    std::fs::create_dir_all(&directory).unwrap();
    let write = |name: &str, text: String| std::fs::write(directory.join(name), text + "\n").unwrap();

    let env = TestEnvironment::without_faults();
    let project = env.create_project_with_ids(TENANT, PROJECT).with_claims(json!({"email": CONTACT}));
    publish_control_messages(&project).await;
    set_up_failures(&project).await;
    let tenant = env.create_project_with_ids(NEW_TENANT, PROJECT).as_tenant();
    set_up_erasure_and_cancellation(&project, &tenant).await;
    set_up_webhook_queues(&project).await;
    set_up_unprocessed_jobs(&project).await;

    write("openapi.json", to_pretty_json(&taskhook_api::openapi::build_document()));
    write("answers.json", to_pretty_json(&collect_api_responses(&project).await));
    write("tenant-answers.json", to_pretty_json(&collect_api_responses(&tenant).await));
    write("items.json", to_pretty_json(&save_table(&env)));
    write("backlog.json", to_pretty_json(&save_backlog(&env)));
    env.infra.faults.lock().unwrap().outage = None;
    FAILING_HOSTS.iter().for_each(|host| env.set_response_status(host, 200));
    write("outcome.json", to_pretty_json(&Outcome::run_remaining_work(&env).await));
}

async fn publish_control_messages(project: &Project) {
    let messages = [
        json!({"event": "project.moved", "project_id": PROJECT, "tenant_id": NEW_TENANT}),
        json!({
            "event": "tenant.updated", "tenant_id": NEW_TENANT,
            "owner_email": "owner@tenant.test", "locale": "ja", "time_zone": "Asia/Tokyo",
        }),
        json!({"event": "event_type.updated", "name": "task.moved", "description": {"en": "Moved", "ja": "移動"}}),
    ];
    for mut message in messages {
        message["timestamp"] = json!(START.to_string());
        project.env.publish_message(&message.to_string(), None);
    }
    project.env.wait_until_idle().await;
}

/// Creates a deactivated webhook with a pending mail, and a webhook with every setting, one queued retry and one
/// scheduled retry.
async fn set_up_failures(project: &Project) {
    let env = &project.env;
    env.infra.faults.lock().unwrap().outage = Some("mail");
    env.set_response_status("dead.test", 500);
    project.create_webhook("dead.test", json!({"events": ["task.deleted"], "contact_email": CONTACT})).await;
    publish_events(project, "task.deleted", 1);
    sleep(3 * HOUR).await;
    publish_events(project, "task.deleted", 1);

    env.set_response_status("main.test", 301);
    env.set_response_location("main.test", "https://elsewhere.test/hook");
    let settings = json!({
        "url": "https://user:password@main.test/hook?key=1", "secret": "old secret", "description": "本番",
        "events": ["task.created", "task.moved"], "headers": {"X-Key": "header value"}, "accept_redirect": true,
        "filter": {"project_id": [PROJECT, 1.50]}, "exclude": {"task.title": ["by the bot"]},
    });
    let main = project.create_webhook("main.test", settings).await;
    let rotation = json!({"secret": "new secret", "overlap_seconds": 86_400});
    project.call_api_ok(&format!("POST {main}/rotate-secret"), rotation).await;
    let mut rng = fastrand::Rng::with_seed(0);
    project.publish_event(&std::iter::repeat_with(|| rng.alphanumeric()).take(6000).collect::<String>());
    sleep(6 * MINUTE).await;
    env.publish_message(&project.build_event("task.moved", "keyed"), Some("key"));
}

/// Publishes four events to three failing webhooks: one ordered, one with options and one tenant-scoped. Then erases
/// one event and cancels one delivery.
async fn set_up_erasure_and_cancellation(project: &Project, tenant: &Project) {
    let (env, events) = (&project.env, ["comment.created"]);
    ["ordered.test", "gateway.test", "tenant.test"].iter().for_each(|host| env.set_response_status(host, 500));
    env.set_response_body(ISSUER, TOKEN);
    let oauth = json!({"token_url": format!("https://{ISSUER}/token"), "client_id": "id", "client_secret": "secret"});
    let options = json!({
        "events": events, "oauth": oauth, "format": "template", "template": ["{{$secrets.key}}", "{{$event}}"],
        "template_secrets": {"key": "template secret"}, "external_id": "gateway",
    });
    let gateway = project.create_webhook("gateway.test", options).await;
    project.create_webhook("ordered.test", json!({"events": events, "ordered": true})).await;
    tenant.create_webhook("tenant.test", json!({"events": events})).await;
    for title in ["first", "second", "cancelled", "erased"] {
        env.publish_fifo_message(PROJECT, &project.build_event("comment.created", title), None);
        sleep(SECOND).await;
    }
    let newest = project.get_json("/events?limit=1").await["items"][0]["id"].take();
    project.call_api_ok(&format!("DELETE /events/{}", newest.as_str().unwrap()), Value::Null).await;
    let third = project.list_deliveries(&gateway, "").await[1]["id"].take();
    project.call_api_ok(&format!("POST {gateway}/deliveries/{}/cancel", third.as_str().unwrap()), Value::Null).await;
}

/// Creates deliveries that wait for each kind of limit, for a pull and for a pause to end, and a partly completed
/// replay.
async fn set_up_webhook_queues(project: &Project) {
    let subscribe = async |host: &str, event: &str, mut fields: Value| {
        fields["events"] = json!([event]);
        project.create_webhook(host, fields).await
    };
    for format in ["slack", "discord", "teams", "google_chat", "mattermost"] {
        subscribe(&format!("{}.test", format.replace('_', "-")), "sprint.started", json!({"format": format})).await;
    }
    let chatwork = json!({"format": "chatwork", "headers": {"X-ChatWorkToken": "token"}});
    subscribe("chatwork.test", "sprint.started", chatwork).await;
    project.env.set_response_latency("slow.test", 2 * SECOND);
    subscribe("slow.test", "sprint.started", json!({"max_in_flight": 1})).await;
    project.call_api_ok("POST /webhooks", json!({"mode": "pull", "events": ["sprint.started"]})).await;
    let paused = subscribe("paused.test", "sprint.started", json!({})).await;
    project.call_api_ok(&format!("POST {paused}/toggle"), json!({"is_active": false, "hold": true})).await;
    subscribe("limited.test", "task.archived", json!({"rate_limit_per_minute": 1})).await;
    let replayed = subscribe("replayed.test", "task.updated", json!({"rate_limit_per_minute": 30})).await;

    publish_events(project, "task.archived", 17);
    publish_events(project, "task.updated", 5);
    sleep(12 * SECOND).await;
    project.call_api_ok(&format!("POST {replayed}/replay"), json!({"since": START.to_string()})).await;
    publish_events(project, "sprint.started", 4);
    sleep(3 * SECOND).await;
}

/// Stalls the dispatcher, so that jobs which normally run immediately stay on the queue.
async fn set_up_unprocessed_jobs(project: &Project) {
    let env = &project.env;
    env.stall_jobs(MINUTE);
    let keyed = project.with_header("idempotency-key", "pinned");
    let tested = keyed.create_webhook("keyed.test", json!({"events": ["task.created"]})).await;
    project.call_api_ok(&format!("POST {tested}/test"), Value::Null).await;
    let erased = project.create_webhook("erased.test", json!({})).await;
    project.call_api_ok(&format!("DELETE {erased}"), Value::Null).await;
    let deleted_project = env.create_project_with_ids(TENANT, DELETED_PROJECT);
    deleted_project.create_webhook("erased.test", json!({})).await;
    env.publish_message(&deleted_project.build_event("project.deleted", ""), None);
    let probe = Job::new(Task::Probe(Uuid::from_u128(0xe)));
    env.infra.enqueue_message(QueueName::Deliveries, Message { body: probe.encode(), ..Message::default() });
    project.publish_event("first attempt");
    // Lets the active worker leases end.
    sleep(20 * SECOND).await;
}

async fn collect_api_responses(project: &Project) -> BTreeMap<String, Value> {
    let mut paths = ["/webhooks", "/audit?limit=100", "/events?limit=100", "/service"].map(String::from).to_vec();
    for webhook in project.get_json("/webhooks").await["items"].as_array().unwrap() {
        let id = webhook["id"].as_str().unwrap();
        paths.extend(["deliveries?limit=100", "recovery", "health"].map(|part| format!("/webhooks/{id}/{part}")));
    }
    let mut responses = BTreeMap::new();
    for path in paths {
        responses.insert(path.clone(), project.get_json(&path).await);
    }
    responses
}

fn publish_events(project: &Project, event: &str, count: usize) {
    (0..count).for_each(|number| project.env.publish_message(&project.build_event(event, &number.to_string()), None));
}

fn to_pretty_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap()
}
