//! Scopes and their webhooks.

use std::sync::Arc;

use taskhook_rules::event::incoming::ProjectMove;
use taskhook_rules::ids::{Scope, TenantId, WebhookId, WebhookKey};
use taskhook_rules::webhook::{Webhook, get_max_webhook_count};

use super::{Stored, TypedTable};
use crate::metrics::Metric;
use crate::ports::Item;
use crate::{Error, Result, keys};

/// The webhooks of a project or a tenant.
#[derive(Debug, Default)]
pub struct ScopeContents {
    /// Oldest first.
    pub webhooks: Vec<Webhook>,
    /// The tenant that the project has moved to, if any. Otherwise its webhooks' keys give the tenant.
    pub moved_to: Option<TenantId>,
    /// The tenants whose own history or log may hold this project's events.
    pub seen_by: Vec<TenantId>,
    /// Includes the slots of unreadable items.
    used_slots: Vec<u16>,
    is_deleted: bool,
}

impl ScopeContents {
    /// Returns `None` if `scope` has the maximum number of webhooks.
    pub fn find_free_slot(&self, scope: Scope) -> Option<u16> {
        self.list_free_slots(scope).next()
    }

    pub fn list_free_slots(&self, scope: Scope) -> impl Iterator<Item = u16> {
        (0..get_max_webhook_count(scope)).filter(|slot| !self.used_slots.contains(slot))
    }

    pub fn get_webhook_tenant(&self, webhook: &Webhook) -> TenantId {
        self.moved_to.unwrap_or(webhook.key.tenant)
    }

    pub fn get_tenant(&self) -> Option<TenantId> {
        self.moved_to.or(self.webhooks.first().map(|webhook| webhook.key.tenant))
    }
}

/// Scopes, their webhooks and their deletion markers.
#[derive(Clone)]
pub struct WebhookRepository {
    pub(super) table: Arc<TypedTable>,
}

impl WebhookRepository {
    /// Returns `None` if `scope` is deleted.
    pub async fn get_scope(&self, scope: Scope) -> Result<Option<ScopeContents>> {
        Ok(Some(self.read_scope(scope).await?).filter(|contents| !contents.is_deleted))
    }

    /// Returns the remaining contents of a deleted scope, or `None` if `scope` is not deleted.
    pub async fn get_deleted_scope(&self, scope: Scope) -> Result<Option<ScopeContents>> {
        Ok(Some(self.read_scope(scope).await?).filter(|contents| contents.is_deleted))
    }

    pub async fn is_scope_deleted(&self, scope: Scope) -> Result<bool> {
        Ok(!self.table.raw.get_items(vec![keys::build_deletion_marker_key(scope)]).await?.is_empty())
    }

    pub async fn mark_scope_deleted(&self, scope: Scope) -> Result<()> {
        self.table
            .compare_and_swap(keys::build_deletion_marker_key(scope), &Stored::new(self.table.now()), None)
            .await
            .map(drop)
    }

    /// Returns `None` if the webhook does not exist or `scope` is deleted.
    pub async fn get(&self, scope: Scope, id: WebhookId) -> Result<Option<Stored<Webhook>>> {
        let (marker, key) = (keys::build_deletion_marker_key(scope), keys::build_webhook_key(scope, id));
        let mut items = self.table.get_items(vec![marker.clone(), key.clone()]).await?;
        if items.contains_key(&marker) { Ok(None) } else { decode_webhook(items.remove(&key), id) }
    }

    /// Returns the revision of the item in the webhook's slot, or `None` if the slot is empty. Does not decode the item.
    pub async fn get_webhook_revision(&self, key: WebhookKey) -> Result<Option<u64>> {
        let items = self.table.raw.get_items(vec![keys::build_webhook_key(key.scope(), key.id)]).await?;
        Ok(items.first().map(|item| item.revision))
    }

    /// For Taskhook's internal state updates, which have no audit entry.
    ///
    /// Applies `change`, again after each conflict, and writes only if the webhook changed. Returns the result of the
    /// last call to `change`, or `None` if the webhook has been deleted.
    pub async fn update<R>(&self, key: WebhookKey, mut change: impl FnMut(&mut Webhook) -> R) -> Result<Option<R>> {
        let item_key = keys::build_webhook_key(key.scope(), key.id);
        let current = self.table.get_value(item_key.clone()).await?;
        let mut outcome = None;
        let apply = |current: Option<&Webhook>| {
            outcome = None;
            let mut next = current.filter(|webhook| webhook.key.id == key.id)?.clone();
            outcome = Some(ensure_readable(&next).map(|()| change(&mut next)));
            Some(next)
        };
        self.table.update_value(item_key, current, |_| None, apply).await?;
        outcome.transpose()
    }

    async fn read_scope(&self, scope: Scope) -> Result<ScopeContents> {
        let mut contents = ScopeContents::default();
        self.table
            .for_each_item(keys::build_scope_partition(scope), |item| {
                if item.key == keys::build_deletion_marker_key(scope) {
                    contents.is_deleted = true;
                } else if item.key == keys::build_latest_move_key(scope) {
                    contents.moved_to =
                        self.table.decode_item_or_report::<ProjectMove>(item).map(|latest| latest.tenant);
                } else if let Some(tenant) = keys::parse_seen_by(&item.key) {
                    contents.seen_by.push(tenant);
                } else if let Some(slot) = keys::parse_slot(&item.key) {
                    contents.used_slots.push(slot);
                    contents.webhooks.extend(self.table.decode_item_or_report(item).map(|webhook| webhook.value));
                }
            })
            .await?;
        for webhook in contents.webhooks.iter().filter(|webhook| !webhook.is_readable()) {
            self.table.metrics.increment_counter(Metric::UnreadableItems);
            tracing::error!(webhook_id = %webhook.key.id, "a webhook has settings that this release cannot read");
        }
        contents.webhooks.sort_by_key(|webhook| webhook.created_at);
        Ok(contents)
    }
}

/// Returns `None` if the slot has been reused by a webhook other than `id`.
pub(super) fn decode_webhook(item: Option<Item>, id: WebhookId) -> Result<Option<Stored<Webhook>>> {
    Ok(item.map(Stored::<Webhook>::decode_item).transpose()?.filter(|webhook| webhook.key.id == id))
}

/// Fails for a partially readable webhook, because writing it would overwrite its real values with placeholders.
pub(super) fn ensure_readable(webhook: &Webhook) -> Result<()> {
    if webhook.is_readable() { Ok(()) } else { Err(Error::Unreadable(format!("the webhook {}", webhook.key.id))) }
}
