use super::*;
use crate::delivery::admission::Admission;
use crate::delivery::{Delivery, HeldReason, Progress};

const WAIT: Admission = Admission::Defer(Progress::AwaitingPermit { activated_at: Time::from_millis(0) });
const HELD: Admission = Admission::Defer(Progress::Held(HeldReason::RateLimit));

fn reserve_first_attempt(queue_state: &mut QueueState, webhook: &Webhook, now: i64) -> Admission {
    queue_state.reserve_permit(
        webhook,
        webhook.settings.get_effective_rate().unwrap(),
        &Delivery::example(0, Progress::Queued),
        time_at(now),
    )
}

/// Returns how many deliveries are queued before one is held.
fn measure_capacity(mut queue_state: QueueState, webhook: &Webhook, now: i64) -> usize {
    std::iter::repeat_with(|| reserve_first_attempt(&mut queue_state, webhook, now))
        .take_while(|admission| *admission != HELD)
        .count()
}

#[test]
fn available_permit_bypasses_empty_queue_unless_worker_is_required() {
    let (webhook, mut queue_state) = (build_rate_limited_webhook(30), QueueState::default());
    let admissions = [0, 1, 2, 1_600, 6_000].map(|now| reserve_first_attempt(&mut queue_state, &webhook, now));
    assert_eq!(admissions, [Admission::Send, WAIT, WAIT, WAIT, Admission::Send]);
    assert_eq!(reserve_first_attempt(&mut build_working_state(), &webhook, 0), WAIT);
    assert_eq!(reserve_first_attempt(&mut QueueState::default(), &mark_slow(webhook), 0), WAIT);
}

#[test]
fn holds_only_live_first_attempts_beyond_fifteen_minute_wait() {
    let (webhook, mut queue_state) = (build_rate_limited_webhook(1), build_working_state());
    assert_eq!(measure_capacity(queue_state, &webhook, 0), 16);
    (0..16).for_each(|_| assert_eq!(reserve_first_attempt(&mut queue_state, &webhook, 0), WAIT));
    let bulk_redelivered = Delivery { is_bulk_redelivery: true, ..Delivery::example(0, Progress::Queued) };
    for delivery in [bulk_redelivered, Delivery::example(1, Progress::RetryAt(time_at(0)))] {
        assert_eq!(queue_state.reserve_permit(&webhook, Rate::new(1).unwrap(), &delivery, time_at(0)), WAIT);
    }
}

#[test]
fn recounts_after_update_and_before_holding_on_stale_count() {
    let (webhook, rate, mut queue_state) =
        (build_rate_limited_webhook(1), Rate::new(1).unwrap(), build_working_state());
    queue_state.record_entry_count(&build_working_state(), 0, rate, time_at(0));
    let changed = webhook.clone().with_change(|webhook| webhook.updated_at = time_at(1));
    assert_eq!(
        [&webhook, &changed].map(|webhook| queue_state.get_recount_limit(webhook, rate, 1, time_at(2))),
        [None, Some(16)]
    );
    assert_eq!(
        [16, 17].map(|new_entry_count| queue_state.get_recount_limit(&webhook, rate, new_entry_count, time_at(15_001))),
        [None, Some(16)]
    );
    assert_eq!(queue_state.get_recount_limit(&webhook, rate, 17, time_at(15_000)), None);
    assert_eq!(QueueState::default().get_recount_limit(&changed, rate, 17, time_at(15_001)), None);
}

#[test]
fn recount_replaces_duplicate_or_outdated_reservations() {
    let (webhook, rate, mut queue_state) =
        (build_rate_limited_webhook(1), Rate::new(1).unwrap(), build_working_state());
    (0..16).for_each(|_| assert_eq!(reserve_first_attempt(&mut queue_state, &webhook, 0), WAIT));
    let snapshot = queue_state;
    queue_state.record_entry_count(&snapshot, 6, rate, time_at(1));
    assert_eq!(measure_capacity(queue_state, &webhook, 1), 10);
    queue_state.record_entry_count(&snapshot, 0, rate, time_at(2));
    assert_eq!(measure_capacity(queue_state, &webhook, 2), 10, "only the first of two concurrent counts applies");
}
