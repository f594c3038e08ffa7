//! Executes the follow-ups of delivery records that were just written. Every follow-up is idempotent.

use std::collections::BTreeMap;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join, join_all};
use taskhook_rules::delivery::follow_up::FollowUp;
use taskhook_rules::ids::{DeliveryId, WebhookKey};
use taskhook_rules::request::attempt::Attempt;
use taskhook_rules::time::Time;
use taskhook_services::Result;
use taskhook_services::batch::WorkFailure;
use taskhook_services::jobs::{AttemptTask, DeactivateTask, Job, Subject, Task};
use taskhook_services::operations::bulk_redelivery::BulkRedeliveries;
use tracing::Span;

use super::{Attempts, DueAttempt, group_by_webhook};
use crate::create_webhook_span;

type Failures = Vec<(DeliveryId, WorkFailure)>;

impl Attempts<'_> {
    /// Executes the `pending` follow-ups and returns the failures by delivery id.
    pub(super) async fn execute_follow_ups(
        &self,
        pending: Vec<(&DueAttempt, FollowUp)>,
    ) -> BTreeMap<DeliveryId, WorkFailure> {
        let (mut jobs, mut calls, mut successes) = (Vec::new(), Vec::new(), Vec::new());
        let (mut to_enqueue, mut held_for_limit, mut held_while_inactive) = (Vec::new(), Vec::new(), Vec::new());
        for (due, follow_up) in pending {
            match follow_up {
                FollowUp::Nothing => {}
                FollowUp::Enqueue => to_enqueue.push(due),
                FollowUp::WakeWorker => calls.push(self.run_for_attempts(
                    &[due],
                    due.create_span(),
                    self.services.queues.wake_if_needed(due.webhook()),
                )),
                FollowUp::SendRateLimitMail => held_for_limit.push(due),
                FollowUp::NotifyRecovery => held_while_inactive.push(due),
                FollowUp::EndFailureStreak(attempt) => successes.push((due, attempt)),
                FollowUp::RetryAt(time) if self.is_within_max_queue_delay(time) => {
                    jobs.push((due.id(), self.build_retry_job(due, time)))
                }
                FollowUp::RetryAt(time) => {
                    calls.push(self.run_for_attempts(&[due], due.create_span(), self.schedule_retry(due, time)))
                }
                FollowUp::CheckDeactivation(evidence) => {
                    let task = DeactivateTask { webhook: due.webhook().key, evidence, failed_mails: 0 };
                    jobs.push((due.id(), Job::new(Task::Deactivate(task))));
                }
            }
        }
        let succeeded: Vec<_> = successes.iter().map(|(due, _)| *due).collect();
        calls.push(self.run_for_attempts(&succeeded, Span::none(), self.end_failure_streaks(successes)));
        for (key, group) in group_by_webhook(to_enqueue, |due| due.webhook().key) {
            let attempts = group.iter().map(|due| (&due.record.delivery, due.to_queue_entry())).collect();
            let join = self.services.queues.enqueue(group[0].webhook(), attempts);
            calls.push(self.run_for_attempts(&group, create_webhook_span(key), join));
        }
        for (key, group) in group_by_webhook(held_for_limit, |due| due.webhook().key) {
            calls.push(self.run_for_attempts(
                &group,
                create_webhook_span(key),
                self.mails.start_rate_limit_mail(key, group[0].id()),
            ));
        }
        for (key, group) in group_by_webhook(held_while_inactive, |due| due.webhook().key) {
            let rewind = self.rewind_recovery(key, group.iter().map(|due| due.id()).collect());
            calls.push(self.run_for_attempts(&group, create_webhook_span(key), rewind));
        }

        let (unqueued, failures) =
            join(self.services.outbox.enqueue_jobs_until(self.deadline, jobs), join_all(calls)).await;
        unqueued.into_iter().map(|id| (id, WorkFailure::Failed)).chain(failures.concat()).collect()
    }

    /// Runs `calls` until the deadline. On failure, returns that failure for each of `attempts`.
    fn run_for_attempts<'a>(
        &'a self,
        attempts: &[&DueAttempt],
        span: Span,
        calls: impl Future<Output = Result<()>> + Send + 'a,
    ) -> BoxFuture<'a, Failures> {
        let ids: Vec<_> = attempts.iter().map(|due| due.id()).collect();
        let failures =
            |result: Result<(), WorkFailure>| ids.into_iter().filter_map(|id| Some((id, result.err()?))).collect();
        self.services.run_until(self.deadline, span, calls).map(failures).boxed()
    }

    fn is_within_max_queue_delay(&self, time: Time) -> bool {
        time.duration_since(self.services.now()) <= self.services.config.max_queue_delay
    }

    fn build_retry_job(&self, due: &DueAttempt, time: Time) -> Job {
        let (subject, job) = (Subject::Stored(due.id()), self.services.generate_job_id());
        Job::new_at(
            time,
            Task::Attempt(AttemptTask { webhook: due.webhook().key, subject, number: due.number + 1, job }),
        )
    }

    async fn schedule_retry(&self, due: &DueAttempt, time: Time) -> Result<()> {
        let name = format!("{}-{}", due.id(), due.number + 1);
        Ok(self
            .scheduler
            .create_schedule(&name, time, &self.build_retry_job(due, time).mark_scheduled().encode())
            .await?)
    }

    /// Re-reads the webhooks, because a failure streak may have begun while these requests were in flight.
    async fn end_failure_streaks(&self, successes: Vec<(&DueAttempt, Attempt)>) -> Result<()> {
        let store = &self.services.store;
        let successes = group_by_webhook(successes, |(due, _)| due.webhook().key);
        let fresh = store.deliveries.read_snapshot(&Vec::from_iter(successes.keys().copied()), &[]).await?;
        for (key, successes) in successes {
            if fresh.get_webhook(key)?.is_some_and(|webhook| webhook.health.failing_since.is_some()) {
                store
                    .webhooks
                    .update(key, |webhook| {
                        successes.iter().for_each(|(_, attempt)| webhook.health.record_attempt(attempt))
                    })
                    .await?;
            }
        }
        Ok(())
    }

    /// Rewinds the webhook's recovery to include `held`. The webhook is read after the delivery records were written,
    /// so if it is still inactive, any recovery starts later and finds them.
    async fn rewind_recovery(&self, key: WebhookKey, held: Vec<DeliveryId>) -> Result<()> {
        match self.services.store.webhooks.get(key.scope(), key.id).await?.filter(|webhook| webhook.is_active()) {
            Some(webhook) => {
                BulkRedeliveries { services: self.services, webhook: &webhook }.rewind_recovery(&held).await
            }
            None => Ok(()),
        }
    }
}
