//! Handles a batch from either queue: runs all jobs concurrently, then enqueues their follow-up jobs in one call.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{join, join_all};
use taskhook_rules::delivery::webhook_queue::WorkerJob;
use taskhook_rules::ids::Scope;
use taskhook_rules::time::{SECOND, Time};
use taskhook_services::Result;
use taskhook_services::batch::{BatchHandler, ReceivedMessage, WorkFailure};
use taskhook_services::jobs::{Job, Task, WorkerTask};
use taskhook_services::metrics::Metrics;
use taskhook_services::operations::event_erasure::EventEraser;
use tokio::time::Instant;
use tracing::Span;
use tracing::field::display;

use crate::attempts::Attempts;
use crate::deactivation::Deactivation;
use crate::mail::MailSender;
use crate::notices::NoticeSender;
use crate::purge::run_purge;
use crate::webhook_queue::worker::QueueWorker;
use crate::{Dispatcher, JobOutcome, bulk_redelivery, create_webhook_span};

/// Time reserved for enqueueing follow-up jobs, so that one slow job cannot cause the others' to be lost.
const ENQUEUE_TIMEOUT: Duration = Duration::from_secs(4);
/// Maximum random delay, in seconds, before a throttled job is retried. The jitter spreads the retries.
const MAX_THROTTLE_JITTER_SECONDS: u8 = 16;

/// A job and the queue message that it was decoded from.
pub(crate) struct Envelope<'a> {
    record: &'a ReceivedMessage,
    pub job: Job,
}

impl BatchHandler for Dispatcher {
    async fn handle_batch(&self, records: Vec<ReceivedMessage>, deadline: Instant) -> Vec<String> {
        // The cached keys are nearly always current, and a job that needs another key is released to the queue.
        if let Err(error) = self.services.refresh_key(&self.key).await {
            tracing::warn!(error = &error as &dyn std::error::Error, "the sealing keys could not be checked");
        }
        let (mut jobs, mut unfinished) = (Vec::new(), Vec::new());
        for record in &records {
            match Job::decode(&record.body) {
                Ok(job) => jobs.push(Envelope { record, job }),
                Err(error) => {
                    self.services
                        .metrics
                        .report_error(&tracing::info_span!("job", message_id = record.message_id), &error);
                    unfinished.push(record);
                }
            }
        }
        self.services.outbox.record_arrival(&Vec::from_iter(jobs.iter().map(|envelope| &envelope.job))).await;

        let (now, mut deliveries) = (self.services.now(), BTreeSet::new());
        // Two jobs for the same delivery would both send, so the second is re-enqueued until the first is recorded.
        let mut is_first = |job: &Job| job.task.as_attempt().is_none_or(|task| deliveries.insert(task.delivery_id()));
        let (mut due, early): (Vec<_>, Vec<_>) =
            jobs.iter().partition(|envelope| envelope.job.is_due(now) && is_first(&envelope.job));
        let mut to_enqueue =
            Vec::from_iter(early.into_iter().map(|envelope| (envelope.record, envelope.job.clone().clear_scheduled())));
        let mut outcomes = self.drop_jobs_of_deleted_projects(&mut due, deadline - ENQUEUE_TIMEOUT).await;
        outcomes.extend(self.handle_jobs(&due, deadline - ENQUEUE_TIMEOUT).await);

        for (&Envelope { record, ref job }, outcome) in outcomes {
            match outcome {
                Ok(next) => to_enqueue.extend(next.map(|job| (record, job))),
                // A new message has a new receive count, so throttling of any duration never dead-letters a job.
                Err(WorkFailure::Throttled) => {
                    to_enqueue.push((record, job.clone().defer_until(self.pick_throttle_retry_time())))
                }
                Err(WorkFailure::Failed) => unfinished.push(record),
            }
        }
        unfinished.extend(self.services.outbox.enqueue_jobs_until(deadline, to_enqueue).await);
        self.services.release_messages(unfinished)
    }

    fn metrics(&self) -> &Metrics {
        &self.services.metrics
    }
}

impl Dispatcher {
    /// Executes the attempts as one group, concurrently with all other jobs.
    async fn handle_jobs<'a>(
        &self,
        jobs: &[&'a Envelope<'a>],
        deadline: Instant,
    ) -> Vec<(&'a Envelope<'a>, JobOutcome)> {
        let Self { services, key, sender, scheduler, mailer, .. } = self;
        let mails = MailSender { services, key, mailer: &**mailer, deadline };
        let attempts = Attempts { services, key, sender, scheduler: &**scheduler, mails, deadline };
        let workers =
            jobs.iter().map(|one| &one.job.task).filter(|task| matches!(task, Task::Worker(_)) && !task.is_watchdog());
        let workers_in_batch = BTreeSet::from_iter(workers.map(Task::get_webhook_key)).len() as u32;

        let (mut direct, mut envelopes, mut others) = (Vec::new(), BTreeMap::new(), Vec::new());
        for &envelope @ Envelope { job, .. } in jobs {
            if let Some(task) = job.task.as_attempt() {
                direct.push((job, task));
                envelopes.insert(task.delivery_id(), envelope);
            } else {
                let work = self.handle_job(job, attempts, workers_in_batch).boxed();
                others.push(
                    services
                        .run_until(deadline, create_task_span(&job.task), work)
                        .map(move |outcome| (envelope, outcome)),
                );
            }
        }
        let (direct, others) = join(attempts.execute_attempts(direct), join_all(others)).await;
        direct.into_iter().map(|(delivery, outcome)| (envelopes[&delivery], outcome)).chain(others).collect()
    }

    async fn handle_job(&self, job: &Job, attempts: Attempts<'_>, workers_in_batch: u32) -> Result<Option<Job>> {
        let Attempts { services, key, mails, .. } = attempts;
        let notices = NoticeSender { services, queue: &*self.notices };
        match &job.task {
            Task::Attempt(_) => unreachable!("attempt jobs are executed as a group by `handle_jobs`"),
            Task::Worker(WorkerTask { webhook, continuation }) => {
                let due_at = job.not_before.unwrap_or_else(|| services.now());
                let worker = QueueWorker { attempts, webhook: *webhook, workers_in_batch };
                worker
                    .run_job(WorkerJob { continuation: *continuation, due_at, is_on_slow_queue: job.slow })
                    .await
                    .map(|()| None)
            }
            Task::Deactivate(task) => Deactivation { services, key, mails, notices }.handle_task(task).await,
            Task::LimitMail(task) => mails.send_rate_limit_mail(*task).await,
            Task::Notify(task) => notices.notify_activation_change(*task).await,
            Task::Step(task) => bulk_redelivery::execute_step(services, *task).await,
            Task::PurgeWebhook(webhook) => run_purge(&job.task, || services.purge_webhook(*webhook)).await,
            Task::PurgeProject(project) => run_purge(&job.task, || services.purge_scope((*project).into())).await,
            Task::PurgeTenant(tenant) => run_purge(&job.task, || services.purge_scope(Scope::Tenant(*tenant))).await,
            Task::PurgePartitions(task) => services.purge_partitions(task, key).await,
            Task::PurgeEvent(task) => EventEraser { services, key, scope: task.scope }.purge_event(*task).await,
            Task::PurgeDeliveries(task) => services.purge_ended_deliveries(task).await,
            Task::Probe(id) => services.store.probes.mark_probe(*id).await.map(|()| None),
        }
    }

    fn pick_throttle_retry_time(&self) -> Time {
        let [random] = self.services.system.generate_random_bytes();
        self.services.now() + SECOND * u32::from(1 + random % MAX_THROTTLE_JITTER_SECONDS)
    }
}

fn create_task_span(task: &Task) -> Span {
    let span = task.get_webhook_key().map_or_else(Span::none, create_webhook_span);
    match task {
        Task::Deactivate(task) => span.record("delivery_id", display(task.evidence.cause)).clone(),
        Task::LimitMail(task) => span.record("delivery_id", display(task.cause)).clone(),
        Task::PurgeProject(project) => tracing::info_span!("job", project_id = %project),
        Task::PurgeTenant(tenant) => tracing::info_span!("job", tenant_id = %tenant),
        Task::PurgePartitions(task) => tracing::info_span!("job", tenant_id = %task.tenant, project_id = %task.project),
        Task::PurgeEvent(task) => tracing::info_span!("job", scope = %task.scope, log_id = %task.event),
        Task::Probe(id) => tracing::info_span!("job", probe_id = %id),
        _ => span,
    }
}
