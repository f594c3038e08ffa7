//! Selects the webhooks that a command applies to.

use std::collections::BTreeSet;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use taskhook_rules::ids::{ProjectId, Scope, TenantId, WebhookId};
use taskhook_rules::webhook::Webhook;

use super::{OPERATOR_CONCURRENCY, Operator};
use crate::{Result, keys};

/// A webhook must match every field that is set.
#[derive(Clone, Copy, Default)]
pub struct Selector {
    pub tenant: Option<TenantId>,
    pub project: Option<ProjectId>,
    pub webhook: Option<WebhookId>,
}

/// A scope and those of its webhooks that a selector matches.
pub struct Selection {
    pub scope: Scope,
    pub webhooks: Vec<Webhook>,
    /// Whether the scope also has webhooks of another tenant, with no `project.moved` to determine which tenant owns
    /// it.
    pub is_shared: bool,
    /// The tenants whose own history or log may contain the scope's events.
    pub seen_by: Vec<TenantId>,
    moved_to: Option<TenantId>,
}

impl Selection {
    /// Returns the tenant that `webhook` currently belongs to.
    pub fn get_current_tenant(&self, webhook: &Webhook) -> TenantId {
        self.moved_to.unwrap_or(webhook.key.tenant)
    }
}

impl Operator {
    /// Streams the scopes that `selector` matches, in order, reading each lazily. Deleted scopes are omitted.
    pub async fn stream_selections(
        &self,
        stage: &str,
        selector: Selector,
    ) -> Result<impl Stream<Item = Result<Selection>>> {
        // Some of these scopes may have no remaining webhook, or may have moved to another tenant.
        let linked = match selector.tenant {
            Some(tenant) => self.directory.list_scopes(&keys::build_tenant_index_partition(tenant)).await?,
            None => BTreeSet::new(),
        };
        let candidates = match selector.project {
            Some(project) => BTreeSet::from([project.into()]),
            None => &self.list_scopes_with_webhooks().await? | &linked,
        };
        self.progress.begin_stage(stage, Some(candidates.len()));
        let reads =
            stream::iter(candidates).map(move |scope| self.select_in_scope(scope, selector, linked.contains(&scope)));
        let selections = reads.buffered(OPERATOR_CONCURRENCY).inspect(|_| self.progress.advance_steps(1));
        Ok(selections.try_filter_map(async |selection| Ok(selection)))
    }

    /// Collects all selections in memory, which is suitable for a single tenant.
    pub async fn list_selections(&self, selector: Selector) -> Result<Vec<Selection>> {
        self.stream_selections("Reading projects", selector).await?.try_collect().await
    }

    async fn list_scopes_with_webhooks(&self) -> Result<BTreeSet<Scope>> {
        let store = &self.services.store;
        let mut scopes = BTreeSet::new();
        if !store.webhooks.are_all_webhooks_indexed().await? {
            self.progress.begin_stage("Scanning the table once for release 1's webhooks", None);
            // The index lags behind the scan's writes, so the scan's results are included directly.
            scopes = self.directory.index_old_webhooks(&*self.progress).await?;
            store.webhooks.mark_all_webhooks_indexed().await?;
        }
        scopes.extend(self.directory.list_scopes(keys::ALL_WEBHOOKS).await?);
        Ok(scopes)
    }

    async fn select_in_scope(&self, scope: Scope, selector: Selector, is_linked: bool) -> Result<Option<Selection>> {
        let Some(contents) = self.services.store.webhooks.get_scope(scope).await? else { return Ok(None) };
        let mut tenants: BTreeSet<_> = contents.webhooks.iter().map(|webhook| webhook.key.tenant).collect();
        if let Some(tenant) = contents.moved_to {
            tenants = BTreeSet::from([tenant]);
        }
        if let Some(tenant) = selector.tenant {
            // With neither a webhook nor a move, only the audit trail identifies the scope's tenant.
            let belongs_to_tenant = if tenants.is_empty() { is_linked } else { tenants.contains(&tenant) };
            if !belongs_to_tenant {
                return Ok(None);
            }
        }
        let is_shared = selector.tenant.is_some() && tenants.len() > 1;
        let mut selection = Selection {
            scope,
            webhooks: Vec::new(),
            is_shared,
            seen_by: contents.seen_by,
            moved_to: contents.moved_to,
        };
        for webhook in contents.webhooks {
            let has_tenant = selector.tenant.is_none_or(|tenant| tenant == selection.get_current_tenant(&webhook));
            let has_id = selector.webhook.is_none_or(|id| id == webhook.key.id);
            if has_tenant && has_id {
                selection.webhooks.push(webhook);
            }
        }
        Ok(Some(selection))
    }
}
