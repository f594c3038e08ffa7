//! Ordered webhooks.

use std::ops::Range;

use serde_json::{Value, json};
use taskhook_rules::time::{DAY, MINUTE, SECOND};
use taskhook_services::keys;
use taskhook_tests::environment::{Project, QueueName, ReceivedRequest, START, TestEnvironment};
use tokio::time::sleep;

use super::{HOST, collect_field, set_up_webhook, set_webhook_active};

async fn set_up_ordered_webhook() -> (Project, String) {
    let (project, webhook) = set_up_webhook(200, json!({"ordered": true})).await;
    project.env.infra.faults.lock().unwrap().max_latency = SECOND / 100;
    (project, webhook)
}

/// Publishes an event for each of `numbers` within one millisecond, so that their ids do not reflect their order.
fn publish_ordered_events(project: &Project, numbers: Range<u32>) {
    for number in numbers {
        project.env.publish_fifo_message(project.id, &project.build_event("task.updated", &number.to_string()), None);
    }
}

fn parse_event_number(body: &str) -> u32 {
    body.parse::<Value>().unwrap()["task"]["title"].as_str().unwrap().parse().unwrap()
}

fn list_sent_numbers(project: &Project) -> Vec<u32> {
    project
        .env
        .list_requests_to(HOST)
        .iter()
        .filter(|request| !request.is_test())
        .map(|request| parse_event_number(&request.body))
        .collect()
}

fn reject_event(project: &Project, rejected_number: u32) {
    let choose_status = move |body: &str| if body.contains(&format!("\"{rejected_number}\"")) { 400 } else { 200 };
    project.env.set_responder(HOST, Box::new(move |request| Some((choose_status(&request.body), None))));
}

async fn cancel_queue_head(project: &Project, webhook: &str) {
    let queue = project.get_json(&format!("{webhook}/line")).await;
    project
        .call_api_ok(
            &format!("POST {webhook}/deliveries/{}/cancel", queue["first"]["id"].as_str().unwrap()),
            json!(null),
        )
        .await;
}

/// Creates an ordered webhook whose event 1 has failed five times, with events 2 and 3 queued behind it.
async fn set_up_blocked_webhook() -> (Project, String) {
    let (project, webhook) = set_up_ordered_webhook().await;
    reject_event(&project, 1);
    publish_ordered_events(&project, 0..3);
    project.env.wait_until_idle().await;
    publish_ordered_events(&project, 3..4);
    project.env.wait_until_idle().await;
    assert_eq!(list_sent_numbers(&project), [0, 1, 1, 1, 1, 1]);
    (project, webhook)
}

#[tokio::test(start_paused = true)]
async fn ordered_flag_is_immutable_and_limits_concurrency_to_one() {
    let (project, ordered) = set_up_ordered_webhook().await;
    let plain = project.create_webhook("plain.test", json!({})).await;
    for (webhook, fields, status) in [
        (&plain, json!({"ordered": true}), 422),
        (&ordered, json!({"ordered": false}), 422),
        (&ordered, json!({"max_in_flight": 2}), 422),
        (&ordered, json!({"max_in_flight": 1, "ordered": true}), 200),
    ] {
        assert_eq!(project.call_api(&format!("PUT {webhook}"), fields.clone()).await.status, status, "{fields}");
    }
}

#[tokio::test(start_paused = true)]
async fn next_event_is_sent_immediately_after_previous_succeeds() {
    let (project, _) = set_up_ordered_webhook().await;
    let is_rejected =
        |request: &ReceivedRequest| parse_event_number(&request.body) == 60 && request.get_attempt_number() < 3;
    project
        .env
        .set_responder(HOST, Box::new(move |request| Some((if is_rejected(request) { 500 } else { 200 }, None))));
    publish_ordered_events(&project, 0..100);
    project.env.wait_until_idle().await;
    assert_eq!(list_sent_numbers(&project), Vec::from_iter((0..=60).chain([60, 60]).chain(61..100)));
    let backlog = &project.env.list_requests()[62..];
    assert!(backlog.windows(2).all(|pair| pair[0].ended_at < pair[1].at && pair[1].at < pair[0].ended_at + SECOND / 4));
}

#[tokio::test(start_paused = true)]
async fn fifth_failure_deactivates_and_mail_explains_skipping_event() {
    let (project, webhook) = set_up_blocked_webhook().await;
    assert_eq!(project.get_json(&webhook).await["deactivated_reason"], "failures");
    assert!(project.env.infra.mailer.list_sent_mails()[0].text.contains("Skip this event"));
    let queue = project.get_json(&format!("{webhook}/line")).await;
    assert_eq!(json!([queue["first"]["status"], queue["waiting"]]), json!(["failed", 2]));
    assert_eq!(project.list_deliveries(&webhook, "status=pending").await.len(), 1);

    cancel_queue_head(&project, &webhook).await;
    set_webhook_active(&project, &webhook, true).await;
    assert_eq!(project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await["waiting"], 0);
    publish_ordered_events(&project, 4..5);
    project.env.wait_until_idle().await;
    assert_eq!(list_sent_numbers(&project)[6..], [2, 3, 4]);
}

#[tokio::test(start_paused = true)]
async fn inactive_queue_reports_head_after_many_cancellations() {
    let (project, webhook) = set_up_ordered_webhook().await;
    set_webhook_active(&project, &webhook, false).await;
    publish_ordered_events(&project, 0..33);
    sleep(MINUTE).await;
    for _ in 0..30 {
        cancel_queue_head(&project, &webhook).await;
    }
    let queue = project.get_json(&format!("{webhook}/line")).await;
    assert_eq!(json!([queue["first"]["payload"]["task"]["title"], queue["waiting"]]), json!(["30", 2]));
}

#[tokio::test(start_paused = true)]
async fn reactivation_resumes_with_redelivery_of_failed_event() {
    let (project, webhook) = set_up_blocked_webhook().await;
    project.env.set_response_status(HOST, 200);
    set_webhook_active(&project, &webhook, true).await;
    sleep(5 * SECOND).await;
    assert_eq!(list_sent_numbers(&project)[6..], [1, 2, 3]);
    let requests = project.env.list_requests();
    assert_eq!(requests[6].get_header("x-task-redelivery-of"), requests[5].get_delivery_id().to_string());
}

#[tokio::test(start_paused = true)]
async fn url_change_does_not_prevent_deactivation_on_fifth_failure() {
    let (project, webhook) = set_up_ordered_webhook().await;
    reject_event(&project, 0);
    publish_ordered_events(&project, 0..2);
    sleep(MINUTE).await;
    project.call_api_ok(&format!("PUT {webhook}"), json!({"url": format!("https://{HOST}/other")})).await;
    project.env.wait_until_idle().await;
    assert_eq!(
        (list_sent_numbers(&project), &project.get_json(&webhook).await["is_active"]),
        (vec![0; 5], &json!(false))
    );
}

#[tokio::test(start_paused = true)]
async fn cancelling_or_erasing_head_unblocks_queue_before_retry() {
    for erases in [false, true] {
        let (project, webhook) = set_up_ordered_webhook().await;
        reject_event(&project, 0);
        publish_ordered_events(&project, 0..1);
        sleep(10 * MINUTE).await;
        publish_ordered_events(&project, 1..2);
        sleep(MINUTE).await;
        if erases {
            let oldest = project.get_json("/events").await["items"][1]["id"].take();
            project.call_api_ok(&format!("DELETE /events/{}", oldest.as_str().unwrap()), json!(null)).await;
        } else {
            cancel_queue_head(&project, &webhook).await;
        }
        sleep(5 * SECOND).await;
        assert_eq!(list_sent_numbers(&project), [0, 0, 0, 1]);
    }
}

#[tokio::test(start_paused = true)]
async fn inactive_ordered_webhook_always_holds_events_for_30_days() {
    let (project, webhook) = set_up_ordered_webhook().await;
    project.call_api_ok(&format!("POST {webhook}/toggle"), json!({"is_active": false, "hold": false})).await;
    publish_ordered_events(&project, 0..15);
    sleep(31 * DAY).await;
    publish_ordered_events(&project, 15..16);
    sleep(MINUTE).await;
    assert_eq!(collect_field(&project.list_deliveries(&webhook, "").await, "held_reason"), json!(vec!["inactive"; 15]));

    set_webhook_active(&project, &webhook, true).await;
    publish_ordered_events(&project, 16..20);
    project.env.wait_until_idle().await;
    assert_eq!(list_sent_numbers(&project), Vec::from_iter((0..15).chain(16..20)));
}

#[tokio::test(start_paused = true)]
async fn rate_limit_holds_no_delivery_and_test_bypasses_queue() {
    let (project, webhook) = set_up_webhook(200, json!({"ordered": true, "rate_limit_per_minute": 1})).await;
    publish_ordered_events(&project, 0..30);
    sleep(5 * SECOND).await;
    project.call_api_ok(&format!("POST {webhook}/test"), json!(null)).await;
    project.env.wait_until_idle().await;
    assert_eq!((list_sent_numbers(&project), project.env.list_requests()[1].is_test()), (Vec::from_iter(0..30), true));
}

#[tokio::test(start_paused = true)]
async fn redeliveries_replays_and_unordered_events_append_to_queue() {
    let (project, webhook) = set_up_webhook(200, json!({"ordered": true, "rate_limit_per_minute": 6})).await;
    for number in 0..3 {
        publish_ordered_events(&project, number..number + 1);
        sleep(SECOND).await;
    }
    let (first, until) = (project.env.list_requests()[0].get_delivery_id(), (START + 2 * SECOND).to_string());
    project.call_api_ok(&format!("POST {webhook}/deliveries/{first}/redeliver"), json!(null)).await;
    sleep(3 * SECOND).await;
    project.publish_event("3");
    project.call_api_ok(&format!("POST {webhook}/replay"), json!({"since": START.to_string(), "until": until})).await;
    project.env.wait_until_idle().await;
    assert_eq!(list_sent_numbers(&project), [0, 1, 2, 0, 3, 0, 1]);
}

#[tokio::test(start_paused = true)]
async fn unreadable_head_blocks_queue_until_restored() {
    for key in [keys::build_delivery_key, keys::build_payload_key] {
        let (project, webhook) = set_up_ordered_webhook().await;
        set_webhook_active(&project, &webhook, false).await;
        let long = json!({"event": "task.updated", "timestamp": START.to_string(), "project_id": project.id, "task": {"title": "0", "text": "long ".repeat(2000)}});
        project.env.publish_fifo_message(project.id, &long.to_string(), None);
        publish_ordered_events(&project, 1..3);
        sleep(MINUTE).await;
        let first =
            project.get_json(&format!("{webhook}/line")).await["first"]["id"].as_str().unwrap().parse().unwrap();
        let corrupted =
            project.env.corrupt_item(&key(webhook["/webhooks/".len()..].parse().unwrap(), first)).await.unwrap();
        set_webhook_active(&project, &webhook, true).await;
        sleep(10 * MINUTE).await;
        assert!(list_sent_numbers(&project).is_empty());

        project.env.restore_item(corrupted).await;
        sleep(MINUTE).await;
        assert_eq!(list_sent_numbers(&project), [0, 1, 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn blocked_ordered_webhook_does_not_delay_other_webhooks() {
    let (project, _) = set_up_ordered_webhook().await;
    project.env.make_host_hang(HOST);
    project.create_webhook("ordered.test", json!({"ordered": true})).await;
    project.create_webhook("plain.test", json!({})).await;
    publish_ordered_events(&project, 0..1);
    sleep(MINUTE).await;
    publish_ordered_events(&project, 1..20);
    sleep(5 * SECOND).await;
    assert_eq!(["ordered.test", "plain.test"].map(|host| project.env.list_requests_to(host).len()), [20; 2]);
}

#[tokio::test(start_paused = true)]
async fn partially_ingested_dead_letter_leaves_at_most_a_gap() {
    for millis in (0..150).step_by(3) {
        let (project, webhook) = set_up_ordered_webhook().await;
        let env = &project.env;
        publish_ordered_events(&project, 0..1);
        sleep(SECOND / 1000 * millis).await;
        env.kill_running_functions();
        {
            let queue = &mut env.infra.bus.lock().unwrap()[QueueName::OrderedEvents];
            let message = queue.iter_messages().next().cloned();
            message.and_then(|message| queue.remove_message(&message));
        }
        publish_ordered_events(&project, 1..2);
        sleep(90 * SECOND).await;
        assert!(
            list_sent_numbers(&project).is_sorted() && list_sent_numbers(&project).ends_with(&[1]),
            "killed after {millis} ms"
        );
        let history = project.list_deliveries(&webhook, "").await;
        assert!(history.iter().all(|record| record["status"] == "succeeded"), "killed after {millis} ms: {history:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn entry_keeps_position_while_record_write_is_pending() {
    let (project, _) = set_up_ordered_webhook().await;
    let env = &project.env;
    env.infra.faults.lock().unwrap().slow_operation = Some(("put", 3 * SECOND));
    publish_ordered_events(&project, 0..1);
    sleep(SECOND).await;
    // Only the write in flight stays slow, so the worker runs before that write completes.
    env.infra.faults.lock().unwrap().slow_operation = None;
    project.publish_event("1");
    sleep(5 * SECOND).await;
    assert_eq!(list_sent_numbers(&project), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn tenant_webhook_has_one_queue_for_all_projects() {
    let first_project = TestEnvironment::without_faults().create_project();
    let (env, tenant) = (&first_project.env, first_project.as_tenant());
    let second_project = env.create_project_with_ids(first_project.tenant, env.create_project().id);
    let webhook = tenant.create_webhook(HOST, json!({"ordered": true})).await;
    for project in [&first_project, &second_project] {
        let moved = json!({"event": "project.moved", "timestamp": START.to_string(), "project_id": project.id, "tenant_id": first_project.tenant});
        env.publish_fifo_message(project.id, &moved.to_string(), None);
    }
    reject_event(&first_project, 1);
    for (project, numbers) in [(&first_project, 0..15), (&second_project, 15..30)] {
        publish_ordered_events(project, numbers);
        sleep(SECOND).await;
    }
    assert_eq!(
        (list_sent_numbers(&first_project), &tenant.get_json(&format!("{webhook}/line")).await["waiting"]),
        (vec![0, 1], &json!(28))
    );

    cancel_queue_head(&tenant, &webhook).await;
    env.wait_until_idle().await;
    assert_eq!(list_sent_numbers(&first_project), Vec::from_iter(0..30));
}

#[tokio::test(start_paused = true)]
async fn missing_replay_sends_oldest_first_and_waits_for_retry() {
    let project = TestEnvironment::without_faults().create_project();
    project.create_webhook("keeps-the-log.test", json!({})).await;
    for number in 0..30 {
        publish_ordered_events(&project, number..number + 1);
        sleep(SECOND).await;
    }
    let webhook = project.create_webhook(HOST, json!({"ordered": true})).await;
    let is_rejected =
        |request: &ReceivedRequest| parse_event_number(&request.body) == 12 && request.get_attempt_number() == 1;
    project
        .env
        .set_responder(HOST, Box::new(move |request| Some((if is_rejected(request) { 500 } else { 200 }, None))));
    publish_ordered_events(&project, 30..31);
    sleep(SECOND).await;
    project
        .call_api_ok(&format!("POST {webhook}/replay"), json!({"since": START.to_string(), "only_missing": true}))
        .await;
    project.env.wait_until_idle().await;
    assert_eq!(list_sent_numbers(&project), Vec::from_iter([30].into_iter().chain(0..=12).chain(12..30)));
}
