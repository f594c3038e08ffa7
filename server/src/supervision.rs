//! Keeps long-lived loops running after a panic.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::sleep;

const RESTART_DELAY: Duration = Duration::from_secs(1);

/// Runs the future that `start` returns, and a new one after each panic. The panic hook logs the cause.
pub async fn restart_on_panic<Task: Future<Output = ()>>(start: impl Fn() -> Task) {
    while AssertUnwindSafe(start()).catch_unwind().await.is_err() {
        sleep(RESTART_DELAY).await;
    }
}
