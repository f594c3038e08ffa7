use super::*;
use crate::delivery::{HeldReason, Progress};
use crate::ids::DeliveryId;
use crate::request::attempt::Attempt;
use crate::time::{DAY, HOUR, MINUTE, SECOND};

/// Noon on 1970-01-31.
const NOW: Time = Time::from_millis((30 * 24 + 12) * 3_600_000);

/// Builds a delivery of the given `age`, with one attempt for each of `statuses`, all made at its creation time.
fn build_delivery(age: Duration, progress: Progress, statuses: &[u16]) -> Delivery {
    let created_at = NOW - age;
    let attempts = statuses.iter().map(|status| Attempt::example(created_at.millis(), *status)).collect();
    Delivery { id: DeliveryId::first_at(created_at), attempts, ..Delivery::example(0, progress) }
}

fn build_success(age: Duration) -> Delivery {
    build_delivery(age, Progress::Succeeded, &[200])
}

fn collect_statistics(webhook: &Webhook, deliveries: impl IntoIterator<Item = Delivery>) -> DeliveryStatistics {
    let mut statistics = DeliveryStatistics::new(webhook, NOW);
    deliveries.into_iter().for_each(|delivery| statistics.add_delivery(&delivery));
    statistics
}

#[test]
fn health_state_is_first_matching_condition() {
    for (is_active, is_failing, has_backlog, has_success, expected) in [
        (false, true, true, false, HealthState::Inactive),
        (true, true, true, false, HealthState::Failing),
        (true, false, true, false, HealthState::Degraded),
        (true, false, true, true, HealthState::Degraded),
        (true, false, false, false, HealthState::Unproven),
        (true, false, false, true, HealthState::Healthy),
    ] {
        let mut webhook = Webhook::example();
        webhook.set_active(is_active, NOW);
        webhook.health.failing_since = is_failing.then_some(NOW);
        assert_eq!(compute_state(&webhook, HealthIndicators { has_backlog, has_success }), expected);
    }
}

#[test]
fn delivery_from_event_log_is_not_late_by_event_age() {
    let waiting = Delivery::example(0, Progress::AwaitingPull);
    assert!(is_late(&waiting, NOW) && !is_late(&Delivery { is_bulk_redelivery: true, ..waiting }, NOW));
}

#[test]
fn retry_is_late_immediately_and_first_attempt_after_five_minutes() {
    let in_queue = Progress::AwaitingPermit { activated_at: NOW };
    for (age, progress, statuses, expected) in [
        (SECOND, Progress::RetryAt(NOW + MINUTE), &[500][..], true),
        (MINUTE, in_queue, &[500], true),
        (5 * MINUTE, in_queue, &[], false),
        (5 * MINUTE + SECOND, in_queue, &[], true),
        (HOUR, Progress::AwaitingPull, &[], true),
        (HOUR, Progress::Queued, &[], true),
        (HOUR, Progress::Succeeded, &[500, 200], false),
        (HOUR, Progress::Failed, &[500], false),
    ] {
        assert_eq!(is_late(&build_delivery(age, progress, statuses), NOW), expected, "{age:?} {progress:?}");
    }
}

#[test]
fn only_success_at_current_url_sets_has_success() {
    let moved = Webhook::example().with_change(|webhook| webhook.url_changed_at = Some(NOW - HOUR));
    let mut in_flight = build_success(HOUR + SECOND);
    in_flight.attempts[0].duration_ms = 5000;
    for (delivery, expected) in [
        (build_success(MINUTE), true),
        (Delivery { is_test: true, ..build_success(MINUTE) }, true),
        (Delivery { id: build_success(DAY).id, ..build_success(MINUTE) }, true),
        (build_delivery(MINUTE, Progress::AcknowledgedAt(NOW), &[]), true),
        (build_delivery(MINUTE, Progress::Failed, &[500]), false),
        (build_success(DAY), false),
        (in_flight, false),
    ] {
        assert_eq!(collect_statistics(&moved, [delivery.clone()]).indicators.has_success, expected, "{delivery:?}");
    }
}

#[test]
fn counts_cover_seven_days_and_exclude_tests() {
    let deliveries = [
        Delivery { is_test: true, ..build_delivery(SECOND, Progress::Failed, &[500]) },
        build_delivery(MINUTE, Progress::Queued, &[]),
        build_delivery(12 * HOUR, Progress::Held(HeldReason::Inactive), &[]),
        build_delivery(12 * HOUR + SECOND, Progress::Succeeded, &[500, 200]),
        build_delivery(7 * DAY, Progress::Failed, &[500]),
        build_success(7 * DAY + SECOND),
    ];
    let statistics = collect_statistics(&Webhook::example(), deliveries);
    assert_eq!(statistics.totals, Counts { succeeded: 1, failed: 1, held: 1, pending: 1 });
    let days: Vec<_> = statistics.days.keys().map(ToString::to_string).collect();
    assert_eq!(days, ["1970-01-24", "1970-01-30", "1970-01-31"]);
    assert_eq!(statistics.since, NOW - 7 * DAY);
    assert_eq!(statistics.last_failure_at, Some(NOW - 12 * HOUR - SECOND));
    assert_eq!(statistics.count_remaining(), 0);
}

#[test]
fn success_before_period_is_found_but_not_counted() {
    let mut statistics = collect_statistics(&Webhook::example(), [build_delivery(10 * DAY, Progress::Failed, &[500])]);
    assert!(statistics.count_remaining() > 0);
    statistics.add_delivery(&build_success(20 * DAY));
    assert_eq!((statistics.count_remaining(), statistics.totals), (0, Counts::default()));
    assert_eq!(statistics.last_success_at, build_success(20 * DAY).delivered_at());
}

#[test]
fn counts_only_newest_5000_deliveries() {
    let failures = (1..=5000).map(|age| build_delivery(SECOND * age, Progress::Failed, &[500]));
    let statistics = collect_statistics(&Webhook::example(), failures.chain([build_success(DAY)]));
    assert_eq!(statistics.totals, Counts { failed: 5000, ..Counts::default() });
    assert_eq!(statistics.since, NOW - SECOND * 5000);
    assert!(!statistics.indicators.has_success);
}

#[test]
fn percentile_uses_nearest_rank() {
    let build_with_duration = |duration_ms| {
        let mut delivery = build_success(MINUTE);
        delivery.attempts[0].duration_ms = duration_ms;
        delivery
    };
    for (count, median, p95) in
        [(0, None, None), (1, Some(1), Some(1)), (3, Some(2), Some(3)), (100, Some(50), Some(95))]
    {
        let statistics = collect_statistics(&Webhook::example(), (1..=count).rev().map(build_with_duration));
        assert_eq!((statistics.compute_percentile_ms(50), statistics.compute_percentile_ms(95)), (median, p95));
    }
}
