//! Finds the deliveries that a webhook's recovery or replay redelivers.

mod count;
mod fetch;
mod missing;

use taskhook_rules::delivery::HeldReason;
use taskhook_rules::delivery::bulk_redelivery::BulkRedelivery;
use taskhook_rules::delivery::redeliveries::{DeliveriesById, Redeliveries};
use taskhook_rules::ids::DeliveryId;
use taskhook_rules::webhook::Webhook;

pub use self::count::Count;
use crate::jobs::Job;
use crate::store::{DeliveryRecord, HistoryPage, HistoryRange, Stored};
use crate::{Result, Services};

#[derive(Clone, Copy)]
pub struct BulkRedeliveries<'a> {
    pub services: &'a Services,
    pub webhook: &'a Webhook,
}

/// A delivery that a bulk redelivery will send again.
struct Candidate {
    record: Stored<DeliveryRecord>,
    redeliveries: Stored<Redeliveries>,
}

impl BulkRedeliveries<'_> {
    /// Rewinds the recovery's cursor to include `held`, if the recovery was requested after the deactivation that held
    /// them.
    pub async fn rewind_recovery(self, held: &[DeliveryId]) -> Result<()> {
        let mut was_rewound = false;
        let rewind = |latest: Option<&BulkRedelivery>| {
            let rewound = latest?.rewind_cursor(self.webhook, held);
            was_rewound = rewound.is_some();
            rewound
        };
        match self.services.store.bulk_redeliveries.update_latest(self.webhook.key, rewind).await? {
            Some(bulk_redelivery) if was_rewound => {
                Ok(self.services.outbox.enqueue_jobs(vec![self.build_next_step_job(&bulk_redelivery)]).await?)
            }
            _ => Ok(()),
        }
    }

    pub fn build_next_step_job(self, bulk_redelivery: &BulkRedelivery) -> Job {
        Job::new_step(
            self.webhook.key,
            bulk_redelivery.build_next_step(self.webhook, self.services.generate_job_id(), self.services.now()),
        )
    }

    async fn list_source_records(
        self,
        bulk_redelivery: &BulkRedelivery,
        range: &HistoryRange,
        limit: usize,
    ) -> Result<HistoryPage> {
        match bulk_redelivery.replay {
            Some(_) => self.services.store.deliveries.list_deliveries(range, limit as u32).await,
            None => self.services.store.deliveries.list_unfinished(range, limit as u32).await,
        }
    }

    /// Selects the `records` to redeliver. An event may have several candidates; once one is redelivered, the others no
    /// longer qualify.
    async fn select_candidates(
        self,
        bulk_redelivery: &BulkRedelivery,
        mut records: Vec<Stored<DeliveryRecord>>,
    ) -> Result<Vec<Candidate>> {
        let (store, key) = (&self.services.store, self.webhook.key);
        records.retain(|record| bulk_redelivery.should_redeliver(&record.delivery));
        if self.webhook.settings.ordered && bulk_redelivery.replay.is_none() {
            // An ordered queue resumes by itself. It lacks only the deliveries held by a release that could not read
            // the webhook.
            records.retain(|record| record.delivery.held_reason() == Some(HeldReason::Unreadable));
        }
        let events: Vec<_> = records.iter().map(|record| record.delivery.event_id).collect();
        let redeliveries = store.deliveries.get_redelivery_lists(key, &events).await?;
        let members: Vec<_> = redeliveries.iter().flatten().flat_map(|redeliveries| redeliveries.iter_ids()).collect();
        let relatives = store.deliveries.get_records(key, &members).await?;
        let relatives: DeliveriesById =
            relatives.into_iter().map(|record| (record.delivery.id, record.value.delivery)).collect();

        let is_skipped = |Candidate { record, redeliveries }: &Candidate| match bulk_redelivery.replay {
            Some(_) => redeliveries.is_redelivered_since(&record.delivery, &relatives, bulk_redelivery.requested_at),
            None => redeliveries.is_superseded(&record.delivery, &relatives, bulk_redelivery.requested_at),
        };
        let readable = records.into_iter().zip(redeliveries).filter_map(|(record, list)| Some((record, list?)));
        Ok(readable
            .map(|(record, redeliveries)| Candidate { record, redeliveries })
            .filter(|candidate| !is_skipped(candidate))
            .collect())
    }
}
