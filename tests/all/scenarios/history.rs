use serde_json::json;
use taskhook_rules::time::{DAY, SECOND};
use tokio::time::sleep;

use super::{HOST, collect_field, set_up_deactivated_webhook, set_up_webhook};

#[tokio::test(start_paused = true)]
async fn history_expires_after_90_days_despite_ttl_lag() {
    let (project, webhook) = set_up_deactivated_webhook(json!({"is_active": true})).await;
    project.env.infra.table.set_ttl_lag(5 * DAY);
    let delivery =
        format!("{webhook}/deliveries/{}", project.list_deliveries(&webhook, "").await[0]["id"].as_str().unwrap());
    let expiry = project.env.list_requests()[0].at + 90 * DAY;

    for (time, expected_count, status) in [(expiry - SECOND, 1, 200), (expiry, 0, 404)] {
        sleep(time.duration_since(project.env.now())).await;
        assert_eq!(project.list_deliveries(&webhook, "").await.len(), expected_count);
        assert_eq!(project.list_deliveries(&webhook, "status=failed").await.len(), expected_count);
        assert_eq!(project.get_json(&format!("{webhook}/recovery")).await["waiting"], expected_count);
        assert_eq!(project.call_api(&format!("GET {delivery}"), json!(null)).await.status, status);
    }
    assert!(project.env.infra.table.list_keys().iter().any(|key| key.partition.starts_with("D#")));
}

#[tokio::test(start_paused = true)]
async fn filtered_pagination_returns_each_record_once_newest_first() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    project
        .env
        .set_responder(HOST, Box::new(|request| Some((if request.body.contains("bad") { 500 } else { 200 }, None))));
    for n in 0..24 {
        let name = if n % 3 == 0 { "task.deleted" } else { "task.created" };
        project.env.publish_message(&project.build_event(name, if n % 2 == 0 { "bad" } else { "good" }), None);
        sleep(SECOND / 2).await;
    }
    let all = project.list_deliveries(&webhook, "limit=100").await;
    assert!(all.len() == 24 && all.windows(2).all(|pair| pair[0]["id"].as_str() > pair[1]["id"].as_str()));
    for (status, event) in
        [("", ""), ("pending", ""), ("succeeded", ""), ("", "task.deleted"), ("pending", "task.deleted")]
    {
        let mut expected = all.clone();
        expected.retain(|record| {
            (status.is_empty() || record["status"] == status) && (event.is_empty() || record["event"] == event)
        });
        for limit in [1, 5, 12] {
            let found =
                project.list_deliveries(&webhook, &format!("status={status}&event={event}&limit={limit}")).await;
            assert_eq!(collect_field(&found, "id"), collect_field(&expected, "id"), "{status} {event} {limit}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn pages_of_largest_events_fit_lambda_response_limit() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    (0..20).for_each(|_| project.publish_event(&"\"".repeat(130_000)));
    project.env.wait_until_idle().await;
    let page = project.call_api(&format!("GET {webhook}/deliveries?limit=100"), json!(null)).await;
    assert!(json!(page.text).to_string().len() < 5_000_000);
    assert_eq!(project.list_deliveries(&webhook, "limit=100").await.len(), 20);
}

#[tokio::test(start_paused = true)]
async fn invalid_query_or_foreign_cursor_returns_400() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let other = project.create_webhook(HOST, json!({})).await;
    (0..2).for_each(|_| project.publish_event("one"));
    project.env.wait_until_idle().await;
    let foreign = format!(
        "cursor={}",
        project.get_json(&format!("{other}/deliveries?limit=1")).await["next_cursor"].as_str().unwrap()
    );
    for query in ["limit=0", "limit=101", "limit=x", "limit=1&limit=2", "status=done", "event=task.*", &foreign] {
        assert_eq!(
            project.call_api(&format!("GET {webhook}/deliveries?{query}"), json!(null)).await.status,
            400,
            "{query}"
        );
    }
}
