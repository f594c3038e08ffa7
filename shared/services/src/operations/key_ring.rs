//! Keeps a running function's sealing keys in sync with a `rekey`.

use std::time::Duration;

use taskhook_rules::sealing::SealingKey;

use crate::store::KeysInUse;
use crate::{Result, Services};

/// Maximum age of the last key check at the start of an invocation.
pub const KEY_CHECK_INTERVAL: Duration = Duration::from_secs(30);

impl Services {
    /// Loads the sealing keys on a cold start.
    pub async fn load_key(&self) -> Result<SealingKey> {
        let key = SealingKey::from_material(&self.vault.get_sealing_keys().await?);
        if key.list_fingerprints().len() > 1 {
            self.sync_key_with_table(&key).await?;
        }
        Ok(key)
    }

    /// Call at the start of each invocation. Reads from the table which keys are in use, which costs a twentieth of
    /// reading the secret.
    pub async fn refresh_key(&self, key: &SealingKey) -> Result<()> {
        let now = self.now();
        if now.duration_since(*self.key_checked_at.lock().expect("the mutex is not poisoned")) >= KEY_CHECK_INTERVAL {
            self.sync_key_with_table(key).await?;
            *self.key_checked_at.lock().expect("the mutex is not poisoned") = now;
        }
        Ok(())
    }

    /// Reloads `key` if it lacks a key that the table uses, and selects the current key. A table that belongs to
    /// another key ring is reported later, by the next open or seal.
    async fn sync_key_with_table(&self, key: &SealingKey) -> Result<()> {
        let KeysInUse { current, next } = self.store.keys.get_keys_in_use().await?;
        if !current.iter().chain(&next).all(|fingerprint| key.has_key(fingerprint)) {
            key.reload(&self.vault.get_sealing_keys().await?);
        }
        if let Some(current) = current.filter(|current| key.has_key(current)) {
            key.set_active_key(&current)?;
        }
        Ok(())
    }
}
