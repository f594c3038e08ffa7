//! Markers that prove that a health check's message reached the dispatcher.

use std::sync::Arc;

use taskhook_rules::time::{HOUR, Time};
use uuid::Uuid;

use super::{Stored, TypedTable};
use crate::{Result, keys};

/// The markers of health probes.
#[derive(Clone)]
pub struct ProbeRepository {
    pub(super) table: Arc<TypedTable>,
}

impl ProbeRepository {
    /// Also writes a second marker with a batch insert, as deliveries are written, because nothing else reveals that
    /// batch inserts always fail.
    pub async fn mark_probe(&self, id: Uuid) -> Result<()> {
        let now = self.table.now();
        let (mark, expires) = (Stored::new(now), Some(now + HOUR));
        let item = self.table.build_item(keys::build_batched_probe_key(id), &mark, expires);
        self.table.insert_items(vec![(item, ())], None).await;
        self.table.compare_and_swap(keys::build_probe_key(id), &mark, expires).await.map(drop)
    }

    pub async fn has_batched_marker(&self, id: Uuid) -> Result<bool> {
        Ok(self.table.get_value::<Time>(keys::build_batched_probe_key(id)).await?.is_some())
    }

    pub async fn has_marker(&self, id: Uuid) -> Result<bool> {
        Ok(self.table.get_value::<Time>(keys::build_probe_key(id)).await?.is_some())
    }
}
