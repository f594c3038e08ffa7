//! Keeps `external_id` unique within a scope. Each change that sets one also writes a per-scope item, so only one of
//! two concurrent changes commits, and the other retries.

use taskhook_rules::ids::WebhookKey;
use taskhook_rules::time::HOUR;

use super::{Stored, Transaction};
use crate::{Result, keys};

impl Transaction<'_> {
    /// Returns `false` if another webhook in the scope has `id`.
    pub async fn reserve_external_id(&mut self, webhook: WebhookKey, id: &str) -> Result<bool> {
        let (store, key) = (self.store, keys::build_external_ids_key(webhook.scope()));
        // Read the shared item first, so that any change that the second read misses causes a conflict.
        let shared = store.table.get_value::<()>(key.clone()).await?;
        let others = store.webhooks.get_scope(webhook.scope()).await?.unwrap_or_default().webhooks;
        self.save_value(key, &Stored::new_replacement(shared, ()), Some(store.table.now() + HOUR));
        Ok(!others.iter().any(|other| other.key.id != webhook.id && other.settings.external_id.as_deref() == Some(id)))
    }
}
