//! The queues, and their limits under the template's defaults. The values are in `limits.json`, which a template test
//! verifies.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueName {
    Events,
    Deliveries,
    Slow,
    OrderedEvents,
}

#[derive(Deserialize)]
pub struct QueueLimits {
    /// The maximum number of batches that the queue's function runs concurrently.
    pub concurrency: usize,
    pub batch_size: usize,
    timeout_seconds: u64,
    visibility_seconds: u64,
    /// The number of receives after which a message moves to the dead-letter queue.
    pub max_receives: u32,
}

static LIMITS: LazyLock<BTreeMap<QueueName, QueueLimits>> =
    LazyLock::new(|| serde_json::from_str(include_str!("limits.json")).unwrap());

impl QueueName {
    pub const ALL: [Self; 4] = [Self::Events, Self::Deliveries, Self::Slow, Self::OrderedEvents];
    /// The queues that the dispatcher reads.
    pub const JOB_QUEUES: [Self; 2] = [Self::Deliveries, Self::Slow];

    pub fn get_limits(self) -> &'static QueueLimits {
        &LIMITS[&self]
    }
}

impl QueueLimits {
    pub fn function_timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds)
    }

    pub fn visibility_timeout(&self) -> Duration {
        Duration::from_secs(self.visibility_seconds)
    }
}
