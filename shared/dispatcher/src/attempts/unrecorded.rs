//! Successful attempts that are not in the table yet.
//!
//! If the table rejects writes until a job's deadline, the job comes back. It then records the attempt from here
//! instead of repeating the request. Writing after the deadline would not be safe: an erasure may have finished by then.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use taskhook_rules::ids::DeliveryId;

use super::{DueAttempt, RecordUpdate, UnrecordedAttempt};

pub struct UnrecordedSuccesses {
    capacity: usize,
    /// By delivery and attempt number, which sorts the oldest delivery first.
    updates: Mutex<BTreeMap<(DeliveryId, u8), RecordUpdate>>,
}

impl UnrecordedSuccesses {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { capacity, updates: Mutex::default() }
    }

    /// Ignores anything but a successful attempt.
    pub(super) fn insert(&self, UnrecordedAttempt { due, update }: &UnrecordedAttempt) {
        if let Ok(update @ RecordUpdate::Attempted { attempt, .. }) = update
            && attempt.is_success()
        {
            let mut updates = self.updates.lock();
            updates.insert((due.id(), due.number), update.clone());
            if updates.len() > self.capacity {
                updates.pop_first();
            }
        }
    }

    pub(super) fn get(&self, due: &DueAttempt) -> Option<RecordUpdate> {
        self.updates.lock().get(&(due.id(), due.number)).cloned()
    }

    pub(super) fn remove(&self, due: &DueAttempt) {
        self.updates.lock().remove(&(due.id(), due.number));
    }
}
