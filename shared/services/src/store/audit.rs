//! A scope's audit trail. An entry is encrypted whole, so that no item names a deleted webhook.

use std::sync::Arc;

use taskhook_rules::ids::{AuditId, Scope, TenantId, WebhookId};
use taskhook_rules::sealing::{Sealed, SealingKey};
use taskhook_rules::time::Time;
use taskhook_rules::webhook::audit::AuditEntry;

use super::{KeyRepository, Stored, Transaction, TypedTable};
use crate::metrics::Metric;
use crate::ports::{Expect, Item, Order, Query, Write};
use crate::{Result, keys};

/// Maximum number of entries that one page scans when filtering by webhook.
const MAX_SCANNED_ENTRIES: usize = 1000;

#[derive(Clone, Copy, Debug)]
pub struct AuditQuery {
    pub scope: Scope,
    pub webhook: Option<WebhookId>,
    /// The newest entry that the page may contain. `None` starts at the newest entry.
    pub from: Option<AuditId>,
    pub limit: usize,
}

/// One page of entries, newest first. It may be short or empty even though more pages follow.
#[derive(Default)]
pub struct AuditPage {
    pub entries: Vec<AuditEntry>,
    /// The `from` of the next page, if there is one.
    pub next: Option<AuditId>,
}

impl Transaction<'_> {
    pub fn add_audit_entry(&mut self, scope: Scope, tenant: TenantId, entry: &AuditEntry, key: &SealingKey) {
        let store = self.store;
        let sealed = Stored::new(key.seal(entry, scope, store.table.system.generate_random_bytes()));
        let expires = Time::from(entry.at) + store.table.retention;
        let item = store.table.build_item(keys::build_audit_entry_key(scope, entry.id), &sealed, Some(expires));
        // The index lets the operator find a tenant's projects that have no webhook left.
        self.writes
            .push(Write::Put(Item { index: Some(keys::build_tenant_index_partition(tenant)), ..item }, Expect::Absent));
    }
}

/// The scopes' audit trails.
#[derive(Clone)]
pub struct AuditRepository {
    pub(super) table: Arc<TypedTable>,
    pub(super) keys: KeyRepository,
}

impl AuditRepository {
    pub async fn has_entry(&self, scope: Scope, id: AuditId) -> Result<bool> {
        Ok(!self.table.raw.get_items(vec![keys::build_audit_entry_key(scope, id)]).await?.is_empty())
    }

    /// Makes one query, so a page is at most about a megabyte.
    pub async fn list_entries(&self, query: AuditQuery, key: &SealingKey) -> Result<AuditPage> {
        let now = self.table.now();
        let oldest_kept = AuditId::first_at(now - self.table.retention);
        let newest = query.from.unwrap_or(AuditId::MAX);
        if newest < oldest_kept {
            return Ok(AuditPage::default());
        }
        // Reading one entry beyond the limit shows whether another page follows.
        let limit = if query.webhook.is_some() { MAX_SCANNED_ENTRIES } else { query.limit + 1 } as u32;
        let range = Some(oldest_kept.to_string()..=newest.to_string());
        let partition = keys::build_audit_partition(query.scope);
        let page = self.table.raw.query_items(Query { partition, range, order: Order::Descending, limit }).await?;

        let last_read = page.items.last().and_then(|item| item.key.sort.parse::<AuditId>().ok());
        let mut entries = Vec::new();
        for item in page.items.into_iter().filter(|item| item.expires.is_none_or(|expires| now.seconds() <= expires)) {
            let Some(entry) = self.open_audit_entry(item, query.scope, key).await? else { continue };
            if query.webhook.is_some_and(|webhook| webhook != entry.webhook_id) {
                continue;
            }
            if entries.len() == query.limit {
                return Ok(AuditPage { entries, next: Some(entry.id) });
            }
            entries.push(entry);
        }
        Ok(AuditPage { entries, next: last_read.filter(|_| page.has_more).map(AuditId::decrement) })
    }

    /// Fails if `key` is not the table's key. An entry that is unreadable with the correct key is reported and omitted.
    async fn open_audit_entry(&self, item: Item, scope: Scope, key: &SealingKey) -> Result<Option<AuditEntry>> {
        let Some(sealed) = self.table.decode_item_or_report::<Sealed<AuditEntry>>(item) else { return Ok(None) };
        if let Ok(entry) = key.open(&sealed, scope) {
            return Ok(Some(entry));
        }
        self.keys.check_key(key).await?;
        self.table.metrics.increment_counter(Metric::UnreadableItems);
        tracing::error!(%scope, "an audit entry was left out, as it cannot be read");
        Ok(None)
    }
}
