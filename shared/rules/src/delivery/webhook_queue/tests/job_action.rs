use super::*;

fn build_job(continuation: Continuation, due_at: i64, is_on_slow_queue: bool) -> WorkerJob {
    WorkerJob { continuation, due_at: time_at(due_at), is_on_slow_queue }
}

fn build_watchdog(due_at: i64) -> WorkerJob {
    build_job(
        Continuation { watchdog_at: time_at(due_at), ..build_continuation_after(JobId::WATCHDOG.0) },
        due_at,
        false,
    )
}

#[test]
fn only_one_of_two_successors_acquires_lease() {
    let mut queue_state = build_working_state();
    assert_eq!(
        [3, 4].map(|id| queue_state.acquire_lease(JobId(id), &build_continuation_after(2), time_at(900))),
        [true, false]
    );
    assert_eq!(
        queue_state.decide_job_action(
            &Webhook::example(),
            build_job(build_continuation_after(2), 900, false),
            time_at(950)
        ),
        WorkerJobAction::Discard
    );
}

#[test]
fn successor_moves_to_job_queue_matching_webhook_speed() {
    let (fast, slow) = (Webhook::example(), mark_slow(Webhook::example()));
    let inactive = slow.clone().with_change(|webhook| webhook.set_active(false, time_at(1)));
    for (webhook, belongs_on_slow_queue) in [(fast, false), (slow, true), (inactive, false)] {
        let (correct_job, misrouted_job) = (
            build_job(build_continuation_after(2), 5, belongs_on_slow_queue),
            build_job(build_continuation_after(2), 0, !belongs_on_slow_queue),
        );
        assert_eq!(
            build_working_state().decide_job_action(&webhook, correct_job, time_at(5)),
            WorkerJobAction::AcquireLease
        );
        assert_eq!(
            build_working_state().decide_job_action(&webhook, misrouted_job, time_at(5)),
            WorkerJobAction::Requeue(correct_job)
        );
    }
}

#[test]
fn delay_polls_on_fast_queue_and_ends_on_webhook_update() {
    let webhook = mark_slow(build_rate_limited_webhook(6));
    let delayed = Continuation {
        delay: Some(WorkerDelay { until: time_at(10_000), webhook_updated_at: webhook.updated_at }),
        ..build_continuation_after(2)
    };
    let next = |webhook: &Webhook, now| {
        build_working_state().decide_job_action(webhook, build_job(delayed, now, false), time_at(now))
    };
    assert_eq!(next(&webhook, 0), WorkerJobAction::Requeue(build_job(delayed, 3_000, false)));
    assert_eq!(next(&webhook, 9_500), WorkerJobAction::Requeue(build_job(delayed, 10_500, false)));
    assert_eq!(next(&webhook, 9_501), WorkerJobAction::Requeue(build_job(build_continuation_after(2), 9_501, true)));
    assert_eq!(
        next(&webhook.with_change(|webhook| webhook.updated_at = time_at(1)), 5),
        WorkerJobAction::Requeue(build_job(build_continuation_after(2), 5, true))
    );
}

#[test]
fn watchdog_wakes_worker_after_lease_expires() {
    let (webhook, mut queue_state) = (Webhook::example(), build_working_state());
    assert_eq!(queue_state.watchdog_at, time_at(76_000));
    assert_eq!(queue_state.decide_job_action(&webhook, build_watchdog(76_000), time_at(76_000)), WorkerJobAction::Wake);

    assert_eq!(
        [38_500, 38_501].map(|now| queue_state.build_watchdog_if_needed(time_at(now))),
        [None, Some(build_watchdog(114_501))]
    );
    queue_state.acquire_lease(JobId(3), &build_continuation_after(2), time_at(30_000));
    let requeued = WorkerJob { due_at: time_at(106_000), ..build_watchdog(76_000) };
    assert_eq!(
        queue_state.decide_job_action(&webhook, build_watchdog(76_000), time_at(76_000)),
        WorkerJobAction::Requeue(requeued)
    );
    queue_state.acquire_lease(
        JobId(4),
        &Continuation { watchdog_at: time_at(106_000), ..build_continuation_after(3) },
        time_at(90_000),
    );
    assert_eq!(queue_state.decide_job_action(&webhook, requeued, time_at(106_000)), WorkerJobAction::Discard);

    queue_state.mark_idle(&build_continuation_after(4));
    assert_eq!(
        queue_state.decide_job_action(&webhook, build_watchdog(76_000), time_at(76_000)),
        WorkerJobAction::WakeIfNeeded
    );
}

#[test]
fn worker_is_started_when_idle_or_lease_expired() {
    let (webhook, mut queue_state) = (mark_slow(Webhook::example()), build_working_state());
    assert_eq!(
        [74_999, 75_000].map(|now| queue_state.build_start_job(&webhook, time_at(now))),
        [None, Some(build_job(build_continuation_after(2), 75_000, true))]
    );

    queue_state.mark_idle(&build_continuation_after(1));
    assert_eq!(queue_state, build_working_state());
    queue_state
        .mark_idle(&Continuation { rate_limiter: RateLimiter::from_time(time_at(7)), ..build_continuation_after(2) });
    assert!(
        queue_state.build_start_job(&webhook, time_at(10)).is_some()
            && queue_state.rate_limiter == RateLimiter::from_time(time_at(7))
    );

    let idle = queue_state;
    queue_state.record_wake_up(&idle, time_at(10));
    assert_eq!(queue_state.build_start_job(&webhook, time_at(11)), None);
    // A wake-up recorded after its lease has already begun and ended must not overwrite the idle state.
    let mut idle_again = QueueState { lease_id: JobId(3), ..idle };
    idle_again.record_wake_up(&idle, time_at(12));
    assert_eq!(idle_again.worker, WorkerState::Idle);
}
