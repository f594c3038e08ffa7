//! Paginated listing and search of one or more webhooks' histories, or of a log. There is no text index, so a search
//! scans every record, and a page ends when it reaches a scan limit.

mod filter;
mod log;
mod timeline;

use std::sync::Arc;
use std::time::Duration;

use taskhook_rules::delivery::Delivery;
use taskhook_rules::delivery::search::Criteria;
use taskhook_rules::ids::{DeliveryId, WebhookId, WebhookKey};
use taskhook_rules::time::Time;
use tokio::time::Instant;

use self::filter::RecordFilter;
pub use self::log::{LogSearch, LogSearchPage};
use self::timeline::Timeline;
use crate::store::DeliveryRecord;
use crate::{Result, Services};

/// A page starts no more work once it reaches any of these three limits. The time limit is the one that a small
/// function reaches, and leaves another second for the current batch and the response.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_SCANNED_RECORDS: usize = 2500;
const MAX_BYTES_SEARCHED: usize = 16 * 1024 * 1024;
/// A Lambda response is limited to 6 MB, and wrapping it for API Gateway can double its size.
const MAX_PAGE_BYTES: usize = 2_000_000;

/// One page of results. It may be short or empty even though more pages follow.
pub struct HistorySearchPage {
    /// Newest first.
    pub deliveries: Vec<SearchHit>,
    /// Where the next page starts. `None` if this is the last.
    pub next: Option<DeliveryId>,
    /// Every delivery created after this time has been searched.
    pub searched_to: Time,
}

pub struct SearchHit {
    pub webhook: WebhookId,
    pub delivery: Delivery,
    pub payload: Arc<str>,
}

#[derive(Clone, Copy)]
pub struct HistorySearch<'a> {
    pub services: &'a Services,
    pub webhooks: &'a [WebhookKey],
}

impl HistorySearch<'_> {
    /// Returns up to `limit` deliveries. `from` is the previous page's `next`. One id is the cursor for all the
    /// histories, because ids sort by time and are unique across webhooks.
    pub async fn search_page(
        self,
        criteria: &Criteria,
        from: Option<DeliveryId>,
        limit: usize,
    ) -> Result<HistorySearchPage> {
        let Self { services, webhooks } = self;
        let (oldest, newest) = criteria.to_id_range().into_inner();
        let ids = oldest..=from.map_or(newest, |from| from.min(newest));
        let timeline = Timeline::new(&services.store.deliveries, webhooks, &ids, criteria.status);
        let (records, next) =
            fill_page(timeline, RecordFilter::new(&services.store.deliveries, criteria), limit).await?;

        let payloads = services.store.deliveries.get_display_payloads(&Vec::from_iter(&records)).await?;
        let found = |(record, payload): (DeliveryRecord, Option<_>)| {
            Some(SearchHit { webhook: record.webhook, delivery: record.delivery, payload: payload? })
        };
        let start_of_range = oldest.created_at().max(services.now() - services.config.retention);
        Ok(HistorySearchPage {
            deliveries: records.into_iter().zip(payloads).filter_map(found).collect(),
            next,
            searched_to: next.map_or(start_of_range, DeliveryId::created_at),
        })
    }
}

/// Returns the page's records and the start of the next page. Always filters at least one batch, so pagination
/// terminates.
async fn fill_page(
    mut timeline: Timeline<'_>,
    mut filter: RecordFilter<'_>,
    limit: usize,
) -> Result<(Vec<DeliveryRecord>, Option<DeliveryId>)> {
    let deadline = Instant::now() + SEARCH_TIMEOUT;
    let mut page = Vec::new();
    let mut page_bytes = 0;
    // An unfiltered list needs only this read. One record beyond `limit` shows whether another page follows.
    timeline.refill_buffers(limit + 1).await?;
    loop {
        for record in filter.filter_next_batch(&mut timeline).await? {
            page_bytes += estimate_max_json_bytes(&record);
            if page.len() == limit || page_bytes > MAX_PAGE_BYTES {
                return Ok((page, Some(record.delivery.id)));
            }
            page.push(record);
        }
        let is_limit_reached = Instant::now() >= deadline
            || filter.scanned_count >= MAX_SCANNED_RECORDS
            || filter.bytes_searched >= MAX_BYTES_SEARCHED;
        let next = timeline.get_cursor();
        if next.is_none() || is_limit_reached {
            return Ok((page, next));
        }
        timeline.refill_buffers(usize::MAX).await?;
    }
}

/// Returns an upper bound on the JSON size of the payload and the receiver's responses, where a control character takes
/// six bytes.
fn estimate_max_json_bytes(record: &DeliveryRecord) -> usize {
    let response_bodies = record.delivery.attempts.iter().filter_map(|attempt| attempt.outcome.body());
    let response_bytes: usize = response_bodies.flat_map(str::bytes).map(|byte| if byte < b' ' { 6 } else { 2 }).sum();
    record.payload.count_bytes() + response_bytes
}
