//! Cost scales linearly with load.

use serde_json::{Value, json};
use taskhook_rules::time::SECOND;
use tokio::time::sleep;

use super::{create_realistic_env, publish_events, set_up_tenant};
use crate::scenarios::HOST;

#[derive(Debug)]
struct DeliveryCost {
    calls: f64,
    write_units: f64,
}

/// Returns the average cost per delivery in a burst of `events` events to one webhook.
async fn measure_delivery_cost(events: usize, fields: &Value, latency_ms: u32) -> DeliveryCost {
    let env = create_realistic_env();
    let (project, _) = set_up_tenant(&env, HOST, fields.clone()).await;
    env.set_response_latency(HOST, SECOND * latency_ms / 1000);
    project.publish_event("shows how slow it is");
    sleep(10 * SECOND).await;
    env.infra.journal.lock().unwrap().calls.clear();
    env.infra.capacity.lock().unwrap().write_units = 0;

    publish_events(&project, events, "load");
    env.wait_until_idle().await;
    assert_eq!(env.list_requests().len(), 1 + events);
    let calls = env.infra.journal.lock().unwrap().calls.len();
    let write_units = env.infra.capacity.lock().unwrap().write_units;
    DeliveryCost { calls: calls as f64 / events as f64, write_units: write_units as f64 / events as f64 }
}

#[tokio::test(start_paused = true)]
async fn cost_per_delivery_is_constant_at_tenfold_load() {
    let kinds = [
        (json!({}), 20),
        (json!({}), 2000),
        (json!({"rate_limit_per_minute": 600}), 20),
        (json!({"max_in_flight": 5}), 20),
    ];
    for (fields, latency_ms) in kinds {
        let baseline = measure_delivery_cost(200, &fields, latency_ms).await;
        let tenfold = measure_delivery_cost(2000, &fields, latency_ms).await;
        let is_flat = tenfold.calls <= 1.1 * baseline.calls && tenfold.write_units <= 1.1 * baseline.write_units;
        assert!(is_flat, "{fields} at {latency_ms} ms: {baseline:?}, then {tenfold:?}");
    }
}
