//! Measures the cost of a delivery that waits in its webhook queue.

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::harness::{Harness, RECOMMENDED, Setup};
use crate::load::{LoadMetrics, PLAIN};
use crate::usage::Unit;

const BATCH_SIZE: usize = 10;

#[derive(Serialize)]
pub struct WebhookQueueCosts {
    /// At a chat service's rate limit, where each delivery needs its own worker lease. This is the most expensive case.
    #[serde(rename = "one_a_shift")]
    pub one_per_lease: LoadMetrics,
    pub backlog_of_1000: LoadMetrics,
    pub backlog_of_10000: LoadMetrics,
    /// With no idempotency key and no event log, so only the webhook queue and the delivery record are written.
    #[serde(rename = "plain_one_a_shift")]
    pub plain_one_per_lease: LoadMetrics,
    pub plain_backlog: LoadMetrics,
}

impl WebhookQueueCosts {
    pub async fn measure() -> Result<Self> {
        // With `max_in_flight` set, no delivery bypasses the webhook queue, however high the rate limit.
        let busy = json!({ "rate_limit_per_minute": 60_000, "max_in_flight": 100 });
        let slow = json!({ "rate_limit_per_minute": 30 });
        Ok(Self {
            one_per_lease: measure_backlog("A line, 30 a minute", RECOMMENDED, &slow, 20).await?,
            backlog_of_1000: measure_backlog("A line, a backlog", RECOMMENDED, &busy, 1_000).await?,
            backlog_of_10000: measure_backlog("A line, a long backlog", RECOMMENDED, &busy, 10_000).await?,
            plain_one_per_lease: measure_backlog("A plain line, 30 a minute", PLAIN.setup, &slow, 20).await?,
            plain_backlog: measure_backlog("A plain line, a backlog", PLAIN.setup, &busy, 1_000).await?,
        })
    }
}

/// Queues `deliveries` events before the dispatcher runs, and returns the usage per delivery.
async fn measure_backlog(name: &'static str, setup: Setup, settings: &Value, deliveries: usize) -> Result<LoadMetrics> {
    let mut harness = Harness::start(setup).await?;
    let project = Uuid::new_v4();
    harness.add_webhook(project, settings.clone()).await?;
    // The first delivery warms up the functions, and consumes the permit that is available immediately.
    harness.publish_generated_events(project, 1).await?;
    harness.drain_queue(BATCH_SIZE).await?;

    let initial_usage = harness.read_usage()?;
    for _ in 0..deliveries / BATCH_SIZE {
        harness.publish_generated_events(project, BATCH_SIZE).await?;
    }
    harness.drain_queue(BATCH_SIZE).await?;
    let per_delivery = harness.read_usage()?.average_since(&initial_usage, deliveries);
    ensure!(per_delivery[Unit::ReceiverRequests] == 1.0, "expected one request for each delivery: {per_delivery:?}");
    LoadMetrics::new(name, per_delivery, &harness)
}
