//! Tracks which key the table's secrets are sealed with.

mod items;

use std::sync::Arc;

use taskhook_rules::request::Destination;
use taskhook_rules::sealing::{SealingKey, WrongKey};
use taskhook_rules::webhook::Webhook;

use super::{Stored, TypedTable};
use crate::metrics::Metric;
use crate::{Result, keys};

/// The fingerprints of the keys that the table requires.
pub struct KeysInUse {
    /// The key to seal with. `None` if nothing has been sealed yet.
    pub current: Option<String>,
    /// The key that a `rekey` is rotating to.
    pub next: Option<String>,
}

/// The fingerprints of the table's sealing keys, and the operations that depend on them.
#[derive(Clone)]
pub struct KeyRepository {
    pub(super) table: Arc<TypedTable>,
}

impl KeyRepository {
    pub async fn get_keys_in_use(&self) -> Result<KeysInUse> {
        let mut items =
            self.table.get_items(vec![keys::build_fingerprint_key(), keys::build_next_fingerprint_key()]).await?;
        let mut take =
            |key| items.remove(&key).map(|item| Stored::decode_item(item).map(|stored| stored.value)).transpose();
        Ok(KeysInUse { current: take(keys::build_fingerprint_key())?, next: take(keys::build_next_fingerprint_key())? })
    }

    /// Makes the functions load the key with `fingerprint`, without sealing with it yet.
    pub async fn announce_key(&self, fingerprint: &str) -> Result<()> {
        self.table
            .update_value(keys::build_next_fingerprint_key(), None, |_| None, |_| Some(fingerprint.to_owned()))
            .await
            .map(drop)
    }

    pub async fn set_current_key(&self, fingerprint: &str) -> Result<()> {
        self.table
            .update_value(keys::build_fingerprint_key(), None, |_| None, |_| Some(fingerprint.to_owned()))
            .await
            .map(drop)
    }

    pub async fn finish_key_rotation(&self) -> Result<()> {
        Ok(self.table.raw.delete_items(vec![keys::build_next_fingerprint_key()]).await?)
    }

    /// The fingerprints of keys that together open every stored value. Empty if none have been verified.
    pub async fn get_sufficient_keys(&self) -> Result<Vec<String>> {
        let stored = self.table.get_value::<String>(keys::sufficient_keys()).await?;
        Ok(stored.iter().flat_map(|stored| stored.split(',')).map(Into::into).collect())
    }

    pub async fn save_sufficient_keys(&self, fingerprints: &[String]) -> Result<()> {
        self.table
            .update_value(keys::sufficient_keys(), None, |_| None, |_| Some(fingerprints.join(",")))
            .await
            .map(drop)
    }

    /// Fails if the table's key is not in the ring `key`. A table with no secrets yet accepts any key.
    pub async fn check_key(&self, key: &SealingKey) -> Result<()> {
        match self.table.get_value::<String>(keys::build_fingerprint_key()).await? {
            Some(stored) if !key.has_key(&stored.value) => Err(WrongKey.into()),
            _ => Ok(()),
        }
    }

    /// Fails if `key` is wrong. Returns `None` if `key` is correct and only this webhook's destination is unreadable.
    pub async fn open_destination(&self, webhook: &Webhook, key: &SealingKey) -> Result<Option<Destination>> {
        if let Ok(destination) = key.open(&webhook.destination, webhook.key.id) {
            return Ok(Some(destination));
        }
        self.check_key(key).await?;
        self.table.metrics.increment_counter(Metric::UnreadableItems);
        tracing::error!(webhook_id = %webhook.key.id, "a webhook's URL and secret cannot be read");
        Ok(None)
    }

    /// Call before sealing a new value, so that one table never holds secrets from two key rings.
    pub async fn adopt_key(&self, key: &SealingKey) -> Result<()> {
        let first = |current: Option<&String>| current.is_none().then(|| key.get_active_fingerprint());
        let current = self.table.get_value(keys::build_fingerprint_key()).await?;
        let stored = self.table.update_value(keys::build_fingerprint_key(), current, |_| None, first).await?;
        if stored.is_some_and(|stored| key.has_key(&stored.value)) { Ok(()) } else { Err(WrongKey.into()) }
    }
}
