use serde_json::{Value, json};
use taskhook_rules::ids::ProjectId;
use taskhook_rules::time::{MINUTE, SECOND};
use taskhook_tests::environment::{Project, ReceivedRequest};
use tokio::time::sleep;

use super::{HOST, set_up_deactivated_webhook, set_webhook_active};

/// Returns a reactivated webhook that has missed the event "fatal" and then `count` numbered events. Its receiver
/// responds with 200 again.
async fn set_up_webhook_after_outage(count: usize, fields: Value) -> (Project, String) {
    let (project, webhook) = set_up_deactivated_webhook(fields).await;
    for n in 0..count {
        project.publish_event(&n.to_string());
        sleep(SECOND / 100).await;
    }
    project.env.wait_until_idle().await;
    project.env.set_response_status(HOST, 200);
    set_webhook_active(&project, &webhook, true).await;
    (project, webhook)
}

fn list_successful_requests(project: &Project) -> Vec<ReceivedRequest> {
    project.env.list_requests().into_iter().filter(|request| request.succeeded).collect()
}

fn collect_titles(requests: &[ReceivedRequest]) -> Vec<String> {
    requests
        .iter()
        .map(|request| serde_json::from_str::<Value>(&request.body).unwrap()["task"]["title"].as_str().unwrap().into())
        .collect()
}

fn build_expected_titles(count: usize) -> Vec<String> {
    std::iter::once("fatal".into()).chain((0..count).map(|n| n.to_string())).collect()
}

async fn assert_recovers_oldest_first_at_ten_per_second(count: usize) {
    let (project, webhook) = set_up_webhook_after_outage(count, json!({})).await;
    let begun = project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
    assert_eq!((&begun["waiting"], &begun["waiting_is_exact"]), (&json!(1000), &json!(false)));
    project.env.wait_until_idle().await;

    let requests = list_successful_requests(&project);
    assert!(collect_titles(&requests) == build_expected_titles(count));
    assert!(requests.windows(108).all(|window| window[107].at.duration_since(window[0].at) >= 10 * SECOND));
    assert!(requests[count].at.duration_since(requests[0].at).as_secs() <= count as u64 / 9);
    let ended = project.get_json(&format!("{webhook}/recovery")).await;
    assert_eq!(
        [&ended["waiting"], &ended["run"]["state"], &ended["run"]["queued"]],
        [&json!(0), &json!("finished"), &json!(count + 1)]
    );
}

#[tokio::test(start_paused = true)]
async fn recovers_more_deliveries_than_count_limit() {
    assert_recovers_oldest_first_at_ten_per_second(1200).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes minutes; `make test-large-recovery` runs it"]
async fn recovers_100_000_deliveries() {
    assert_recovers_oldest_first_at_ten_per_second(100_000).await;
}

#[tokio::test(start_paused = true)]
async fn recovery_stops_on_deactivation_and_later_call_resumes() {
    let (project, webhook) = set_up_webhook_after_outage(20, json!({"rate_limit_per_minute": 6})).await;
    project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
    sleep(MINUTE).await;
    set_webhook_active(&project, &webhook, false).await;
    set_webhook_active(&project, &webhook, true).await;
    project.env.wait_until_idle().await;
    let stopped = project.get_json(&format!("{webhook}/recovery")).await;
    assert_eq!(
        (list_successful_requests(&project).len(), &stopped["waiting"], &stopped["run"]["state"]),
        (6, &json!(15), &json!("stopped"))
    );

    project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
    project.env.wait_until_idle().await;
    assert_eq!(collect_titles(&list_successful_requests(&project)), build_expected_titles(20));
}

#[tokio::test(start_paused = true)]
async fn since_limits_recovery_and_second_call_cannot_narrow_range() {
    let (project, webhook) = set_up_webhook_after_outage(4, json!({})).await;
    let history = project.list_deliveries(&webhook, "").await;
    let recover_since = async |index: usize| {
        project.call_api_ok(&format!("POST {webhook}/recover"), json!({"since": history[index]["created_at"]})).await
    };
    recover_since(1).await;
    recover_since(0).await;
    project.env.wait_until_idle().await;
    assert_eq!(collect_titles(&list_successful_requests(&project)), ["2", "3"]);
}

#[tokio::test(start_paused = true)]
async fn recovery_excludes_tests_and_already_redelivered_events() {
    let (project, webhook) = set_up_webhook_after_outage(1, json!({})).await;
    let held = project.list_deliveries(&webhook, "status=held").await[0]["id"].as_str().unwrap().to_owned();
    project.call_api_ok(&format!("POST {webhook}/deliveries/{held}/redeliver"), json!(null)).await;
    project.env.wait_until_idle().await;
    project.env.set_response_status(HOST, 500);
    project.call_api_ok(&format!("POST {webhook}/test"), json!(null)).await;
    project.env.wait_until_idle().await;

    project.env.set_response_status(HOST, 200);
    assert_eq!(project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await["waiting"], 1);
    project.env.wait_until_idle().await;
    assert_eq!(collect_titles(&list_successful_requests(&project)), ["0", "fatal"]);
}

#[tokio::test(start_paused = true)]
async fn recovers_failed_redelivery_with_unlinked_release_2_source() {
    let (project, webhook) = set_up_webhook_after_outage(0, json!({})).await;
    let env = &project.env;
    env.set_response_status(HOST, 500);
    project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
    env.wait_until_idle().await;

    let functions = env.get_functions();
    let store = &functions.dispatcher.services.store;
    let id = webhook["/webhooks/".len()..].parse().unwrap();
    let key = store.webhooks.get(ProjectId(project.id).into(), id).await.unwrap().unwrap().key;
    let source = store.deliveries.get_record(key, env.list_requests()[0].get_delivery_id()).await.unwrap().unwrap();
    store.deliveries.update_record(source, |delivery| delivery.redelivered_as = None).await.unwrap();

    env.set_response_status(HOST, 200);
    set_webhook_active(&project, &webhook, true).await;
    project.call_api_ok(&format!("POST {webhook}/recover"), json!(null)).await;
    env.wait_until_idle().await;
    assert_eq!(collect_titles(&list_successful_requests(&project)), ["fatal"]);
}

#[tokio::test(start_paused = true)]
async fn recovery_count_respects_since_parameter() {
    let (project, webhook) = set_up_webhook_after_outage(3, json!({})).await;
    let held = project.get_json(&format!("{webhook}/deliveries?status=held")).await;
    let since = held["items"][1]["created_at"].as_str().unwrap();
    assert_eq!(project.get_json(&format!("{webhook}/recovery")).await["waiting"], 4);
    assert_eq!(project.get_json(&format!("{webhook}/recovery?since={since}")).await["waiting"], 2);
    assert_eq!(project.call_api_ok(&format!("POST {webhook}/recover"), json!({"since": since})).await["waiting"], 2);
}
