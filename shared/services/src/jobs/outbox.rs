//! Enqueues jobs on the dispatcher's two queues.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use futures_util::{StreamExt, stream};
use taskhook_rules::ids::{Scope, TenantId};
use taskhook_rules::time::Time;
use tokio::time::{Instant, timeout, timeout_at};

use crate::jobs::{Job, Subject};
use crate::ports::{MAX_BATCH_BYTES, MAX_BATCH_ENTRIES, MAX_DELAY, Message, Ports, Queue, Unavailable};
use crate::store::{SlowJobRepository, TenantRepository};
use crate::{Error, Result};

/// Batches are encoded only as they are sent, so this bounds the memory of a wide fan-out.
const SEND_CONCURRENCY: usize = 4;
const HINT_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Outbox {
    ports: Ports,
    tenants: TenantRepository,
    slow_jobs: SlowJobRepository,
}

impl Outbox {
    pub fn new(ports: Ports, tenants: TenantRepository, slow_jobs: SlowJobRepository) -> Self {
        Self { ports, tenants, slow_jobs }
    }

    /// Returns by `deadline`, with the tag of each job that may not have been queued.
    pub async fn enqueue_jobs_until<T: Send>(&self, deadline: Instant, jobs: Vec<(T, Job)>) -> Vec<T> {
        self.enqueue_tagged_jobs(jobs, Some(deadline)).await
    }

    pub async fn enqueue_jobs(&self, jobs: Vec<Job>) -> Result<(), Unavailable> {
        match self.enqueue_tagged_jobs(jobs.into_iter().map(|job| ((), job)).collect(), None).await.len() {
            0 => Ok(()),
            count => Err(Unavailable::new("queueing", format!("{count} jobs were not enqueued"))),
        }
    }

    /// Records that `jobs` have been received, by removing them from the list of slow jobs.
    pub async fn record_arrival(&self, jobs: &[&Job]) {
        let slow_jobs: Vec<_> = jobs.iter().filter_map(|job| job.as_slow_job()).collect();
        run_best_effort(self.slow_jobs.unregister_jobs(&slow_jobs)).await;
    }

    async fn enqueue_tagged_jobs<T: Send>(&self, jobs: Vec<(T, Job)>, deadline: Option<Instant>) -> Vec<T> {
        let slow_jobs: Vec<_> = jobs.iter().filter_map(|(_, job)| job.as_slow_job()).collect();
        let scopes: Vec<_> = jobs.iter().filter_map(|(_, job)| get_movable_scope(job)).collect();
        let (moves, ()) = join(
            run_best_effort(self.tenants.get_moved_scopes(&scopes)),
            run_best_effort(self.slow_jobs.register_jobs(&slow_jobs)),
        )
        .await;

        let (slow, fast): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|(_, job)| job.slow);
        let mut unsent = Vec::new();
        for (queue, jobs) in [(&self.ports.deliveries, fast), (&self.ports.slow_deliveries, slow)] {
            let (now, moves) = (self.ports.system.now(), &moves);
            let messages = jobs.into_iter().map(move |(tag, job)| (tag, build_message(&job, moves, now)));
            let sends = stream::iter(split_into_batches(messages)).map(|batch| send_batch(queue, batch, deadline));
            unsent.extend(sends.buffered(SEND_CONCURRENCY).concat().await);
        }
        unsent
    }
}

/// Runs a `call` that only improves queue fairness. On error or after `HINT_TIMEOUT`, logs a warning and returns the
/// default value.
async fn run_best_effort<T: Default>(call: impl Future<Output = Result<T>>) -> T {
    let result = timeout(HINT_TIMEOUT, call).await.unwrap_or(Err(Error::DeadlineExceeded));
    let report = |error: &Error| tracing::warn!(error = error as &dyn std::error::Error, "a hint to the queues failed");
    result.inspect_err(report).unwrap_or_default()
}

/// Returns the scope to check for a move to another tenant. A new delivery has its tenant from the publisher's message,
/// but any other job may be re-enqueued for days.
fn get_movable_scope(job: &Job) -> Option<Scope> {
    let is_new = job.task.as_attempt().is_some_and(|task| matches!(task.subject, Subject::New { .. }));
    Some(job.task.get_webhook_key().filter(|_| !is_new)?.scope())
}

/// Splits `messages` into batches within `MAX_BATCH_ENTRIES` and `MAX_BATCH_BYTES`.
fn split_into_batches<T>(messages: impl Iterator<Item = (T, Message)>) -> impl Iterator<Item = Vec<(T, Message)>> {
    let mut messages = messages.peekable();
    std::iter::from_fn(move || {
        let mut batch = vec![messages.next()?];
        let mut bytes = batch[0].1.count_bytes();
        while batch.len() < MAX_BATCH_ENTRIES
            && let Some(next) = messages.next_if(|(_, next)| bytes + next.count_bytes() <= MAX_BATCH_BYTES)
        {
            bytes += next.1.count_bytes();
            batch.push(next);
        }
        Some(batch)
    })
}

/// Returns the tags of the messages that may not have been enqueued. `deadline` applies to each batch separately, so a
/// fan-out too large for one invocation keeps its partial progress.
async fn send_batch<T>(queue: &Arc<dyn Queue>, batch: Vec<(T, Message)>, deadline: Option<Instant>) -> Vec<T> {
    let (tags, messages): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
    let response = match deadline {
        Some(deadline) if Instant::now() >= deadline => return tags,
        Some(deadline) => timeout_at(deadline, queue.send_batch(messages)).await,
        None => Ok(queue.send_batch(messages).await),
    };
    match response.unwrap_or_else(|elapsed| Err(Unavailable::new("queueing", elapsed))) {
        Ok(rejected) => (0..).zip(tags).filter_map(|(index, tag)| rejected.contains(&index).then_some(tag)).collect(),
        Err(error) => {
            tracing::warn!(error = &error as &dyn std::error::Error, "jobs were not queued");
            tags
        }
    }
}

/// The delay is capped at `MAX_DELAY`. A job that therefore arrives early is re-enqueued.
fn build_message(job: &Job, moves: &BTreeMap<Scope, TenantId>, now: Time) -> Message {
    let moved_to = get_movable_scope(job).and_then(|scope| moves.get(&scope));
    let group = moved_to.map_or_else(|| job.get_message_group(), TenantId::to_string);
    let delay = job.not_before.unwrap_or(now).duration_since(now).min(MAX_DELAY);
    let delay_seconds = delay.as_millis().div_ceil(1000) as u32;
    Message { body: job.encode(), group: Some(group), delay_seconds, ..Message::default() }
}
