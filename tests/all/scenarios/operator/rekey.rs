//! Changing the sealing key under traffic.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use serde_json::{Value, json};
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::time::{DAY, MINUTE, SECOND};
use taskhook_services::admin::{RekeyError, RekeyReport, Selector};
use taskhook_services::batch::BatchHandler;
use taskhook_services::metrics::Metric;
use taskhook_tests::environment::{Project, SEALING_KEY, TestEnvironment};
use tokio::time::sleep;

use crate::scenarios::{HOST, collect_field, set_up_webhook};

async fn rotate_sealing_key(env: &TestEnvironment) -> Result<RekeyReport, RekeyError> {
    let operator = env.create_operator();
    operator.rotate_key(&operator.services.load_key().await?).await
}

/// Drops `work` after `steps` polls. With latency enabled, each AWS call causes one poll before its effect and one
/// after. Returns `false` if `work` finished first.
async fn interrupt_after_polls(mut steps: usize, work: impl Future) -> bool {
    let mut work = pin!(work);
    poll_fn(|context| {
        let Some(left) = steps.checked_sub(1) else { return Poll::Ready(true) };
        steps = left;
        work.as_mut().poll(context).map(|_| false)
    })
    .await
}

/// Publishes events and edits the webhook `edited` until the future is dropped, counting the events in `published`.
async fn generate_traffic(project: &Project, edited: &str, published: &mut usize) {
    loop {
        project.publish_event("an event");
        *published += 1;
        let edit = json!({"headers": {"X-Edit": format!("number {published}")}});
        project.call_api_ok(&format!("PUT {edited}"), edit).await;
        sleep(13 * SECOND).await;
    }
}

fn list_sealing_keys(env: &TestEnvironment) -> Vec<String> {
    env.infra.vault.sealing_keys.lock().unwrap().lines().map(Into::into).collect()
}

async fn get_etag(project: &Project, webhook: &str) -> String {
    project.call_api(&format!("GET {webhook}"), Value::Null).await.headers["etag"].to_str().unwrap().into()
}

#[tokio::test(start_paused = true)]
async fn rekey_is_interruptible_at_every_step_without_delaying_deliveries() {
    for steps in 0.. {
        let with_options = json!({"format": "template", "template": {"text": "{{event}}"}});
        let (project, untouched) = set_up_webhook(200, with_options).await;
        let (env, edited) = (&project.env, project.create_webhook(HOST, json!({})).await);
        let etag_before = get_etag(&project, &untouched).await;
        env.infra.faults.lock().unwrap().max_latency = SECOND / 5;

        let mut published = 0;
        let operate = async {
            let is_interrupted = interrupt_after_polls(steps, rotate_sealing_key(env)).await;
            if is_interrupted {
                sleep(MINUTE * (steps % 2) as u32).await;
                rotate_sealing_key(env).await.unwrap();
            }
            sleep(MINUTE).await;
            is_interrupted
        };
        let is_interrupted = tokio::select! {
            is_interrupted = operate => is_interrupted,
            () = generate_traffic(&project, &edited, &mut published) => unreachable!(),
        };
        sleep(10 * SECOND).await;

        assert_eq!(env.list_requests().len(), 2 * published, "after {steps} steps");
        assert!(!env.get_functions().dispatcher.metrics().take_values().contains_key(&Metric::UnreadableSecrets));
        assert_eq!(get_etag(&project, &untouched).await, etag_before);
        let newest = SealingKey::from_material(list_sealing_keys(env).last().unwrap());
        for webhook in &env.create_operator().list_selections(Selector::default()).await.unwrap()[0].webhooks {
            assert!(newest.open(&webhook.destination, webhook.key.id).is_ok());
            assert!(env.create_operator().services.store.keys.open_options(webhook, &newest).await.unwrap().is_some());
        }
        if !is_interrupted {
            assert!(steps > 140, "expected over 140 interruption points, found {steps}");
            return;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn etag_and_audit_trail_stay_valid_after_two_rekeys() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let editor = project.with_header("if-match", &get_etag(&project, &webhook).await);
    rotate_sealing_key(&project.env).await.unwrap();
    let rekeying = rotate_sealing_key(&project.env).await.unwrap();
    assert_eq!((rekeying.resealed_count, list_sealing_keys(&project.env).len()), (1, 3));
    assert_eq!(rekeying.old_keys_needed_until, project.env.now() + 36 * DAY);

    for status in [200, 412] {
        assert_eq!(editor.call_api(&format!("PUT {webhook}"), json!({"description": "new"})).await.status, status);
    }
    assert_eq!(collect_field(&project.list_all_items("/audit?").await, "action"), json!(["updated", "created"]));
}

#[tokio::test(start_paused = true)]
async fn rekey_aborts_when_new_key_is_removed_from_secret() {
    let (project, _) = set_up_webhook(200, json!({})).await;
    let env = &project.env;
    let overwrite = async {
        sleep(MINUTE).await;
        *env.infra.vault.sealing_keys.lock().unwrap() = SEALING_KEY.into();
    };
    assert!(matches!(tokio::join!(rotate_sealing_key(env), overwrite).0, Err(RekeyError::KeyWithdrawn)));
    env.restart_with_key(SEALING_KEY);
    project.publish_event("still sent");
    env.wait_until_idle().await;
    assert_eq!(env.list_requests().len(), 1);
    assert_eq!(rotate_sealing_key(env).await.unwrap().resealed_count, 1);
}
