use serde_json::json;
use taskhook_rules::delivery::Status;
use taskhook_rules::time::{HOUR, MINUTE, SECOND};
use taskhook_services::jobs::Task;
use taskhook_tests::environment::{JobChannel, TestEnvironment};
use tokio::time::sleep;

use super::{HOST, collect_field, set_up_webhook, set_webhook_active};

fn measure_request_intervals(env: &TestEnvironment) -> Vec<u64> {
    env.list_requests().windows(2).map(|pair| pair[1].at.duration_since(pair[0].at).as_secs()).collect()
}

#[tokio::test(start_paused = true)]
async fn retries_follow_default_delays_and_long_delays_use_scheduler() {
    let (project, webhook) = set_up_webhook(500, json!({})).await;
    project.publish_event("one");
    project.env.wait_until_idle().await;
    assert_eq!(measure_request_intervals(&project.env), [30, 300, 1800, 7200]);
    assert_eq!(collect_field(&project.list_deliveries(&webhook, "").await, "status"), json!(["failed"]));

    let journal = project.env.infra.journal.lock().unwrap();
    let channels = journal.posted_jobs.iter().filter_map(|posted| match (&posted.job.task, &posted.channel) {
        (Task::Attempt(task), JobChannel::Queue { delay_seconds, group }) => {
            assert_eq!(*group, Some(project.tenant.to_string()));
            Some(format!("{}: queue {delay_seconds}", task.number))
        }
        (Task::Attempt(task), JobChannel::Scheduler { .. }) => Some(format!("{}: scheduler", task.number)),
        _ => None,
    });
    let expected =
        ["1: queue 0", "2: queue 30", "3: queue 300", "4: scheduler", "4: queue 0", "5: scheduler", "5: queue 0"];
    assert_eq!(channels.collect::<Vec<_>>(), expected);
}

#[tokio::test(start_paused = true)]
async fn retry_after_extends_delay_up_to_two_hours() {
    let (project, _) = set_up_webhook(200, json!({})).await;
    let responses = [(429, Some("901")), (503, Some("999999")), (500, Some("5000")), (429, Some("1")), (200, None)];
    project
        .env
        .set_responder(HOST, Box::new(move |request| Some(responses[usize::from(request.get_attempt_number()) - 1])));
    project.publish_event("one");
    project.env.wait_until_idle().await;
    assert_eq!(measure_request_intervals(&project.env), [901, 7200, 1800, 7200]);
}

#[tokio::test(start_paused = true)]
async fn burst_during_short_outage_does_not_deactivate() {
    let (project, webhook) = set_up_webhook(503, json!({})).await;
    (0..30).for_each(|_| project.publish_event("burst"));
    sleep(10 * MINUTE).await;
    assert!(project.get_json(&webhook).await["failing_since"].is_string());
    project.env.set_response_status(HOST, 200);
    project.env.wait_until_idle().await;
    let read = project.get_json(&webhook).await;
    assert_eq!((&read["is_active"], &read["failing_since"]), (&json!(true), &json!(null)));
}

#[tokio::test(start_paused = true)]
async fn success_concurrent_with_first_attempt_prevents_deactivation() {
    for (poison, lead_seconds) in [(Some((400, None)), 0), (None, 0), (None, 5)] {
        let (project, webhook) = set_up_webhook(200, json!({})).await;
        project.env.set_responder(
            HOST,
            Box::new(move |request| if request.body.contains("poison") { poison } else { Some((200, None)) }),
        );
        project.publish_event("poison");
        if lead_seconds > 0 {
            sleep(lead_seconds * SECOND).await;
        }
        project.publish_event("good");
        project.env.wait_until_idle().await;
        assert_eq!(project.list_deliveries(&webhook, "status=failed").await.len(), 1);
        assert_eq!(project.get_json(&webhook).await["is_active"], true, "{poison:?} {lead_seconds}");
    }
}

/// A failed duplicate of the attempt may have deleted the message, in which case no job is redelivered after a crash.
#[tokio::test(start_paused = true)]
async fn success_clears_failure_streak_before_record_is_written() {
    let (project, _) = set_up_webhook(500, json!({})).await;
    project.env.set_responder(
        HOST,
        Box::new(|request| Some((if request.get_attempt_number() == 1 { 500 } else { 200 }, None))),
    );
    project.env.infra.faults.lock().unwrap().max_latency = SECOND / 10;
    project.publish_event("one");
    project.env.wait_until_idle().await;

    let journal = project.env.infra.journal.lock().unwrap();
    let (streak_ended, webhook) = journal.webhooks.values().flatten().last().unwrap();
    let (recorded, record) = journal.records[&webhook.key.id].values().flatten().last().unwrap();
    assert_eq!((webhook.health.failing_since, record.status()), (None, Status::Succeeded));
    assert!(streak_ended < recorded);
}

#[tokio::test(start_paused = true)]
async fn only_url_change_or_reactivation_resets_failure_streak() {
    let edits = [
        (vec![json!({"url": format!("https://{HOST}/v2")})], true),
        (vec![json!({"is_active": false}), json!({"is_active": true})], true),
        (vec![json!({"url": format!("https://{HOST}/hook"), "is_active": true, "description": "edited"})], false),
    ];
    for (bodies, stays_active) in edits {
        let (project, webhook) = set_up_webhook(500, json!({})).await;
        project.publish_event("one");
        sleep(HOUR).await;
        for body in bodies {
            project.call_api_ok(&format!("PUT {webhook}"), body).await;
        }
        project.env.wait_until_idle().await;
        assert_eq!(project.get_json(&webhook).await["is_active"], stays_active);
    }
}

#[tokio::test(start_paused = true)]
async fn successful_test_does_not_prevent_deactivation() {
    let (project, webhook) = set_up_webhook(500, json!({})).await;
    project.env.set_responder(HOST, Box::new(|request| Some((if request.is_test() { 200 } else { 500 }, None))));
    project.publish_event("one");
    sleep(HOUR).await;
    project.call_api_ok(&format!("POST {webhook}/test"), json!(null)).await;
    project.env.wait_until_idle().await;
    assert_eq!(project.get_json(&webhook).await["is_active"], false);
}

#[tokio::test(start_paused = true)]
async fn retry_due_while_inactive_is_held() {
    let (project, webhook) = set_up_webhook(500, json!({})).await;
    project.publish_event("one");
    sleep(MINUTE).await;
    set_webhook_active(&project, &webhook, false).await;
    project.env.wait_until_idle().await;
    let held = &project.list_deliveries(&webhook, "status=held").await[0];
    assert_eq!(
        [&held["attempt"], &held["held_reason"], &held["next_attempt_at"]],
        [&json!(2), &json!("inactive"), &json!(null)]
    );
}
