//! Per-webhook state that is valid for one version of the webhook's options.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

use lru::LruCache;
use taskhook_rules::ids::WebhookId;
use taskhook_rules::request::OptionsId;

/// Holds one entry per webhook, so editing a webhook never evicts another's.
pub struct WebhookCache<V>(Mutex<LruCache<WebhookId, (OptionsId, Arc<V>)>>);

impl<V: Default> WebhookCache<V> {
    pub fn new(capacity: NonZeroUsize) -> Self {
        Self(Mutex::new(LruCache::sparse(capacity)))
    }

    /// An entry for another `version` is replaced.
    pub fn get_or_default(&self, webhook: WebhookId, version: OptionsId) -> Arc<V> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let create_entry = || (version, Arc::default());
        let entry = entries.get_or_insert_mut(webhook, create_entry);
        if entry.0 != version {
            *entry = create_entry();
        }
        entry.1.clone()
    }
}
