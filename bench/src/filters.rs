//! Measures `ingest` on one batch of maximum-size events, against the largest filters that the API accepts.

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::generator::EventGenerator;
use crate::harness::{Harness, RECOMMENDED};
use crate::usage::Unit;

const WEBHOOK_COUNT: usize = 50;
const BATCH_SIZE: usize = 10;
const MAX_EVENT_BYTES: usize = 256 * 1024;
/// Twenty lists of this many one-digit values fill a request's 64 KiB.
const VALUES_PER_LIST: usize = 1_600;
const FIELDS: [&str; 10] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];

#[derive(Serialize)]
pub struct WorstFilters {
    pub projects: usize,
    /// Whether the events match the filters, so that 500 maximum-size jobs are also queued.
    pub delivers: bool,
    pub cpu_s: f64,
    pub peak_rss_mb: f64,
}

pub async fn measure_worst_filters() -> Result<Vec<WorstFilters>> {
    let mut measurements = Vec::new();
    for (projects, delivers) in [(1, false), (1, true), (10, false), (10, true)] {
        measurements.push(measure_batch(projects, delivers).await?);
    }
    Ok(measurements)
}

async fn measure_batch(projects: usize, delivers: bool) -> Result<WorstFilters> {
    let mut harness = Harness::start(RECOMMENDED).await?;
    let ids: Vec<_> = (0..projects).map(|_| Uuid::new_v4()).collect();
    // Every path of both filters has a listed value somewhere in the payload, so evaluating either needs a full
    // traversal.
    let exclude = build_filter(if delivers { 1 } else { 0 });
    for project in ids.repeat(WEBHOOK_COUNT) {
        harness.add_webhook(project, json!({ "filter": build_filter(0), "exclude": exclude })).await?;
    }
    let batch: Vec<_> = ids.iter().cycle().take(BATCH_SIZE).map(|project| build_largest_event(*project)).collect();
    let initial_usage = harness.read_usage()?;
    harness.publish_batch(&batch).await?;
    let used = harness.read_usage()?.average_since(&initial_usage, 1);
    ensure!(
        (used[Unit::DeliveriesQueueRequests] > 0.0) == delivers,
        "the filter result does not match delivers = {delivers}"
    );
    Ok(WorstFilters {
        projects,
        delivers,
        cpu_s: used[Unit::CpuMs] / 1000.0,
        peak_rss_mb: harness.ingest.read_peak_rss_mb()?,
    })
}

fn build_filter(value: u8) -> Value {
    FIELDS.iter().map(|field| (format!("items.{field}"), json!(vec![value; VALUES_PER_LIST]))).collect()
}

/// Builds an event with as many distinct array elements as fit. Only the last element has all of `FIELDS`, each set to
/// 0.
fn build_largest_event(project: Uuid) -> String {
    let mut event: Value = EventGenerator::default().generate_event(project).parse().expect("an event is JSON");
    let mut items = Vec::new();
    let mut bytes = event.to_string().len() + 100;
    while bytes < MAX_EVENT_BYTES - 20 {
        let item = json!({ "a": items.len() + 1 });
        bytes += item.to_string().len() + 1;
        items.push(item);
    }
    items.push(FIELDS.iter().map(|field| (*field, 0)).collect());
    event["items"] = items.into();
    event.to_string()
}
