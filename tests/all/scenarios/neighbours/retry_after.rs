//! Receivers that respond with `Retry-After`.

use std::time::Duration;

use serde_json::{Value, json};
use taskhook_rules::time::{MINUTE, SECOND};
use taskhook_tests::environment::Project;
use tokio::time::sleep;

use super::{
    MAX_FAST_DELAY, assert_duration_at_most, create_realistic_env, list_requests_with_title, measure_max_delay,
    publish_events, set_up_tenant,
};
use crate::scenarios::{HOST, collect_field, set_webhook_active};

/// Creates a webhook whose first response is a 429 with a `Retry-After` of `seconds`, then publishes ten more events.
async fn set_up_webhook_in_backoff(seconds: &'static str, fields: Value) -> (Project, String) {
    let env = create_realistic_env();
    let (project, webhook) = set_up_tenant(&env, HOST, fields).await;
    let mut responses = std::iter::once((429, Some(seconds))).chain(std::iter::repeat((200, None)));
    env.set_responder(HOST, Box::new(move |_| responses.next()));
    project.publish_event("refused");
    sleep(5 * SECOND).await;
    publish_events(&project, 10, "waits");
    sleep(5 * SECOND).await;
    (project, webhook)
}

fn measure_delay_after_rejection(project: &Project) -> Duration {
    list_requests_with_title(&project.env, HOST, "waits")[0].at.duration_since(project.env.list_requests()[0].ended_at)
}

#[tokio::test(start_paused = true)]
async fn retry_after_delays_other_deliveries_up_to_15_minutes() {
    for fields in [json!({}), json!({"rate_limit_per_minute": 60}), json!({"max_in_flight": 1})] {
        for (retry_after, backoff) in [("100", 100 * SECOND), ("3600", 15 * MINUTE)] {
            let (project, webhook) = set_up_webhook_in_backoff(retry_after, fields.clone()).await;
            assert_eq!(
                collect_field(&project.list_deliveries(&webhook, "").await[..10], "waiting_for"),
                json!(vec!["turn"; 10])
            );

            project.env.wait_until_idle().await;
            assert!(
                (backoff..backoff + MAX_FAST_DELAY).contains(&measure_delay_after_rejection(&project)),
                "{fields} {retry_after}"
            );
            assert!(
                list_requests_with_title(&project.env, HOST, "waits")
                    .iter()
                    .map(|request| request.get_attempt_number())
                    .eq([1; 10])
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn url_change_or_reactivation_clears_backoff() {
    let (project, webhook) = set_up_webhook_in_backoff("600", json!({})).await;
    project.call_api_ok(&format!("PUT {webhook}"), json!({"url": "https://new.test/hook"})).await;
    sleep(5 * SECOND).await;
    assert_eq!(list_requests_with_title(&project.env, "new.test", "waits").len(), 10);

    let (project, webhook) = set_up_webhook_in_backoff("600", json!({})).await;
    set_webhook_active(&project, &webhook, false).await;
    set_webhook_active(&project, &webhook, true).await;
    project.publish_event("afterwards");
    sleep(5 * SECOND).await;
    assert_eq!(list_requests_with_title(&project.env, HOST, "afterwards").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn test_delivery_neither_observes_nor_starts_backoff() {
    let (project, webhook) = set_up_webhook_in_backoff("600", json!({})).await;
    project.call_api_ok(&format!("POST {webhook}/test"), json!(null)).await;
    sleep(MAX_FAST_DELAY).await;
    assert!(project.env.list_requests()[1].is_test());

    let env = create_realistic_env();
    let (project, webhook) = set_up_tenant(&env, HOST, json!({})).await;
    env.set_responder(HOST, Box::new(|request| Some(if request.is_test() { (429, Some("600")) } else { (200, None) })));
    project.call_api_ok(&format!("POST {webhook}/test"), json!(null)).await;
    sleep(10 * SECOND).await;
    project.publish_event("goes");
    env.wait_until_idle().await;
    assert_duration_at_most(measure_max_delay(&list_requests_with_title(&env, HOST, "goes"), 1), SECOND);
}
