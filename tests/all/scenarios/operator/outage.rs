//! An outage on our side that makes all receivers fail simultaneously.

use futures_util::TryStreamExt;
use serde_json::json;
use taskhook_rules::time::{HOUR, SECOND};
use taskhook_rules::webhook::Webhook;
use taskhook_services::admin::Selector;
use taskhook_services::batch::BatchHandler;
use taskhook_services::metrics::Metric;
use taskhook_services::operations::change::OperatorActivation;
use taskhook_tests::environment::TestEnvironment;
use tokio::time::sleep;

use crate::scenarios::{HOST, set_up_deactivated_webhook, set_webhook_active};

#[tokio::test(start_paused = true)]
async fn failure_metric_counts_each_flapping_webhook_once() {
    let project = TestEnvironment::without_faults().create_project();
    for _ in 0..3 {
        project.create_webhook(HOST, json!({})).await;
    }
    for status in [500, 500, 200, 500, 200, 500] {
        project.env.set_response_status(HOST, status);
        project.publish_event("an event");
        sleep(10 * SECOND).await;
    }
    assert_eq!(project.env.get_functions().dispatcher.metrics().take_values()[&Metric::WebhooksBeganToFail], 3);
}

#[tokio::test(start_paused = true)]
async fn resume_reverts_only_automatic_deactivations_since_timestamp() {
    let (previously_deactivated, _) = set_up_deactivated_webhook(json!({})).await;
    let env = &previously_deactivated.env;
    let began = env.now();
    let affected_project = env.create_project();
    let [_, manually_deactivated] = [
        affected_project.create_webhook(HOST, json!({})).await,
        affected_project.create_webhook(HOST, json!({})).await,
    ];
    set_webhook_active(&affected_project, &manually_deactivated, false).await;
    affected_project.publish_event("failed");
    env.wait_until_idle().await;
    affected_project.publish_event("held");
    sleep(HOUR).await;

    env.set_response_status(HOST, 200);
    let initial_request_count = env.list_requests().len();
    let operator = env.create_operator();
    let key = operator.services.load_key().await.unwrap();
    let switch = OperatorActivation { services: &operator.services, key: &key };
    let resume = async |webhook: &Webhook| switch.resume_webhook(webhook.key, Some(began)).await;
    let outcomes = operator.change_webhooks("", Selector::default(), &resume).await.unwrap();
    let resumed: Vec<_> = outcomes.map_ok(|(_, is_resumed)| is_resumed.unwrap()).try_collect().await.unwrap();
    env.wait_until_idle().await;
    assert_eq!((resumed.len(), resumed.iter().filter(|is_resumed| **is_resumed).count()), (3, 1));
    assert_eq!(env.list_requests().len() - initial_request_count, 2);
}

#[tokio::test(start_paused = true)]
async fn command_changes_at_most_100_webhooks_per_second() {
    let env = TestEnvironment::without_faults();
    for project in (0..67).map(|_| env.create_project()) {
        for _ in 0..3 {
            project.create_webhook(HOST, json!({})).await;
        }
    }
    let (operator, began) = (env.create_operator(), env.now());
    let get_elapsed_time = async |_: &Webhook| Ok(env.now().duration_since(began));
    let outcomes = operator.change_webhooks("", Selector::default(), &get_elapsed_time).await.unwrap();
    let times: Vec<_> = outcomes.map_ok(|(_, time)| time.unwrap()).try_collect().await.unwrap();
    assert_eq!((times.len(), times[200]), (201, 2 * SECOND));
}
