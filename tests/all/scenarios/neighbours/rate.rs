//! Rate limits.

use serde_json::json;
use taskhook_rules::delivery::webhook_queue::QueueEntry;
use taskhook_rules::ids::{DeliveryId, ProjectId};
use taskhook_rules::time::{HOUR, MINUTE, SECOND};
use taskhook_services::jobs::{Job, Task};
use taskhook_services::ports::Message;
use taskhook_tests::environment::{Project, QueueName, START};
use tokio::time::sleep;

use super::{
    MAX_FAST_DELAY, assert_duration_at_most, count_peak_requests_in_ten_seconds, create_realistic_env,
    list_requests_with_title, measure_max_delay, measure_time_span, publish_events, set_up_tenant,
};
use crate::scenarios::{HOST, set_up_deactivated_webhook, set_up_webhook, set_webhook_active};

/// Returns a reactivated webhook, limited to `rate` requests per minute, that has missed the event "fatal" and `count`
/// more. Its receiver responds with 200 again.
async fn set_up_webhook_after_outage(count: usize, rate: u32) -> (Project, String) {
    let (project, webhook) = set_up_deactivated_webhook(json!({"rate_limit_per_minute": rate})).await;
    publish_events(&project, count, "missed");
    project.env.wait_until_idle().await;
    project.env.set_response_status(HOST, 200);
    set_webhook_active(&project, &webhook, true).await;
    (project, webhook)
}

#[tokio::test(start_paused = true)]
async fn rate_limit_prevents_burst_after_queue_stall() {
    for (rate, count) in [(60, 60), (600, 400)] {
        let env = create_realistic_env();
        let (project, _) = set_up_tenant(&env, HOST, json!({"rate_limit_per_minute": rate})).await;
        publish_events(&project, count, "burst");
        sleep(3 * SECOND).await;
        env.stall_jobs(20 * SECOND);
        env.wait_until_idle().await;

        let requests = env.list_requests();
        assert_eq!(requests.len(), count);
        let peak_count = count_peak_requests_in_ten_seconds(&requests);
        assert!((rate * 9 / 60..=rate * 11 / 60 + 1).contains(&peak_count), "{peak_count} at {rate} a minute");
    }
}

#[tokio::test(start_paused = true)]
async fn webhook_queue_progresses_and_is_visible_despite_sqs_lag() {
    let env = create_realistic_env();
    let (project, webhook) = set_up_tenant(&env, HOST, json!({"format": "slack"})).await;
    let lag = 40 * SECOND;
    env.set_job_lag(lag);
    publish_events(&project, 40, "chat");
    sleep(lag + 10 * SECOND).await;
    assert_eq!(project.list_deliveries(&webhook, "").await.len(), 40);

    env.wait_until_idle().await;
    let requests = env.list_requests();
    assert_eq!(requests.len(), 40);
    assert!(count_peak_requests_in_ten_seconds(&requests) <= 6);
    for pair in requests.windows(2) {
        assert_duration_at_most(measure_time_span(pair), lag + 2 * SECOND + MAX_FAST_DELAY);
    }
}

#[tokio::test(start_paused = true)]
async fn changed_limit_applies_to_queued_deliveries_within_five_seconds() {
    let env = create_realistic_env();
    let (project, webhook) = set_up_tenant(&env, HOST, json!({"rate_limit_per_minute": 6})).await;
    let requests_in_20_seconds_at = async |rate: Option<u32>| {
        project.call_api_ok(&format!("PUT {webhook}"), json!({"rate_limit_per_minute": rate})).await;
        sleep(5 * SECOND).await;
        let before = env.list_requests().len();
        sleep(20 * SECOND).await;
        env.list_requests().len() - before
    };
    publish_events(&project, 85, "waits");
    sleep(SECOND).await;
    assert!((39..=43).contains(&requests_in_20_seconds_at(Some(120)).await));
    assert!(requests_in_20_seconds_at(Some(2)).await <= 1);
    assert_eq!(requests_in_20_seconds_at(None).await, 0);
    assert_eq!(env.list_requests().len(), 85);
}

#[tokio::test(start_paused = true)]
async fn high_rate_limit_throughput_is_close_to_unlimited() {
    let mut spans = Vec::new();
    for rate in [None, Some(60_000)] {
        let env = create_realistic_env();
        let (project, _) = set_up_tenant(&env, HOST, json!({"rate_limit_per_minute": rate})).await;
        env.set_response_latency(HOST, SECOND / 5);
        publish_events(&project, 1000, "burst");
        env.wait_until_idle().await;
        assert_eq!(env.list_requests().len(), 1000);
        spans.push(measure_time_span(&env.list_requests()));
    }
    assert_duration_at_most(spans[1], spans[0] * 5 / 4);
}

#[tokio::test(start_paused = true)]
async fn rate_limit_covers_attempts_retries_and_recovery_but_not_tests() {
    let (project, webhook) = set_up_webhook_after_outage(40, 60).await;
    let env = &project.env;
    env.set_responder(
        HOST,
        Box::new(|request| Some((if request.get_attempt_number() == 1 { 500 } else { 200 }, None))),
    );
    let start = env.now();
    project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
    publish_events(&project, 40, "new");
    sleep(10 * SECOND).await;
    project.call_api_ok(&format!("POST {webhook}/test"), json!(null)).await;
    env.wait_until_idle().await;

    let (tests, requests): (Vec<_>, Vec<_>) =
        env.list_requests().into_iter().filter(|request| request.at >= start).partition(|request| request.is_test());
    assert_eq!(requests.len(), 2 * 81);
    assert!(count_peak_requests_in_ten_seconds(&requests) <= 12);
    assert_duration_at_most(measure_max_delay(&tests, 1), SECOND / 10);
}

/// The recovery alone takes 50 minutes at this rate, and the new events use most of the 15-minute maximum queue wait.
#[tokio::test(start_paused = true)]
async fn long_recovery_causes_no_rate_limit_holds() {
    let (project, webhook) = set_up_webhook_after_outage(199, 4).await;
    let env = &project.env;
    project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
    for _ in 0..2 {
        sleep(15 * MINUTE).await;
        publish_events(&project, 55, "new");
    }
    env.wait_until_idle().await;

    assert_eq!(env.list_requests().iter().filter(|request| request.succeeded).count(), 200 + 110);
    let held = project.list_deliveries(&webhook, "status=held&limit=100").await;
    assert!(held.iter().all(|record| record["held_reason"] == "inactive"));
}

#[tokio::test(start_paused = true)]
async fn duplicate_recovery_jobs_terminate_while_queue_is_busy() {
    let (project, webhook) = set_up_webhook_after_outage(3, 1).await;
    let infra = &project.env.infra;
    let steps = || -> Vec<_> {
        let bus = infra.bus.lock().unwrap();
        let bodies = bus[QueueName::Deliveries].iter_messages().map(|message| message.record.body.clone());
        bodies.filter(|body| matches!(Job::decode(body).unwrap().task, Task::Step(_))).collect()
    };
    publish_events(&project, 12, "fills the line");
    sleep(SECOND).await;
    project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
    infra.enqueue_message(QueueName::Deliveries, Message { body: steps().remove(0), ..Message::default() });
    sleep(2 * MINUTE + SECOND / 2).await;
    assert_eq!(steps().len(), 1);

    project.env.wait_until_idle().await;
    assert_eq!(project.env.list_requests().iter().filter(|request| request.succeeded).count(), 4 + 12);
}

/// A stale entry remains when one copy of a job crashes before it wakes the worker, and another copy delivers.
#[tokio::test(start_paused = true)]
async fn stale_entry_without_worker_does_not_block_recovery() {
    let (project, webhook) = set_up_webhook_after_outage(3, 1).await;
    let store = &project.env.get_functions().dispatcher.services.store;
    let key = store.webhooks.get_scope(ProjectId(project.id).into()).await.unwrap().unwrap().webhooks[0].key;
    let mut transaction = store.begin_transaction();
    transaction.add_queue_entry(key, QueueEntry::new(DeliveryId::first_at(START), 1));
    assert!(transaction.commit().await.unwrap());

    project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
    sleep(10 * MINUTE).await;
    assert_eq!(project.env.list_requests().iter().filter(|request| request.succeeded).count(), 4);
}

#[tokio::test(start_paused = true)]
async fn retry_survives_when_duplicate_job_enqueues_in_flight_delivery() {
    let (project, webhook) = set_up_webhook(500, json!({"rate_limit_per_minute": 1})).await;
    let infra = &project.env.infra;
    project.env.set_response_latency(HOST, SECOND / 2);
    project.publish_event("one");
    sleep(SECOND / 10).await;

    // The second copy gets no permit, adds a queue entry, and deletes the message that both copies share.
    let shared = infra.bus.lock().unwrap()[QueueName::Deliveries].iter_messages().next().unwrap().clone();
    infra.enqueue_message(QueueName::Deliveries, Message { body: shared.record.body.clone(), ..Message::default() });
    infra.bus.lock().unwrap()[QueueName::Deliveries].remove_message(&shared);
    sleep(SECOND / 10).await;
    assert_eq!(project.list_deliveries(&webhook, "").await[0]["waiting_for"], "turn");

    // The first copy therefore cannot be redelivered if it fails to enqueue the retry.
    infra.faults.lock().unwrap().outage = Some("send");
    sleep(MINUTE).await;
    infra.faults.lock().unwrap().outage = None;
    project.env.wait_until_idle().await;
    assert_eq!(project.list_deliveries(&webhook, "").await[0]["status"], "failed");
}

#[tokio::test(start_paused = true)]
async fn rate_limited_backlog_or_recovery_does_not_delay_other_tenant() {
    let (recovering, webhook) = set_up_webhook_after_outage(600, 600).await;
    let env = &recovering.env;
    env.infra.faults.lock().unwrap().max_latency = SECOND / 100;
    let (neighbour, _) = set_up_tenant(env, "neighbour.test", json!({})).await;
    let limited = env.create_project();
    for number in 0..12 {
        limited.create_webhook(&format!("limited{number}.test"), json!({"rate_limit_per_minute": 60})).await;
    }
    recovering.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
    publish_events(&limited, 60, "backlog");
    for _ in 0..50 {
        sleep(SECOND).await;
        neighbour.publish_event("prompt");
    }
    env.wait_until_idle().await;
    assert_duration_at_most(
        measure_max_delay(&list_requests_with_title(env, "neighbour.test", "prompt"), 50),
        MAX_FAST_DELAY,
    );
}

#[tokio::test(start_paused = true)]
async fn rate_limit_hold_mails_owner_at_most_once_per_day() {
    let env = create_realistic_env();
    let (project, webhook) = set_up_tenant(&env, HOST, json!({"rate_limit_per_minute": 1})).await;
    project.set_owner(Some("owner@tenant.test"), "2026-05-27T10:00:00Z");
    for (burst, hours_after, mails) in [(15, 1, 0), (30, 23, 1), (30, 2, 1), (30, 1, 2)] {
        publish_events(&project, burst, "burst");
        sleep(HOUR * hours_after).await;
        assert_eq!(env.infra.mailer.list_sent_mails().len(), mails);
    }
    let mail = &env.infra.mailer.list_sent_mails()[0];
    let link = format!("/projects/{}/settings/webhooks?webhook={}", project.id, &webhook["/webhooks/".len()..]);
    assert_eq!(mail.to, "owner@tenant.test");
    assert!(mail.text.contains(HOST) && mail.text.contains(&link), "{}", mail.text);
    assert_eq!(project.get_json(&webhook).await["is_active"], true);
}

#[tokio::test(start_paused = true)]
async fn new_rate_limit_counts_already_queued_deliveries() {
    let env = create_realistic_env();
    let (project, webhook) = set_up_tenant(&env, HOST, json!({"max_in_flight": 1})).await;
    env.set_response_latency(HOST, 5 * SECOND);
    publish_events(&project, 40, "waits");
    sleep(SECOND).await;
    project.call_api_ok(&format!("PUT {webhook}"), json!({"rate_limit_per_minute": 2})).await;
    sleep(5 * SECOND).await;
    project.publish_event("twenty minutes away");
    sleep(5 * SECOND).await;
    assert_eq!(project.list_deliveries(&webhook, "").await[0]["held_reason"], "rate_limit");
}
