//! A webhook's OAuth, TLS and template settings, sealed in a separate item.
//!
//! The item is immutable: an edit writes a new item under a new id, and sets the old item to expire. So a reader of a
//! webhook always finds the options that match the URL that it read, regardless of later edits.

use std::time::Duration;

use taskhook_rules::request::{OptionsId, SendOptions};
use taskhook_rules::sealing::{Sealed, SealingKey};
use taskhook_rules::webhook::Webhook;

use super::{KeyRepository, Stored, Transaction};
use crate::metrics::Metric;
use crate::{Result, keys};

/// Far longer than any invocation that may have read the webhook before the edit.
const REPLACED_OPTIONS_LIFETIME: Duration = Duration::from_mins(15);

impl KeyRepository {
    /// Returns `None` if the options are unreadable although `key` is correct. A webhook with no options needs no table
    /// read.
    pub async fn open_options(&self, webhook: &Webhook, key: &SealingKey) -> Result<Option<SendOptions>> {
        let Some(id) = webhook.options else { return Ok(Some(SendOptions::default())) };
        let item = self.table.raw.get_items(vec![keys::build_options_key(webhook.key.id, id)]).await?.pop();
        let sealed = item.and_then(|item| Stored::<Sealed<SendOptions>>::decode_item(item).ok());
        if let Some(options) = sealed.and_then(|sealed| key.open(&sealed, webhook.key.id).ok()) {
            return Ok(Some(options));
        }
        self.check_key(key).await?;
        self.table.metrics.increment_counter(Metric::UnreadableItems);
        tracing::error!(webhook_id = %webhook.key.id, "a webhook's OAuth, TLS and template settings cannot be read");
        Ok(None)
    }
}

impl Transaction<'_> {
    /// Points `webhook` at `options`. The caller must still save `webhook` in this transaction.
    pub async fn replace_options(
        &mut self,
        webhook: &mut Webhook,
        options: &SendOptions,
        key: &SealingKey,
    ) -> Result<()> {
        let (store, id) = (self.store, webhook.key.id);
        let mut replaced = None;
        if let Some(old_id) = webhook.options.take()
            && let Some(old) = store.table.get_value::<Sealed<SendOptions>>(keys::build_options_key(id, old_id)).await?
        {
            self.save_value(
                keys::build_options_key(id, old_id),
                &old,
                Some(store.table.now() + REPLACED_OPTIONS_LIFETIME),
            );
            replaced = Some(old.value);
        }
        if options.is_empty() {
            return Ok(());
        }
        let sealed = match replaced {
            Some(old) => key.reseal(&old, options, id, store.table.system.generate_random_bytes())?,
            None => key.seal(options, id, store.table.system.generate_random_bytes()),
        };
        let new_id = OptionsId(u64::from_le_bytes(store.table.system.generate_random_bytes()));
        self.save_value(keys::build_options_key(id, new_id), &Stored::new(sealed), None);
        webhook.options = Some(new_id);
        Ok(())
    }
}
