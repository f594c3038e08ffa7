//! Erases the items of a deleted webhook or scope, one page at a time.

use std::sync::Arc;

use taskhook_rules::ids::{Scope, WebhookKey};

use super::{DeliveryRepository, ScopeContents, TypedTable};
use crate::ports::{Order, Query};
use crate::{Result, keys};

const PAGE_SIZE: u32 = 500;

/// Deletes the items of deleted webhooks and scopes, across all aggregates.
#[derive(Clone)]
pub struct PurgeRepository {
    pub(super) table: Arc<TypedTable>,
    pub(super) deliveries: DeliveryRepository,
}

impl PurgeRepository {
    /// Unconditionally deletes the scope's webhook slots and tenant links, so call it only for a deleted scope.
    pub async fn purge_scope_items(&self, scope: Scope, tombstone: &ScopeContents) -> Result<()> {
        let mut keys_to_delete: Vec<_> =
            tombstone.webhooks.iter().map(|webhook| keys::build_webhook_key(scope, webhook.key.id)).collect();
        match scope {
            Scope::Tenant(tenant) => keys_to_delete.push(keys::build_owner_key(tenant)),
            Scope::Project(project) => {
                keys_to_delete.push(keys::build_latest_move_key(scope));
                keys_to_delete.extend(tombstone.seen_by.iter().map(|tenant| keys::build_seen_by_key(project, *tenant)));
            }
        }
        Ok(self.table.raw.delete_items(keys_to_delete).await?)
    }

    /// Deletes one page from each of the webhook's partitions. Returns whether more may remain.
    pub async fn purge_webhook_page(&self, webhook: WebhookKey) -> Result<bool> {
        self.purge_partition_pages([
            keys::build_history_partition(webhook.id),
            keys::build_queue_partition(webhook.id),
            keys::build_attachments_partition(webhook.id),
        ])
        .await
    }

    /// Deletes one page from each of the scope's partitions. Returns whether more may remain.
    pub async fn purge_scope_page(&self, scope: Scope) -> Result<bool> {
        self.purge_partition_pages([
            keys::build_short_lived_partition(scope),
            keys::build_log_partition(scope),
            keys::build_audit_partition(scope),
        ])
        .await
    }

    async fn purge_partition_pages<const N: usize>(&self, partitions: [String; N]) -> Result<bool> {
        let mut has_more = false;
        for partition in partitions {
            let page = self
                .table
                .raw
                .query_keys(Query { partition, range: None, order: Order::Ascending, limit: PAGE_SIZE })
                .await?;
            self.table.raw.delete_items(page.items).await?;
            has_more |= page.has_more;
        }
        Ok(has_more)
    }
}
