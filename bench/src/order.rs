//! Measures the cost of a delivery to an ordered webhook.

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;
use uuid::Uuid;

use crate::harness::{Harness, RECOMMENDED, Setup};
use crate::usage::{Unit, Usage};

const BATCH_SIZE: usize = 10;

/// The usage per delivery.
#[derive(Serialize)]
pub struct OrderingCosts {
    /// Each delivery is sent before the next arrives, so it acquires and releases a worker lease.
    pub lone: Usage,
    pub backlog_of_1000: Usage,
    pub backlog_of_10000: Usage,
}

impl OrderingCosts {
    pub async fn measure() -> Result<Self> {
        Ok(Self {
            lone: measure_backlogs(20, 1).await?,
            backlog_of_1000: measure_backlogs(1, 1_000).await?,
            backlog_of_10000: measure_backlogs(1, 10_000).await?,
        })
    }
}

/// Queues `backlog_size` events and drains them, `round_count` times, and returns the usage per delivery.
async fn measure_backlogs(round_count: usize, backlog_size: usize) -> Result<Usage> {
    let mut harness = Harness::start(Setup { has_ordered_events: true, ..RECOMMENDED }).await?;
    let project = Uuid::new_v4();
    harness.add_webhook(project, json!({ "ordered": true })).await?;
    // The first delivery warms up the functions.
    harness.publish_generated_events(project, 1).await?;
    harness.drain_queue(BATCH_SIZE).await?;

    let initial_usage = harness.read_usage()?;
    for _ in 0..round_count {
        for _ in 0..backlog_size.div_ceil(BATCH_SIZE) {
            harness.publish_generated_events(project, backlog_size.min(BATCH_SIZE)).await?;
        }
        harness.drain_queue(BATCH_SIZE).await?;
    }
    let per_delivery = harness.read_usage()?.average_since(&initial_usage, round_count * backlog_size);
    ensure!(per_delivery[Unit::ReceiverRequests] == 1.0, "expected one request for each delivery: {per_delivery:?}");
    Ok(per_delivery)
}
