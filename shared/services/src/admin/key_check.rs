//! Detects stored values whose sealing key has been removed from the ring, and discards them if the key is lost.

use std::pin::pin;

use futures_util::{Stream, TryStreamExt, stream};
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::time::{DAY, Time};
use taskhook_rules::webhook::Webhook;

use super::{Mode, Operator};
use crate::ports::Item;
use crate::store::KeysInUse;
use crate::{Error, Result};

/// The ring lacks a key that stored data needs.
#[derive(Debug, PartialEq, Eq)]
pub struct MissingKey {
    /// When the last item that needs it expires. `None` if one never does.
    pub needed_until: Option<Time>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Discarded {
    pub webhook_count: usize,
    /// Audit entries, idempotency records, options, redirect locations and pending mails.
    pub other_item_count: usize,
}

impl MissingKey {
    /// `source` names where the ring comes from.
    pub fn describe_problem(&self, source: &str) -> String {
        match self.needed_until {
            Some(time) => {
                let date = (time + DAY).to_utc().date_naive();
                format!(
                    "{source} lacks an old key that the audit trail or the history needs; it can be removed from {date}"
                )
            }
            None => {
                format!("{source} lacks a key that the webhooks need; it can be removed only after `taskhook rekey`")
            }
        }
    }

    pub const REMEDY: &str =
        "Restore the key. If it is lost, `taskhook rekey --discard-unreadable --yes` deletes all that needs it.";
}

impl Operator {
    /// A sealed value does not name its key, so this tries every value. It records a ring that opens them all, and
    /// scans again only once a key of that ring is removed, or another key seals.
    pub async fn find_missing_key(&self, key: &SealingKey) -> Result<Option<MissingKey>> {
        let store = &self.services.store;
        let KeysInUse { current, next } = store.keys.get_keys_in_use().await?;
        if !current.iter().chain(&next).all(|fingerprint| key.has_key(fingerprint)) {
            return Ok(Some(MissingKey { needed_until: None }));
        }
        let sufficient_keys = store.keys.get_sufficient_keys().await?;
        if current.is_some_and(|current| sufficient_keys.contains(&current))
            && sufficient_keys.iter().all(|fingerprint| key.has_key(fingerprint))
        {
            return Ok(None);
        }
        let mut items = pin!(self.scan_items("Checking the sealed values"));
        let mut last_expiry = None;
        while let Some(item) = items.try_next().await? {
            if !self.has_expired(&item) && store.keys.plan_reseal(&item, key).is_unreadable {
                let Some(expires) = item.expires else { return Ok(Some(MissingKey { needed_until: None })) };
                last_expiry = last_expiry.max(Some(Time::from_millis(expires * 1000)));
            }
        }
        if last_expiry.is_some() {
            return Ok(Some(MissingKey { needed_until: last_expiry }));
        }
        store.keys.save_sufficient_keys(&key.list_fingerprints()).await?;
        Ok(None)
    }

    /// Deletes what opens with no key of the ring. If the current key is lost, the ring's newest replaces it.
    pub async fn discard_unreadable(&self, key: &SealingKey, mode: Mode) -> Result<Discarded> {
        let store = &self.services.store;
        if mode == Mode::Commit {
            self.replace_lost_keys(key).await?;
        }
        let mut items = pin!(self.scan_items("Finding the unreadable values"));
        let mut discarded = Discarded::default();
        while let Some(item) = items.try_next().await? {
            let plan = store.keys.plan_reseal(&item, key);
            if let Some(webhook) = &plan.webhook
                && !self.can_open_webhook(webhook, key).await?
            {
                discarded.webhook_count += 1;
                if mode == Mode::Commit {
                    self.delete_webhook(webhook, key).await?;
                }
            } else if plan.is_unreadable {
                discarded.other_item_count += 1;
                if mode == Mode::Commit {
                    store.keys.discard_unreadable_values(item, key).await?;
                }
            }
        }
        if mode == Mode::Commit {
            store.keys.save_sufficient_keys(&key.list_fingerprints()).await?;
        }
        Ok(discarded)
    }

    /// Yields at least every item that holds a sealed value.
    pub(super) fn scan_items(&self, stage: &str) -> impl Stream<Item = Result<Item>> {
        self.progress.begin_stage(stage, None);
        let pages = stream::try_unfold(Some(None), move |cursor| async move {
            let Some(after) = cursor else { return Ok(None) };
            let (items, last_key) = self.directory.scan_sealed_items(after).await?;
            self.progress.advance_steps(items.len());
            Ok::<_, Error>(Some((stream::iter(items.into_iter().map(Ok)), last_key.map(Some))))
        });
        pages.try_flatten()
    }

    pub(super) fn has_expired(&self, item: &Item) -> bool {
        item.expires.is_some_and(|expires| expires < self.services.now().seconds())
    }

    async fn replace_lost_keys(&self, key: &SealingKey) -> Result<()> {
        let store = &self.services.store;
        let KeysInUse { current, next } = store.keys.get_keys_in_use().await?;
        if next.is_some_and(|next| !key.has_key(&next)) {
            store.keys.finish_key_rotation().await?;
        }
        if current.is_some_and(|current| !key.has_key(&current)) {
            let newest = key.list_fingerprints().pop().expect("a ring is never empty");
            key.set_active_key(&newest)?;
            store.keys.set_current_key(&newest).await?;
        }
        Ok(())
    }

    async fn can_open_webhook(&self, webhook: &Webhook, key: &SealingKey) -> Result<bool> {
        if webhook.destination != Default::default() && key.open(&webhook.destination, webhook.key.id).is_err() {
            return Ok(false);
        }
        match self.services.store.keys.open_options(webhook, key).await {
            Err(Error::WrongKey(_)) => Ok(false),
            options => Ok(options?.is_some()),
        }
    }

    async fn delete_webhook(&self, webhook: &Webhook, key: &SealingKey) -> Result<()> {
        let services = &self.services;
        self.acquire_permit().await;
        let plan = || async {
            let mut change = services.begin_change(key, None);
            if let Some(stored) = services.store.webhooks.get(webhook.key.scope(), webhook.key.id).await? {
                change.delete_webhook(&stored).await?;
            }
            Ok((change, ()))
        };
        services.execute_change(plan).await
    }
}
