//! Activates and deactivates a webhook, and determines which events it records while inactive.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Webhook;
use crate::time::Time;

/// How long a webhook that is paused, or deactivated for failures, continues to record new events.
pub const HOLDING_PERIOD: Duration = Duration::from_hours(30 * 24);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActivationState {
    Active { since: Time },
    Inactive(Deactivation),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deactivation {
    pub since: Time,
    pub reason: DeactivationReason,
    /// Events queued before this time are recorded as held deliveries.
    pub records_until: Time,
    /// The operator's `resume` activates only the webhooks that the operator paused.
    pub paused_by_operator: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeactivationReason {
    Failures,
    Manual,
}

impl Deactivation {
    /// After a deactivation for failures, new events are held. After a manual deactivation, they are not recorded.
    pub fn new(since: Time, reason: DeactivationReason) -> Self {
        let records_until = match reason {
            DeactivationReason::Failures => since + HOLDING_PERIOD,
            DeactivationReason::Manual => since,
        };
        Self { since, reason, records_until, paused_by_operator: false }
    }
}

impl Webhook {
    pub fn is_active(&self) -> bool {
        self.activated_at().is_some()
    }

    /// The time of the last activation, or `None` while the webhook is inactive.
    pub fn activated_at(&self) -> Option<Time> {
        match self.state {
            ActivationState::Active { since } => Some(since),
            ActivationState::Inactive(_) => None,
        }
    }

    /// `None` while the webhook is active.
    pub fn deactivation(&self) -> Option<Deactivation> {
        match self.state {
            ActivationState::Active { .. } => None,
            ActivationState::Inactive(deactivation) => Some(deactivation),
        }
    }

    /// Whether the webhook is inactive and holds new events.
    pub fn is_holding(&self, now: Time) -> bool {
        self.deactivation().is_some_and(|deactivation| now < deactivation.records_until)
    }

    pub fn set_active(&mut self, active: bool, now: Time) {
        if active == self.is_active() {
            return;
        }
        self.updated_at = now;
        if active {
            self.end_pause(now);
            self.state = ActivationState::Active { since: now };
            self.reset_receiver_state(now);
        } else {
            self.state = ActivationState::Inactive(Deactivation::new(now, DeactivationReason::Manual));
            self.set_holding(self.settings.ordered, now);
        }
    }

    /// Starts or stops holding new events. Has no effect on an active webhook, and never stops holding for an ordered
    /// webhook.
    pub fn set_holding(&mut self, holding: bool, now: Time) {
        if !holding && self.settings.ordered {
            return;
        }
        let Some(deactivation) = self.deactivation().filter(|_| holding != self.is_holding(now)) else { return };
        self.updated_at = now;
        self.end_pause(now);
        let records_until = if holding { now + HOLDING_PERIOD } else { now };
        self.state = ActivationState::Inactive(Deactivation { records_until, ..deactivation });
    }

    pub fn deactivate_for_failures(&mut self, now: Time) {
        self.updated_at = now;
        self.state = ActivationState::Inactive(Deactivation::new(now, DeactivationReason::Failures));
    }

    /// Whether an event queued at `queued_at` is recorded. Using the queue time means that an ingest backlog moves no
    /// event into or out of a pause.
    pub(super) fn should_record_event(&self, queued_at: Time) -> bool {
        let is_in_last_pause = self.last_pause.as_ref().is_some_and(|pause| pause.contains(&queued_at));
        !is_in_last_pause && self.deactivation().is_none_or(|deactivation| queued_at < deactivation.records_until)
    }

    /// Stores in `last_pause` the period up to `now` in which events were not recorded, if there is one.
    fn end_pause(&mut self, now: Time) {
        if let Some(deactivation) = self.deactivation().filter(|deactivation| deactivation.records_until < now) {
            self.last_pause = Some(deactivation.records_until..now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::DAY;

    fn time_at_day(n: u32) -> Time {
        Time::default() + DAY * n
    }

    fn check_recorded_days<const N: usize>(webhook: &Webhook, days: [u32; N]) -> [bool; N] {
        days.map(|n| webhook.should_record_event(time_at_day(n)))
    }

    #[test]
    fn manual_deactivation_records_nothing_and_failure_holds_30_days() {
        let mut manual = Webhook::example().with_change(|webhook| webhook.set_active(false, time_at_day(1)));
        assert_eq!(
            (check_recorded_days(&manual, [0, 1, 2]), manual.is_holding(time_at_day(1))),
            ([true, false, false], false)
        );
        manual.set_active(true, time_at_day(3));
        assert_eq!(check_recorded_days(&manual, [0, 1, 2, 3]), [true, false, false, true]);

        let failed = Webhook::example().with_change(|webhook| webhook.deactivate_for_failures(time_at_day(1)));
        assert_eq!(check_recorded_days(&failed, [1, 30, 31]), [true, true, false]);
        assert_eq!([30, 31].map(|n| failed.is_holding(time_at_day(n))), [true, false]);
    }

    #[test]
    fn set_holding_starts_and_stops_recording() {
        let mut webhook = Webhook::example().with_change(|webhook| webhook.set_active(false, time_at_day(1)));
        webhook.set_holding(true, time_at_day(3));
        webhook.set_holding(true, time_at_day(4));
        assert_eq!(check_recorded_days(&webhook, [0, 2, 3, 32, 33]), [true, false, true, true, false]);
        webhook.set_holding(false, time_at_day(5));
        assert_eq!(check_recorded_days(&webhook, [2, 4, 5]), [false, true, false]);
        assert_eq!(
            webhook.deactivation().map(|deactivation| (deactivation.since, deactivation.reason)),
            Some((time_at_day(1), DeactivationReason::Manual))
        );
    }

    #[test]
    fn continuous_holding_leaves_last_pause_unset() {
        let mut webhook = Webhook::example().with_change(|webhook| webhook.set_active(false, time_at_day(1)));
        webhook.set_holding(true, time_at_day(1));
        webhook.set_active(true, time_at_day(3));
        assert_eq!(webhook.last_pause, None);
        assert_eq!(webhook.clone().with_change(|webhook| webhook.set_holding(true, time_at_day(4))), webhook);
    }
}
