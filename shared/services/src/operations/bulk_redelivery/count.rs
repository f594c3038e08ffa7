//! Counts the events that a bulk redelivery has yet to send.

use std::collections::BTreeSet;
use std::time::Duration;

use taskhook_rules::delivery::bulk_redelivery::BulkRedelivery;
use taskhook_rules::ids::JobId;
use tokio::time::Instant;

use super::BulkRedeliveries;
use crate::Result;
use crate::ports::Order;
use crate::store::HistoryRange;

/// A count reads at most this many pages, and starts no read after `COUNT_TIMEOUT`.
const MAX_COUNTED_PAGES: usize = 10;
const COUNT_TIMEOUT: Duration = Duration::from_secs(3);
const RECOVERY_PAGE_SIZE: usize = 100;
/// Counting for a replay reads only the delivery records, so its pages can be larger.
const REPLAY_PAGE_SIZE: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count {
    pub count: usize,
    /// False if there were too many records to read them all.
    pub is_exact: bool,
}

impl BulkRedeliveries<'_> {
    /// Counts the events that `bulk_redelivery` has yet to enqueue. It need not have been started.
    pub async fn count_remaining(self, bulk_redelivery: &BulkRedelivery) -> Result<Count> {
        self.count_up_to(usize::MAX, bulk_redelivery).await
    }

    /// Counts the events that `latest` has yet to enqueue or, if it is not running, that a new recovery would enqueue.
    /// Stops counting at `limit`.
    pub async fn count_waiting(self, latest: Option<&BulkRedelivery>, limit: usize) -> Result<Count> {
        let new_recovery = BulkRedelivery::new_recovery(JobId::default(), None, self.services.now());
        self.count_up_to(
            limit,
            latest.filter(|bulk_redelivery| bulk_redelivery.is_running(self.webhook)).unwrap_or(&new_recovery),
        )
        .await
    }

    async fn count_missing(self, bulk_redelivery: &BulkRedelivery, limit: usize, deadline: Instant) -> Result<Count> {
        let (mut reader, mut count) = (self.read_log(bulk_redelivery), 0);
        for _ in 0..MAX_COUNTED_PAGES {
            count += self.list_missing_events(bulk_redelivery, &mut reader, limit.min(REPLAY_PAGE_SIZE)).await?.len();
            if reader.get_cursor().is_none() || count >= limit || Instant::now() >= deadline {
                break;
            }
        }
        Ok(Count { count, is_exact: reader.get_cursor().is_none() })
    }

    async fn count_up_to(self, limit: usize, bulk_redelivery: &BulkRedelivery) -> Result<Count> {
        let deadline = Instant::now() + COUNT_TIMEOUT;
        if bulk_redelivery.is_reading_event_log() {
            return self.count_missing(bulk_redelivery, limit, deadline).await;
        }
        let quarantined_count = match bulk_redelivery.replay {
            Some(_) => 0,
            None => self.services.queues.count_quarantined_entries(self.webhook.key, RECOVERY_PAGE_SIZE).await?,
        };
        let mut rest = Some(HistoryRange {
            webhook: self.webhook.key,
            ids: bulk_redelivery.get_remaining_range(),
            order: Order::Descending,
        });
        let mut events = BTreeSet::new();
        for _ in 0..MAX_COUNTED_PAGES {
            let Some(range) = &rest else { break };
            let page = self
                .list_source_records(
                    bulk_redelivery,
                    range,
                    bulk_redelivery.replay.as_ref().map_or(RECOVERY_PAGE_SIZE, |_| REPLAY_PAGE_SIZE),
                )
                .await?;
            if bulk_redelivery.replay.is_some() {
                let matching = page
                    .records
                    .iter()
                    .map(|record| &record.delivery)
                    .filter(|delivery| bulk_redelivery.should_redeliver(delivery));
                events.extend(matching.map(|delivery| (delivery.event_id, delivery.queued_at)));
            } else {
                let found = self.select_candidates(bulk_redelivery, page.records).await?;
                events.extend(found.iter().map(|candidate| {
                    (
                        candidate.record.delivery.event_id,
                        candidate.redeliveries.get_ingest_time(&candidate.record.delivery),
                    )
                }));
            }
            rest = page.rest;
            if events.len() + quarantined_count >= limit || Instant::now() >= deadline {
                break;
            }
        }
        Ok(Count {
            count: events.len() + quarantined_count,
            is_exact: rest.is_none() && quarantined_count < RECOVERY_PAGE_SIZE,
        })
    }
}
