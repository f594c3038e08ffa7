//! Decides whether a due attempt is sent, queued or held.

use super::webhook_queue::HeadAction;
use super::{Delivery, HeldReason, Progress, SAVE_TIMEOUT};
use crate::ids::DeliveryId;
use crate::time::{SECOND, Time};
use crate::webhook::rate::Rate;
use crate::webhook::{Mode, Webhook};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Send,
    /// Write this progress to the delivery record: waiting in the webhook queue, or held.
    Defer(Progress),
    /// The delivery record is already up to date. Only its follow-up may remain.
    AlreadyRecorded,
}

/// The admission decision for a job's attempt, or where that decision is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Decided(Admission),
    /// The webhook has a rate limit, so the decision depends on its `QueueState`.
    ReservePermit(Rate),
    /// A test delivery bypasses the webhook queue, but a test of a slow receiver must not delay requests to fast
    /// receivers.
    MoveToSlowQueue,
}

pub fn route_attempt(
    webhook: &Webhook,
    delivery: &Delivery,
    attempt_number: u8,
    is_on_slow_queue: bool,
    now: Time,
) -> Route {
    let defer = |progress| Route::Decided(Admission::Defer(progress));
    if !delivery.is_awaiting_attempt(attempt_number) || delivery.is_in_webhook_queue() {
        return Route::Decided(Admission::AlreadyRecorded);
    }
    if !webhook.is_readable() {
        return defer(Progress::Held(HeldReason::Unreadable));
    }
    if webhook.settings.ordered && !delivery.is_test {
        // A retry keeps its position in the webhook queue, so its job only wakes the worker.
        return if attempt_number == 1 {
            Route::Decided(defer_to_queue(webhook))
        } else {
            Route::Decided(Admission::AlreadyRecorded)
        };
    }
    if !webhook.is_active() && !delivery.is_test {
        return defer(Progress::Held(HeldReason::Inactive));
    }
    if webhook.settings.mode == Mode::Pull {
        return defer(Progress::AwaitingPull);
    }
    if delivery.is_test {
        let must_move = webhook.responsiveness.is_slow() && !is_on_slow_queue;
        return if must_move { Route::MoveToSlowQueue } else { Route::Decided(Admission::Send) };
    }
    if let Some(rate) = webhook.settings.get_effective_rate() {
        return Route::ReservePermit(rate);
    }
    if requires_worker(webhook, now) {
        Route::Decided(defer_to_queue(webhook))
    } else {
        Route::Decided(Admission::Send)
    }
}

/// Returns when a job that found no delivery record should read again. Returns `None` once the record can no longer
/// appear: it has been erased, or the request that queued the job has failed.
pub fn get_next_record_poll_time(delivery: DeliveryId, attempt_number: u8, now: Time) -> Option<Time> {
    let age = now.duration_since(delivery.created_at());
    (attempt_number == 1 && age < SAVE_TIMEOUT).then(|| now + (age / 2).max(SECOND))
}

/// Decides the admission of an attempt that a worker has taken from the head of the webhook queue.
pub fn admit_from_queue(webhook: &Webhook, delivery: &Delivery, attempt_number: u8) -> Admission {
    let Progress::AwaitingPermit { activated_at } = delivery.progress else { return Admission::AlreadyRecorded };
    if !delivery.is_awaiting_attempt(attempt_number) {
        return Admission::AlreadyRecorded;
    }
    if !webhook.is_readable() {
        return Admission::Defer(Progress::Held(HeldReason::Unreadable));
    }
    // Comparing activation times also detects a webhook that was deactivated and reactivated between two reads.
    if webhook.activated_at() != Some(activated_at) {
        return Admission::Defer(Progress::Held(HeldReason::Inactive));
    }
    Admission::Send
}

/// Like `admit_from_queue`, for the `head` of an ordered queue. Also returns the number of the attempt to send or to
/// follow up.
pub fn admit_from_ordered_queue(webhook: &Webhook, head: &Delivery, now: Time) -> (u8, Admission) {
    let attempt_count = head.attempts.len() as u8;
    if HeadAction::for_delivery(head, webhook, now) == HeadAction::Attempt {
        (attempt_count + 1, Admission::Send)
    } else {
        (attempt_count, Admission::AlreadyRecorded)
    }
}

/// Whether all requests to `webhook` must come from one worker, which alone can limit their concurrency, keep them on
/// the slow queue, and honour a `Retry-After`.
pub fn requires_worker(webhook: &Webhook, now: Time) -> bool {
    let responsiveness = &webhook.responsiveness;
    responsiveness.is_slow() || responsiveness.is_backing_off(now) || webhook.settings.max_in_flight.is_some()
}

pub fn defer_to_queue(webhook: &Webhook) -> Admission {
    Admission::Defer(get_queued_progress(webhook))
}

pub fn get_queued_progress(webhook: &Webhook) -> Progress {
    match webhook.activated_at() {
        Some(_) if webhook.settings.mode == Mode::Pull => Progress::AwaitingPull,
        Some(activated_at) => Progress::AwaitingPermit { activated_at },
        None => Progress::Held(HeldReason::Inactive),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::MINUTE;
    use crate::webhook::RateLimit;

    const NOW: Time = Time::from_millis(120_000);
    const IN_QUEUE: Progress = Progress::AwaitingPermit { activated_at: Time::from_millis(0) };
    const WAIT: Admission = Admission::Defer(IN_QUEUE);
    const HOLD: Admission = Admission::Defer(Progress::Held(HeldReason::Inactive));
    const HOLD_UNREADABLE: Admission = Admission::Defer(Progress::Held(HeldReason::Unreadable));
    const PULL: Admission = Admission::Defer(Progress::AwaitingPull);

    fn build_webhook(flags: &str) -> Webhook {
        let mut webhook = Webhook::example();
        for word in flags.split_whitespace() {
            match word {
                "off" | "on" => webhook.set_active(word == "on", Time::default() + MINUTE),
                "slow" => webhook.responsiveness.slow_at = Some(NOW),
                "backing-off" => webhook.responsiveness.retry_after = Some(NOW + MINUTE),
                "backoff-over" => webhook.responsiveness.retry_after = Some(NOW),
                "limited" => webhook.settings.rate_limit = RateLimit::PerMinute(Rate::CHAT),
                "single" => webhook.settings.max_in_flight = Some(1),
                "pull" => webhook.settings.mode = Mode::Pull,
                "unreadable" => webhook.unreadable_fields.push("format".into()),
                other => panic!("{other}"),
            }
        }
        webhook
    }

    #[test]
    fn routes_events_and_tests_by_webhook_state() {
        use Route::{Decided, MoveToSlowQueue, ReservePermit};
        let send = Decided(Admission::Send);
        for (flags, for_event, for_test) in [
            ("", send, send),
            ("off", Decided(HOLD), send),
            ("off limited slow", Decided(HOLD), MoveToSlowQueue),
            ("limited", ReservePermit(Rate::CHAT), send),
            ("limited slow", ReservePermit(Rate::CHAT), MoveToSlowQueue),
            ("slow", Decided(WAIT), MoveToSlowQueue),
            ("backing-off", Decided(WAIT), send),
            ("backing-off off on", send, send),
            ("backoff-over", send, send),
            ("single", Decided(WAIT), send),
            ("pull", Decided(PULL), Decided(PULL)),
            ("pull off", Decided(HOLD), Decided(PULL)),
            ("unreadable", Decided(HOLD_UNREADABLE), Decided(HOLD_UNREADABLE)),
        ] {
            let route_delivery = |is_test| {
                route_attempt(
                    &build_webhook(flags),
                    &Delivery { is_test, ..Delivery::example(0, Progress::Queued) },
                    1,
                    false,
                    NOW,
                )
            };
            assert_eq!((route_delivery(false), route_delivery(true)), (for_event, for_test), "{flags}");
        }
    }

    #[test]
    fn test_delivery_on_slow_queue_is_sent() {
        let test = Delivery { is_test: true, ..Delivery::example(0, Progress::Queued) };
        assert_eq!(route_attempt(&build_webhook("slow"), &test, 1, true, NOW), Route::Decided(Admission::Send));
    }

    #[test]
    fn job_skips_recorded_held_or_queued_delivery() {
        let held = Progress::Held(HeldReason::RateLimit);
        for (failures, progress) in [(1, Progress::RetryAt(Time::default())), (0, held), (0, IN_QUEUE)] {
            let delivery = Delivery::example(failures, progress);
            assert_eq!(
                route_attempt(&build_webhook(""), &delivery, 1, false, NOW),
                Route::Decided(Admission::AlreadyRecorded),
                "{progress:?}"
            );
        }
    }

    #[test]
    fn worker_sends_only_deliveries_queued_since_last_activation() {
        for (flags, failures, progress, expected) in [
            ("", 0, IN_QUEUE, Admission::Send),
            ("off", 0, IN_QUEUE, HOLD),
            ("off on", 0, IN_QUEUE, HOLD),
            ("unreadable", 0, IN_QUEUE, HOLD_UNREADABLE),
            ("", 1, IN_QUEUE, Admission::AlreadyRecorded),
            ("", 0, Progress::Held(HeldReason::Inactive), Admission::AlreadyRecorded),
        ] {
            let admission = admit_from_queue(&build_webhook(flags), &Delivery::example(failures, progress), 1);
            assert_eq!(admission, expected, "{flags} {failures} {progress:?}");
        }
    }

    #[test]
    fn job_polls_for_missing_record_with_backoff_until_timeout() {
        let at = |millis: i64| Time::from_millis(1_000_000 + millis);
        let delivery = DeliveryId::first_at(at(0));
        for (attempt_number, now, expected) in
            [(1, 0, Some(1_000)), (1, 10_000, Some(15_000)), (1, 24_998, Some(37_497)), (1, 25_000, None), (2, 0, None)]
        {
            assert_eq!(
                get_next_record_poll_time(delivery, attempt_number, at(now)),
                expected.map(at),
                "{attempt_number} at {now}"
            );
        }
    }

    #[test]
    fn inactive_webhook_holds_delivery_instead_of_queueing() {
        assert_eq!(["", "off"].map(|flags| defer_to_queue(&build_webhook(flags))), [WAIT, HOLD]);
    }
}
