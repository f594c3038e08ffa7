//! Records the outcomes of attempts, several per call.

use futures_util::FutureExt;
use futures_util::future::join_all;
use taskhook_rules::delivery::Delivery;
use taskhook_rules::delivery::follow_up::decide_follow_up;
use taskhook_rules::webhook::Webhook;
use taskhook_services::batch::{WorkFailure, retry_until};
use taskhook_services::metrics::Metric;
use taskhook_services::store::DeliveryRecord;
use tokio::time::Instant;

use super::{Attempts, RecordUpdate, RecordedAttempt, UnrecordedAttempt, group_by_webhook};
use crate::create_webhook_span;

/// The delivery as stored, or `None` if its record has been erased.
type WriteResult = Result<Option<Delivery>, WorkFailure>;

impl Attempts<'_> {
    pub async fn record_outcomes(&self, mut group: Vec<UnrecordedAttempt>) -> Vec<RecordedAttempt> {
        group.iter().for_each(|unrecorded| self.sender.unrecorded_successes.insert(unrecorded));
        // Update the webhooks before recording the attempts. Otherwise a concurrent success would see no failure
        // streak, and would not end it. A success also cannot rely on its message being redelivered after a crash,
        // because a duplicate that failed may have deleted the message.
        let by_webhook_key =
            group_by_webhook(group.iter_mut().filter(|unrecorded| unrecorded.may_change_webhook()), |unrecorded| {
                unrecorded.due.webhook().key
            });
        join_all(Vec::from_iter(by_webhook_key.into_values().map(|attempts| self.update_webhook_health(attempts))))
            .await;
        let written = self.write_records(&group).await;

        let now = self.services.now();
        let mut pending = Vec::new();
        for (UnrecordedAttempt { due, update }, written) in group.iter().zip(&written) {
            // A job that only moves its delivery to the webhook queue leaves the success for the worker to record.
            if written.is_ok() && matches!(update, Ok(RecordUpdate::Attempted { .. })) {
                self.sender.unrecorded_successes.remove(due);
            }
            if let Ok(Some(delivery)) = written {
                pending.push((due, decide_follow_up(due.webhook(), delivery, due.number, due.job, now)));
            }
        }
        let failures = self.execute_follow_ups(pending).await;
        let to_recorded = |(UnrecordedAttempt { due, .. }, written): (UnrecordedAttempt, WriteResult)| {
            let result = failures.get(&due.id()).map_or(written, |failure| Err(*failure));
            RecordedAttempt { due, result }
        };
        group.into_iter().zip(written).map(to_recorded).collect()
    }

    async fn update_webhook_health(&self, attempts: Vec<&mut UnrecordedAttempt>) {
        let key = attempts[0].due.webhook().key;
        let observe = |webhook: &mut Webhook| {
            let before = webhook.health.clone();
            attempts.iter().for_each(|unrecorded| unrecorded.apply_to_webhook(webhook));
            (webhook.url_changed_at, webhook.health.has_begun_to_fail(&before))
        };
        let update = retry_until(self.deadline, || self.services.store.webhooks.update(key, observe));
        let observed = self.services.run_until(self.deadline, create_webhook_span(key), update).await;
        if let Ok(Some((_, true))) = observed {
            self.services.metrics.increment_counter(Metric::WebhooksBeganToFail);
        }
        for unrecorded in attempts {
            match (observed, &mut unrecorded.update) {
                (Err(failure), update) => *update = Err(failure),
                // A chat service's "gone" response for a URL that has since changed counts as an ordinary failure.
                (Ok(Some((changed_at, _))), Ok(RecordUpdate::Attempted { attempt, .. })) => {
                    attempt.is_url_gone &= changed_at == unrecorded.due.webhook().url_changed_at;
                }
                _ => {}
            }
        }
    }

    /// Inserts the new records, which are the large majority, in one call. Existing records and failed inserts are
    /// written individually.
    async fn write_records(&self, group: &[UnrecordedAttempt]) -> Vec<WriteResult> {
        let mut new_records: Vec<_> = group.iter().map(UnrecordedAttempt::build_new_record).collect();
        let candidates = new_records.iter_mut().filter_map(|slot| Some((slot.clone()?, slot))).collect();
        for slot in self.services.store.deliveries.insert_records(candidates, self.deadline).await.unwritten {
            *slot = None;
        }
        let writes =
            group.iter().zip(new_records).map(|(unrecorded, inserted)| self.write_record(unrecorded, inserted));
        join_all(Vec::from_iter(writes)).await
    }

    async fn write_record(
        &self,
        UnrecordedAttempt { due, update }: &UnrecordedAttempt,
        inserted: Option<DeliveryRecord>,
    ) -> WriteResult {
        let update = update.as_ref().map_err(Clone::clone)?;
        let written = match inserted {
            Some(record) => Some(record.delivery),
            None => {
                let write = || {
                    self.services
                        .store
                        .deliveries
                        .update_record(due.record.clone(), |delivery| due.apply_update(update, delivery))
                };
                // Retry until the deadline only if a request was sent, because a failed write would cause that request
                // to be repeated.
                let retry_deadline =
                    if matches!(update, RecordUpdate::Attempted { .. }) { self.deadline } else { Instant::now() };
                self.services
                    .run_until(self.deadline, due.create_span(), retry_until(retry_deadline, write).boxed())
                    .await?
            }
        };
        if let (RecordUpdate::Defer(_), Some(reason)) = (update, written.as_ref().and_then(Delivery::held_reason)) {
            due.create_span().in_scope(|| tracing::info!(?reason, "held"));
        }
        Ok(written)
    }
}

impl UnrecordedAttempt {
    /// False for test deliveries, and for successes that leave the webhook's state unchanged.
    fn may_change_webhook(&self) -> bool {
        let Ok(RecordUpdate::Attempted { attempt, .. }) = &self.update else { return false };
        !self.due.record.delivery.is_test && self.due.webhook().is_affected_by(attempt)
    }

    fn apply_to_webhook(&self, webhook: &mut Webhook) {
        if let Ok(RecordUpdate::Attempted { attempt, retry_after, .. }) = &self.update {
            webhook.record_attempt(attempt, *retry_after, self.due.webhook());
        }
    }

    /// Returns the delivery record with `update` applied, or `None` if the record is already stored.
    fn build_new_record(&self) -> Option<DeliveryRecord> {
        let update = self.update.as_ref().ok().filter(|_| !self.due.record.is_in_table())?;
        let mut record = self.due.record.value.clone();
        self.due.apply_update(update, &mut record.delivery);
        Some(record)
    }
}
