//! Cancelling many deliveries, such as those of a bad deploy's events.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{Stream, TryStreamExt};
use taskhook_rules::delivery::search::{Criteria, Fragment};
use taskhook_rules::delivery::{Delivery, Status};
use taskhook_rules::event::EventName;
use taskhook_rules::ids::{DeliveryId, WebhookKey};
use taskhook_rules::log::LoggedEvent;
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;

use super::{Mode, OPERATOR_CONCURRENCY, Operator, PAGE_SIZE, Selection, Selector};
use crate::Result;
use crate::operations::search::{HistorySearch, LogSearch, SearchHit};
use crate::store::Stored;

/// Selects the events whose deliveries are cancelled. The times are when the publisher enqueued the events, so a
/// redelivery is selected with its event.
#[derive(Default)]
pub struct CancellationFilter {
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub event: Option<EventName>,
    pub containing: Option<Fragment>,
}

pub struct Cancellation<'a> {
    pub operator: &'a Operator,
    pub key: &'a SealingKey,
    pub filter: &'a CancellationFilter,
    pub mode: Mode,
}

/// One scope's deliveries that were cancelled, or would be in a dry run.
type CancelledDeliveries = BTreeMap<WebhookKey, BTreeSet<DeliveryId>>;

impl CancellationFilter {
    /// A delivery is never created before its event was enqueued, so `since` also bounds the search, but `until` does
    /// not.
    fn to_criteria(&self, status: Option<Status>) -> Criteria {
        Criteria { status, event: self.event.clone(), since: self.since, ..Criteria::default() }
    }

    fn matches_event(&self, queued_at: Time, payload: &str) -> bool {
        self.since.is_none_or(|since| since <= queued_at)
            && self.until.is_none_or(|until| queued_at < until)
            && self.containing.as_ref().is_none_or(|text| text.is_in(payload))
    }
}

impl Cancellation<'_> {
    /// Yields, for each scope, the number of cancelled deliveries of each webhook that has any.
    pub async fn cancel_deliveries(
        &self,
        selector: Selector,
    ) -> Result<impl Stream<Item = Result<Vec<(WebhookKey, usize)>>>> {
        let selections = self.operator.stream_selections("Looking through projects", selector).await?;
        Ok(selections.map_ok(|selection| self.cancel_in_scope(selection)).try_buffered(OPERATOR_CONCURRENCY))
    }

    async fn cancel_in_scope(&self, selection: Selection) -> Result<Vec<(WebhookKey, usize)>> {
        let mut cancelled = CancelledDeliveries::new();
        if !selection.webhooks.is_empty() {
            // The log comes first, since a delivery moves from the queue to the history and never back.
            self.search_log(&selection, &mut cancelled).await?;
            // Likewise, in this order a delivery can only move to a status that has not been read yet.
            for status in [Status::Pending, Status::Held, Status::Failed] {
                self.search_history(&selection.webhooks, status, &mut cancelled).await?;
            }
        }
        Ok(cancelled.into_iter().map(|(webhook, ids)| (webhook, ids.len())).collect())
    }

    async fn search_log(
        &self,
        Selection { scope, webhooks, .. }: &Selection,
        cancelled: &mut CancelledDeliveries,
    ) -> Result<()> {
        let store = &self.operator.services.store;
        let (log, mut from) = (LogSearch { store, scope: *scope, webhooks }, None);
        loop {
            let mut page = log.search_page(&self.filter.to_criteria(None), from, PAGE_SIZE).await?;
            page.events
                .retain(|item| item.erased_at.is_none() && self.filter.matches_event(item.queued_at, &item.payload));
            for webhook in webhooks.iter().filter(|_| !page.events.is_empty()) {
                for (event, related) in
                    page.events.iter().zip(store.deliveries.list_related(webhook, &page.events).await?)
                {
                    let open = related
                        .records
                        .iter()
                        .map(|record| &record.delivery)
                        .filter(|delivery| is_cancellable(delivery));
                    for id in open.map(|delivery| delivery.id).chain(related.queued) {
                        self.cancel_delivery(webhook, id, Some(event), cancelled).await?;
                    }
                }
            }
            from = page.next;
            if from.is_none() {
                return Ok(());
            }
        }
    }

    async fn search_history(
        &self,
        webhooks: &[Webhook],
        status: Status,
        cancelled: &mut CancelledDeliveries,
    ) -> Result<()> {
        let keys: Vec<_> = webhooks.iter().map(|webhook| webhook.key).collect();
        let history = HistorySearch { services: &self.operator.services, webhooks: &keys };
        let (criteria, mut from) = (self.filter.to_criteria(Some(status)), None);
        loop {
            let page = history.search_page(&criteria, from, PAGE_SIZE).await?;
            for SearchHit { webhook, delivery, payload } in page.deliveries {
                if is_cancellable(&delivery)
                    && self.filter.matches_event(delivery.queued_at, &payload)
                    && let Some(webhook) = webhooks.iter().find(|item| item.key.id == webhook)
                {
                    self.cancel_delivery(webhook, delivery.id, None, cancelled).await?;
                }
            }
            from = page.next;
            if from.is_none() {
                return Ok(());
            }
        }
    }

    /// Given its `event` from the log, a delivery can be cancelled while it is still on a queue and has no record.
    async fn cancel_delivery(
        &self,
        webhook: &Webhook,
        id: DeliveryId,
        event: Option<&LoggedEvent>,
        cancelled: &mut CancelledDeliveries,
    ) -> Result<()> {
        let services = &self.operator.services;
        let plan = || async {
            let mut change = services.begin_change(self.key, None);
            let queued = event.map(|event| Stored::from_logged_event(webhook.key.id, id, event));
            let record = services
                .store
                .deliveries
                .get_record(webhook.key, id)
                .await?
                .or(queued)
                .filter(|record| is_cancellable(&record.delivery));
            let Some(record) = record else { return Result::<_>::Ok((change, false)) };
            change.cancel_delivery(webhook, record).await?;
            Ok((change, true))
        };
        if self.mode == Mode::Commit {
            self.operator.acquire_permit().await;
            if !services.execute_change(plan).await? {
                return Ok(());
            }
        }
        cancelled.entry(webhook.key).or_default().insert(id);
        Ok(())
    }
}

fn is_cancellable(delivery: &Delivery) -> bool {
    delivery.status() != Status::Succeeded && delivery.cancelled_at().is_none()
}
