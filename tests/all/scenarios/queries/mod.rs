//! Read-only queries about events and deliveries: search, preview and health.

mod health;
mod pages;
mod prefixes;
mod preview;
mod search;

use serde_json::Value;
use taskhook_rules::delivery::{Delivery, Progress};
use taskhook_rules::event::EventName;
use taskhook_rules::ids::{DeliveryId, EventId, ProjectId};
use taskhook_rules::request::attempt::{Attempt, Outcome};
use taskhook_rules::time::{SECOND, Time};
use taskhook_services::store::{DeliveryRecord, RecordPayload};
use taskhook_tests::environment::Project;
use tokio::time::sleep;

/// Returns every page of `list`, a path that ends in a query string.
async fn fetch_pages(project: &Project, list: &str) -> Vec<Value> {
    let mut pages = vec![project.get_json(list).await];
    while let Some(cursor) = pages.last().unwrap()["next_cursor"].as_str() {
        pages.push(project.get_json(&format!("{list}&cursor={cursor}")).await);
    }
    pages
}

async fn fetch_all_items(project: &Project, list: &str) -> Vec<Value> {
    fetch_pages(project, list).await.iter().flat_map(|page| page["items"].as_array().unwrap().clone()).collect()
}

fn parse_time(value: &Value) -> Time {
    Time::parse(value.as_str().unwrap()).unwrap()
}

/// Inserts `count` records of deliveries that succeeded on the first attempt, which is much faster than sending them.
/// Their titles are `#0#`, `#1#` and so on, and the first is created at `start`.
async fn seed_successful_deliveries(project: &Project, webhook: &str, start: Time, count: u32) {
    let webhook = webhook.strip_prefix("/webhooks/").unwrap().parse().unwrap();
    let build_record = |number: u32| {
        let created_at = start + SECOND / 10 * number;
        let event = EventId::from_message_id(ProjectId(project.id), &created_at.to_string());
        let id = DeliveryId::from_event(created_at, event, webhook);
        let mut delivery = Delivery::new(id, EventName::parse("task.created").unwrap(), event);
        delivery.progress = Progress::Succeeded;
        delivery.attempts.push(Attempt::new(created_at, SECOND / 50, Outcome::Response(200, String::new())));
        DeliveryRecord {
            webhook,
            delivery,
            payload: RecordPayload::Inline(project.build_event("task.created", &format!("#{number}#")).into()),
        }
    };
    let functions = project.env.get_functions();
    // Writes in chunks to stay within the partition's write capacity per second.
    for numbers in Vec::from_iter(0..count).chunks(500) {
        let records = numbers.iter().map(|number| (build_record(*number), ())).collect();
        let deadline = tokio::time::Instant::now() + 60 * SECOND;
        let insertion = functions.ingest.services.store.deliveries.insert_records(records, deadline).await;
        assert!(insertion.unwritten.is_empty());
        sleep(SECOND).await;
    }
}

/// Returns the AWS operations that the API calls to serve `GET path`.
async fn capture_aws_calls(project: &Project, path: &str) -> Vec<&'static str> {
    let journal = &project.env.infra.journal;
    journal.lock().unwrap().calls.clear();
    project.get_json(path).await;
    journal.lock().unwrap().calls.clone()
}
