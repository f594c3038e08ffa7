//! The log lines that one event produces.

use serde_json::{Value, json};

use super::harness::*;

#[tokio::test]
async fn logs_event_and_each_failed_attempt_with_all_ids() {
    let (project, healthy, failing) =
        (Project::new(), Receiver::with_reply(200).await, Receiver::with_reply(500).await);
    project.create_webhook(&healthy.url()).await;
    let failing_webhook = project.create_webhook(&failing.url()).await;
    for non_matching_settings in [
        json!({"events": ["sprint.*"]}),
        json!({"filter": {"task.title": ["another"]}}),
        json!({"filter": {"task.title": ["yet another"]}}),
        json!({"is_active": false}),
    ] {
        project.create_webhook_with(&healthy.url(), non_matching_settings).await;
    }
    project.publish_task().await;
    project.wait_until_idle().await;

    let request = failing.list_requests().remove(0);
    let event_id = request.get_header("webhook-id");
    let read_log_lines = || {
        Vec::from_iter(
            project.platform.find_log_lines_containing(event_id).iter().map(|line| line.parse::<Value>().unwrap()),
        )
    };
    wait_until("six lines are logged", async || read_log_lines().len() >= 6).await;
    let (event_lines, attempt_lines): (Vec<_>, Vec<_>) =
        read_log_lines().into_iter().partition(|line| line["taken"].is_number());
    let ids = json!({"tenant_id": project.tenant_id, "project_id": project.id, "event_id": event_id});
    let counts = json!({"event": "task.created", "taken": 2, "not_subscribed": 1, "filter": 2, "inactive": 1});
    assert_has_fields(&expect_single(event_lines), merge_objects(ids.clone(), counts));
    assert_eq!(attempt_lines.len(), 5, "a success at the first attempt is only in the history");
    for line in attempt_lines {
        let delivery = json!({"webhook_id": failing_webhook.id, "delivery_id": request.get_header("x-task-delivery")});
        assert_has_fields(&line, merge_objects(ids.clone(), delivery));
    }
}
