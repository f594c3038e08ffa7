//! Listing and searching a scope's log of events.

use futures_util::future::try_join_all;
use taskhook_rules::delivery::search::{Criteria, SearchText};
use taskhook_rules::delivery::{Delivery, Status};
use taskhook_rules::ids::{DeliveryId, EventId, LogId, Scope, WebhookId};
use taskhook_rules::log::LoggedEvent;
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;
use tokio::time::Instant;

use super::{MAX_BYTES_SEARCHED, MAX_PAGE_BYTES, MAX_SCANNED_RECORDS, SEARCH_TIMEOUT};
use crate::Result;
use crate::ports::Order;
use crate::store::{RelatedDeliveries, Store};

/// An upper bound on the bytes that each webhook adds to an event in a response: its decision and its delivery's
/// summary.
const MAX_BYTES_PER_WEBHOOK: usize = 400;
/// Each concurrent read needs its own connection, and a handshake costs more than a read.
const READ_CONCURRENCY: usize = 10;

pub struct LogSearch<'a> {
    pub store: &'a Store,
    pub scope: Scope,
    /// The scope's current webhooks.
    pub webhooks: &'a [Webhook],
}

/// One page of results. It may be short or empty even though more pages follow.
pub struct LogSearchPage {
    /// Newest first.
    pub events: Vec<LoggedEvent>,
    /// Where the next page starts. `None` if this is the last.
    pub next: Option<LogId>,
    /// Every event enqueued after this time has been searched.
    pub searched_to: Time,
}

impl LogSearch<'_> {
    /// Up to `limit` events. `from` is the previous page's `next`.
    pub async fn search_page(&self, criteria: &Criteria, from: Option<LogId>, limit: usize) -> Result<LogSearchPage> {
        let deadline = Instant::now() + SEARCH_TIMEOUT;
        let text = criteria.text.as_ref();
        let named_event = self.find_event_id(text.and_then(SearchText::id).map(DeliveryId)).await?;
        let is_match = |event: &LoggedEvent| {
            let is_found = |text: &SearchText| {
                let is_named = text.id() == Some(event.id.0) || named_event == Some(event.event_id);
                is_named || text.matches_event(event.event_id, &event.payload)
            };
            criteria.event.as_ref().is_none_or(|name| *name == event.name) && text.is_none_or(is_found)
        };
        let (oldest, newest) = criteria.to_id_range().into_inner();
        let ids = LogId(oldest.0)..=from.unwrap_or(*LogId::ALL.end()).min(LogId(newest.0));
        // Reading one entry beyond `limit` shows whether an unfiltered list has another page.
        let mut reader =
            self.store.event_log.read_log(self.scope, ids, Order::Descending).with_expected_count(limit + 1);

        let mut events = Vec::new();
        let (mut entries_seen, mut bytes_seen, mut page_bytes) = (0, 0, 0);
        while reader.get_cursor().is_some() && events.len() < limit && page_bytes < MAX_PAGE_BYTES {
            entries_seen += 1;
            let event = reader.read_next_event().await?.map(|event| event.value);
            bytes_seen += event.as_ref().map_or(0, |event| event.payload.len());
            if let Some(event) = event.filter(is_match) {
                page_bytes += event.payload.len() + self.webhooks.len() * MAX_BYTES_PER_WEBHOOK;
                events.push(event);
            }
            if Instant::now() >= deadline || entries_seen >= MAX_SCANNED_RECORDS || bytes_seen >= MAX_BYTES_SEARCHED {
                break;
            }
        }
        let next = reader.get_cursor();
        let start_of_range = oldest.created_at().max(self.store.event_log.get_start_time());
        Ok(LogSearchPage { events, next, searched_to: next.map_or(start_of_range, LogId::created_at) })
    }

    /// For each of `events`, in order, returns the successful or else newest delivery of each webhook that has one.
    pub async fn list_delivery_outcomes(&self, events: &[LoggedEvent]) -> Result<Vec<Vec<(WebhookId, Delivery)>>> {
        let mut outcomes = vec![Vec::new(); events.len()];
        for webhooks in self.webhooks.chunks(READ_CONCURRENCY).filter(|_| !events.is_empty()) {
            let related_deliveries =
                try_join_all(webhooks.iter().map(|webhook| self.store.deliveries.list_related(webhook, events)))
                    .await?;
            for related_deliveries in related_deliveries {
                for (event_outcomes, related) in outcomes.iter_mut().zip(related_deliveries) {
                    event_outcomes.extend(select_success_or_newest(related));
                }
            }
        }
        Ok(outcomes)
    }

    async fn find_event_id(&self, id: Option<DeliveryId>) -> Result<Option<EventId>> {
        let Some(id) = id else { return Ok(None) };
        let records: Vec<_> = self.webhooks.iter().map(|webhook| (webhook.key, id)).collect();
        let snapshot = self.store.deliveries.read_snapshot(&[], &records).await?;
        if let Some(record) = records.iter().find_map(|(webhook, _)| snapshot.get_delivery_record(*webhook, id).ok()?) {
            return Ok(Some(record.delivery.event_id));
        }
        Ok(self.store.event_log.find_event_by_first_delivery(self.webhooks, id).await?.map(|event| event.event_id))
    }
}

fn select_success_or_newest(related: RelatedDeliveries) -> Option<(WebhookId, Delivery)> {
    let record = related
        .records
        .into_iter()
        .max_by_key(|record| (record.delivery.status() == Status::Succeeded, record.delivery.id))?;
    Some((record.webhook, record.value.delivery))
}
