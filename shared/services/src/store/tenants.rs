//! Tenants' owners, and which tenant a project belongs to.

use std::collections::BTreeMap;
use std::sync::Arc;

use taskhook_rules::event::incoming::{Owner, ProjectMove};
use taskhook_rules::ids::{ProjectId, Scope, TenantId, WebhookKey};
use taskhook_rules::locale::{Locale, Zone};
use taskhook_rules::time::HOUR;
use taskhook_rules::webhook::Webhook;
use taskhook_rules::webhook::mail::UrlGoneMails;

use super::{Stored, TypedTable, WebhookRepository};
use crate::ports::Key;
use crate::records::Record;
use crate::{Result, keys};

/// The recipient, locale and time zone for a webhook's mail and chat messages.
#[derive(Clone, Debug)]
pub struct NotificationSettings {
    /// The tenant that the webhook's project currently belongs to.
    pub tenant: TenantId,
    owner: Option<Owner>,
}

impl NotificationSettings {
    pub fn email(&self) -> Option<&str> {
        self.owner.as_ref()?.email.as_deref()
    }

    pub fn locale(&self) -> Option<Locale> {
        self.owner.as_ref()?.locale
    }

    pub fn time_zone(&self) -> Zone {
        self.owner.as_ref().and_then(|owner| owner.time_zone.clone()).unwrap_or_default()
    }
}

/// Tenants' owners, and each project's tenant.
#[derive(Clone)]
pub struct TenantRepository {
    pub(super) table: Arc<TypedTable>,
    pub(super) webhooks: WebhookRepository,
}

impl TenantRepository {
    pub async fn get_notification_settings(&self, webhook: WebhookKey) -> Result<NotificationSettings> {
        let (move_key, owner_key) =
            (keys::build_latest_move_key(webhook.scope()), keys::build_owner_key(webhook.tenant));
        // Few projects move, so the original tenant's owner is fetched in the same call.
        let mut items = self.table.get_items(vec![move_key.clone(), owner_key.clone()]).await?;
        let latest_move =
            items.remove(&move_key).and_then(|item| self.table.decode_item_or_report::<ProjectMove>(item));
        let tenant = latest_move.map_or(webhook.tenant, |latest| latest.tenant);
        let owner = match tenant == webhook.tenant {
            true => items.remove(&owner_key),
            false => self.table.raw.get_items(vec![keys::build_owner_key(tenant)]).await?.pop(),
        };
        Ok(NotificationSettings {
            tenant,
            owner: owner.and_then(|item| self.table.decode_item_or_report(item)).map(|owner| owner.value),
        })
    }

    /// Returns the current tenant of each of `scopes` that has moved.
    pub async fn get_moved_scopes(&self, scopes: &[Scope]) -> Result<BTreeMap<Scope, TenantId>> {
        let mut items =
            self.table.get_items(scopes.iter().map(|scope| keys::build_latest_move_key(*scope)).collect()).await?;
        let latest = |scope: &Scope| {
            let latest_move =
                self.table.decode_item_or_report::<ProjectMove>(items.remove(&keys::build_latest_move_key(*scope))?)?;
            Some((*scope, latest_move.tenant))
        };
        Ok(scopes.iter().filter_map(latest).collect())
    }

    /// Returns the tenant that `webhook` currently belongs to.
    pub async fn get_current_tenant(&self, webhook: WebhookKey) -> Result<TenantId> {
        Ok(self.get_moved_scopes(&[webhook.scope()]).await?.into_values().next().unwrap_or(webhook.tenant))
    }

    /// Does nothing if a later owner is stored, or if `tenant` is deleted.
    pub async fn set_owner(&self, tenant: TenantId, owner: &Owner) -> Result<()> {
        self.save_value_unless_deleted(Scope::Tenant(tenant), keys::build_owner_key(tenant), owner).await
    }

    /// Whether anything is stored about the tenant's owner, readable or not.
    pub async fn has_owner(&self, tenant: TenantId) -> Result<bool> {
        Ok(!self.table.raw.get_items(vec![keys::build_owner_key(tenant)]).await?.is_empty())
    }

    /// Does nothing if a later move is stored, or if `project` is deleted.
    pub async fn move_project(&self, project: ProjectId, to: &ProjectMove) -> Result<()> {
        self.save_value_unless_deleted(project.into(), keys::build_latest_move_key(project.into()), to).await
    }

    /// Call before the first event of `project` is written to the log or history of `tenant`. Idempotent.
    pub async fn mark_project_seen(&self, project: ProjectId, tenant: TenantId) -> Result<()> {
        self.table.compare_and_swap(keys::build_seen_by_key(project, tenant), &Stored::new(()), None).await.map(drop)
    }

    async fn save_value_unless_deleted<T: Record + Ord>(&self, scope: Scope, key: Key, value: &T) -> Result<()> {
        self.table.save_value_if_greater(key.clone(), value).await?;
        // Checking after the write leaves no window in which a deletion's purge could miss the item.
        if self.webhooks.is_scope_deleted(scope).await? {
            self.table.raw.delete_items(vec![key]).await?;
        }
        Ok(())
    }

    /// Returns whether the scope's hourly limit allows a mail that says this webhook's URL is gone, and if so counts
    /// the mail.
    pub async fn admit_gone_mail(&self, webhook: &Webhook) -> Result<bool> {
        let now = self.table.now();
        let admit = |mails: &mut UrlGoneMails| mails.try_reserve(webhook, now);
        let mails = self
            .table
            .upsert_value(keys::build_gone_mails_key(webhook.key.scope()), |_| Some(now + HOUR), admit)
            .await?;
        Ok(mails.has_reservation(webhook))
    }
}
