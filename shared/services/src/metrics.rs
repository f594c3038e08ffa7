//! The metrics that operators monitor. None has a dimension, because each series is billed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

/// Serialises as the metric's name in CloudWatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum Metric {
    AttemptsSucceeded,
    AttemptsFailed,
    WebhooksBeganToFail,
    Deactivations,
    MailFailures,
    /// Unfinished records released to their queue.
    RecordsReturned,
    /// Batch inserts that failed for a reason other than throttling, so that each item needed its own call.
    BatchWriteFailures,
    /// Events with no valid `tenant_id` and no `project.moved`, which reach no tenant-scoped webhook.
    EventsWithoutTenant,
    /// Sealed values that the key could not open.
    UnreadableSecrets,
    /// Items and jobs that are corrupt, or that a later release wrote.
    UnreadableItems,
    /// How long after its due time a worker job arrived. Unlike SQS's message age, it still grows after three receives.
    #[serde(rename = "LaneDelaySeconds")]
    WebhookQueueDelaySeconds,
    /// How long the first attempt at the head of a webhook queue has waited.
    #[serde(rename = "LaneWaitSeconds")]
    WebhookQueueWaitSeconds,
}

/// Clones share the same values.
#[derive(Clone, Default)]
pub struct Metrics(Arc<Mutex<BTreeMap<Metric, u64>>>);

impl Metrics {
    pub fn increment_counter(&self, metric: Metric) {
        *self.lock_values().entry(metric).or_default() += 1;
    }

    pub fn record_max_duration(&self, metric: Metric, duration: Duration) {
        let mut values = self.lock_values();
        let max_seconds = values.entry(metric).or_default();
        *max_seconds = duration.as_secs().max(*max_seconds);
    }

    /// Returns and resets the values recorded since the last call.
    pub fn take_values(&self) -> BTreeMap<Metric, u64> {
        std::mem::take(&mut self.lock_values())
    }

    fn lock_values(&self) -> MutexGuard<'_, BTreeMap<Metric, u64>> {
        self.0.lock()
    }
}
