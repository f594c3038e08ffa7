//! Changes to the webhook itself. Each returns the resulting webhook, and a no-op change writes nothing.

use taskhook_rules::ids::{UserId, WebhookKey};
use taskhook_rules::time::SECOND;
use taskhook_rules::webhook::Webhook;
use taskhook_rules::webhook::audit::{self, AuditAction, Changes};
use taskhook_rules::webhook::edit::{Rotation, WebhookValues};
use taskhook_rules::webhook::notice::ActivationChange;

use super::Change;
use crate::jobs::{Job, NotifyTask, Task};
use crate::store::Stored;
use crate::{Error, Result};

impl Change<'_> {
    pub async fn create_webhook(
        &mut self,
        key: WebhookKey,
        creator: UserId,
        values: &WebhookValues,
    ) -> Result<Webhook> {
        let services = self.services;
        services.store.keys.adopt_key(self.key).await?;
        let now = services.now();
        let destination = self.key.seal(&values.destination, key.id, services.system.generate_random_bytes());
        let mut webhook = Stored::new(Webhook::new(key, creator, values.settings.clone(), destination, now));
        webhook.value.set_active(values.is_active, now);
        self.transaction.replace_options(&mut webhook.value, &values.options, self.key).await?;
        self.save_and_audit(webhook, values.is_active, AuditAction::Created, audit::diff_creation(values))
    }

    /// Returns the webhook's current decrypted values, as the base for an edit.
    pub async fn load_values(&self, webhook: &Webhook) -> Result<WebhookValues> {
        let options = self.services.store.keys.open_options(webhook, self.key).await?;
        Ok(webhook.open_values(self.key, options.ok_or_else(|| Error::Unreadable("a webhook's options".into()))?)?)
    }

    /// Call before assigning `values` to `webhook`. Returns `false` if another webhook in its scope has the same
    /// `external_id`.
    pub async fn reserve_external_id(&mut self, webhook: WebhookKey, values: &WebhookValues) -> Result<bool> {
        match &values.settings.external_id {
            Some(id) => self.transaction.reserve_external_id(webhook, id).await,
            None => Ok(true),
        }
    }

    pub async fn update_webhook(
        &mut self,
        webhook: Stored<Webhook>,
        old: &WebhookValues,
        new: &WebhookValues,
    ) -> Result<Webhook> {
        self.apply_edit(webhook, old, new, AuditAction::Updated).await
    }

    pub async fn rotate_secret(&mut self, webhook: Stored<Webhook>, rotation: &Rotation) -> Result<Webhook> {
        let old = self.load_values(&webhook).await?;
        let mut new = old.clone();
        new.destination.secrets =
            old.destination.secrets.rotate(rotation.secret.clone(), rotation.overlap, self.services.now());
        self.apply_edit(webhook, &old, &new, AuditAction::SecretRotated).await
    }

    /// Applies `update`, which activates or deactivates the webhook, or changes whether it holds new events.
    pub fn change_activation(
        &mut self,
        mut webhook: Stored<Webhook>,
        update: impl FnOnce(&mut Webhook),
    ) -> Result<Webhook> {
        let old = webhook.value.clone();
        update(&mut webhook.value);
        match audit::diff_activation(&old, &webhook, self.services.now()) {
            Some((action, changes)) => self.save_and_audit(webhook, old.is_active(), action, changes),
            None => Ok(old),
        }
    }

    pub async fn delete_webhook(&mut self, webhook: &Stored<Webhook>) -> Result<()> {
        // No other step here detects a wrong key, which would make the audit entry unreadable.
        self.services.store.keys.check_key(self.key).await?;
        self.services.enqueue_purges(Task::PurgeWebhook(webhook.key)).await?;
        self.transaction.delete_webhook(webhook);
        self.record_audit_entry(AuditAction::Deleted, webhook, Changes::new());
        Ok(())
    }

    async fn apply_edit(
        &mut self,
        mut webhook: Stored<Webhook>,
        old: &WebhookValues,
        new: &WebhookValues,
        action: AuditAction,
    ) -> Result<Webhook> {
        let changes = audit::diff_edit(old, new);
        if changes.is_empty() {
            return Ok(webhook.value);
        }
        webhook.value.apply_edit(new, self.key, self.services.system.generate_random_bytes(), self.services.now())?;
        if new.options != old.options {
            self.transaction.replace_options(&mut webhook.value, &new.options, self.key).await?;
        }
        self.save_and_audit(webhook, old.is_active, action, changes)
    }

    fn save_and_audit(
        &mut self,
        webhook: Stored<Webhook>,
        was_active: bool,
        action: AuditAction,
        changes: Changes,
    ) -> Result<Webhook> {
        self.transaction.save_webhook(&webhook)?;
        let (entry, at) = (self.record_audit_entry(action, &webhook, changes), self.services.now());
        if let Some(update) = ActivationChange::from_transition(was_active, &webhook) {
            let expected_revision = webhook.revision();
            let task = NotifyTask { webhook: webhook.key, activation_change: update, entry, at, expected_revision };
            self.jobs.push(Job::new_at(at + SECOND, Task::Notify(task)));
        }
        if webhook.is_in_table() {
            self.add_wake_up_jobs(&webhook);
        }
        Ok(webhook.value)
    }
}
