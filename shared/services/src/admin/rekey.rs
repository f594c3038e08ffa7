//! Changing the sealing key while the stack runs.
//!
//! The new key is added to the ring, announced, switched to, and then applied to every sealed value. The table records how far
//! that has got, and the waits in between see to it that no function meets a key that it lacks.

use std::pin::pin;
use std::time::Duration;

use futures_util::TryStreamExt;
use taskhook_rules::ids::WebhookKey;
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::time::{DAY, SECOND, Time};
use tokio::time::sleep;
use uuid::Uuid;

use super::{OPERATOR_CONCURRENCY, Operator};
use crate::config::{BACKUP_DAYS, DISPATCHER_TIMEOUT};
use crate::operations::key_ring::KEY_CHECK_INTERVAL;
use crate::store::KeysInUse;
use crate::{Error, Result};

/// The result of a completed key rotation.
pub struct RekeyReport {
    pub resealed_count: usize,
    /// Webhooks that are corrupt, or that a later release wrote. They still need their old key.
    pub skipped: Vec<WebhookKey>,
    /// Other unexpired items that open with no key of the ring.
    pub unreadable_item_count: usize,
    /// By then nothing that an old key sealed is left in the table's automatic backups.
    pub old_keys_needed_until: Time,
}

#[derive(Debug, thiserror::Error)]
pub enum RekeyError {
    #[error("the new key is no longer in the secret, so something else has changed that meanwhile")]
    KeyWithdrawn,
    #[error(transparent)]
    Failed(#[from] Error),
}

impl Operator {
    /// Returns the fingerprint of the key whose rotation was left incomplete by an earlier run or a table restore.
    pub async fn find_pending_key(&self, key: &SealingKey) -> Result<Option<String>> {
        let KeysInUse { next, .. } = self.services.store.keys.get_keys_in_use().await?;
        let newest = key.list_fingerprints().pop();
        Ok(newest.filter(|newest| *newest != key.get_active_fingerprint() || next.as_ref() == Some(newest)))
    }

    pub async fn rotate_key(&self, key: &SealingKey) -> Result<RekeyReport, RekeyError> {
        let store = &self.services.store;
        store.keys.adopt_key(key).await?;
        let new = match self.find_pending_key(key).await? {
            Some(fingerprint) => fingerprint,
            None => self.add_key().await?,
        };
        if new != key.get_active_fingerprint() {
            store.keys.announce_key(&new).await?;
            self.sleep_with_progress(
                "Waiting until every function has the new key",
                KEY_CHECK_INTERVAL + DISPATCHER_TIMEOUT,
            )
            .await;
            // Reading the key back proves that it was stored, before anything depends on it.
            key.reload(&self.services.vault.get_sealing_keys().await.map_err(Error::from)?);
            key.set_active_key(&new).or(Err(RekeyError::KeyWithdrawn))?;
            store.keys.set_current_key(&new).await?;
        }
        self.sleep_with_progress("Waiting until every function seals with it", KEY_CHECK_INTERVAL + DISPATCHER_TIMEOUT)
            .await;
        let report = self.reseal_items(key).await?;
        if report.skipped.is_empty() && report.unreadable_item_count == 0 {
            store.keys.save_sufficient_keys(&[new]).await?;
        }
        store.keys.finish_key_rotation().await?;
        Ok(report)
    }

    /// Returns the new key's fingerprint.
    async fn add_key(&self) -> Result<String> {
        let services = &self.services;
        let half = || Uuid::from_bytes(services.system.generate_random_bytes()).simple();
        let new = format!("{}{}", half(), half());
        let old = services.vault.get_sealing_keys().await?;
        services.vault.save_sealing_keys(&format!("{}\n{new}", old.trim_end())).await?;
        Ok(SealingKey::from_material(&new).get_active_fingerprint())
    }

    async fn sleep_with_progress(&self, stage: &str, duration: Duration) {
        self.progress.begin_stage(stage, Some(duration.as_secs() as usize));
        for _ in 0..duration.as_secs() {
            sleep(SECOND).await;
            self.progress.advance_steps(1);
        }
    }

    async fn reseal_items(&self, key: &SealingKey) -> Result<RekeyReport> {
        let store = &self.services.store;
        let plans = self.scan_items("Resealing").map_ok(|item| async move {
            let (has_expired, plan) = (self.has_expired(&item), store.keys.plan_reseal(&item, key));
            if !plan.has_old_seal {
                return Ok((plan, has_expired));
            }
            self.acquire_permit().await;
            Ok((store.keys.reseal_item(item, key).await?, has_expired))
        });
        let mut plans = pin!(plans.try_buffered(OPERATOR_CONCURRENCY));
        let (mut resealed_count, mut skipped, mut unreadable_item_count) = (0, Vec::new(), 0);
        while let Some((plan, has_expired)) = plans.try_next().await? {
            match plan.webhook {
                Some(webhook) if plan.is_unreadable || !webhook.is_readable() => skipped.push(webhook.key),
                Some(_) => resealed_count += usize::from(plan.has_old_seal),
                None => unreadable_item_count += usize::from(plan.is_unreadable && !has_expired),
            }
        }
        let old_keys_needed_until = self.services.now() + DAY * (BACKUP_DAYS + 1);
        Ok(RekeyReport { resealed_count, skipped, unreadable_item_count, old_keys_needed_until })
    }
}
