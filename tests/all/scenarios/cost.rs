use serde_json::json;
use taskhook_rules::time::SECOND;
use taskhook_tests::environment::TestEnvironment;

use super::{HOST, set_up_webhook};

#[tokio::test(start_paused = true)]
async fn ten_deliveries_cost_seven_calls_and_thirty_write_units() {
    let project = TestEnvironment::without_faults().create_project();
    project.create_webhook(HOST, json!({})).await;
    let infra = &project.env.infra;
    infra.journal.lock().unwrap().calls.clear();
    let mut example: serde_json::Value =
        serde_json::from_str(include_str!("../../../events/examples/task.created.json")).unwrap();
    example["project_id"] = json!(project.id);
    let units_before = infra.capacity.lock().unwrap().write_units;
    (0..10).for_each(|key| project.env.publish_message(&example.to_string(), Some(&key.to_string())));
    project.env.wait_until_idle().await;

    let calls = infra.journal.lock().unwrap().calls.clone();
    assert_eq!(calls, ["query", "insert_all", "insert_all", "send", "get", "insert_all", "get"]);
    assert_eq!(infra.capacity.lock().unwrap().write_units - units_before, 30);
    for record in infra.table.list_items().iter().filter(|item| item.key.partition.starts_with("D#")) {
        let (attribute_overhead_bytes, max_response_bytes) = (45, 256);
        let text = record.key.partition.len() + record.key.sort.len() + record.packed.as_ref().unwrap().len();
        assert!(
            text + attribute_overhead_bytes + max_response_bytes <= 1024 && record.index.is_none(),
            "{text} bytes in {record:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn worker_acquires_no_lease_before_permit_is_due() {
    let (project, _) = set_up_webhook(200, json!({"rate_limit_per_minute": 30})).await;
    let infra = &project.env.infra;
    infra.faults.lock().unwrap().max_latency = SECOND / 100;
    project.publish_event("takes the free turn");
    tokio::time::sleep(SECOND / 4).await;
    let units_before = infra.capacity.lock().unwrap().write_units;
    (0..10).for_each(|_| project.publish_event("waits"));
    project.env.wait_until_idle().await;

    // Each delivery costs one log entry, two writes of its record, two writes of its queue entry, and one lease. The
    // queue state is also written for the reservation, the wake-up and the return to idle.
    assert_eq!(infra.capacity.lock().unwrap().write_units - units_before, 10 * 6 + 3);
}

#[tokio::test(start_paused = true)]
async fn fifo_group_writes_are_batched_unless_webhook_is_ordered() {
    for (ordered, expected_log_writes) in [(false, 1), (true, 10)] {
        let project = TestEnvironment::without_faults().create_project();
        project.create_webhook(HOST, json!({"ordered": ordered, "events": ["task.deleted"]})).await;
        let journal = &project.env.infra.journal;
        journal.lock().unwrap().calls.clear();
        (0..10)
            .for_each(|_| project.env.publish_fifo_message(project.id, &project.build_event("task.created", ""), None));
        project.env.wait_until_idle().await;
        assert_eq!(
            journal.lock().unwrap().calls.iter().filter(|call| **call == "insert_all").count(),
            expected_log_writes
        );
    }
}
