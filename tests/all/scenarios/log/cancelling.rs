use serde_json::json;
use taskhook_rules::time::{MINUTE, SECOND};
use taskhook_tests::environment::START;
use tokio::time::sleep;

use super::*;

#[tokio::test(start_paused = true)]
async fn cancelled_delivery_is_sent_only_by_manual_redelivery() {
    let (project, webhook) = set_up_webhook(500, json!({})).await;
    project.publish_event("bad deploy");
    sleep(SECOND).await;
    let delivery = get_newest_delivery_path(&project, &webhook).await;
    let cancelled = post_action(&project, &delivery, "cancel").await;
    assert_eq!((&cancelled["status"], &cancelled["next_attempt_at"]), (&json!("failed"), &json!(null)));
    assert!(cancelled["cancelled_at"].is_string());
    project.env.wait_until_idle().await;
    assert_eq!(post_action(&project, &delivery, "cancel").await, cancelled);
    assert_eq!(list_audit_actions(&project).await, ["cancelled", "created"]);
    assert_eq!(project.list_deliveries(&webhook, "status=failed").await, [cancelled]);
    assert_eq!(project.get_json(&format!("{webhook}/health")).await["totals"]["failed"], 0);

    project.env.set_response_status(HOST, 200);
    for (action, body) in [("recover", json!(null)), ("replay", json!({"since": START.to_string()}))] {
        assert_eq!(project.call_api_ok(&format!("POST {webhook}/{action}"), body).await["waiting"], 0);
        project.env.wait_until_idle().await;
    }
    assert_eq!(project.env.list_requests().len(), 1);

    post_action(&project, &delivery, "redeliver").await;
    project.env.wait_until_idle().await;
    let success = format!("POST {}/cancel", get_newest_delivery_path(&project, &webhook).await);
    assert_eq!(get_rejection(&project, &success, json!(null)).await, "409 already_delivered");
}

#[tokio::test(start_paused = true)]
async fn queued_delivery_can_be_cancelled_by_logged_id() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    sleep(SECOND).await;
    let other = project.create_webhook("other.test", json!({})).await;
    project.env.stall_jobs(MINUTE);
    project.publish_event(&"長い".repeat(3000));
    sleep(SECOND).await;
    let id = list_events(&project, "").await[0]["webhooks"][0]["delivery_id"].take();
    let elsewhere = format!("POST {other}/deliveries/{}/cancel", expect_str(&id));
    assert_eq!(get_rejection(&project, &elsewhere, json!(null)).await, "404 not_found");

    let cancelled = post_action(&project, &format!("{webhook}/deliveries/{}", expect_str(&id)), "cancel").await;
    project.env.wait_until_idle().await;
    assert_eq!([HOST, "other.test"].map(|host| project.env.list_requests_to(host).len()), [0, 1]);
    assert_eq!(project.list_deliveries(&webhook, "").await, [cancelled]);
}

#[tokio::test(start_paused = true)]
async fn in_flight_request_overrides_cancellation_only_on_success() {
    for (response_status, status, is_cancelled) in [(200, "succeeded", false), (500, "failed", true)] {
        let (project, webhook) = set_up_webhook(response_status, json!({})).await;
        project.env.set_response_latency(HOST, 10 * SECOND);
        project.publish_event("out");
        sleep(2 * SECOND).await;
        let id = list_events(&project, "").await[0]["webhooks"][0]["delivery_id"].take();
        let delivery = format!("{webhook}/deliveries/{}", expect_str(&id));
        post_action(&project, &delivery, "cancel").await;
        project.env.wait_until_idle().await;
        let ended = project.get_json(&delivery).await;
        assert_eq!((expect_str(&ended["status"]), ended["cancelled_at"].is_string()), (status, is_cancelled));
        assert_eq!(project.env.list_requests().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn cancellation_dequeues_delivery_awaiting_permit_or_pull() {
    let (project, limited) = set_up_webhook(200, json!({"rate_limit_per_minute": 1})).await;
    let pulling = project.call_api_ok("POST /webhooks", json!({"mode": "pull", "events": ["*"]})).await;
    let pulled = format!("/webhooks/{}", expect_str(&pulling["id"]));
    for title in ["first", "second"] {
        project.publish_event(title);
        sleep(SECOND).await;
    }
    for webhook in [&limited, &pulled] {
        post_action(&project, &get_newest_delivery_path(&project, webhook).await, "cancel").await;
    }
    project.publish_event("third");
    project.env.wait_until_idle().await;

    let is_kept = |body: &str| !body.contains("second");
    assert_eq!(project.env.list_requests().iter().map(|request| is_kept(&request.body)).collect::<Vec<_>>(), [true; 2]);
    let puller = project.with_header("authorization", &format!("Bearer {}", expect_str(&pulling["secret"])));
    let items = puller
        .call_api_ok(&format!("POST /pull/{}/{}", project.id, extract_webhook_id(&pulled)), json!(null))
        .await["items"]
        .take();
    assert_eq!(
        items.as_array().unwrap().iter().map(|item| is_kept(expect_str(&item["body"]))).collect::<Vec<_>>(),
        [true; 2]
    );
}

#[tokio::test(start_paused = true)]
async fn cancelling_exhausted_delivery_prevents_pending_deactivation() {
    let (project, webhook) = set_up_webhook(500, json!({})).await;
    project.env.set_job_lag(MINUTE);
    project.publish_event("poison");
    while project.env.list_requests().len() < 5 {
        sleep(10 * SECOND).await;
    }
    sleep(SECOND).await;
    post_action(&project, &get_newest_delivery_path(&project, &webhook).await, "cancel").await;
    project.env.wait_until_idle().await;
    assert_eq!(project.get_json(&webhook).await["is_active"], true);
}
