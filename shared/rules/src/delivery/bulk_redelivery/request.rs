//! Requests to start a recovery or a replay, and the reasons for rejecting them.

use super::{BulkRedelivery, Replay};
use crate::ids::JobId;
use crate::time::Time;
use crate::webhook::Webhook;
use crate::webhook::edit::ReplayRange;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BulkRedeliveryRequest {
    Recovery {
        since: Option<Time>,
    },
    Replay(ReplayRange),
    /// An operator's resume: continue the replay that the pause interrupted, if any, and then run a recovery.
    Resume {
        paused_at: Time,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BulkRedeliveryRejection {
    WebhookInactive,
    AlreadyRunning,
}

impl BulkRedeliveryRequest {
    /// Returns the bulk redelivery that replaces `latest`. While one is running, a new replay is rejected, and a new
    /// recovery may replace only another recovery.
    pub fn start(
        &self,
        id: JobId,
        webhook: &Webhook,
        latest: Option<&BulkRedelivery>,
        now: Time,
    ) -> Result<BulkRedelivery, BulkRedeliveryRejection> {
        let Some(activated_at) = webhook.activated_at() else { return Err(BulkRedeliveryRejection::WebhookInactive) };
        // A bulk redelivery from before the activation counts as stopped, and another worker's clock may be ahead of
        // this one.
        let now = now.max(activated_at);
        let running = latest.filter(|bulk_redelivery| bulk_redelivery.is_running(webhook));
        let unfinished_replay_range = latest.and_then(|bulk_redelivery| bulk_redelivery.get_unfinished_replay(webhook));
        let recovery =
            |since, now| BulkRedelivery { unfinished_replay_range, ..BulkRedelivery::new_recovery(id, since, now) };
        match (self, running) {
            (Self::Replay(range), None) => Ok(BulkRedelivery::new_replay(id, range, now)),
            (Self::Recovery { since }, None) => Ok(recovery(*since, now)),
            // The new recovery covers the remaining range of the running one, and continues its count.
            (Self::Recovery { since }, Some(running @ BulkRedelivery { replay: None, .. })) => Ok(BulkRedelivery {
                queued_count: running.queued_count,
                ..recovery(running.since.min(*since), running.requested_at.max(now))
            }),
            (Self::Resume { paused_at }, _) => Ok(latest
                .and_then(|bulk_redelivery| resume_replay(bulk_redelivery, id, *paused_at, now))
                .unwrap_or_else(|| recovery(None, now))),
            (_, Some(_)) => Err(BulkRedeliveryRejection::AlreadyRunning),
        }
    }
}

/// Resumes a replay that was paused at `paused_at` under the new `id`, since its old chain of steps may have ended.
fn resume_replay(bulk_redelivery: &BulkRedelivery, id: JobId, paused_at: Time, now: Time) -> Option<BulkRedelivery> {
    let replay = bulk_redelivery
        .replay
        .clone()
        .filter(|replay| replay.paused_at == Some(paused_at) && bulk_redelivery.finished_at.is_none())?;
    let replay = Replay { paused_at: None, resumed_at: Some(now), ..replay };
    Some(BulkRedelivery {
        id,
        replay: Some(replay),
        steps_done: 0,
        last_step_job: None,
        opens_at_step: 1,
        ..bulk_redelivery.clone()
    })
}
