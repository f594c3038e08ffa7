//! Measures the time from exec to the first response, for each function and for the baseline.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;
use tokio::time::Instant;
use uuid::Uuid;

use crate::events;
use crate::function::Function;
use crate::harness::{Harness, RECOMMENDED, invoke_and_check};

const ROUND_COUNT: usize = 40;

/// Each binary's minimum start time in milliseconds. The minimum is used because background load only adds time.
#[derive(Default, Serialize)]
pub struct ColdStarts(pub BTreeMap<&'static str, f64>);

impl ColdStarts {
    pub async fn measure() -> Result<Self> {
        let (mut harness, project, mut starts) = (Harness::start(RECOMMENDED).await?, Uuid::new_v4(), Self::default());
        harness.add_webhook(project, json!({})).await?;
        let batch = harness.generator.generate_events(project, 10);
        for _ in 0..ROUND_COUNT {
            starts.measure_start(&harness, "baseline", events::build_sqs_batch(&batch)).await?;
            starts.measure_start(&harness, "api", events::build_http_request(project, "GET", "/webhooks", "")?).await?;
            starts.measure_start(&harness, "ingest", events::build_keyed_sqs_batch(&batch)).await?;
            let jobs = harness.fakes.aws.receive_messages(batch.len()).await.context("ingest queued nothing")?;
            starts.measure_start(&harness, "dispatcher", events::build_sqs_batch(&jobs)).await?;
        }
        Ok(starts)
    }

    pub fn compute_max_ratio_to_baseline(&self) -> f64 {
        self.0["api"].max(self.0["ingest"]).max(self.0["dispatcher"]) / self.0["baseline"]
    }

    async fn measure_start(&mut self, harness: &Harness, name: &'static str, event: String) -> Result<()> {
        let started = Instant::now();
        let mut function = Function::start(name, &harness.fakes.environment).await?;
        invoke_and_check(&mut function, event).await?;
        let fastest = self.0.entry(name).or_insert(f64::INFINITY);
        *fastest = fastest.min(started.elapsed().as_secs_f64() * 1000.0);
        Ok(())
    }
}
