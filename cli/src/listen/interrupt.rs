//! Handles SIGINT and SIGTERM.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

const CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// Installs the signal handlers. The first signal completes the returned future, and a second terminates the process.
pub fn register_shutdown_signal() -> io::Result<impl Future<Output = ()>> {
    let is_signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // Handlers run in this order, so the first signal finds the flag still unset.
        flag::register_conditional_default(signal, is_signalled.clone())?;
        flag::register(signal, is_signalled.clone())?;
    }
    Ok(async move {
        while !is_signalled.load(Ordering::Relaxed) {
            tokio::time::sleep(CHECK_INTERVAL).await;
        }
    })
}
