//! Cumulative counters of CPU time and billed units.

use std::collections::BTreeMap;
use std::ops::Index;
use std::sync::{Arc, Mutex};

use serde::Serialize;

/// SQS bills each 64 KB chunk of a request, rounded up, as one request.
const QUEUE_REQUEST_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    CpuMs,
    AwsCalls,
    WriteUnits,
    ReadUnits,
    StoredByteMonths,
    EventsQueueRequests,
    DeliveriesQueueRequests,
    Schedules,
    Mails,
    IngestInvocations,
    DispatcherInvocations,
    LogBytes,
    ReceiverRequests,
    EgressBytes,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Usage(BTreeMap<Unit, f64>);

/// Usage counters shared by the fake servers of one harness.
#[derive(Clone, Default)]
pub struct Meter(Arc<Mutex<Usage>>);

impl Meter {
    pub fn add(&self, unit: Unit, amount: f64) {
        self.0.lock().expect("the mutex is not poisoned").add(unit, amount);
    }

    pub fn add_queue_request(&self, unit: Unit, bytes: usize) {
        self.add(unit, bytes.div_ceil(QUEUE_REQUEST_BYTES).max(1) as f64);
    }

    pub fn read_usage(&self) -> Usage {
        self.0.lock().expect("the mutex is not poisoned").clone()
    }
}

impl Usage {
    pub fn add(&mut self, unit: Unit, amount: f64) {
        *self.0.entry(unit).or_default() += amount;
    }

    /// Returns the usage since `earlier`, divided by `count`.
    pub fn average_since(&self, earlier: &Self, count: usize) -> Self {
        Self(self.0.iter().map(|(&unit, total)| (unit, (total - earlier[unit]) / count as f64)).collect())
    }
}

impl Index<Unit> for Usage {
    type Output = f64;

    fn index(&self, unit: Unit) -> &f64 {
        self.0.get(&unit).unwrap_or(&0.0)
    }
}
