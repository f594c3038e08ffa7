//! SQS fair queuing. It has no effect until a group is noisy, and then only prioritizes the quiet groups.

use std::collections::BTreeMap;

use taskhook_rules::time::{MINUTE, Time};

const NOISY_IN_FLIGHT_THRESHOLD: usize = 30;
const NOISY_TIME_SHARE_THRESHOLD: f64 = 0.1;

pub type Group = Option<String>;

#[derive(Default)]
pub struct Fairness {
    loads: BTreeMap<String, Load>,
    updated_at: Time,
}

#[derive(Default)]
struct Load {
    in_flight: usize,
    /// The time that the group's messages have spent in flight. AWS does not document the window, so this decays
    /// exponentially with a one-minute time constant.
    recent_time: f64,
}

impl Fairness {
    pub fn record_receive(&mut self, group: &Group, now: Time) {
        self.advance_to(now);
        group.iter().for_each(|group| self.loads.entry(group.clone()).or_default().in_flight += 1);
    }

    pub fn record_release(&mut self, group: &Group, now: Time) {
        self.advance_to(now);
        group.iter().for_each(|group| self.loads.entry(group.clone()).or_default().in_flight -= 1);
    }

    pub fn advance_to(&mut self, now: Time) {
        let decay_factor = (-now.duration_since(self.updated_at).div_duration_f64(MINUTE)).exp();
        for load in self.loads.values_mut() {
            load.recent_time = load.recent_time * decay_factor + load.in_flight as f64 * (1.0 - decay_factor);
        }
        self.updated_at = now;
    }

    /// Returns the rank of `group`, where the lowest is served first: `None` for a quiet group, or the in-flight count
    /// of a noisy group.
    pub fn rank_group(&self, group: &Group) -> Option<usize> {
        let load = self.loads.get(group.as_ref()?)?;
        let total_time: f64 = self.loads.values().map(|load| load.recent_time).sum();
        let is_noisy =
            load.in_flight >= NOISY_IN_FLIGHT_THRESHOLD || load.recent_time > NOISY_TIME_SHARE_THRESHOLD * total_time;
        is_noisy.then_some(load.in_flight)
    }
}
