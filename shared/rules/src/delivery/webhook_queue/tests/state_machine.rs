use std::collections::BTreeSet;

use super::*;

const TIMEOUT: i64 = 15_000;
const SEND_DEADLINE: i64 = 48_000;
const TABLE_LATENCY: i64 = 10;

/// Simulates one lease without an async runtime, against a table with a latency of 10 ms. Times are in milliseconds.
struct Harness {
    webhook: Webhook,
    entry_count: i64,
    /// Returns the duration and the `Retry-After` of the request with the given index.
    respond: fn(usize) -> (i64, Option<Duration>),
    is_contended: fn(i64) -> bool,
    is_bulk_redelivery: bool,
    workers_in_batch: u32,
}

struct LeaseReport {
    start_times: Vec<i64>,
    max_concurrency: usize,
    recorded_count: usize,
    ended_at: i64,
    successor: WorkerJob,
}

enum Event {
    Read(ReadResult),
    Response(QueueEntry, Option<Duration>),
    Recorded(Vec<QueueEntry>),
}

impl Harness {
    fn new(webhook: Webhook, respond: fn(usize) -> (i64, Option<Duration>)) -> Self {
        Self {
            webhook,
            entry_count: 5000,
            respond,
            is_contended: |_| false,
            is_bulk_redelivery: false,
            workers_in_batch: 1,
        }
    }

    fn build_state_machine(&self, continuation: &Continuation) -> WorkerStateMachine {
        let webhook_limits = WebhookLimits::from_webhook(&self.webhook);
        let worker_limits = WorkerLimits {
            request_timeout: Duration::from_millis(TIMEOUT as u64),
            send_deadline: time_at(SEND_DEADLINE),
            workers_in_batch: self.workers_in_batch,
            is_on_slow_queue: webhook_limits.is_slow,
            queue_delay: Duration::ZERO,
        };
        WorkerStateMachine::new(&build_working_state(), webhook_limits, continuation, worker_limits)
    }

    fn run_lease(self) -> LeaseReport {
        let mut machine = self.build_state_machine(&build_continuation_after(1));
        let mut queue: BTreeSet<_> =
            (0..self.entry_count).map(|n| QueueEntry::new(DeliveryId::first_at(time_at(n)), 1)).collect();
        let (mut events, mut start_times, mut max_concurrency, mut now) = (Vec::new(), Vec::new(), 0, 0);
        loop {
            match machine.poll(time_at(now)) {
                WorkerCommand::Read { count, excluded, .. } => {
                    let entries = queue.difference(&excluded).take(count).copied().collect();
                    events.push((now + TABLE_LATENCY, Event::Read(self.build_read_result(entries, now))));
                }
                WorkerCommand::Send(entry) => {
                    let (duration, retry_after_delay) = (self.respond)(start_times.len());
                    start_times.push(now);
                    events.push((now + duration, Event::Response(entry, retry_after_delay)));
                    let in_flight_requests = events.iter().filter(|(_, event)| matches!(event, Event::Response(..)));
                    max_concurrency = max_concurrency.max(in_flight_requests.count());
                }
                WorkerCommand::Record(entries) => events.push((now + TABLE_LATENCY, Event::Recorded(entries))),
                WorkerCommand::Wait(until) => {
                    events.sort_by_key(|(time, _)| *time);
                    let until = until.map_or(i64::MAX, |time| time.millis() - time_at(0).millis());
                    assert!(until > now, "a wait must not spin");
                    now = events.first().map_or(until, |(time, _)| until.min(*time));
                    match events.first().is_some_and(|(time, _)| *time == now).then(|| events.remove(0).1) {
                        Some(Event::Read(read_result)) => machine.on_read(read_result, time_at(now)),
                        Some(Event::Response(entry, retry_after_delay)) => {
                            machine.on_response(entry, retry_after_delay, time_at(now))
                        }
                        Some(Event::Recorded(entries)) => {
                            assert!(entries.iter().all(|entry| queue.remove(entry)), "an entry was recorded twice");
                            machine.on_recorded(&entries, entries.len());
                        }
                        None => {}
                    }
                }
                WorkerCommand::End => {
                    assert!(events.is_empty());
                    let recorded_count = self.entry_count as usize - queue.len();
                    return LeaseReport {
                        start_times,
                        max_concurrency,
                        recorded_count,
                        ended_at: now,
                        successor: machine.build_successor_job(time_at(now)),
                    };
                }
            }
        }
    }

    fn build_read_result(&self, entries: Vec<QueueEntry>, now: i64) -> ReadResult {
        let read_result = ReadResult {
            webhook_limits: WebhookLimits::from_webhook(&self.webhook),
            read_at: time_at(now),
            may_have_more: !entries.is_empty(),
            is_contended: (self.is_contended)(now),
            ..ReadResult::default()
        };
        match self.webhook.is_active() {
            true => ReadResult {
                requests: entries.into_iter().map(|entry| (entry, self.is_bulk_redelivery)).collect(),
                ..read_result
            },
            false => ReadResult { skipped_entries: entries, ..read_result },
        }
    }
}

impl LeaseReport {
    fn compute_max_gap(&self) -> i64 {
        self.start_times.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap()
    }
}

fn respond_quickly(_: usize) -> (i64, Option<Duration>) {
    (50, None)
}

fn respond_after_timeout(_: usize) -> (i64, Option<Duration>) {
    (TIMEOUT, None)
}

fn build_webhook_with_max_in_flight(in_flight: u32) -> Webhook {
    Webhook::example().with_change(|webhook| webhook.settings.max_in_flight = Some(in_flight))
}

#[test]
fn fast_lease_ends_within_one_second_with_all_attempts_recorded() {
    let report = Harness::new(build_webhook_with_max_in_flight(3), respond_quickly).run_lease();
    assert_eq!((report.max_concurrency, report.recorded_count), (3, report.start_times.len()));
    assert!(report.start_times.len() > 40 && report.ended_at < 1000);
    let continuation = Continuation { watchdog_at: time_at(76_000), ..build_continuation_after(2) };
    assert_eq!(report.successor, WorkerJob { continuation, due_at: time_at(report.ended_at), is_on_slow_queue: false });
}

#[test]
fn lease_ends_when_queue_is_empty() {
    let report = Harness { entry_count: 3, ..Harness::new(mark_slow(Webhook::example()), respond_quickly) }.run_lease();
    assert_eq!((report.recorded_count, report.ended_at), (3, 70));
}

#[test]
fn hanging_request_occupies_only_one_slot() {
    let report = Harness {
        entry_count: 400,
        ..Harness::new(mark_slow(Webhook::example()), |n| {
            if n % 50 == 0 { respond_after_timeout(n) } else { respond_quickly(n) }
        })
    }
    .run_lease();
    assert_eq!(report.recorded_count, 400);
    assert!(report.compute_max_gap() < 300 && report.ended_at < TIMEOUT + 2000);
}

#[test]
fn slow_lease_runs_until_deadline_unless_contended() {
    let ended_at = |respond, is_contended| {
        Harness { is_contended, ..Harness::new(mark_slow(build_webhook_with_max_in_flight(2)), respond) }
            .run_lease()
            .ended_at
            / 1000
    };
    assert_eq!(ended_at(respond_after_timeout, |_| false), 60);
    assert_eq!(ended_at(respond_after_timeout, |_| true), 15);
    assert_eq!(ended_at(|_| (2900, None), |_| true), 14);
    assert_eq!(ended_at(respond_after_timeout, |now| now > 20_000), 30);
    assert_eq!(ended_at(respond_after_timeout, |now| now < 5_000), 60, "the contention has ended");
}

#[test]
fn workers_in_batch_share_concurrency_limit() {
    let measure_concurrency = |workers_in_batch| {
        Harness { workers_in_batch, ..Harness::new(mark_slow(Webhook::example()), respond_after_timeout) }
            .run_lease()
            .max_concurrency
    };
    assert_eq!([1, 2, 10].map(measure_concurrency), [50, 25, 10]);
}

#[test]
fn slow_worker_sleeps_for_permits_and_fast_worker_delays_successor() {
    let slow = Harness::new(mark_slow(build_rate_limited_webhook(30)), respond_quickly).run_lease();
    assert_eq!((slow.start_times.len(), slow.compute_max_gap()), (25, 2000));

    let fast = Harness::new(build_rate_limited_webhook(30), respond_quickly).run_lease();
    assert_eq!(
        (fast.start_times.len(), fast.successor.continuation.delay.map(|delay| delay.until)),
        (1, Some(time_at(1510)))
    );
    assert_eq!(fast.successor.due_at, time_at(fast.ended_at + 1000));
}

#[test]
fn bulk_redelivery_defaults_to_ten_requests_per_second() {
    let count_requests = |webhook| {
        Harness { is_bulk_redelivery: true, ..Harness::new(mark_slow(webhook), respond_quickly) }
            .run_lease()
            .start_times
            .len()
    };
    assert_eq!([Webhook::example(), build_rate_limited_webhook(1200)].map(count_requests), [485, 970]);
}

#[test]
fn retry_after_delays_remaining_entries() {
    let short = Harness::new(mark_slow(build_webhook_with_max_in_flight(1)), |n| (50, (n == 0).then_some(5 * SECOND)))
        .run_lease();
    assert_eq!(short.start_times[..2], [10, 5060]);

    let long = Harness::new(mark_slow(build_webhook_with_max_in_flight(1)), |_| (50, Some(300 * SECOND))).run_lease();
    assert_eq!((long.start_times.len(), long.ended_at, long.successor.is_on_slow_queue), (1, 70, false));
    assert_eq!(long.successor.continuation.delay.unwrap().until, time_at(60_070));
}

#[test]
fn inactive_webhook_entries_are_held_without_permits() {
    let inactive = build_rate_limited_webhook(1).with_change(|webhook| webhook.set_active(false, time_at(0)));
    let report = Harness { entry_count: 500, ..Harness::new(inactive, respond_quickly) }.run_lease();
    assert_eq!((report.start_times.len(), report.recorded_count), (0, 500));
}

#[test]
fn failing_worker_backs_off_until_entry_completes() {
    let successor = |stalled_since: Option<i64>, completed_count| {
        let continuation = Continuation { stalled_since: stalled_since.map(time_at), ..build_continuation_after(1) };
        let mut machine =
            Harness::new(build_webhook_with_max_in_flight(1), respond_quickly).build_state_machine(&continuation);
        machine.on_recorded(&[], completed_count);
        machine.on_failure();
        assert_eq!(machine.poll(time_at(0)), WorkerCommand::End);
        let continuation = machine.build_successor_job(time_at(0)).continuation;
        (continuation.stalled_since.unwrap(), continuation.delay.unwrap().until)
    };
    assert_eq!(successor(None, 0), (time_at(0), time_at(1000)));
    assert_eq!(successor(Some(-10_000), 0), (time_at(-10_000), time_at(5000)));
    assert_eq!(successor(Some(-500_000), 0), (time_at(-500_000), time_at(30_000)));
    assert_eq!(successor(Some(-500_000), 1), (time_at(0), time_at(1000)));
}
