//! Measures the API's resource usage in a search for text that matches no delivery or event.

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;
use uuid::Uuid;

use crate::harness::{Harness, RECOMMENDED};

const BATCH_SIZE: usize = 10;
const QUERY: &str = "q=no-delivery-says-this";

#[derive(Serialize)]
pub struct SearchCosts {
    pub in_10000_rows: CpuPerRecord,
    pub in_100000_rows: CpuPerRecord,
    /// Across 50 webhooks, each with ten payloads of 250 KB.
    pub peak_rss_mb: f64,
}

/// CPU time per scanned record, in microseconds.
#[derive(Serialize)]
pub struct CpuPerRecord {
    pub history: f64,
    pub log: f64,
}

impl SearchCosts {
    pub async fn measure() -> Result<Self> {
        let (in_10000_rows, in_100000_rows) =
            (measure_cpu_per_record(10_000).await?, measure_cpu_per_record(100_000).await?);
        Ok(Self { in_10000_rows, in_100000_rows, peak_rss_mb: measure_peak_rss_mb().await? })
    }
}

/// Measures a search of `record_count` records. A short history is searched repeatedly, so that every measurement scans the
/// same total.
async fn measure_cpu_per_record(record_count: usize) -> Result<CpuPerRecord> {
    const SENT_COUNT: usize = 100;
    const SCANNED_RECORD_COUNT: usize = 100_000;
    let mut harness = Harness::start(RECOMMENDED).await?;
    let project = Uuid::new_v4();
    let webhook = harness.add_webhook(project, json!({})).await?;
    for _ in 0..SENT_COUNT / BATCH_SIZE {
        harness.publish_generated_events(project, BATCH_SIZE).await?;
    }
    harness.drain_queue(BATCH_SIZE).await?;
    harness.fakes.aws.multiply_history((record_count / SENT_COUNT) as u32);

    let mut measure = async |path: &str| {
        let initial_usage = harness.api.read_cpu_ms()?;
        for _ in 0..SCANNED_RECORD_COUNT / record_count {
            search_all_pages(&mut harness, project, path).await?;
        }
        anyhow::Ok((harness.api.read_cpu_ms()? - initial_usage) * 1000.0 / SCANNED_RECORD_COUNT as f64)
    };
    let history = measure(&format!("/webhooks/{webhook}/deliveries")).await?;
    Ok(CpuPerRecord { history, log: measure("/events").await? })
}

async fn measure_peak_rss_mb() -> Result<f64> {
    let mut harness = Harness::start(RECOMMENDED).await?;
    let project = Uuid::new_v4();
    for _ in 0..50 {
        harness.add_webhook(project, json!({})).await?;
    }
    let event = harness.generator.generate_long_comment(project, 250_000);
    harness.publish_batch(&[event]).await?;
    harness.drain_queue(BATCH_SIZE).await?;
    harness.fakes.aws.multiply_history(10);
    search_all_pages(&mut harness, project, "/deliveries").await?;
    search_all_pages(&mut harness, project, "/events").await?;
    harness.api.read_peak_rss_mb()
}

async fn search_all_pages(harness: &mut Harness, project: Uuid, path: &str) -> Result<()> {
    let mut cursor = String::new();
    loop {
        let page = harness.call_api(project, "GET", &format!("{path}?{QUERY}&cursor={cursor}"), "").await?;
        ensure!(page["items"] == json!([]), "expected no search results");
        let Some(next) = page["next_cursor"].as_str() else { return Ok(()) };
        cursor = next.to_owned();
    }
}
