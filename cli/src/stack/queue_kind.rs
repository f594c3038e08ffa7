//! The queues of a stack that have a dead-letter queue.

use std::fmt;

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum QueueKind {
    /// Published messages that were invalid, or on which ingest failed repeatedly
    Events,
    /// Like events, for the FIFO queue of a stack with OrderedEvents
    Ordered,
    /// Jobs on which the dispatcher failed repeatedly
    Deliveries,
    /// Like deliveries, for slow receivers
    Slow,
    /// Retries that EventBridge Scheduler could not queue
    Scheduler,
}

impl QueueKind {
    pub fn is_from_publisher(self) -> bool {
        matches!(self, Self::Events | Self::Ordered)
    }
}

impl fmt::Display for QueueKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("no variant is skipped").get_name())
    }
}
