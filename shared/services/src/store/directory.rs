//! Tracks whether the index lists every webhook. Release 1 indexed none, so the operator CLI backfills them once.

use taskhook_rules::time::Time;

use super::{Stored, WebhookRepository};
use crate::{Result, keys};

impl WebhookRepository {
    pub async fn are_all_webhooks_indexed(&self) -> Result<bool> {
        Ok(self.table.get_value::<Time>(keys::build_webhooks_indexed_key()).await?.is_some())
    }

    pub async fn mark_all_webhooks_indexed(&self) -> Result<()> {
        self.table
            .compare_and_swap(keys::build_webhooks_indexed_key(), &Stored::new(self.table.now()), None)
            .await
            .map(drop)
    }
}
