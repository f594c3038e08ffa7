//! DynamoDB throttles a partition above 1,000 write units per second, and occasionally a whole table.

use serde_json::json;
use taskhook_rules::time::{MINUTE, SECOND};
use tokio::time::sleep;

use super::{create_realistic_env, publish_events, set_up_tenant};
use crate::scenarios::HOST;

/// Generates a 250 KB title that compresses poorly.
fn generate_large_title() -> String {
    let mut rng = fastrand::Rng::with_seed(0);
    std::iter::repeat_with(|| rng.alphanumeric()).take(250_000).collect()
}

#[tokio::test(start_paused = true)]
async fn largest_events_are_sent_once_and_purged_despite_throttling() {
    let env = create_realistic_env();
    let (project, webhook) = set_up_tenant(&env, HOST, json!({})).await;
    publish_events(&project, 60, &generate_large_title());
    env.wait_until_idle().await;
    assert_eq!(env.list_requests().len(), 60);
    assert!(project.list_deliveries(&webhook, "status=pending").await.is_empty());

    project.call_api_ok(&format!("DELETE {webhook}"), json!(null)).await;
    sleep(5 * MINUTE).await;
    let id = &webhook["/webhooks/".len()..];
    assert!(!env.infra.table.list_keys().iter().any(|key| key.partition.contains(id)));
    assert_eq!(env.count_dead_letters(), 0);
}

#[tokio::test(start_paused = true)]
async fn throttled_record_write_does_not_repeat_completed_request() {
    for fields in [json!({}), json!({"rate_limit_per_minute": 6000}), json!({"max_in_flight": 5})] {
        let env = create_realistic_env();
        let (project, webhook) = set_up_tenant(&env, HOST, fields.clone()).await;
        env.set_response_latency(HOST, SECOND / 2);
        publish_events(&project, 60, "one");
        sleep(SECOND / 3).await;
        env.infra.capacity.lock().unwrap().writes_throttled_until = env.now() + 20 * SECOND;
        env.wait_until_idle().await;

        assert!(env.infra.capacity.lock().unwrap().throttled_calls > 0);
        assert_eq!(env.list_requests().len(), 60, "{fields}");
        assert_eq!(project.list_deliveries(&webhook, "status=succeeded").await.len(), 60, "{fields}");
    }
}

#[tokio::test(start_paused = true)]
async fn throttling_under_30_minutes_causes_no_dead_letters() {
    for throttles_reads in [false, true] {
        let env = create_realistic_env();
        let (project, plain) = set_up_tenant(&env, HOST, json!({})).await;
        let limited = project.create_webhook("limited.test", json!({"rate_limit_per_minute": 60})).await;
        let slow = project.create_webhook("slow.test", json!({})).await;
        env.set_response_latency("slow.test", 2 * SECOND);
        publish_events(&project, 20, "before");
        sleep(3 * SECOND).await;
        {
            let mut capacity = env.infra.capacity.lock().unwrap();
            capacity.writes_throttled_until = env.now() + 30 * MINUTE - SECOND;
            if throttles_reads {
                capacity.reads_throttled_until = capacity.writes_throttled_until;
            }
        }
        env.publish_message(&project.build_event("task.created", "keyed"), Some("key"));
        publish_events(&project, 9, "during");
        env.wait_until_idle().await;

        assert_eq!(env.count_dead_letters(), 0, "reads throttled: {throttles_reads}");
        for webhook in [plain, limited, slow] {
            assert_eq!(project.list_deliveries(&webhook, "status=succeeded").await.len(), 30);
        }
    }
}
