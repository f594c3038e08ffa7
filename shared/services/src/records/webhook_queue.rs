//! The stored formats of a webhook queue's state, and of the continuation that one worker job passes to the next.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use taskhook_rules::delivery::webhook_queue::{
    Continuation, QueueState, RateLimiter, Reservations, WorkerDelay, WorkerState,
};
use taskhook_rules::ids::JobId;
use taskhook_rules::time::Time;

use super::{is_default, record};

record!(QueueState, via QueueStateRecord);

#[derive(Serialize, Deserialize)]
struct QueueStateRecord {
    #[serde(rename = "pump", with = "WorkerStateRecord")]
    worker: WorkerState,
    #[serde(rename = "shift")]
    lease: JobId,
    #[serde(rename = "pace")]
    rate_limiter: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    watchdog_at: Time,
    #[serde(rename = "last_turn", default, skip_serializing_if = "is_default")]
    last_permit: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    counted_at: Time,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "WorkerState", rename_all = "snake_case")]
enum WorkerStateRecord {
    Idle,
    WokenAt(Time),
    WorkingSince(Time),
}

impl From<QueueState> for QueueStateRecord {
    fn from(queue_state: QueueState) -> Self {
        let QueueState {
            worker,
            lease_id: lease,
            rate_limiter,
            watchdog_at,
            reservations: Reservations { last_permit, counted_at },
        } = queue_state;
        Self { worker, lease, rate_limiter: rate_limiter.0, watchdog_at, last_permit: last_permit.0, counted_at }
    }
}

impl From<QueueStateRecord> for QueueState {
    fn from(
        QueueStateRecord { worker, lease, rate_limiter, watchdog_at, last_permit, counted_at }: QueueStateRecord,
    ) -> Self {
        let reservations = Reservations { last_permit: RateLimiter(last_permit), counted_at };
        Self { worker, lease_id: lease, rate_limiter: RateLimiter(rate_limiter), watchdog_at, reservations }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ContinuationRecord {
    after: JobId,
    #[serde(rename = "pace")]
    rate_limiter: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    watchdog_at: Time,
    /// The end of the delay, and the webhook's `updated_at`.
    #[serde(rename = "nap", skip_serializing_if = "Option::is_none")]
    delay: Option<(Time, Time)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stalled_since: Option<Time>,
}

impl ContinuationRecord {
    pub fn serialize_continuation<S: Serializer>(
        continuation: &Continuation,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let Continuation { previous_lease_id: after, rate_limiter, watchdog_at, delay, stalled_since } = *continuation;
        let delay = delay.map(|delay| (delay.until, delay.webhook_updated_at));
        Self { after, rate_limiter: rate_limiter.0, watchdog_at, delay, stalled_since }.serialize(serializer)
    }

    pub fn deserialize_continuation<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Continuation, D::Error> {
        let Self { after, rate_limiter, watchdog_at, delay, stalled_since } = Self::deserialize(deserializer)?;
        let delay = delay.map(|(until, webhook_updated_at)| WorkerDelay { until, webhook_updated_at });
        Ok(Continuation {
            previous_lease_id: after,
            rate_limiter: RateLimiter(rate_limiter),
            watchdog_at,
            delay,
            stalled_since,
        })
    }
}
