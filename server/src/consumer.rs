//! The equivalent of Lambda's event source mapping: polls a queue, passes batches to a handler, and deletes the
//! finished messages.
//!
//! Each batch has messages of one group, and each group's concurrency is limited, so a group that hangs delays no
//! other.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use taskhook_postgres::{Batch, Error, Lease, LeasedMessage, PgQueue, QueueName, ReceiveRequest};
use taskhook_services::batch::BatchHandler;
use taskhook_services::config::{DISPATCHER_TIMEOUT, INGEST_TIMEOUT};
use tokio::task::{self, JoinSet};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::health::Health;

/// The time that a lease extends beyond the handler's deadline, for recording the outcome.
const RECORD_OUTCOME_TIMEOUT: Duration = Duration::from_secs(10);
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// A poll that returns partial batches for at least this many groups indicates steady traffic. A longer interval then
/// gives fuller batches, which share their reads.
const STEADY_TRAFFIC_GROUP_COUNT: usize = 8;
const STEADY_POLL_INTERVAL: Duration = Duration::from_millis(150);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_secs(1);
/// Retry delays double up to `MAX_RETRY_DELAY`, so this many receives span about an hour.
const MAX_RECEIVE_COUNT: u32 = 27;
const MAX_RETRY_DELAY: Duration = Duration::from_mins(3);
/// The delay of a message that was left unfinished by a database failure.
const DATABASE_FAILURE_DELAY: Duration = Duration::from_secs(2);
const HEALTH_CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// A consumer's limits. Sizes are weights: a message weighs 1 unless it is large.
struct Limits {
    max_batch_weight: u32,
    max_group_weight: u32,
    max_total_weight: u32,
    timeout: Duration,
    /// The three queues' intervals total 24 queries per second. A message sent by this process triggers a poll
    /// immediately.
    idle_interval: Duration,
}

/// The result of a poll, which determines the delay before the next.
enum PollResult {
    Backlog,
    Steady,
    Idle,
}

pub struct Consumer<Handler> {
    queue: Arc<PgQueue>,
    handler: Arc<Handler>,
    limits: Limits,
    batches: JoinSet<()>,
    /// The group and the weight of each running batch.
    loads: HashMap<task::Id, (String, u32)>,
    /// The group at which the next poll starts, so that groups are served round-robin when capacity is short.
    next_group: String,
}

impl Limits {
    fn for_queue(queue: QueueName) -> Self {
        let (batch, max_group_weight, max_total_weight, timeout, idle_millis) = match queue {
            // Ingesting never waits for a receiver, so higher concurrency would only use more memory.
            QueueName::Events => (25, 25, 300, INGEST_TIMEOUT, 60),
            QueueName::Deliveries => (25, 100, 1000, DISPATCHER_TIMEOUT, 200),
            // A queue worker may run for a minute, and a larger batch would hold its finished messages' capacity for
            // that long.
            QueueName::Slow => (1, 16, 64, DISPATCHER_TIMEOUT, 400),
        };
        Self {
            max_batch_weight: batch,
            max_group_weight,
            max_total_weight,
            timeout,
            idle_interval: Duration::from_millis(idle_millis),
        }
    }
}

impl<Handler: BatchHandler + 'static> Consumer<Handler> {
    pub fn new(queue: Arc<PgQueue>, handler: Arc<Handler>) -> Self {
        let limits = Limits::for_queue(queue.name());
        Self { queue, handler, limits, batches: JoinSet::new(), loads: HashMap::new(), next_group: String::new() }
    }

    /// Returns once the shutdown has begun and the last batch has ended.
    pub async fn run(mut self, health: &Health, shutdown: &CancellationToken) {
        while !shutdown.is_cancelled() {
            // A request whose outcome cannot be recorded would have to be repeated.
            if !health.can_write() {
                sleep(HEALTH_CHECK_INTERVAL).await;
                continue;
            }
            let started_at = Instant::now();
            // Shutdown does not cancel a poll, since the received messages would stay hidden until their lease expired.
            let result = self.poll_queue().await;
            health.record_poll(self.queue.name(), result.is_ok());
            match result {
                Ok(PollResult::Backlog) => {}
                Ok(PollResult::Steady) => sleep_until(started_at + STEADY_POLL_INTERVAL).await,
                Ok(PollResult::Idle) => {
                    _ = shutdown.run_until_cancelled(self.wait_for_change(started_at + self.limits.idle_interval)).await
                }
                Err(error) => {
                    tracing::warn!(queue = self.queue.name().as_str(), %error, "cannot poll");
                    shutdown.run_until_cancelled(sleep(ACCEPT_RETRY_DELAY)).await;
                }
            }
            sleep_until(started_at + MIN_POLL_INTERVAL).await;
        }
        while self.batches.join_next().await.is_some() {}
    }

    async fn poll_queue(&mut self) -> Result<PollResult, Error> {
        while let Some(ended) = self.batches.try_join_next_with_id() {
            self.on_batch_end(ended);
        }
        let mut by_group = HashMap::<&str, u32>::new();
        for (group, weight) in self.loads.values() {
            *by_group.entry(group).or_default() += weight;
        }
        let Limits { max_batch_weight: batch, max_group_weight, max_total_weight, timeout, .. } = self.limits;
        let capacity = max_total_weight.saturating_sub(by_group.values().sum());
        if capacity == 0 {
            return Ok(PollResult::Idle);
        }
        // The deadline is computed before the lease starts, so the handler cannot outlast the lease.
        let deadline = Instant::now() + timeout;
        let busy_groups =
            by_group.into_iter().filter(|(_, load)| load + batch > max_group_weight).map(|(group, _)| group);
        let request = ReceiveRequest {
            from_group: &self.next_group,
            busy_groups: busy_groups.collect(),
            max_group_weight: batch,
            capacity,
            lease: timeout + RECORD_OUTCOME_TIMEOUT,
        };
        let batches = self.queue.receive_batches(request).await?;

        let weights: Vec<_> = batches.iter().map(Batch::compute_weight).collect();
        let is_at_capacity = weights.iter().sum::<u32>() >= capacity;
        let last_group = batches.last().filter(|_| is_at_capacity).map(|last| format!("{} ", last.group));
        let start_group = std::mem::replace(&mut self.next_group, last_group.unwrap_or_default());
        for batch in batches {
            let load = (batch.group.clone(), batch.compute_weight());
            let task =
                self.batches.spawn(process_batch(self.queue.clone(), self.handler.clone(), batch.messages, deadline));
            self.loads.insert(task.id(), load);
        }
        Ok(if is_at_capacity || !start_group.is_empty() || weights.iter().any(|weight| *weight >= batch) {
            PollResult::Backlog
        } else if weights.len() >= STEADY_TRAFFIC_GROUP_COUNT {
            PollResult::Steady
        } else {
            PollResult::Idle
        })
    }

    async fn wait_for_change(&mut self, deadline: Instant) {
        tokio::select! {
            () = sleep_until(deadline) => {}
            () = self.queue.wait_for_send() => {}
            Some(ended) = self.batches.join_next_with_id() => self.on_batch_end(ended),
        }
    }

    fn on_batch_end(&mut self, ended: Result<(task::Id, ()), task::JoinError>) {
        self.loads.remove(&ended.map_or_else(|panic| panic.id(), |(id, ())| id));
    }
}

async fn process_batch(
    queue: Arc<PgQueue>,
    handler: Arc<impl BatchHandler>,
    batch: Vec<LeasedMessage>,
    deadline: Instant,
) {
    let started_at = Instant::now();
    // The count is incremented on receipt, so a message that crashes the process is also dead-lettered in the end.
    let (exhausted_messages, batch): (Vec<_>, Vec<_>) =
        batch.into_iter().partition(|leased| leased.lease.receives > MAX_RECEIVE_COUNT);
    let receive_count = batch.iter().map(|leased| leased.lease.receives).max().unwrap_or_default();
    let (leases, records): (Vec<_>, Vec<_>) =
        batch.into_iter().map(|leased| ((leased.lease, leased.record.message_id.clone()), leased.record)).unzip();
    let unfinished = handler.handle_batch(records, deadline).await;
    let (unfinished, finished): (Vec<_>, Vec<_>) = leases.iter().partition(|(_, id)| unfinished.contains(id));
    let finished: Vec<_> = finished.iter().map(|(lease, _)| lease.id).collect();
    let unfinished = unfinished.iter().map(|(lease, _)| *lease);
    // Batches share statements and connections, so any database failure meanwhile may be what stopped these messages.
    let (unfinished, delay): (Vec<_>, _) = match queue.database().has_failed_since(started_at) {
        true => (unfinished.map(Lease::to_uncounted).collect(), DATABASE_FAILURE_DELAY),
        false => (unfinished.collect(), compute_retry_delay(receive_count)),
    };

    let record_outcome = || async {
        // An ordered group resumes once none of its messages is hidden, so the unfinished ones are rescheduled before
        // any is deleted.
        if !unfinished.is_empty() {
            queue.release(&unfinished, delay).await?;
        }
        queue.delete_messages(finished.clone()).await?;
        for message in &exhausted_messages {
            queue
                .move_to_dead_letters(message.lease.id, "the server failed on it for an hour; its log has the cause")
                .await?;
        }
        Ok::<_, Error>(())
    };
    // It retries beyond the end of the lease, since giving up would leave the receive counted.
    while let Err(error) = record_outcome().await {
        tracing::warn!(queue = queue.name().as_str(), %error, "cannot record the outcome of a batch");
        sleep(ACCEPT_RETRY_DELAY).await;
    }
}

fn compute_retry_delay(receive_count: u32) -> Duration {
    MAX_RETRY_DELAY.min(Duration::from_secs(2_u64.saturating_pow(receive_count.saturating_sub(1))))
}
