use super::*;
use crate::delivery::Progress;
use crate::webhook::Mode;

const RECOVER: BulkRedeliveryRequest = BulkRedeliveryRequest::Recovery { since: None };

fn time_at_second(n: i64) -> Time {
    Time::from_millis(n * 1000)
}

fn delivery_id_at(n: i64) -> DeliveryId {
    DeliveryId::first_at(time_at_second(n))
}

fn build_range(since: i64, until: i64) -> ReplayRange {
    ReplayRange { since: time_at_second(since), until: Some(time_at_second(until)), events: None, only_missing: false }
}

fn build_step(number: u32, job: u32) -> Step {
    Step { bulk_redelivery_id: JobId(9), requested_at: time_at_second(100), number, job: JobId(job) }
}

/// Advances a bulk redelivery requested at second 100: job 2 has executed its second step, and two deliveries have been
/// fetched.
fn advance_two_steps(bulk_redelivery: BulkRedelivery) -> BulkRedelivery {
    let mut bulk_redelivery = bulk_redelivery.with_completed_step(build_step(2, 2));
    bulk_redelivery.record_batch(&[delivery_id_at(6), delivery_id_at(7)], Some(delivery_id_at(8)), time_at_second(103));
    bulk_redelivery
}

fn build_running_recovery() -> BulkRedelivery {
    advance_two_steps(BulkRedelivery::new_recovery(JobId(9), Some(time_at_second(5)), time_at_second(100)))
}

fn build_running_replay() -> BulkRedelivery {
    advance_two_steps(BulkRedelivery::new_replay(JobId(9), &build_range(5, 50), time_at_second(100)))
}

/// Builds a webhook deactivated at second 110 and reactivated at second 120.
fn build_reactivated_webhook() -> Webhook {
    Webhook::example().with_change(|webhook| {
        webhook.set_active(false, time_at_second(110));
        webhook.set_active(true, time_at_second(120));
    })
}

#[test]
fn only_one_step_chain_continues_and_only_while_running() {
    use StepAction::*;
    let (bulk_redelivery, other) =
        (Some(build_running_recovery()), Some(BulkRedelivery { id: JobId(8), ..build_running_recovery() }));
    let finished = Some(BulkRedelivery { finished_at: Some(time_at_second(104)), ..build_running_recovery() });
    let stopped = Some(BulkRedelivery { stopped_at: Some(time_at_second(104)), ..build_running_recovery() });
    for (bulk_redelivery, step, now, expected) in [
        (&None, build_step(1, 1), 124, RetryAt(time_at_second(126))),
        (&other, build_step(1, 1), 125, End),
        (&other, build_step(2, 2), 101, End),
        (&bulk_redelivery, build_step(1, 2), 105, End),
        (&bulk_redelivery, build_step(2, 2), 105, Execute),
        (&bulk_redelivery, build_step(2, 3), 105, End),
        (&bulk_redelivery, build_step(3, 3), 105, Execute),
        (&finished, build_step(3, 3), 105, End),
        (&stopped, build_step(3, 3), 105, End),
    ] {
        assert_eq!(
            step.decide_action(bulk_redelivery.as_ref(), &Webhook::example(), time_at_second(now)),
            expected,
            "{step:?} at {now}"
        );
    }
    assert_eq!(
        build_step(3, 3).decide_action(bulk_redelivery.as_ref(), &build_reactivated_webhook(), time_at_second(125)),
        End
    );
}

#[test]
fn first_step_retries_if_webhook_was_read_before_resume() {
    let paused = Webhook::example().with_change(|webhook| webhook.pause_for_operator(time_at_second(90)));
    let bulk_redelivery = BulkRedelivery::new_recovery(JobId(9), None, time_at_second(100));
    assert_eq!(
        build_step(1, 1).decide_action(Some(&bulk_redelivery), &paused, time_at_second(101)),
        StepAction::RetryAt(time_at_second(103))
    );
}

#[test]
fn recovery_opens_at_second_step_then_step_delay_increases() {
    let (push, pull) =
        (Webhook::example(), Webhook::example().with_change(|webhook| webhook.settings.mode = Mode::Pull));
    let after = |steps, webhook| {
        let bulk_redelivery =
            BulkRedelivery::new_recovery(JobId(9), None, time_at_second(100)).with_completed_step(build_step(steps, 1));
        (
            bulk_redelivery.can_fetch_batch(webhook),
            bulk_redelivery.build_next_step(webhook, JobId(7), time_at_second(0)),
        )
    };
    assert_eq!(after(1, &push), (false, (build_step(2, 7), time_at_second(2))));
    assert_eq!(after(2, &push), (true, (build_step(3, 7), time_at_second(30))));
    assert_eq!(after(2, &pull), (true, (build_step(3, 7), time_at_second(5))));
}

#[test]
fn only_recovery_replaces_running_recovery() {
    use BulkRedeliveryRejection::*;
    let collect_rejections = |webhook: &Webhook, latest: Option<BulkRedelivery>| {
        [RECOVER, BulkRedeliveryRequest::Replay(build_range(5, 50))]
            .map(|request| request.start(JobId(2), webhook, latest.as_ref(), time_at_second(130)).err())
    };
    let webhook = Webhook::example();
    assert_eq!(collect_rejections(&webhook, Some(build_running_recovery())), [None, Some(AlreadyRunning)]);
    assert_eq!(collect_rejections(&webhook, Some(build_running_replay())), [Some(AlreadyRunning); 2]);
    assert_eq!(collect_rejections(&build_reactivated_webhook(), Some(build_running_replay())), [None; 2]);
    assert_eq!(
        collect_rejections(&webhook.with_change(|webhook| webhook.set_active(false, time_at_second(1))), None),
        [Some(WebhookInactive); 2]
    );
}

#[test]
fn second_recovery_covers_remaining_range_of_first() {
    for (since, expected_since) in [
        (Some(time_at_second(50)), Some(time_at_second(5))),
        (Some(time_at_second(2)), Some(time_at_second(2))),
        (None, None),
    ] {
        let bulk_redelivery = BulkRedeliveryRequest::Recovery { since }.start(
            JobId(10),
            &Webhook::example(),
            Some(&build_running_recovery()),
            time_at_second(105),
        );
        assert_eq!(
            bulk_redelivery.map(|bulk_redelivery| (bulk_redelivery.since, bulk_redelivery.queued_count)),
            Ok((expected_since, 2))
        );
    }
}

#[test]
fn replay_selects_matching_events_before_until_and_request_time() {
    let replay = |until, event| {
        let events = Some(vec![Subscription::parse(event, &[]).unwrap()]);
        BulkRedelivery::new_replay(JobId(9), &ReplayRange { events, ..build_range(5, until) }, time_at_second(100))
    };
    let success = Delivery::example(0, Progress::Succeeded);
    assert!(replay(50, "task.*").should_redeliver(&success) && !replay(50, "sprint.*").should_redeliver(&success));
    assert!(
        !replay(50, "*").should_redeliver(&Delivery { is_test: true, ..success.clone() })
            && !build_running_recovery().should_redeliver(&success)
    );
    assert_eq!(
        [4, 5, 49, 50].map(|n| replay(50, "*").get_remaining_range().contains(&delivery_id_at(n))),
        [false, true, true, false]
    );
    assert_eq!([100, 101].map(|n| replay(500, "*").get_remaining_range().contains(&delivery_id_at(n))), [true, false]);
}

#[test]
fn recovery_selects_later_deliveries_only_if_held_as_inactive() {
    let is_selected = |n, progress| {
        build_running_recovery().should_redeliver(&Delivery { id: delivery_id_at(n), ..Delivery::example(0, progress) })
    };
    let (inactive, limited) = (Progress::Held(HeldReason::Inactive), Progress::Held(HeldReason::RateLimit));
    assert_eq!([is_selected(100, limited), is_selected(101, limited), is_selected(101, inactive)], [true, false, true]);
}

#[test]
fn recovery_rewinds_for_late_held_deliveries_even_when_finished() {
    let (webhook, mut finished) = (Webhook::example(), build_running_recovery());
    finished.record_batch(&[], None, time_at_second(104));
    assert_eq!(finished.get_state(&webhook), BulkRedeliveryState::Finished);

    let rewound =
        finished.rewind_cursor(&webhook, &[delivery_id_at(60), delivery_id_at(4), delivery_id_at(30)]).unwrap();
    assert_eq!(
        (rewound.cursor, rewound.get_state(&webhook), rewound.opens_at_step),
        (delivery_id_at(30), BulkRedeliveryState::Running, 4)
    );
    assert_eq!(
        build_running_recovery().rewind_cursor(&webhook, &[delivery_id_at(30)]).unwrap().cursor,
        delivery_id_at(8)
    );

    let stopped = BulkRedelivery { stopped_at: Some(time_at_second(104)), ..build_running_recovery() };
    for (bulk_redelivery, webhook, held) in
        [(finished.clone(), &webhook, 125), (finished, &build_reactivated_webhook(), 30), (stopped, &webhook, 30)]
    {
        assert_eq!(bulk_redelivery.rewind_cursor(webhook, &[delivery_id_at(held)]), None);
    }
    assert_eq!(build_running_replay().rewind_cursor(&webhook, &[delivery_id_at(30)]), None);
}

#[test]
fn unfinished_replay_range_survives_recovery_but_not_replay() {
    let (webhook, mut stopped) = (Webhook::example(), build_running_replay());
    assert_eq!(stopped.get_unfinished_replay(&webhook), None);
    stopped.stop(&webhook, time_at_second(104));
    assert_eq!(stopped.get_unfinished_replay(&webhook), Some(build_range(8, 50)));
    assert_eq!(build_running_replay().get_unfinished_replay(&build_reactivated_webhook()), Some(build_range(6, 50)));

    let start_next = |request: BulkRedeliveryRequest, latest| {
        request.start(JobId(10), &webhook, Some(&latest), time_at_second(130)).unwrap()
    };
    assert_eq!(
        start_next(RECOVER, start_next(RECOVER, stopped.clone())).get_unfinished_replay(&webhook),
        Some(build_range(8, 50))
    );
    assert_eq!(
        start_next(BulkRedeliveryRequest::Replay(build_range(1, 2)), stopped).get_unfinished_replay(&webhook),
        None
    );
}

#[test]
fn resume_continues_paused_replay_then_starts_recovery() {
    let resume = |latest: &BulkRedelivery| {
        BulkRedeliveryRequest::Resume { paused_at: time_at_second(110) }
            .start(JobId(10), &build_reactivated_webhook(), Some(latest), time_at_second(120))
            .unwrap()
    };
    let mut paused = build_running_replay().to_paused(&Webhook::example(), time_at_second(110)).unwrap();
    let mut bulk_redelivery = resume(&paused);
    assert_eq!(
        (
            bulk_redelivery.is_running(&build_reactivated_webhook()),
            bulk_redelivery.cursor,
            bulk_redelivery.queued_count
        ),
        (true, delivery_id_at(8), 2)
    );

    bulk_redelivery.record_batch(&[delivery_id_at(8)], None, time_at_second(125));
    assert_eq!(
        (bulk_redelivery.is_running(&build_reactivated_webhook()), &bulk_redelivery.replay, bulk_redelivery.cursor),
        (true, &None, delivery_id_at(0))
    );

    paused.stop(&build_reactivated_webhook(), time_at_second(115));
    let paused_before = build_running_replay().to_paused(&Webhook::example(), time_at_second(105)).unwrap();
    assert!(
        [paused, paused_before, build_running_replay()]
            .iter()
            .all(|bulk_redelivery| resume(bulk_redelivery).replay.is_none())
    );
}

#[test]
fn batch_size_is_limited_by_rate_and_free_slots() {
    let size = |(per_minute, free)| compute_batch_size(Rate::new(per_minute), free);
    assert_eq!([(0, 50), (0, 1), (30, 50), (120, 1), (60_000, 50)].map(size), [10, 4, 1, 2, MAX_BATCH_SIZE]);
}
