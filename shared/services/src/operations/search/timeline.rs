//! Merges the histories of several webhooks, newest first.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use futures_util::future::try_join_all;
use taskhook_rules::delivery::Status;
use taskhook_rules::ids::{DeliveryId, WebhookKey};

use crate::Result;
use crate::ports::Order;
use crate::store::{DeliveryRecord, DeliveryRepository, HistoryRange};

/// Maximum number of buffered records across all webhooks, which bounds memory use.
const MAX_BUFFERED_RECORDS: usize = 1000;
/// Small enough that one read takes a small part of a page's timeout.
const MAX_READ_SIZE: usize = 250;
/// Each concurrent read needs its own connection, and a handshake costs more than a read.
const READ_CONCURRENCY: usize = 10;

pub struct Timeline<'a> {
    deliveries: &'a DeliveryRepository,
    status: Option<Status>,
    histories: Vec<History>,
}

/// The unconsumed part of one webhook's history.
struct History {
    /// Newest first.
    records: VecDeque<DeliveryRecord>,
    unread: Option<HistoryRange>,
}

impl<'a> Timeline<'a> {
    /// `status` only reduces reads. Records with another status may still be returned.
    pub fn new(
        deliveries: &'a DeliveryRepository,
        webhooks: &[WebhookKey],
        ids: &RangeInclusive<DeliveryId>,
        status: Option<Status>,
    ) -> Self {
        let history = |webhook: &WebhookKey| History {
            records: VecDeque::new(),
            unread: Some(HistoryRange { webhook: *webhook, ids: ids.clone(), order: Order::Descending }),
        };
        Self { deliveries, status, histories: webhooks.iter().map(history).collect() }
    }

    /// Returns the newest id that may still be returned, or `None` at the end.
    pub fn get_cursor(&self) -> Option<DeliveryId> {
        self.histories.iter().filter_map(History::get_cursor).max()
    }

    /// Removes and returns the newest record. Returns `None` at the end, or if more must be read to determine the
    /// newest.
    pub fn pop_newest(&mut self) -> Option<DeliveryRecord> {
        self.histories.iter_mut().max_by_key(|history| history.get_cursor())?.records.pop_front()
    }

    /// Reads up to `max_count` records for each webhook whose buffer is empty.
    pub async fn refill_buffers(&mut self, max_count: usize) -> Result<()> {
        self.histories.retain(|history| history.get_cursor().is_some());
        let per_webhook_limit = MAX_BUFFERED_RECORDS / self.histories.len().max(1);
        let limit = max_count.min(per_webhook_limit).min(MAX_READ_SIZE) as u32;
        let mut exhausted: Vec<_> = self.histories.iter_mut().filter(|history| history.records.is_empty()).collect();
        for group in exhausted.chunks_mut(READ_CONCURRENCY) {
            try_join_all(group.iter_mut().map(|history| history.refill_buffer(self.deliveries, self.status, limit)))
                .await?;
        }
        Ok(())
    }
}

impl History {
    fn get_cursor(&self) -> Option<DeliveryId> {
        let newest_unread = self.unread.as_ref().map(|range| *range.ids.end());
        self.records.front().map(|record| record.delivery.id).or(newest_unread)
    }

    async fn refill_buffer(
        &mut self,
        deliveries: &DeliveryRepository,
        status: Option<Status>,
        limit: u32,
    ) -> Result<()> {
        let Some(range) = &self.unread else { return Ok(()) };
        let page = match status {
            None | Some(Status::Succeeded) => deliveries.list_deliveries(range, limit).await?,
            Some(status) => deliveries.list_by_status(range, status, limit).await?,
        };
        self.records = page.records.into_iter().map(|record| record.value).collect();
        self.unread = page.rest;
        Ok(())
    }
}
