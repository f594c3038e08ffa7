//! An in-memory fake of EventBridge Scheduler.

use std::collections::BTreeMap;
use std::sync::Mutex;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use taskhook_rules::time::Time;
use taskhook_services::ports::{Scheduler, Unavailable};

use super::require_valid_request;

const MAX_NAME_LENGTH: usize = 64;
const MAX_INPUT_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub struct MemoryScheduler(Mutex<BTreeMap<String, Schedule>>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    pub name: String,
    pub at: Time,
    pub body: String,
}

impl MemoryScheduler {
    /// Removes and returns the schedules that are due at `now`, earliest first. Their names become available again.
    pub fn take_due_schedules(&self, now: Time) -> Vec<Schedule> {
        let mut waiting = self.0.lock().unwrap();
        let mut due: Vec<_> = waiting.extract_if(.., |_, schedule| schedule.at <= now).map(|(_, due)| due).collect();
        due.sort_by_key(|schedule| schedule.at);
        due
    }

    pub fn list_pending_schedules(&self) -> Vec<Schedule> {
        self.0.lock().unwrap().values().cloned().collect()
    }

    pub fn get_next_due_time(&self) -> Option<Time> {
        self.0.lock().unwrap().values().map(|schedule| schedule.at).min()
    }
}

#[async_trait]
impl Scheduler for MemoryScheduler {
    async fn create_schedule(&self, name: &str, at: Time, body: &str) -> Result<(), Unavailable> {
        require_valid_request(is_valid_name(name), "CreateSchedule", "a name is 1 to 64 of [0-9a-zA-Z-_.]")?;
        require_valid_request(
            (1..=MAX_INPUT_BYTES).contains(&body.len()),
            "CreateSchedule",
            "the input is 1 byte to 256 KB",
        )?;
        require_valid_request(
            !body.contains("<aws.scheduler."),
            "CreateSchedule",
            "a marker in the input would be rewritten",
        )?;
        let schedule = Schedule { name: name.into(), at, body: body.into() };
        self.0.lock().unwrap().entry(name.into()).or_insert(schedule);
        Ok(())
    }
}

fn is_valid_name(name: &str) -> bool {
    (1..=MAX_NAME_LENGTH).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
