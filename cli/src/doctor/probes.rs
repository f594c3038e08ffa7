//! Probes: test messages whose arrival the dispatcher records in the table.

use std::time::Duration;

use anyhow::{Context, Result};
use taskhook_rules::time::SECOND;
use taskhook_services::Services;
use taskhook_services::jobs::{Job, Task};
use taskhook_services::store::Store;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::CheckResult;
use crate::progress;

pub async fn check_batched_writes(services: &Services, timeout: Duration) -> Result<CheckResult> {
    let id = send_probe(services, timeout).await?.context("no test message reached the dispatcher")?;
    Ok(if services.store.probes.has_batched_marker(id).await? {
        CheckResult::Passed("the dispatcher can make them".into())
    } else {
        CheckResult::Failed {
            problem: "the dispatcher cannot make them, so it writes each delivery by itself, which is slower".into(),
            remedy: "Its log says why. Look for a policy that denies dynamodb:PartiQLInsert.".into(),
        }
    })
}

/// Queues a probe, and returns its id if it reaches the dispatcher within `timeout`.
pub async fn send_probe(services: &Services, timeout: Duration) -> Result<Option<Uuid>> {
    let id = Uuid::new_v4();
    services.outbox.enqueue_jobs(vec![Job::new(Task::Probe(id))]).await?;
    Ok(wait_for_probe(timeout, id, &services.store).await?.then_some(id))
}

pub async fn wait_for_probe(timeout: Duration, probe: Uuid, store: &Store) -> Result<bool> {
    let _spinner = progress::create_spinner("Waiting for a test message to reach the dispatcher");
    let deadline = Instant::now() + timeout;
    while !store.probes.has_marker(probe).await? {
        if Instant::now() >= deadline {
            return Ok(false);
        }
        sleep(SECOND).await;
    }
    Ok(true)
}
