//! Reads the head of a webhook queue for its worker, and prepares each entry to be sent or recorded.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::try_join_all;
use taskhook_rules::delivery::admission::{Admission, admit_from_ordered_queue, admit_from_queue, get_queued_progress};
use taskhook_rules::delivery::webhook_queue::{HeadAction, QueueEntry, ReadResult, WebhookLimits};
use taskhook_rules::ids::{JobId, WebhookKey};
use taskhook_rules::time::{SECOND, Time};
use taskhook_rules::webhook::Webhook;
use taskhook_services::Result;
use taskhook_services::metrics::Metric;
use taskhook_services::operations::bulk_redelivery::BulkRedeliveries;
use taskhook_services::store::{DeliveryRecord, Stored};
use taskhook_services::webhook_queue::QueueHead;

use crate::attempts::{Attempts, DueAttempt, Preparation, RecordUpdate, Target, UnrecordedAttempt};
use crate::sender::PreparedRequest;

/// Limit on the payload bytes that one worker reads ahead. Up to ten workers share a function's memory.
const MAX_READ_AHEAD_BYTES: usize = 1024 * 1024;

pub struct QueueReader<'a> {
    pub attempts: Attempts<'a>,
    pub webhook: WebhookKey,
}

/// The result of `read_batch`. `found` is the state machine's input. The worker retains `requests` and
/// `skipped_entries` until a command references their queue entries.
#[derive(Default)]
pub struct ReadBatch {
    pub found: ReadResult,
    pub requests: BTreeMap<QueueEntry, (DueAttempt, PreparedRequest)>,
    pub skipped_entries: Vec<UnrecordedAttempt>,
}

impl QueueReader<'_> {
    pub async fn read_batch(
        &self,
        count: usize,
        taken: &BTreeSet<QueueEntry>,
        fetch_count: usize,
        is_on_slow_queue: bool,
    ) -> Result<ReadBatch> {
        let store = &self.attempts.services.store;
        let has_backlog = is_on_slow_queue && store.slow_jobs.has_backlog().await?;
        let mut batch = match self.attempts.services.queues.peek(self.webhook, count, taken).await? {
            Some(head) => self.prepare_entries(head).await?,
            None => self.fetch_from_bulk_redelivery(fetch_count).await?,
        };
        batch.found.is_contended = has_backlog;
        Ok(batch)
    }

    /// Fetches up to `count` deliveries from the open bulk redelivery into the queue, where the next read finds them.
    async fn fetch_from_bulk_redelivery(&self, count: usize) -> Result<ReadBatch> {
        let Some((webhook, bulk_redelivery)) =
            self.attempts.services.store.bulk_redeliveries.get_open_with_webhook(self.webhook).await?
        else {
            return Ok(self.build_empty_batch(WebhookLimits::default(), false));
        };
        let batch = self.build_empty_batch(WebhookLimits::from_webhook(&webhook), bulk_redelivery.is_some());
        if let Some(bulk_redelivery) = bulk_redelivery.filter(|_| count > 0) {
            BulkRedeliveries { services: self.attempts.services, webhook: &webhook }
                .fetch_batch(bulk_redelivery, count)
                .await?;
        }
        Ok(batch)
    }

    async fn prepare_entries(
        &self,
        QueueHead { webhook, read_at, mut waiting, is_awaiting_record, .. }: QueueHead,
    ) -> Result<ReadBatch> {
        let Some(webhook) = webhook else { return Ok(self.build_empty_batch(WebhookLimits::default(), false)) };
        // A delivery that a replay took from the log has its event's timestamp, which is not when it began to wait.
        if let Some((oldest, _)) =
            waiting.iter().find(|(entry, record)| entry.is_first_attempt && !record.delivery.is_bulk_redelivery)
        {
            self.attempts.services.metrics.record_max_duration(
                Metric::WebhookQueueWaitSeconds,
                read_at.duration_since(oldest.delivery.created_at()),
            );
        }
        let mut bytes = 0;
        waiting.retain(|(_, record)| {
            let has_capacity = bytes < MAX_READ_AHEAD_BYTES;
            bytes += record.payload.count_bytes();
            has_capacity
        });

        let mut batch = self.build_empty_batch(WebhookLimits::from_webhook(&webhook), true);
        batch.found.read_at = read_at;
        if is_awaiting_record {
            batch.found.webhook_limits.retry_after = batch.found.webhook_limits.retry_after.max(Some(read_at + SECOND));
        } else if webhook.settings.ordered {
            batch.found.may_have_more = self.process_ordered_head(&webhook, &mut waiting, read_at).await?;
        }
        let target = self.attempts.build_target(webhook, read_at);
        let admissions: Vec<_> =
            waiting.into_iter().map(|(entry, record)| self.admit_entry(&target, entry, record)).collect();
        for (due, admitted) in try_join_all(admissions).await? {
            match admitted {
                Preparation::Ready(prepared) => {
                    batch.found.requests.push_back((due.to_queue_entry(), due.record.delivery.is_bulk_redelivery));
                    batch.requests.insert(due.to_queue_entry(), (due, prepared));
                }
                Preparation::Skipped(update) => {
                    batch.found.skipped_entries.push(due.to_queue_entry());
                    batch.skipped_entries.push(UnrecordedAttempt { due, update: Ok(update) });
                }
            }
        }
        Ok(batch)
    }

    /// Removes the head of an ordered queue from `waiting` unless it needs an attempt or a follow-up. Returns whether
    /// another read may find more work.
    async fn process_ordered_head(
        &self,
        webhook: &Webhook,
        waiting: &mut Vec<(QueueEntry, Stored<DeliveryRecord>)>,
        now: Time,
    ) -> Result<bool> {
        let (services, store) = (self.attempts.services, &self.attempts.services.store);
        let Some((entry, record)) = waiting.pop() else { return Ok(true) };
        match HeadAction::for_delivery(&record.delivery, webhook, now) {
            HeadAction::AwaitActivation => return Ok(false),
            HeadAction::Release => drop(
                store
                    .deliveries
                    .update_record(record, |delivery| delivery.release_hold(get_queued_progress(webhook)))
                    .await?,
            ),
            HeadAction::Redeliver => {
                services
                    .queues
                    .replace_entry_with_redelivery(webhook, entry, record, services.generate_delivery_id())
                    .await?
            }
            HeadAction::Attempt | HeadAction::AwaitFollowUp | HeadAction::Dequeue => waiting.push((entry, record)),
        }
        Ok(true)
    }

    async fn admit_entry(
        &self,
        target: &Arc<Target>,
        entry: QueueEntry,
        record: Stored<DeliveryRecord>,
    ) -> Result<(DueAttempt, Preparation)> {
        let delivery = &record.delivery;
        let (number, admission) = match entry.position {
            None => (entry.attempt_number, admit_from_queue(&target.webhook, delivery, entry.attempt_number)),
            Some(_) => admit_from_ordered_queue(&target.webhook, delivery, target.read_at),
        };
        let mut due =
            DueAttempt { target: target.clone(), record, number, job: JobId::WORKER, position: entry.position };
        let admitted = match admission {
            Admission::Send => self.attempts.prepare_request(&mut due).await?,
            Admission::Defer(progress) => Preparation::Skipped(RecordUpdate::Defer(progress)),
            Admission::AlreadyRecorded => Preparation::Skipped(RecordUpdate::None),
        };
        Ok((due, admitted))
    }

    fn build_empty_batch(&self, limits: WebhookLimits, may_have_more: bool) -> ReadBatch {
        let found = ReadResult {
            webhook_limits: limits,
            read_at: self.attempts.services.now(),
            may_have_more,
            ..ReadResult::default()
        };
        ReadBatch { found, ..ReadBatch::default() }
    }
}
