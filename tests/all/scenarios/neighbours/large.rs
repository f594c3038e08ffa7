//! The largest events against the largest filters. The virtual clock does not count CPU time, so the benchmark measures
//! that instead.

use serde_json::{Map, Value, json};
use taskhook_tests::environment::TestEnvironment;

use super::{MAX_FAST_DELAY, assert_duration_at_most, measure_max_delay, set_up_tenant};
use crate::scenarios::HOST;

const MAX_LAMBDA_RESPONSE_BYTES: usize = 6 * 1024 * 1024;

/// Builds a filter of ten paths, with as many values as fit in a request. The values are quotation marks, which expand
/// most when escaped in a response.
fn build_largest_filter() -> Value {
    let values: Vec<_> = (0..200).map(|number| format!("{}{number}", "\"".repeat(12))).collect();
    (0..10).map(|path| (format!("task.field{path}"), json!(values))).collect::<Map<_, _>>().into()
}

#[tokio::test(start_paused = true)]
async fn largest_batch_is_processed_without_delaying_other_project() {
    let env = TestEnvironment::without_faults();
    let (neighbour, _) = set_up_tenant(&env, "neighbour.test", json!({})).await;
    let (project, _) = set_up_tenant(&env, HOST, json!({})).await;
    let filter = build_largest_filter();
    for _ in 1..50 {
        project.create_webhook("filtered.test", json!({"filter": filter})).await;
    }
    (0..9).for_each(|_| project.publish_event(&"x".repeat(250_000)));
    neighbour.publish_event("in the same batch");
    env.wait_until_idle().await;

    assert_duration_at_most(measure_max_delay(&env.list_requests_to("neighbour.test"), 1), MAX_FAST_DELAY);
    assert_eq!(env.list_requests_to(HOST).len(), 9);
    assert!(env.list_requests_to("filtered.test").is_empty());
    assert_eq!(env.count_dead_letters(), 0);

    // The Lambda response contains the body as a JSON string.
    let list = project.call_api("GET /webhooks", Value::Null).await;
    assert_eq!(list.status, 200);
    assert!(json!(list.text).to_string().len() < MAX_LAMBDA_RESPONSE_BYTES);
}
