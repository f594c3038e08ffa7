//! The item of a webhook's latest recovery or replay.

use serde::{Deserialize, Serialize};
use taskhook_rules::delivery::bulk_redelivery::{BulkRedelivery, Replay};
use taskhook_rules::event::subscription::Subscription;
use taskhook_rules::ids::{DeliveryId, JobId};
use taskhook_rules::time::Time;
use taskhook_rules::webhook::edit::ReplayRange;

use super::{is_default, record};

record!(BulkRedelivery, via BulkRedeliveryRecord);

#[derive(Serialize, Deserialize)]
struct BulkRedeliveryRecord {
    id: JobId,
    #[serde(rename = "asked_at")]
    requested_at: Time,
    since: Option<Time>,
    cursor: DeliveryId,
    queued: u64,
    steps_done: u32,
    ticket: Option<JobId>,
    finished_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replay: Option<ReplayRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stopped_at: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    opens_at_step: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    left_by_replay: Option<RangeRecord>,
}

#[derive(Serialize, Deserialize)]
struct ReplayRecord {
    until: Time,
    events: Option<Vec<Subscription>>,
    #[serde(default, skip_serializing_if = "is_default")]
    only_missing: bool,
    /// Release 3 stored the `events` of a replay with `only_missing` here.
    #[serde(skip_serializing)]
    missing: Option<MissingRecord>,
    #[serde(rename = "last_draw_from", skip_serializing_if = "Option::is_none")]
    last_batch_start: Option<DeliveryId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    paused_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resumed_at: Option<Time>,
}

#[derive(Deserialize)]
struct MissingRecord {
    events: Option<Vec<Subscription>>,
}

#[derive(Serialize, Deserialize)]
struct RangeRecord {
    since: Time,
    until: Option<Time>,
    events: Option<Vec<Subscription>>,
    #[serde(default, skip_serializing_if = "is_default")]
    only_missing: bool,
}

impl From<BulkRedelivery> for BulkRedeliveryRecord {
    fn from(bulk_redelivery: BulkRedelivery) -> Self {
        let replay = |Replay { until, events, only_missing, last_batch_start, paused_at, resumed_at }| ReplayRecord {
            until,
            events,
            only_missing,
            missing: None,
            last_batch_start,
            paused_at,
            resumed_at,
        };
        let range =
            |ReplayRange { since, until, events, only_missing }| RangeRecord { since, until, events, only_missing };
        Self {
            id: bulk_redelivery.id,
            requested_at: bulk_redelivery.requested_at,
            since: bulk_redelivery.since,
            cursor: bulk_redelivery.cursor,
            queued: bulk_redelivery.queued_count,
            steps_done: bulk_redelivery.steps_done,
            ticket: bulk_redelivery.last_step_job,
            finished_at: bulk_redelivery.finished_at,
            replay: bulk_redelivery.replay.map(replay),
            stopped_at: bulk_redelivery.stopped_at,
            opens_at_step: bulk_redelivery.opens_at_step,
            left_by_replay: bulk_redelivery.unfinished_replay_range.map(range),
        }
    }
}

impl From<BulkRedeliveryRecord> for BulkRedelivery {
    fn from(record: BulkRedeliveryRecord) -> Self {
        let replay = |replay: ReplayRecord| Replay {
            until: replay.until,
            only_missing: replay.only_missing || replay.missing.is_some(),
            events: replay.missing.map_or(replay.events, |missing| missing.events),
            last_batch_start: replay.last_batch_start,
            paused_at: replay.paused_at,
            resumed_at: replay.resumed_at,
        };
        let range =
            |RangeRecord { since, until, events, only_missing }| ReplayRange { since, until, events, only_missing };
        Self {
            id: record.id,
            requested_at: record.requested_at,
            since: record.since,
            cursor: record.cursor,
            queued_count: record.queued,
            steps_done: record.steps_done,
            last_step_job: record.ticket,
            finished_at: record.finished_at,
            replay: record.replay.map(replay),
            stopped_at: record.stopped_at,
            opens_at_step: record.opens_at_step,
            unfinished_replay_range: record.left_by_replay.map(range),
        }
    }
}
