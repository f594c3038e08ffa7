//! Pagination of search: the work limit of one page, and continuity between pages.

use serde_json::json;
use taskhook_rules::time::{DAY, SECOND};
use taskhook_services::ports::{Expect, Item, Table};
use taskhook_tests::environment::TestEnvironment;
use tokio::time::{Instant, sleep};

use super::{capture_aws_calls, fetch_all_items, fetch_pages, parse_time, seed_successful_deliveries};
use crate::scenarios::{HOST, collect_field, set_up_webhook};

#[tokio::test(start_paused = true)]
async fn project_pagination_returns_each_delivery_once_newest_first() {
    let project = TestEnvironment::without_faults().create_project();
    project
        .env
        .set_responder(HOST, Box::new(|request| Some((if request.body.contains("bad") { 500 } else { 200 }, None))));
    let mut webhooks = Vec::new();
    for events in ["task.*", "task.*", "task.deleted", "sprint.*"] {
        webhooks.push(project.create_webhook(HOST, json!({"events": [events]})).await);
    }
    for number in 0..30 {
        let name = if number % 7 == 0 { "task.deleted" } else { "task.created" };
        project.env.publish_message(&project.build_event(name, if number % 3 == 0 { "bad" } else { "good" }), None);
        // Several events share each millisecond.
        sleep(SECOND * u32::from(number % 4 == 1)).await;
    }
    sleep(SECOND).await;

    for query in ["q=", "status=pending", "status=succeeded", "q=BAD", "q=good&event=task.deleted"] {
        let mut expected = Vec::new();
        for webhook in &webhooks {
            expected.extend(project.list_deliveries(webhook, query).await);
        }
        expected.sort_by(|a, b| b["id"].as_str().cmp(&a["id"].as_str()));
        assert!(expected.len() >= 9, "{query}");
        for limit in [1, 7, 100] {
            let found = fetch_all_items(&project, &format!("/deliveries?{query}&limit={limit}")).await;
            assert_eq!(collect_field(&found, "id"), collect_field(&expected, "id"), "{query} {limit}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn long_search_returns_empty_pages_with_searched_to() {
    let (project, busy) = set_up_webhook(200, json!({})).await;
    let quiet = project.create_webhook(HOST, json!({})).await;
    let start = project.env.now() - DAY;
    seed_successful_deliveries(&project, &busy, start, 6000).await;
    seed_successful_deliveries(&project, &quiet, start, 300).await;

    let pages = fetch_pages(&project, "/deliveries?q=%230%23").await;
    let counts: Vec<_> = pages.iter().map(|page| page["items"].as_array().unwrap().len()).collect();
    assert_eq!(counts, [0, 0, 2]);
    let reached: Vec<_> = pages.iter().map(|page| parse_time(&page["searched_to"])).collect();
    assert!(start + SECOND * 600 > reached[0] && reached[0] > reached[1], "{reached:?}");
    assert!(reached[1] > start && start > reached[2], "{reached:?}");
    assert_eq!(fetch_all_items(&project, "/deliveries?q=00%23&limit=100").await.len(), 59 + 2);
}

#[tokio::test(start_paused = true)]
async fn page_returns_within_two_seconds_despite_table_latency() {
    let project = TestEnvironment::without_faults().create_project();
    let start = project.env.now() - DAY;
    for count in [1500].into_iter().chain([30; 49]) {
        seed_successful_deliveries(&project, &project.create_webhook(HOST, json!({})).await, start, count).await;
    }
    project.env.infra.faults.lock().unwrap().max_latency = SECOND / 10;

    let began = Instant::now();
    let first = project.get_json("/deliveries?q=nothing").await;
    assert!(began.elapsed() < 2 * SECOND && first["next_cursor"].is_string(), "{:?}", began.elapsed());
    assert_eq!(fetch_all_items(&project, "/deliveries?q=%230%23&limit=100").await.len(), 50);
}

#[tokio::test(start_paused = true)]
async fn unfiltered_page_costs_one_query() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    seed_successful_deliveries(&project, &webhook, project.env.now() - DAY, 300).await;
    assert_eq!(capture_aws_calls(&project, &format!("{webhook}/deliveries")).await, ["get", "query"]);
}

#[tokio::test(start_paused = true)]
async fn large_payloads_are_searched_in_pages_once_per_event() {
    let project = TestEnvironment::without_faults().create_project();
    for _ in 0..3 {
        project.create_webhook(HOST, json!({})).await;
    }
    for number in 0..80 {
        project.publish_event(&format!("#{number}# {}", "x".repeat(250_000)));
        sleep(SECOND).await;
    }
    let oldest = fetch_pages(&project, "/deliveries?q=%230%23").await;
    assert_eq!(Vec::from_iter(oldest.iter().map(|page| page["items"].as_array().unwrap().len())), [0, 3]);

    let full = project.call_api("GET /deliveries?q=xxx&limit=100", json!(null)).await;
    assert!((1_000_000..5_000_000).contains(&json!(full.text).to_string().len()));
}

#[tokio::test(start_paused = true)]
async fn search_omits_only_corrupt_record_or_payload() {
    let project = TestEnvironment::without_faults().create_project();
    for _ in 0..3 {
        project.create_webhook(HOST, json!({})).await;
    }
    project.publish_event(&format!("wanted {}", "x".repeat(5000)));
    project.env.wait_until_idle().await;
    let all = fetch_all_items(&project, "/deliveries?").await;

    let table = &project.env.infra.table;
    let id = |index: usize| all[index]["id"].as_str().unwrap();
    for item in table.list_items() {
        if item.key.sort == format!("payload#{}", id(0)) || item.key.sort == id(2) {
            let expect = Expect::Revision(item.revision);
            table.put_item(Item { packed: Some(vec![0]), revision: 1, ..item }, expect).await.unwrap();
        }
    }
    for list in ["/deliveries?limit=1", "/deliveries?q=wanted"] {
        assert_eq!(collect_field(&fetch_all_items(&project, list).await, "id"), json!([id(1)]), "{list}");
    }
}
