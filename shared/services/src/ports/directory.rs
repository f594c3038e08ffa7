//! Listings across scopes, for the operator's command and the server's check of its keys.

use std::collections::BTreeSet;

use async_trait::async_trait;
use taskhook_rules::ids::Scope;

use super::{Item, Key, Unavailable};

#[async_trait]
pub trait Directory: Send + Sync {
    /// Returns the scopes of the items in `index_partition`. The index may lag behind the table.
    async fn list_scopes(&self, index_partition: &str) -> Result<BTreeSet<Scope>, Unavailable>;

    /// Indexes the webhooks that release 1 left out of the index, and returns the scopes of all scanned webhooks.
    async fn index_old_webhooks(&self, progress: &dyn Progress) -> Result<BTreeSet<Scope>, Unavailable>;

    /// One page of a scan of the whole table, which may omit items that hold no sealed value. Also returns the `after`
    /// of the next page, if there may be one.
    async fn scan_sealed_items(&self, after: Option<Key>) -> Result<(Vec<Item>, Option<Key>), Unavailable>;
}

/// Reports the progress of a long-running operation.
pub trait Progress: Sync {
    /// Starts `stage` and ends the previous stage. `steps` is `None` if the total is unknown.
    fn begin_stage(&self, stage: &str, steps: Option<usize>);
    fn advance_steps(&self, steps: usize);
}
