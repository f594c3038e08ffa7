//! Removing a sealing key from the ring, after a `rekey` or because it is lost.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use taskhook_rules::ids::DeliveryId;
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::time::{DAY, SECOND};
use taskhook_rules::webhook::Webhook;
use taskhook_services::admin::{Discarded, MissingKey, Mode, Selector};
use taskhook_services::keys;
use taskhook_tests::environment::{Project, SEALING_KEY, START, TestEnvironment};
use tokio::time::sleep;

use crate::scenarios::{HOST, collect_field, set_up_webhook};

const NEW_KEY: &str = "the new key";

/// Stores every type of sealed value under `SEALING_KEY`. Returns the project and its webhook's path.
async fn store_sealed_values() -> (Project, String) {
    let (project, path) = set_up_webhook(302, json!({"format": "template", "template": {"text": "{{event}}"}})).await;
    let env = &project.env;
    env.set_response_location(HOST, "https://elsewhere.test/hook");
    send_idempotent_test(&project, &path).await;
    // Only an audit trail remains of this scope.
    let tenant = project.as_tenant();
    let deleted = tenant.create_webhook(HOST, json!({})).await;
    tenant.call_api_ok(&format!("DELETE {deleted}"), Value::Null).await;
    env.wait_until_idle().await;

    let webhook = get_webhook(env).await;
    let host = SealingKey::from_material(SEALING_KEY).seal(&HOST.to_owned(), webhook.key.id, [0; 24]);
    let add_mail = |webhook: &mut Webhook| webhook.queue_mail(DeliveryId::new(START, [0; 10]), &host);
    env.create_operator().services.store.webhooks.update(webhook.key, add_mail).await.unwrap();
    (project, path)
}

async fn send_idempotent_test(project: &Project, path: &str) -> Value {
    project.with_header("idempotency-key", "test-1").call_api_ok(&format!("POST {path}/test"), Value::Null).await
}

async fn get_webhook(env: &TestEnvironment) -> Webhook {
    env.create_operator().list_selections(Selector::default()).await.unwrap().remove(0).webhooks.remove(0)
}

/// Every response that depends on a sealed value.
async fn read_sealed_values(project: &Project, path: &str) -> Value {
    let test = send_idempotent_test(project, path).await;
    json!({
        "webhook": project.get_json(path).await,
        "delivery": project.get_json(&format!("{path}/deliveries/{}", test["id"].as_str().unwrap())).await,
        "audit": project.list_all_items("/audit?").await,
        "tenant_audit": project.as_tenant().list_all_items("/audit?").await,
        "test": test,
    })
}

async fn find_missing_key(env: &TestEnvironment, ring: &str) -> Option<MissingKey> {
    env.create_operator().find_missing_key(&SealingKey::from_material(ring)).await.unwrap()
}

/// Release 3 resealed only the webhooks and their options, and recorded no sufficient keys.
async fn rekey_as_release_3(env: &TestEnvironment) {
    let (store, key) =
        (env.create_operator().services.store, SealingKey::from_material(&format!("{SEALING_KEY}\n{NEW_KEY}")));
    key.set_active_key(&SealingKey::from_material(NEW_KEY).get_active_fingerprint()).unwrap();
    store.keys.set_current_key(&key.get_active_fingerprint()).await.unwrap();
    for item in env.infra.table.list_items() {
        if keys::parse_slot(&item.key).is_some() || item.key.sort.starts_with("options#") {
            store.keys.reseal_item(item, &key).await.unwrap();
        }
    }
}

fn restart_with_ring(env: &TestEnvironment, ring: &str) {
    *env.infra.vault.sealing_keys.lock().unwrap() = ring.into();
    env.restart_with_key(ring);
}

#[tokio::test(start_paused = true)]
async fn after_a_rekey_the_new_key_alone_opens_every_value() {
    let (project, path) = store_sealed_values().await;
    let (env, operator) = (&project.env, project.env.create_operator());
    let expected = read_sealed_values(&project, &path).await;
    assert!(expected["delivery"].to_string().contains("elsewhere.test"));
    let list_metadata = || {
        let items = env.infra.table.list_items().into_iter().filter(|item| item.key.partition != "STACK");
        items.map(|item| (item.key, item.index, item.expires)).collect::<BTreeSet<_>>()
    };
    let expected_metadata = list_metadata();

    let key = operator.services.load_key().await.unwrap();
    operator.rotate_key(&key).await.unwrap();
    assert_eq!(list_metadata(), expected_metadata);
    let new_key = env.infra.vault.sealing_keys.lock().unwrap().lines().last().unwrap().to_owned();
    restart_with_ring(env, &new_key);

    assert_eq!(find_missing_key(env, &new_key).await, None);
    assert_eq!(read_sealed_values(&project, &path).await, expected);
    let webhook = get_webhook(env).await;
    assert_eq!(SealingKey::from_material(&new_key).open(&webhook.pending_mail[0].host, webhook.key.id).unwrap(), HOST);
}

#[tokio::test(start_paused = true)]
async fn a_key_that_release_3_left_in_use_is_needed_until_its_values_expire() {
    let (project, _) = store_sealed_values().await;
    let env = &project.env;
    rekey_as_release_3(env).await;
    assert_eq!(find_missing_key(env, &format!("{SEALING_KEY}\n{NEW_KEY}")).await, None);

    let missing_key = find_missing_key(env, NEW_KEY).await.unwrap();
    let problem = missing_key.describe_problem("SEALING_KEYS");
    assert!(problem.ends_with(&(START + 91 * DAY).to_utc().date_naive().to_string()), "{problem}");
    sleep(missing_key.needed_until.unwrap().duration_since(env.now()) - SECOND).await;
    assert!(find_missing_key(env, NEW_KEY).await.is_some());
    sleep(3 * SECOND).await;
    assert_eq!(find_missing_key(env, NEW_KEY).await, None);
}

#[tokio::test(start_paused = true)]
async fn discarding_for_a_lost_old_key_keeps_the_webhook_and_its_history() {
    let (project, path) = store_sealed_values().await;
    let (env, key) = (&project.env, SealingKey::from_material(NEW_KEY));
    rekey_as_release_3(env).await;
    restart_with_ring(env, NEW_KEY);

    let items = env.infra.table.list_items();
    let preview = env.create_operator().discard_unreadable(&key, Mode::DryRun).await.unwrap();
    assert_eq!((preview.webhook_count, env.infra.table.list_items()), (0, items));
    assert_eq!(env.create_operator().discard_unreadable(&key, Mode::Commit).await.unwrap(), preview);
    assert_eq!(env.create_operator().discard_unreadable(&key, Mode::DryRun).await.unwrap(), Discarded::default());

    assert_eq!(find_missing_key(env, NEW_KEY).await, None);
    assert!(project.list_all_items("/audit?").await.is_empty());
    assert_eq!(collect_field(&project.list_deliveries(&path, "").await, "status_code"), json!([302]));
    send_idempotent_test(&project, &path).await;
}

#[tokio::test(start_paused = true)]
async fn discarding_for_a_lost_current_key_deletes_the_webhooks_and_adopts_the_new_key() {
    let (project, path) = store_sealed_values().await;
    let (env, key) = (&project.env, SealingKey::from_material(NEW_KEY));
    restart_with_ring(env, NEW_KEY);
    assert_eq!(find_missing_key(env, NEW_KEY).await, Some(MissingKey { needed_until: None }));

    for mode in [Mode::DryRun, Mode::Commit] {
        assert_eq!(env.create_operator().discard_unreadable(&key, mode).await.unwrap().webhook_count, 1);
    }
    env.wait_until_idle().await;
    assert_eq!(find_missing_key(env, NEW_KEY).await, None);
    assert_eq!(project.call_api(&format!("GET {path}"), Value::Null).await.status, 404);
    project.create_webhook(HOST, json!({})).await;
    assert_eq!(collect_field(&project.list_all_items("/audit?").await, "action"), json!(["created", "deleted"]));
}
