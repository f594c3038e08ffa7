mod job_action;
mod order;
mod reservation;
mod state_machine;

use super::*;
use crate::webhook::RateLimit;
use crate::webhook::rate::Rate;

fn time_at(millis: i64) -> Time {
    Time::from_millis(1_000_000 + millis)
}

fn build_rate_limited_webhook(per_minute: u32) -> Webhook {
    Webhook::example()
        .with_change(|webhook| webhook.settings.rate_limit = RateLimit::PerMinute(Rate::new(per_minute).unwrap()))
}

fn mark_slow(webhook: Webhook) -> Webhook {
    webhook.with_change(|webhook| webhook.responsiveness.slow_at = Some(time_at(0)))
}

fn build_continuation_after(lease_id: u32) -> Continuation {
    Continuation { previous_lease_id: JobId(lease_id), ..Continuation::default() }
}

/// Builds a state in which lease 2 began at time 0, after lease 1.
fn build_working_state() -> QueueState {
    let mut queue_state = QueueState { lease_id: JobId(1), ..QueueState::default() };
    queue_state.record_watchdog(queue_state.build_watchdog_if_needed(time_at(0)));
    assert!(queue_state.acquire_lease(JobId(2), &build_continuation_after(1), time_at(0)));
    queue_state
}
