//! A queue worker's job: acquire the lease, execute the state machine's commands, and enqueue the continuation.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use taskhook_rules::delivery::webhook_queue::{
    QueueEntry, WebhookLimits, WorkerCommand, WorkerJob, WorkerJobAction, WorkerLimits, WorkerStateMachine,
};
use taskhook_rules::ids::WebhookKey;
use taskhook_rules::time::{SECOND, Time};
use taskhook_rules::webhook::Webhook;
use taskhook_services::Result;
use taskhook_services::batch::{WorkFailure, retry_until};
use taskhook_services::metrics::Metric;
use tokio::time::{Instant, timeout};
use tracing::Span;

use super::reader::{QueueReader, ReadBatch};
use crate::attempts::{Attempts, DueAttempt, RECORD_TIMEOUT, RecordedAttempt, UnrecordedAttempt};
use crate::sender::PreparedRequest;

pub struct QueueWorker<'a> {
    pub attempts: Attempts<'a>,
    pub webhook: WebhookKey,
    pub workers_in_batch: u32,
}

/// The result of an executed `WorkerCommand`.
enum CommandResult {
    Read(Result<ReadBatch, WorkFailure>),
    Sent(Box<UnrecordedAttempt>),
    Recorded { entries: Vec<QueueEntry>, completed_count: usize, is_blocked: bool },
}

impl QueueWorker<'_> {
    /// A failure before the lease is acquired releases `job` to the queue. After that, the worker enqueues its own
    /// successor.
    pub async fn run_job(&self, job: WorkerJob) -> Result<()> {
        let (services, queues) = (self.attempts.services, &self.attempts.services.queues);
        let Some((webhook, stored)) = queues.get_webhook_and_state(self.webhook).await? else {
            return Ok(());
        };
        let (observed, now) = (stored.as_deref().copied().unwrap_or_default(), services.now());
        match observed.decide_job_action(&webhook, job, now) {
            WorkerJobAction::AcquireLease => {}
            WorkerJobAction::Requeue(job) => return queues.enqueue_worker_jobs(self.webhook, [job]).await,
            WorkerJobAction::WakeIfNeeded => return queues.wake_if_needed(&webhook).await,
            WorkerJobAction::Wake => return queues.wake(&webhook).await,
            WorkerJobAction::Discard => return Ok(()),
        }
        services.metrics.record_max_duration(
            Metric::WebhookQueueDelaySeconds,
            now.duration_since(job.continuation.stalled_since.unwrap_or(job.due_at)),
        );

        let id = services.generate_job_id();
        let acquired = queues.acquire_lease(self.webhook, stored, id, &job.continuation, now).await?;
        let Some(mut queue_state) = acquired else {
            return Ok(());
        };
        // The old watchdog stays in effect until the next lease stores the new watchdog in the queue state.
        let watchdog = queue_state.build_watchdog_if_needed(now);
        if self.run_until_deadline(queues.enqueue_worker_jobs(self.webhook, watchdog)).await.is_ok() {
            queue_state.record_watchdog(watchdog);
        }
        let mut state_machine = WorkerStateMachine::new(
            &queue_state,
            WebhookLimits::from_webhook(&webhook),
            &job.continuation,
            self.compute_limits(job, now),
        );
        self.execute_commands(&mut state_machine).await;
        self.continue_or_go_idle(&mut state_machine, &webhook).await
    }

    fn compute_limits(&self, job: WorkerJob, arrived_at: Time) -> WorkerLimits {
        let Attempts { services, deadline, .. } = self.attempts;
        let request_timeout = services.config.request_timeout;
        let ends_at = services.now() + deadline.saturating_duration_since(Instant::now());
        WorkerLimits {
            request_timeout,
            // The extra second ensures that a request started at `send_deadline` passes the deadline check in
            // `send_request`.
            send_deadline: ends_at - request_timeout - RECORD_TIMEOUT - SECOND,
            workers_in_batch: self.workers_in_batch,
            is_on_slow_queue: job.is_on_slow_queue,
            queue_delay: arrived_at.duration_since(job.due_at),
        }
    }

    async fn execute_commands(&self, state_machine: &mut WorkerStateMachine) {
        let mut in_flight = FuturesUnordered::<BoxFuture<CommandResult>>::new();
        let mut ready = BTreeMap::<QueueEntry, (DueAttempt, PreparedRequest)>::new();
        let mut unrecorded = BTreeMap::<QueueEntry, UnrecordedAttempt>::new();
        loop {
            if self.attempts.services.shutdown.is_cancelled() {
                state_machine.close();
            }
            let now = self.attempts.services.now();
            let wake_at = match state_machine.poll(now) {
                WorkerCommand::Read { count, excluded: taken, redelivery_batch_size: fetch_count } => {
                    ready.clear();
                    in_flight
                        .push(self.read_entries(count, taken, fetch_count, state_machine.is_on_slow_queue()).boxed());
                    continue;
                }
                WorkerCommand::Send(entry) => {
                    let (due, prepared) =
                        ready.remove(&entry).expect("the state machine sends only entries that were read");
                    in_flight.push(self.send_attempt(due, prepared).boxed());
                    continue;
                }
                WorkerCommand::Record(entries) => {
                    let group = entries.iter().filter_map(|entry| unrecorded.remove(entry)).collect();
                    in_flight.push(self.record_entries(entries, group).boxed());
                    continue;
                }
                WorkerCommand::Wait(wake_at) => wake_at,
                WorkerCommand::End => return,
            };
            let Some(completed) =
                wait_for_next_result(&mut in_flight, wake_at.map(|time| time.duration_since(now))).await
            else {
                continue;
            };
            let now = self.attempts.services.now();
            match completed {
                CommandResult::Read(Ok(ReadBatch { found, requests, skipped_entries })) => {
                    ready = requests;
                    unrecorded
                        .extend(skipped_entries.into_iter().map(|skipped| (skipped.due.to_queue_entry(), skipped)));
                    state_machine.on_read(found, now);
                }
                CommandResult::Read(Err(_)) => state_machine.on_read_failure(),
                CommandResult::Sent(sent) if sent.update.is_err() => {
                    state_machine.on_send_failure(sent.due.to_queue_entry())
                }
                CommandResult::Sent(sent) => {
                    state_machine.on_response(sent.due.to_queue_entry(), sent.retry_after(), now);
                    unrecorded.insert(sent.due.to_queue_entry(), *sent);
                }
                CommandResult::Recorded { entries, completed_count: completed, is_blocked } => {
                    state_machine.on_recorded(&entries, completed);
                    if is_blocked {
                        state_machine.close();
                    }
                }
            }
        }
    }

    async fn read_entries(
        &self,
        count: usize,
        taken: BTreeSet<QueueEntry>,
        fetch_count: usize,
        is_on_slow_queue: bool,
    ) -> CommandResult {
        let reader = QueueReader { attempts: self.attempts, webhook: self.webhook };
        CommandResult::Read(
            self.run_until_deadline(reader.read_batch(count, &taken, fetch_count, is_on_slow_queue)).await,
        )
    }

    async fn send_attempt(&self, due: DueAttempt, prepared: PreparedRequest) -> CommandResult {
        let Attempts { services, deadline, .. } = self.attempts;
        let update = services.run_until(deadline, due.create_span(), self.attempts.send_request(&due, prepared)).await;
        CommandResult::Sent(Box::new(UnrecordedAttempt { due, update }))
    }

    /// Records the outcomes in `group`, and then acknowledges the entries that are complete.
    async fn record_entries(&self, entries: Vec<QueueEntry>, group: Vec<UnrecordedAttempt>) -> CommandResult {
        let (mut to_remove, mut waiting) = (Vec::new(), 0);
        for RecordedAttempt { due, result } in self.attempts.record_outcomes(group).await {
            let Ok(delivery) = result else { continue };
            match delivery.filter(|delivery| due.position.is_some() && !delivery.is_succeeded_or_cancelled()) {
                None => to_remove.push(due.to_queue_entry()),
                // The delivery was unreadable. Counting it as a failure makes the worker retry with backoff.
                Some(first) if first.held_reason().is_some() => {}
                Some(_) => waiting += 1,
            }
        }
        let removal =
            self.run_until_deadline(self.attempts.services.queues.acknowledge(self.webhook, &to_remove)).await;
        CommandResult::Recorded {
            entries,
            completed_count: waiting + removal.map_or(0, |()| to_remove.len()),
            is_blocked: waiting > 0,
        }
    }

    async fn continue_or_go_idle(&self, state_machine: &mut WorkerStateMachine, webhook: &Webhook) -> Result<()> {
        let queues = &self.attempts.services.queues;
        if !state_machine.has_failed() {
            match self.run_until_deadline(queues.go_idle(webhook, &state_machine.build_continuation())).await {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(_) => state_machine.on_failure(),
            }
        }
        // Without a successor, the queue would stall until its watchdog runs.
        let successor = state_machine.build_successor_job(self.attempts.services.now());
        retry_until(self.attempts.deadline, || queues.enqueue_worker_jobs(self.webhook, [successor])).await
    }

    async fn run_until_deadline<T>(&self, calls: impl Future<Output = Result<T>>) -> Result<T, WorkFailure> {
        self.attempts.services.run_until(self.attempts.deadline, Span::current(), calls).await
    }
}

/// Returns the next completed command, or `None` if `time` elapses first.
async fn wait_for_next_result(
    in_flight: &mut FuturesUnordered<BoxFuture<'_, CommandResult>>,
    time: Option<Duration>,
) -> Option<CommandResult> {
    let next = async {
        match in_flight.next().await {
            Some(completed) => completed,
            None => std::future::pending().await,
        }
    };
    timeout(time.unwrap_or(Duration::MAX), next).await.ok()
}
