//! Measures the read units for the first page of a webhook's history, as the history grows.

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;
use uuid::Uuid;

use crate::harness::{Harness, RECOMMENDED};
use crate::receiver::REJECTED_TITLE;
use crate::usage::Unit;

const PAGE_SIZE: usize = 25;
const BATCH_SIZE: usize = 10;
/// All failures are in the oldest records, which is the worst case for a filter that scans.
const BATCHES_WITH_A_FAILURE: usize = 50;

#[derive(Serialize)]
pub struct FirstPage {
    pub rows: usize,
    pub read_units: f64,
    pub read_units_for_failures: f64,
    pub peak_rss_mb: f64,
}

pub async fn measure_first_pages() -> Result<Vec<FirstPage>> {
    let (mut harness, project) = (Harness::start(RECOMMENDED).await?, Uuid::new_v4());
    let plain = format!("/webhooks/{}/deliveries", harness.add_webhook(project, json!({})).await?);
    let (mut batches, mut pages) = (0, Vec::new());
    for rows in [1_000, 10_000] {
        while batches * BATCH_SIZE < rows {
            let mut batch = harness.generator.generate_events(project, BATCH_SIZE);
            if batches < BATCHES_WITH_A_FAILURE {
                batch[0] = harness.generator.generate_task_with_title(project, REJECTED_TITLE);
            }
            harness.publish_batch(&batch).await?;
            batches += 1;
        }
        harness.drain_queue(BATCH_SIZE).await?;
        pages.push(FirstPage {
            rows,
            read_units: measure_read_units(&mut harness, project, &plain).await?,
            read_units_for_failures: measure_read_units(&mut harness, project, &format!("{plain}?status=failed"))
                .await?,
            peak_rss_mb: harness.read_peak_rss_mb()?,
        });
    }
    Ok(pages)
}

async fn measure_read_units(harness: &mut Harness, project: Uuid, target: &str) -> Result<f64> {
    let before = harness.read_usage()?[Unit::ReadUnits];
    let page = harness.call_api(project, "GET", target, "").await?;
    ensure!(
        page["items"].as_array().is_some_and(|rows| rows.len() == PAGE_SIZE),
        "{target} did not return {PAGE_SIZE} items"
    );
    Ok(harness.read_usage()?[Unit::ReadUnits] - before)
}
