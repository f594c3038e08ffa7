//! The `max_in_flight` concurrency limit.

use serde_json::json;
use taskhook_rules::time::SECOND;
use tokio::time::sleep;

use super::{
    assert_duration_at_most, create_realistic_env, list_requests_with_title, measure_max_delay,
    measure_peak_concurrency, publish_events, set_up_tenant,
};
use crate::scenarios::HOST;

#[tokio::test(start_paused = true)]
async fn concurrency_reaches_but_never_exceeds_max_in_flight() {
    for limit in [1, 7, 100] {
        for latency in [SECOND / 2, 3 * SECOND] {
            let env = create_realistic_env();
            let (project, _) = set_up_tenant(&env, HOST, json!({"max_in_flight": limit})).await;
            env.set_response_latency(HOST, latency);
            publish_events(&project, 3 * limit + 20, "burst");
            env.wait_until_idle().await;

            let requests = env.list_requests();
            assert_eq!(requests.len(), 3 * limit + 20);
            let peak_concurrency = measure_peak_concurrency(&requests);
            assert!(
                (limit.min(40)..=limit).contains(&peak_concurrency),
                "{peak_concurrency} concurrent requests at a limit of {limit}, with latency {latency:?}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn concurrency_limit_of_one_survives_duplicates_and_crashes() {
    let env = create_realistic_env();
    let (project, webhook) = set_up_tenant(&env, HOST, json!({"max_in_flight": 1})).await;
    env.set_response_latency(HOST, SECOND / 2);
    {
        let mut faults = env.infra.faults.lock().unwrap();
        faults.message_fault_probability = 0.3;
        faults.crash_probability = 0.01;
    }
    publish_events(&project, 100, "burst");
    env.wait_until_idle().await;
    assert_eq!(project.list_deliveries(&webhook, "status=succeeded").await.len(), 100);
    assert_eq!(measure_peak_concurrency(&env.list_requests()), 1);
}

#[tokio::test(start_paused = true)]
async fn failed_delivery_does_not_block_next_delivery() {
    let env = create_realistic_env();
    let (project, _) = set_up_tenant(&env, HOST, json!({"max_in_flight": 1})).await;
    env.set_responder(HOST, Box::new(|request| Some((if request.body.contains("poison") { 500 } else { 200 }, None))));
    project.publish_event("poison");
    sleep(SECOND / 100).await;
    project.publish_event("next");
    env.wait_until_idle().await;
    assert_duration_at_most(measure_max_delay(&list_requests_with_title(&env, HOST, "next"), 1), SECOND);
}
