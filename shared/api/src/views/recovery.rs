//! The response bodies for recoveries and replays: pending counts and progress.

use chrono::{DateTime, Utc};
use serde::Serialize;
use taskhook_rules::delivery::bulk_redelivery::{BulkRedelivery, BulkRedeliveryState};
use taskhook_rules::event::subscription::Subscription;
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;
use taskhook_rules::webhook::edit::ReplayRange;
use taskhook_services::operations::bulk_redelivery::Count;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[schema(as = Recovery)]
pub struct RecoveryView {
    /// The number of deliveries that the running recovery or replay has yet to queue or, with none running, that a new
    /// recovery would.
    waiting: usize,
    /// False if there were too many records to count, in which case `waiting` is a lower bound.
    waiting_is_exact: bool,
    #[schema(required)]
    run: Option<BulkRedeliveryView>,
    /// The body for `POST …/replay` that sends the remainder of the latest replay, if that was stopped or interrupted.
    /// A recovery does not clear it; another replay does.
    #[schema(required)]
    unfinished_replay: Option<UnfinishedReplay>,
}

#[derive(Serialize, ToSchema)]
struct UnfinishedReplay {
    since: DateTime<Utc>,
    until: DateTime<Utc>,
    /// Left out if the replay was of all events.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, value_type = Option<Vec<String>>)]
    events: Option<Vec<Subscription>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    only_missing: Option<bool>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = RecoveryRun)]
struct BulkRedeliveryView {
    kind: BulkRedeliveryKind,
    state: BulkRedeliveryState,
    asked_at: DateTime<Utc>,
    #[schema(required)]
    since: Option<DateTime<Utc>>,
    /// Null for a recovery.
    #[schema(required)]
    until: Option<DateTime<Utc>>,
    /// The events that a replay is limited to, if it is.
    #[schema(required, value_type = Option<Vec<String>>)]
    events: Option<Vec<Subscription>>,
    /// Whether the replay sends only events that the webhook never received.
    only_missing: bool,
    /// The number of redeliveries queued so far.
    queued: u64,
    #[schema(required)]
    ended_at: Option<DateTime<Utc>>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = RunKind)]
enum BulkRedeliveryKind {
    Recovery,
    Replay,
}

#[derive(Serialize, ToSchema)]
pub struct ReplayCount {
    /// How many events a replay would send.
    pub count: usize,
    /// False if there were too many records to count, in which case `count` is a lower bound.
    pub count_is_exact: bool,
}

impl RecoveryView {
    pub fn new(waiting: Count, bulk_redelivery: Option<&BulkRedelivery>, webhook: &Webhook) -> Self {
        Self {
            waiting: waiting.count,
            waiting_is_exact: waiting.is_exact,
            run: bulk_redelivery.map(|bulk_redelivery| BulkRedeliveryView::new(bulk_redelivery, webhook)),
            unfinished_replay: bulk_redelivery
                .and_then(|bulk_redelivery| UnfinishedReplay::new(bulk_redelivery.get_unfinished_replay(webhook)?)),
        }
    }
}

impl UnfinishedReplay {
    fn new(ReplayRange { since, until, events, only_missing }: ReplayRange) -> Option<Self> {
        Some(Self { since: since.to_utc(), until: until?.to_utc(), events, only_missing: only_missing.then_some(true) })
    }
}

impl BulkRedeliveryView {
    fn new(bulk_redelivery: &BulkRedelivery, webhook: &Webhook) -> Self {
        let state = bulk_redelivery.get_state(webhook);
        // Deactivation stops a bulk redelivery without updating its record.
        let activation_changed_at =
            webhook.activated_at().or(webhook.deactivation().map(|deactivation| deactivation.since));
        let ended_at = bulk_redelivery
            .finished_at
            .or(bulk_redelivery.stopped_at)
            .or(activation_changed_at.filter(|_| state == BulkRedeliveryState::Stopped));
        let replay = bulk_redelivery.replay.as_ref();
        Self {
            kind: if replay.is_some() { BulkRedeliveryKind::Replay } else { BulkRedeliveryKind::Recovery },
            state,
            asked_at: bulk_redelivery.requested_at.to_utc(),
            since: bulk_redelivery.since.map(Time::to_utc),
            until: replay.map(|replay| replay.until.to_utc()),
            events: replay.and_then(|replay| replay.events.clone()),
            only_missing: bulk_redelivery.is_reading_event_log(),
            queued: bulk_redelivery.queued_count,
            ended_at: ended_at.map(Time::to_utc),
        }
    }
}
