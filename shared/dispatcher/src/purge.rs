//! Purges in time slices, so that a long history does not block a batch.

use taskhook_services::Result;
use taskhook_services::jobs::{Job, Task};
use taskhook_services::operations::erasure::PURGE_TIME_SLICE;
use tokio::time::Instant;

/// Calls `erase_batch` until it returns `false`, meaning that nothing is left. If the time slice ends first, returns a
/// job that continues `task`.
pub async fn run_purge<F>(task: &Task, erase_batch: impl Fn() -> F) -> Result<Option<Job>>
where
    F: Future<Output = Result<bool>>,
{
    let pause_at = Instant::now() + PURGE_TIME_SLICE;
    while erase_batch().await? {
        if Instant::now() >= pause_at {
            return Ok(Some(Job::new(task.clone())));
        }
    }
    Ok(None)
}
