//! Pages through the API's event search and delivery search, across several scopes.

use anyhow::Result;
use taskhook_rules::delivery::Delivery;
use taskhook_rules::delivery::search::Criteria;
use taskhook_rules::ids::WebhookId;
use taskhook_rules::log::LoggedEvent;
use taskhook_rules::webhook::Webhook;
use taskhook_services::Services;
use taskhook_services::admin::Selection;
use taskhook_services::operations::search::{HistorySearch, LogSearch, SearchHit};

use crate::progress;

pub struct Search<'a> {
    pub services: &'a Services,
    pub selections: &'a [Selection],
    pub criteria: Criteria,
    pub limit: usize,
}

pub struct FoundEvent<'a> {
    pub event: LoggedEvent,
    /// The current webhooks of the event's scope.
    pub webhooks: &'a [Webhook],
    /// The event's delivery for each webhook whose history has one.
    pub deliveries: Vec<(WebhookId, Delivery)>,
}

impl<'a> Search<'a> {
    /// Returns the newest `limit` matching events, oldest first.
    pub async fn find_events(&self) -> Result<Vec<FoundEvent<'a>>> {
        let progress = progress::create_spinner("Searching the events:");
        let mut found = Vec::new();
        for Selection { scope, webhooks, .. } in self.selections {
            let log = LogSearch { store: &self.services.store, scope: *scope, webhooks };
            let (mut cursor, mut remaining_count) = (None, self.limit + 1);
            loop {
                let page = log.search_page(&self.criteria, cursor, remaining_count).await?;
                remaining_count -= page.events.len();
                let delivery_lists = log.list_delivery_outcomes(&page.events).await?;
                let events = page.events.into_iter().zip(delivery_lists);
                found.extend(events.map(|(event, deliveries)| FoundEvent { event, webhooks, deliveries }));
                progress.set_message(format!("{} found, back to {}", found.len(), page.searched_to));
                cursor = page.next;
                if cursor.is_none() || remaining_count == 0 {
                    break;
                }
            }
        }
        drop(progress);
        found.sort_by_key(|hit| hit.event.id);
        Ok(self.keep_newest(found, "events"))
    }

    /// Returns the newest `limit` matching deliveries, oldest first.
    pub async fn find_deliveries(&self) -> Result<Vec<SearchHit>> {
        let progress = progress::create_spinner("Searching the deliveries:");
        let mut found = Vec::new();
        for selection in self.selections {
            let webhooks: Vec<_> = selection.webhooks.iter().map(|webhook| webhook.key).collect();
            let search = HistorySearch { services: self.services, webhooks: &webhooks };
            let (mut cursor, mut remaining_count) = (None, self.limit + 1);
            loop {
                let page = search.search_page(&self.criteria, cursor, remaining_count).await?;
                remaining_count -= page.deliveries.len();
                found.extend(page.deliveries);
                progress.set_message(format!("{} found, back to {}", found.len(), page.searched_to));
                cursor = page.next;
                if cursor.is_none() || remaining_count == 0 {
                    break;
                }
            }
        }
        drop(progress);
        found.sort_by_key(|hit| hit.delivery.id);
        Ok(self.keep_newest(found, "deliveries"))
    }

    fn keep_newest<T>(&self, mut oldest_first: Vec<T>, item_name: &str) -> Vec<T> {
        let excess_count = oldest_first.len().saturating_sub(self.limit);
        if excess_count > 0 {
            eprintln!("Stopped at --limit {}; there are older {item_name}.", self.limit);
        }
        oldest_first.split_off(excess_count)
    }
}
