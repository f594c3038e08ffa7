use std::time::Duration;

use serde_json::json;
use taskhook_rules::time::{DAY, SECOND};
use taskhook_tests::environment::START;
use tokio::time::sleep;

use super::*;

async fn publish_titled_events(project: &Project, titles: &[&str]) {
    for title in titles {
        project.publish_event(title);
        sleep(SECOND).await;
    }
}

async fn replay_missing_events(project: &Project, webhook: &str) -> Value {
    project
        .call_api_ok(&format!("POST {webhook}/replay"), json!({"since": START.to_string(), "only_missing": true}))
        .await
}

fn list_titles_sent_to(project: &Project, host: &str) -> Vec<String> {
    let title = |body: &str| expect_str(&body.parse::<Value>().unwrap()["task"]["title"]).to_owned();
    project.env.list_requests_to(host).iter().map(|request| title(&request.body)).collect()
}

#[tokio::test(start_paused = true)]
async fn missing_replay_sends_events_matching_fixed_filter_once() {
    let (project, webhook) = set_up_webhook(200, json!({"filter": {"task.title": ["taken"]}})).await;
    let long = "長い".repeat(30_000);
    publish_titled_events(&project, &["taken", &long, "excluded", "short", "erased"]).await;
    project.call_api_ok(&format!("DELETE {}", get_newest_event_path(&project).await), json!(null)).await;
    project.env.publish_message(&project.build_event("sprint.started", "not subscribed"), None);
    sleep(DAY).await;
    project
        .call_api_ok(&format!("PUT {webhook}"), json!({"filter": null, "exclude": {"task.title": ["excluded"]}}))
        .await;

    let count = format!("{webhook}/replay?since={START}&only_missing=True");
    for expected in [2, 0] {
        assert_eq!(project.get_json(&count).await, json!({"count": expected, "count_is_exact": true}));
        assert_eq!(replay_missing_events(&project, &webhook).await["waiting"], expected);
        project.env.wait_until_idle().await;
        assert_eq!(project.get_json(&format!("{webhook}/recovery")).await["run"]["queued"], expected);
    }
    assert!(list_titles_sent_to(&project, HOST) == ["taken", &long, "short"]);
    let (request, entry) =
        (project.env.list_requests().remove(2), list_events(&project, "q=short&include=deliveries").await.remove(0));
    assert_eq!(request.get_header("x-task-queued-at"), (START + 3 * SECOND).to_string());
    assert_eq!([&entry["webhooks"][0]["reason"], &entry["deliveries"][0]["status"]], ["filter", "succeeded"]);

    project.call_api_ok(&format!("DELETE /events/{}", expect_str(&entry["id"])), json!(null)).await;
    assert!(!dump_table(&project).contains("short"));
}

#[tokio::test(start_paused = true)]
async fn missing_replay_backfills_new_or_reactivated_webhook_without_duplicates() {
    let (project, old) = set_up_webhook(200, json!({})).await;
    set_webhook_active(&project, &old, false).await;
    publish_titled_events(&project, &["while off"]).await;
    set_webhook_active(&project, &old, true).await;
    project.env.set_job_lag(60 * SECOND);
    publish_titled_events(&project, &["queued"]).await;
    project.env.set_job_lag(Duration::ZERO);
    let new = project.create_webhook("new.test", json!({"max_in_flight": 1})).await;
    for webhook in [&old, &new] {
        replay_missing_events(&project, webhook).await;
    }
    project.env.wait_until_idle().await;

    assert_eq!(
        [list_titles_sent_to(&project, HOST), list_titles_sent_to(&project, "new.test")],
        [["while off", "queued"]; 2]
    );
    assert_eq!(project.get_json(&format!("{old}/recovery")).await["run"]["queued"], 1);
}

#[tokio::test(start_paused = true)]
async fn stopped_replay_can_be_finished_and_does_not_degrade_health() {
    let (project, _) = set_up_webhook(200, json!({"events": ["sprint.*"]})).await;
    // The matching events are preceded by more non-matching events than one log read returns.
    (0..600).for_each(|_| project.env.publish_message(&project.build_event("comment.created", "unwanted"), None));
    sleep(DAY).await;
    publish_titled_events(&project, &["1", "2", "3", "4", "5", "6", "7", "8"]).await;
    sleep(DAY).await;
    let webhook = project.create_webhook("new.test", json!({"rate_limit_per_minute": 6})).await;
    replay_missing_events(&project, &webhook).await;
    sleep(25 * SECOND).await;
    assert_eq!(project.get_json(&format!("{webhook}/health")).await["state"], "healthy");

    project.call_api_ok(&format!("DELETE {webhook}/recovery"), json!(null)).await;
    project.env.wait_until_idle().await;
    assert!(list_titles_sent_to(&project, "new.test").len() < 8);
    let rest = project.get_json(&format!("{webhook}/recovery")).await["unfinished_replay"].take();
    project.call_api_ok(&format!("POST {webhook}/replay"), rest).await;
    project.env.wait_until_idle().await;
    assert_eq!(list_titles_sent_to(&project, "new.test").concat(), "12345678");
}
