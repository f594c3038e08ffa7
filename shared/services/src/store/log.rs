//! A scope's event log. TTL deletion lags, so events past their retention are filtered out here.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use taskhook_rules::ids::{DeliveryId, LogId, ProjectId, Scope};
use taskhook_rules::log::LoggedEvent;
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;
use tokio::time::Instant;

use super::{BatchInsertion, Stored, Transaction, TypedTable, WebhookRepository};
use crate::ports::{Expect, Item, Order, Put, Query};
use crate::{Result, keys};

/// Minimum lifetime of an erased entry. Its purge jobs need it, and it outlives the claim on its idempotency key, so
/// that a duplicate message cannot write the payload again.
const MIN_ERASED_ENTRY_LIFETIME: Duration = Duration::from_hours(48);
/// Small enough that one read takes a small part of a search page's timeout.
const MAX_READ_SIZE: usize = 250;

/// Reads a range of a log. Decompresses one entry at a time, because one megabyte of entries can expand to a hundred.
pub struct LogReader<'a> {
    event_log: &'a EventLogRepository,
    scope: Scope,
    order: Order,
    read_size: usize,
    /// Caches whether each project seen so far in a tenant's log is deleted.
    is_deleted: BTreeMap<ProjectId, bool>,
    fetched: VecDeque<(LogId, Item)>,
    unfetched: Option<RangeInclusive<LogId>>,
}

/// The scopes' event logs, and the claims on events' idempotency keys.
#[derive(Clone)]
pub struct EventLogRepository {
    pub(super) table: Arc<TypedTable>,
    pub(super) webhooks: WebhookRepository,
    /// Zero disables the log.
    pub(super) log_retention: Duration,
}

impl EventLogRepository {
    pub fn is_enabled(&self) -> bool {
        !self.log_retention.is_zero()
    }

    /// Inserts new entries in as few calls as possible. Use `log_event` for the unwritten ones.
    pub async fn insert_events<H>(&self, events: Vec<(Scope, LoggedEvent, H)>, deadline: Instant) -> BatchInsertion<H> {
        let items = events.into_iter().map(|(scope, event, handle)| (self.build_log_item(scope, event), handle));
        self.table.insert_items(items.collect(), Some(deadline)).await
    }

    /// Inserts `event` unless it is already logged, and returns the logged version. If the existing entry is
    /// unreadable, returns `event`, so that its deliveries are not lost.
    pub async fn log_event(&self, scope: Scope, event: &LoggedEvent) -> Result<LoggedEvent> {
        let earlier = match self.table.raw.put_item(self.build_log_item(scope, event.clone()), Expect::Absent).await? {
            Put::Done => None,
            Put::Conflict(found) => found.and_then(|item| self.table.decode_item_or_report(item)),
        };
        Ok(earlier.map_or_else(|| event.clone(), |earlier| earlier.value))
    }

    pub async fn get_event(&self, scope: Scope, id: LogId) -> Result<Option<Stored<LoggedEvent>>> {
        let item = self.table.raw.get_items(vec![keys::build_logged_event_key(scope, id)]).await?.pop();
        let event = item
            .filter(|item| self.is_log_entry_unexpired(id, item))
            .map(Stored::<LoggedEvent>::decode_item)
            .transpose()?;
        match event {
            Some(event)
                if scope.project().is_none() && self.webhooks.is_scope_deleted(event.project.into()).await? =>
            {
                Ok(None)
            }
            event => Ok(event),
        }
    }

    /// Returns the log entry of `event`, even if expired, or else a new entry that is not stored yet.
    pub async fn get_event_or_new(&self, scope: Scope, event: &LoggedEvent) -> Result<Stored<LoggedEvent>> {
        Ok(self
            .table
            .get_value(keys::build_logged_event_key(scope, event.id))
            .await?
            .unwrap_or_else(|| Stored::new(event.clone())))
    }

    /// Returns the event only if it has been erased, even if its entry has expired.
    pub async fn get_erased_event(&self, scope: Scope, id: LogId) -> Result<Option<LoggedEvent>> {
        let event = self.table.get_value::<LoggedEvent>(keys::build_logged_event_key(scope, id)).await?;
        Ok(event.map(|event| event.value).filter(|event| event.erased_at.is_some()))
    }

    /// Returns the event whose first delivery to one of `webhooks` is `delivery`, whether or not the delivery has a
    /// record yet.
    pub async fn find_event_by_first_delivery(
        &self,
        webhooks: &[Webhook],
        delivery: DeliveryId,
    ) -> Result<Option<LoggedEvent>> {
        let Some(scope) = webhooks.first().map(|webhook| webhook.key.scope()) else { return Ok(None) };
        let at = delivery.created_at();
        let mut reader = self.read_log(scope, LogId::first_at(at)..=LogId::last_at(at), Order::Ascending);
        while reader.get_cursor().is_some() {
            let Some(event) = reader.read_next_event().await? else { continue };
            let is_recipient = |candidate: &Webhook| {
                event.decisions.is_accepted_by(candidate) && event.derive_delivery_id(candidate.key.id) == delivery
            };
            if webhooks.iter().any(is_recipient) {
                return Ok(Some(event.value));
            }
        }
        Ok(None)
    }

    pub fn read_log(&self, scope: Scope, ids: RangeInclusive<LogId>, order: Order) -> LogReader<'_> {
        let ids = LogId::first_at(self.get_start_time()).max(*ids.start())..=*ids.end();
        let unfetched = (self.is_enabled() && !ids.is_empty()).then_some(ids);
        LogReader {
            event_log: self,
            scope,
            order,
            read_size: MAX_READ_SIZE,
            is_deleted: BTreeMap::new(),
            fetched: VecDeque::new(),
            unfetched,
        }
    }

    pub fn get_start_time(&self) -> Time {
        self.table.now() - self.log_retention
    }

    fn build_log_item(&self, scope: Scope, event: LoggedEvent) -> Item {
        let (key, expires) = (keys::build_logged_event_key(scope, event.id), self.compute_log_expiry(&event));
        self.table.build_item(key, &Stored::new(event), Some(expires))
    }

    fn compute_log_expiry(&self, event: &LoggedEvent) -> Time {
        let default_expiry = event.id.created_at() + self.log_retention;
        event.erased_at.map_or(default_expiry, |erased_at| default_expiry.max(erased_at + MIN_ERASED_ENTRY_LIFETIME))
    }

    /// `log_retention` may have changed since the entry was written, and the earlier expiry applies.
    fn is_log_entry_unexpired(&self, id: LogId, item: &Item) -> bool {
        let is_unexpired = item.expires.is_none_or(|expires| self.table.now().seconds() <= expires);
        is_unexpired && self.is_enabled() && self.get_start_time() < id.created_at()
    }
}

impl Transaction<'_> {
    pub fn save_logged_event(&mut self, scope: Scope, event: &Stored<LoggedEvent>) {
        self.save_value(
            keys::build_logged_event_key(scope, event.id),
            event,
            Some(self.store.event_log.compute_log_expiry(event)),
        );
    }
}

impl LogReader<'_> {
    /// Limits the first read to `count` entries, for a caller that probably needs no more.
    pub fn with_expected_count(self, count: usize) -> Self {
        Self { read_size: count.min(MAX_READ_SIZE), ..self }
    }

    /// Returns the id at which the unconsumed entries begin, or `None` at the end.
    pub fn get_cursor(&self) -> Option<LogId> {
        let unfetched = self.unfetched.as_ref().map(|ids| match self.order {
            Order::Ascending => *ids.start(),
            Order::Descending => *ids.end(),
        });
        self.fetched.front().map(|(id, _)| *id).or(unfetched)
    }

    /// Consumes one entry. Returns `None` for an expired, deleted or unreadable entry, so only `get_cursor` indicates
    /// the end.
    pub async fn read_next_event(&mut self) -> Result<Option<Stored<LoggedEvent>>> {
        if self.fetched.is_empty() {
            self.fetch_page().await?;
        }
        let live = self.fetched.pop_front().filter(|(id, item)| self.event_log.is_log_entry_unexpired(*id, item));
        let Some(event) = live.and_then(|(_, item)| self.event_log.table.decode_item_or_report::<LoggedEvent>(item))
        else {
            return Ok(None);
        };
        if self.scope.project().is_none() && !self.is_deleted.contains_key(&event.project) {
            self.is_deleted
                .insert(event.project, self.event_log.webhooks.is_scope_deleted(event.project.into()).await?);
        }
        Ok((self.is_deleted.get(&event.project) != Some(&true)).then_some(event))
    }

    async fn fetch_page(&mut self) -> Result<()> {
        let Some((oldest, newest)) = self.unfetched.clone().map(RangeInclusive::into_inner) else { return Ok(()) };
        let range = Some(oldest.to_string()..=newest.to_string());
        let query = Query {
            partition: keys::build_log_partition(self.scope),
            range,
            order: self.order,
            limit: self.read_size as u32,
        };
        let page = self.event_log.table.raw.query_items(query).await?;
        self.fetched = page.items.into_iter().filter_map(|item| Some((item.key.sort.parse().ok()?, item))).collect();
        self.read_size = MAX_READ_SIZE;
        let rest = self.fetched.back().filter(|_| page.has_more).map(|(last, _)| match self.order {
            Order::Ascending => last.increment()..=newest,
            Order::Descending => oldest..=last.decrement(),
        });
        self.unfetched = rest.filter(|ids| !ids.is_empty());
        Ok(())
    }
}
