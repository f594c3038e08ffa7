//! A queue's `QueueState`: its rate-limit permits, and the wake-up and lease of its worker.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use taskhook_rules::delivery::Delivery;
use taskhook_rules::delivery::admission::Admission;
use taskhook_rules::delivery::webhook_queue::{Continuation, HeadAction, QueueState, WorkerJob};
use taskhook_rules::ids::{DeliveryId, JobId, WebhookKey};
use taskhook_rules::time::Time;
use taskhook_rules::webhook::rate::Rate;
use taskhook_rules::webhook::{Mode, Webhook};
use tracing::Span;

use super::{QueueHead, WebhookQueues};
use crate::jobs::Job;
use crate::store::Stored;
use crate::{Error, Result, keys};

/// A permit used later than this could coincide with the following permits. Together with the rate limiter's own
/// tolerance, this stays under the one second of requests by which a burst may exceed the rate.
const PERMIT_LIFETIME: Duration = Duration::from_millis(400);

/// The admissions that a webhook's `QueueState` granted to one batch's attempts.
pub struct Reservation {
    admissions: BTreeMap<DeliveryId, Admission>,
    reserved_at: Time,
}

impl Reservation {
    pub fn get_admission(&self, delivery: DeliveryId) -> Admission {
        self.admissions[&delivery]
    }

    pub fn has_valid_permits(&self, now: Time) -> bool {
        now <= self.reserved_at + PERMIT_LIFETIME
    }
}

impl WebhookQueues {
    pub async fn reserve_permits(
        &self,
        webhook: &Webhook,
        rate: Rate,
        mut deliveries: Vec<Delivery>,
    ) -> Result<Reservation> {
        deliveries.sort_by_key(|delivery| (delivery.attempts.is_empty(), delivery.id));
        let stored = self.get_state(webhook.key).await?;
        let observed = stored.as_deref().copied().unwrap_or_default();
        let waiting = match observed.get_recount_limit(webhook, rate, deliveries.len(), self.table.now()) {
            Some(limit) => Some(self.list_entries(webhook.key, limit).await?.len()),
            None => None,
        };
        let reserve_all = |queue_state: &mut QueueState| {
            let now = self.table.now();
            if let Some(waiting) = waiting {
                queue_state.record_entry_count(&observed, waiting, rate, now);
            }
            let reserve = |delivery: &Delivery| (delivery.id, queue_state.reserve_permit(webhook, rate, delivery, now));
            Reservation { admissions: deliveries.iter().map(reserve).collect(), reserved_at: now }
        };
        self.update_state(webhook.key, stored, reserve_all).await
    }

    /// Does nothing if a worker is running or its job is already enqueued.
    pub async fn wake(&self, webhook: &Webhook) -> Result<()> {
        let stored = self.get_state(webhook.key).await?;
        let (observed, now) = (stored.as_deref().copied().unwrap_or_default(), self.table.now());
        let Some(wake_up_job) = observed.build_start_job(webhook, now) else { return Ok(()) };
        let watchdog = observed.build_watchdog_if_needed(now);
        // Two calls, because SQS may accept only part of a batch.
        self.enqueue_worker_jobs(webhook.key, watchdog).await?;
        self.enqueue_worker_jobs(webhook.key, [wake_up_job]).await?;
        let record_wake_up = |queue_state: &mut QueueState| {
            queue_state.record_wake_up(&observed, now);
            queue_state.record_watchdog(watchdog);
        };
        // Recording the wake-up only avoids duplicate wake-ups. Failing here would enqueue two more jobs on every
        // retry.
        if let Err(error) = self.update_state(webhook.key, stored, record_wake_up).await {
            self.table.metrics.report_error(&Span::current(), &error);
        }
        Ok(())
    }

    pub async fn wake_if_needed(&self, webhook: &Webhook) -> Result<()> {
        if webhook.settings.mode == Mode::Push && self.has_work(webhook).await? {
            self.wake(webhook).await
        } else {
            Ok(())
        }
    }

    /// Acquires the worker's lease as `lease_id`, and returns the new state. Returns `None` if another worker has
    /// acquired it since `continuation` was built.
    pub async fn acquire_lease(
        &self,
        webhook: WebhookKey,
        observed: Option<Stored<QueueState>>,
        lease_id: JobId,
        continuation: &Continuation,
        now: Time,
    ) -> Result<Option<QueueState>> {
        let acquire = |state: &mut QueueState| state.acquire_lease(lease_id, continuation, now).then_some(*state);
        self.update_state(webhook, observed, acquire).await
    }

    /// Marks the worker idle, unless the queue has work. Returns whether it did.
    pub async fn go_idle(&self, webhook: &Webhook, continuation: &Continuation) -> Result<bool> {
        if self.has_work(webhook).await? {
            return Ok(false);
        }
        self.update_state(webhook.key, self.get_state(webhook.key).await?, |state| state.mark_idle(continuation))
            .await?;
        self.wake_if_needed(webhook).await?;
        Ok(true)
    }

    /// Enqueues `jobs` immediately rather than at the end of the batch, which may be blocked on another webhook's
    /// request.
    pub async fn enqueue_worker_jobs(
        &self,
        webhook: WebhookKey,
        jobs: impl IntoIterator<Item = WorkerJob>,
    ) -> Result<()> {
        let jobs = jobs.into_iter().map(|job| Job::new_worker(webhook, job)).collect();
        Ok(self.outbox.enqueue_jobs(jobs).await?)
    }

    /// Reads both in one call. Returns `None` if the webhook has been deleted.
    pub async fn get_webhook_and_state(
        &self,
        key: WebhookKey,
    ) -> Result<Option<(Webhook, Option<Stored<QueueState>>)>> {
        let state_key = keys::build_queue_state_key(key.id);
        let snapshot = self.table.read_snapshot_with_keys(&[key], vec![state_key.clone()]).await?;
        let Some(webhook) = snapshot.get_webhook(key)? else { return Ok(None) };
        Ok(Some((webhook, snapshot.get_item(&state_key).map(Stored::decode_item).transpose()?)))
    }

    /// `webhook` may be out of date.
    async fn has_work(&self, webhook: &Webhook) -> Result<bool> {
        if webhook.settings.ordered {
            match self.peek(webhook.key, 1, &BTreeSet::new()).await {
                Ok(None) => {}
                Ok(Some(head)) => return Ok(!is_head_blocked(&head)),
                Err(Error::Unreadable(_)) => return Ok(true),
                Err(error) => return Err(error),
            }
        } else if !self.list_entries(webhook.key, 1).await?.is_empty() {
            return Ok(true);
        }
        Ok(matches!(self.store.bulk_redeliveries.get_open_with_webhook(webhook.key).await?, Some((_, Some(_)))))
    }

    async fn get_state(&self, webhook: WebhookKey) -> Result<Option<Stored<QueueState>>> {
        self.table.get_value(keys::build_queue_state_key(webhook.id)).await
    }

    /// Applies `change` to the `observed` queue state, and again after each conflict. Returns the result of the last
    /// call to `change`.
    async fn update_state<R>(
        &self,
        webhook: WebhookKey,
        observed: Option<Stored<QueueState>>,
        mut change: impl FnMut(&mut QueueState) -> R,
    ) -> Result<R> {
        let mut outcome = None;
        let apply = |current: Option<&QueueState>| {
            let before = current.copied().unwrap_or_default();
            let mut queue_state = before;
            outcome = Some(change(&mut queue_state));
            (queue_state != before).then_some(queue_state)
        };
        self.table.update_value(keys::build_queue_state_key(webhook.id), observed, |_| None, apply).await?;
        Ok(outcome.expect("the change is applied at least once"))
    }
}

fn is_head_blocked(QueueHead { webhook, waiting, read_at, .. }: &QueueHead) -> bool {
    let Some(webhook) = webhook else { return true };
    waiting.first().is_some_and(|(_, first)| HeadAction::for_delivery(&first.delivery, webhook, *read_at).is_blocked())
}
