//! Detects whether the stack has pending work.
//!
//! A function acts only on a message, which stays queued until its follow-up work is queued or scheduled. So once no
//! message or schedule contains a project's id, the project cannot change, and a test can assert an absence without
//! sleeping.

use std::time::Duration;

use taskhook_services::jobs::Job;
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};

use super::Platform;

/// Shared by all waiting tests, because polling separately would overload the emulator.
static LATEST_SNAPSHOT: Mutex<Option<Snapshot>> = Mutex::const_new(None);

struct Snapshot {
    started_at: Instant,
    pending_bodies: String,
}

/// Returns whether no message or schedule contains any of `ids`.
pub async fn is_idle_for(platform: &dyn Platform, ids: &[&str]) -> bool {
    // Check twice, because a snapshot is not atomic: it can miss a retry that moves from one schedule through the queue
    // to the next.
    !has_pending_work(platform, ids).await && !has_pending_work(platform, ids).await
}

async fn has_pending_work(platform: &dyn Platform, ids: &[&str]) -> bool {
    let requested_at = Instant::now();
    let mut latest = LATEST_SNAPSHOT.lock().await;
    let snapshot = match latest.take() {
        Some(snapshot) if snapshot.started_at > requested_at => snapshot,
        _ => {
            sleep(Duration::from_millis(300)).await;
            Snapshot {
                started_at: Instant::now(),
                pending_bodies: list_pending_work(platform).await.join("\n").to_lowercase(),
            }
        }
    };
    let found = ids.iter().any(|id| snapshot.pending_bodies.contains(id));
    *latest = Some(snapshot);
    found
}

async fn list_pending_work(platform: &dyn Platform) -> Vec<String> {
    // A watchdog stays queued for over a minute, and acts only if a worker has died, whose job would still be queued.
    let is_work = |body: &String| !Job::decode(body).is_ok_and(|job| job.task.is_watchdog());
    platform.list_queued_bodies().await.into_iter().filter(is_work).collect()
}
