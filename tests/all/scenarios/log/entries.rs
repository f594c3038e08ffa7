use serde_json::json;
use taskhook_rules::time::{DAY, HOUR, MINUTE, SECOND};
use tokio::time::sleep;

use super::*;

#[tokio::test(start_paused = true)]
async fn log_entry_records_each_webhook_decision_at_ingest_time() {
    let (project, subscribed) = set_up_webhook(200, json!({})).await;
    let mut expected = vec![(subscribed.clone(), json!(null))];
    for (fields, reason) in [
        (json!({"events": ["sprint.*"]}), "not_subscribed"),
        (json!({"filter": {"task.title": ["other"]}}), "filter"),
        (json!({"exclude": {"task.title": ["見積書"]}}), "exclude"),
        (json!({"is_active": false}), "inactive"),
    ] {
        sleep(SECOND).await;
        expected.push((project.create_webhook(HOST, fields).await, json!(reason)));
    }
    let replaced = project.create_webhook(HOST, json!({})).await;
    project.publish_event("見積書");
    project.env.wait_until_idle().await;
    for (webhook, _) in &expected {
        let match_all_fields = json!({"events": ["*"], "filter": null, "exclude": null, "is_active": true});
        project.call_api_ok(&format!("PUT {webhook}"), match_all_fields).await;
    }
    project.call_api_ok(&format!("DELETE {replaced}"), json!(null)).await;
    project.create_webhook(HOST, json!({})).await;
    project.env.wait_until_idle().await;

    let [entry] = &list_events(&project, "").await[..] else { panic!("one event was sent") };
    let delivery = &project.list_deliveries(&subscribed, "").await[0];
    let decision = |(webhook, reason): &(String, Value)| {
        let delivery_id = reason.is_null().then_some(&delivery["id"]);
        json!({"webhook_id": extract_webhook_id(webhook), "reason": reason, "delivery_id": delivery_id})
    };
    assert_eq!(entry["webhooks"], expected.iter().map(decision).collect::<Value>());
    assert_eq!((&entry["payload"], &entry["queued_at"]), (&delivery["payload"], &delivery["created_at"]));
    let path = get_newest_event_path(&project).await;
    assert_eq!(project.get_json(&path).await, *entry);
    assert_eq!(
        get_rejection(&project.env.create_project(), &format!("GET {path}"), json!(null)).await,
        "404 not_found"
    );
    assert!(!dump_table(&project).contains(extract_webhook_id(&replaced)));
}

#[tokio::test(start_paused = true)]
async fn backlogged_event_is_listed_and_searchable_by_any_id() {
    let (project, webhook) = set_up_webhook(500, json!({})).await;
    project.env.stall_jobs(MINUTE);
    project.publish_event("wanted");
    sleep(SECOND).await;
    project.publish_event("other");
    sleep(SECOND).await;
    let queued = list_events(&project, "q=wanted&include=deliveries").await.remove(0);
    assert_eq!(queued["deliveries"], json!([]));
    for id in [&queued["id"], &queued["event_id"], &queued["webhooks"][0]["delivery_id"]] {
        assert_eq!(collect_titles(&list_events(&project, &format!("q={}", expect_str(id))).await), ["wanted"]);
    }

    sleep(MINUTE).await;
    let get_logged_delivery =
        async || list_events(&project, "q=wanted&include=deliveries").await[0]["deliveries"][0].clone();
    assert_eq!(get_logged_delivery().await["waiting_for"], "retry");
    project.env.set_response_status(HOST, 200);
    let first = format!("{webhook}/deliveries/{}", expect_str(&queued["webhooks"][0]["delivery_id"]));
    let redelivery = post_action(&project, &first, "redeliver").await;
    sleep(SECOND).await;
    assert_eq!(
        (&get_logged_delivery().await["id"], &get_logged_delivery().await["status"]),
        (&redelivery["id"], &json!("succeeded"))
    );
    assert_eq!(
        collect_titles(&list_events(&project, &format!("q={}", expect_str(&redelivery["id"]))).await),
        ["wanted"]
    );
}

#[tokio::test(start_paused = true)]
async fn log_pagination_returns_each_event_once_and_accepts_search_parameters() {
    let (project, _) = set_up_webhook(200, json!({"events": ["sprint.*"]})).await;
    let mut times = Vec::new();
    for number in 0..7 {
        times.push(project.env.now());
        let name = if number == 3 { "task.deleted" } else { "task.created" };
        project.env.publish_message(&project.build_event(name, &format!("Ｎｏ{number}")), None);
        sleep(SECOND).await;
    }
    let numbers = async |query: &str| collect_titles(&list_events(&project, query).await).concat().replace("Ｎｏ", "");
    assert_eq!(numbers("limit=2").await, "6543210");
    assert_eq!(numbers(&format!("limit=1&since={}&until={}", times[2], times[5])).await, "432");
    assert_eq!(numbers("event=task.deleted").await, "3");
    assert_eq!(numbers("q=created+no5").await, "5");

    let cursor = project.get_json("/events?limit=1").await["next_cursor"].take();
    let elsewhere = format!("GET /deliveries?cursor={}", expect_str(&cursor));
    assert_eq!(get_rejection(&project, &elsewhere, json!(null)).await, "400 malformed_cursor");
    assert_eq!(get_rejection(&project, "GET /events?include=all", json!(null)).await, "400 malformed_query");
}

#[tokio::test(start_paused = true)]
async fn page_of_largest_events_fits_response_limit() {
    let (project, _) = set_up_webhook(200, json!({"events": ["sprint.*"]})).await;
    (0..30).for_each(|_| project.publish_event(&"\"".repeat(130_000)));
    project.env.wait_until_idle().await;
    assert!(project.call_api("GET /events?limit=100", json!(null)).await.text.len() < 3_000_000);
    assert_eq!(list_events(&project, "limit=100").await.len(), 30);
}

#[tokio::test(start_paused = true)]
async fn log_entry_survives_webhook_until_expiry_or_project_deletion() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    project.env.infra.table.set_ttl_lag(2 * DAY);
    project.publish_event("older");
    sleep(DAY).await;
    let older = format!("GET {}", get_newest_event_path(&project).await);
    project.publish_event("newer");
    sleep(SECOND).await;
    project.call_api_ok(&format!("DELETE {webhook}"), json!(null)).await;
    sleep(29 * DAY - HOUR).await;
    assert_eq!(collect_titles(&list_events(&project, "").await), ["newer", "older"]);
    sleep(HOUR).await;
    assert_eq!(collect_titles(&list_events(&project, "").await), ["newer"]);
    assert_eq!(get_rejection(&project, &older, json!(null)).await, "404 not_found");

    project.env.publish_message(&project.build_event("project.deleted", ""), None);
    project.env.wait_until_idle().await;
    assert!(!dump_table(&project).contains("newer"));
}
