//! An upgrade from release 1 under load: the current functions take over its table, queues and schedules.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use taskhook_rules::request::signing::compute_task_signature;
use taskhook_rules::time::{MINUTE, SECOND, Time};
use taskhook_tests::environment::{Project, ReceivedRequest};

use super::snapshot::{Backlog, create_environment_at, restore_backlog, restore_table};
use super::{PROJECT, TENANT, load_fixture};

/// Restores the snapshot, stalls jobs for `downtime`, then runs until idle.
async fn simulate_upgrade(downtime: Duration) -> Project {
    let backlog: Backlog = load_fixture("v1-in-flight/backlog.json");
    let env = create_environment_at(backlog.saved_at).await;
    env.stall_jobs(downtime);
    restore_table(&env, load_fixture("v1-in-flight/items.json")).await;
    restore_backlog(&env, &backlog).await;
    env.wait_until_idle().await;
    env.create_project_with_ids(TENANT, PROJECT)
}

/// Returns the pending deliveries by host, each as a substring of the event's title and the attempt number.
fn list_pending_deliveries() -> BTreeMap<&'static str, Vec<(String, u8)>> {
    let first_attempts = |title: &str, numbers: Range<u8>| -> Vec<_> {
        numbers.map(|number| (title.replace('#', &number.to_string()), 1)).collect()
    };
    let json = [("scheduled large.", 4), ("queued retry.", 2), ("new large.", 1), ("not yet ingested.", 1)];
    BTreeMap::from([
        ("json.test", json.map(|(title, attempt)| (title.to_owned(), attempt)).into()),
        ("slack.test", first_attempts("chat #", 2..5)),
        ("discord.test", first_attempts("chat #", 2..5)),
        ("teams.test", first_attempts("chat #", 2..5)),
        ("recovering.test", first_attempts("missed #.", 1..12)),
        ("dead.test", Vec::new()),
    ])
}

#[tokio::test(start_paused = true)]
async fn every_delivery_completes_exactly_once_for_any_downtime() {
    for downtime in [Duration::ZERO, 10 * MINUTE] {
        let project = simulate_upgrade(downtime).await;
        for (host, pending) in list_pending_deliveries() {
            let requests = project.env.list_requests_to(host);
            assert_eq!(requests.len(), pending.len(), "{host} after {downtime:?}");
            for (title, attempt) in pending {
                let is_match = |request: &ReceivedRequest| {
                    request.body.contains(&title) && request.get_attempt_number() == attempt
                };
                assert!(requests.iter().any(is_match), "{host} did not get {title} after {downtime:?}");
            }
        }
        for webhook in project.get_json("/webhooks").await["items"].as_array().unwrap() {
            let path = format!("/webhooks/{}", webhook["id"].as_str().unwrap());
            assert!(project.list_deliveries(&path, "status=pending").await.is_empty(), "{webhook}");
            let waiting = &project.get_json(&format!("{path}/recovery")).await["waiting"];
            assert_eq!(*waiting, u8::from(webhook["is_active"] == false), "{webhook}");
        }
        assert_eq!(project.env.count_dead_letters(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn requests_keep_format_secret_and_timing() {
    let env = simulate_upgrade(Duration::ZERO).await.env;
    for request in env.list_requests() {
        assert_eq!(
            request.get_header("x-task-signature"),
            compute_task_signature("stored secret", request.body.as_bytes())
        );
    }
    for (host, marker) in [("slack.test", "blocks"), ("discord.test", "embeds"), ("teams.test", "AdaptiveCard")] {
        let requests = env.list_requests_to(host);
        assert!(requests.iter().all(|request| request.body.contains(marker)), "{host}");
        assert!(
            requests[2].at.duration_since(requests[0].at) >= 3 * SECOND,
            "{host} is limited to 30 requests per minute"
        );
    }
    let json = env.list_requests_to("json.test");
    assert_eq!(json.iter().filter(|request| request.body.contains(&"0123456789".repeat(1000))).count(), 2);

    let backlog: Backlog = load_fixture("v1-in-flight/backlog.json");
    let scheduled_for: Time = backlog.schedules[0].at;
    assert!(json.iter().any(|request| request.get_attempt_number() == 4 && request.at >= scheduled_for));
}

#[tokio::test(start_paused = true)]
async fn pending_mail_is_sent_once() {
    let env = simulate_upgrade(Duration::ZERO).await.env;
    let [mail] = &env.infra.mailer.list_sent_mails()[..] else { panic!("expected exactly one mail") };
    assert_eq!(mail.to, "owner@tenant.test");
    assert!(mail.text.contains("dead.test"));
}
