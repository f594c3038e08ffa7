//! Replays, and stopping a bulk redelivery.

use serde_json::{Value, json};
use taskhook_rules::time::{MINUTE, SECOND};
use taskhook_tests::environment::Project;
use tokio::time::sleep;

use super::{get_rejection, set_up_webhook, set_webhook_active};

const EARLY_TIMESTAMP: &str = "2020-01-01T00:00:00+0900";

/// Delivers one event for each of `names`, one second apart, with its index as the title. Returns the publication
/// times.
async fn deliver_events(project: &Project, names: &[&str]) -> Vec<String> {
    let mut times = Vec::new();
    for (index, name) in names.iter().enumerate() {
        times.push(project.env.now().to_string());
        project.env.publish_message(&project.build_event(name, &index.to_string()), None);
        sleep(SECOND).await;
    }
    project.env.wait_until_idle().await;
    times
}

/// Runs a replay with `body` to completion, and returns the titles of the events that the receiver got.
async fn run_replay(project: &Project, webhook: &str, body: Value) -> Vec<String> {
    let initial_request_count = project.env.list_requests().len();
    project.call_api_ok(&format!("POST {webhook}/replay"), body).await;
    project.env.wait_until_idle().await;
    let title = |body: &str| body.parse::<Value>().unwrap()["task"]["title"].as_str().unwrap().to_owned();
    project.env.list_requests()[initial_request_count..].iter().map(|request| title(&request.body)).collect()
}

#[tokio::test(start_paused = true)]
async fn replay_sends_each_event_once_oldest_first_ignoring_filters() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    deliver_events(&project, &["task.created"; 3]).await;
    let oldest = project.list_deliveries(&webhook, "").await[2]["id"].as_str().unwrap().to_owned();
    project.call_api_ok(&format!("POST {webhook}/deliveries/{oldest}/redeliver"), json!(null)).await;
    project.call_api_ok(&format!("POST {webhook}/test"), json!({"event": "task.created"})).await;
    project.call_api_ok(&format!("PUT {webhook}"), json!({"events": ["sprint.*"]})).await;
    project.env.wait_until_idle().await;
    for _ in 0..2 {
        assert_eq!(run_replay(&project, &webhook, json!({"since": EARLY_TIMESTAMP})).await, ["0", "1", "2"]);
    }
}

#[tokio::test(start_paused = true)]
async fn replay_and_count_respect_time_range_and_event_names() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let times =
        deliver_events(&project, &["task.created", "task.created", "task.deleted", "task.created", "task.created"])
            .await;
    let (since, until) = (&times[1], &times[4]);
    let count =
        project.get_json(&format!("{webhook}/replay?since={since}&until={until}&events=task.created,sprint.*")).await;
    assert_eq!(count, json!({"count": 2, "count_is_exact": true}));
    let body = json!({"since": since, "until": until, "events": ["task.created"]});
    assert_eq!(run_replay(&project, &webhook, body).await, ["1", "3"]);

    let run = &project.get_json(&format!("{webhook}/recovery")).await["run"];
    let expected = [&json!("replay"), &json!("finished"), &json!(2), &json!(["task.created"])];
    assert_eq!([&run["kind"], &run["state"], &run["queued"], &run["events"]], expected);
    assert!(run_replay(&project, &webhook, json!({"since": "9999-12-31T23:59:59-12:00"})).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn invalid_replay_request_reports_field() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    for (body, field) in [
        (json!(null), "since"),
        (json!({"since": "yesterday"}), "since"),
        (json!({"since": EARLY_TIMESTAMP, "until": "2019-01-01T00:00:00Z"}), "until"),
        (json!({"since": EARLY_TIMESTAMP, "events": []}), "events"),
        (json!({"since": EARLY_TIMESTAMP, "events": ["task.typo"]}), "events"),
    ] {
        assert_eq!(
            project.call_api(&format!("POST {webhook}/replay"), body).await.parse_json()["errors"][0]["field"],
            field
        );
    }
    for query in ["", "since=yesterday", "since=2020-01-01T00:00:00Z&events=task.typo"] {
        assert_eq!(
            get_rejection(&project, &format!("GET {webhook}/replay?{query}"), json!(null)).await,
            "400 malformed_query"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn bulk_redelivery_is_exclusive_and_can_be_stopped() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let [recover, replay] = ["recover", "replay"].map(|action| format!("POST {webhook}/{action}"));
    let stop = format!("DELETE {webhook}/recovery");
    let replay_all_body = || json!({"since": EARLY_TIMESTAMP});
    project.call_api_ok(&stop, json!(null)).await;
    deliver_events(&project, &["task.created"; 20]).await;
    project.call_api_ok(&format!("PUT {webhook}"), json!({"rate_limit_per_minute": 6})).await;

    assert_eq!(project.call_api_ok(&replay, replay_all_body()).await["waiting"], 20);
    sleep(MINUTE).await;
    for route in [&recover, &replay] {
        assert_eq!(get_rejection(&project, route, replay_all_body()).await, "409 run_in_progress");
    }
    project.call_api_ok(&stop, json!(null)).await;
    project.env.wait_until_idle().await;
    let run = &project.get_json(&format!("{webhook}/recovery")).await["run"];
    assert_eq!((&run["state"], &run["queued"]), (&json!("stopped"), &json!(project.env.list_requests().len() - 20)));
    assert!(project.env.list_requests().len() < 30);

    project.call_api_ok(&recover, json!(null)).await;
    assert_eq!(get_rejection(&project, &replay, replay_all_body()).await, "409 run_in_progress");
    set_webhook_active(&project, &webhook, false).await;
    assert_eq!(get_rejection(&project, &replay, replay_all_body()).await, "409 webhook_inactive");
}
