//! Whether the server can write to the database, and whether its consumers are polling.

use std::time::Duration;

use parking_lot::Mutex;
use taskhook_postgres::{Database, QueueName};
use tokio::time::{Instant, sleep};

const PROBE_INTERVAL: Duration = Duration::from_secs(2);
const PROBE_RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// A probe or a poll that has not succeeded for this long is stalled.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);
/// On a full disk the probe's row may fit where others do not, so a rejected write overrides the probe for this long.
const WRITE_REJECTION_PERIOD: Duration = Duration::from_secs(5);

pub struct Health {
    database: Database,
    write_probe: Heartbeat,
    polls: [Heartbeat; QueueName::ALL.len()],
}

/// The time of a repeated operation's last success. `None` after a failure.
#[derive(Default)]
struct Heartbeat(Mutex<Option<Instant>>);

impl Health {
    pub fn new(database: Database) -> Self {
        Self { database, write_probe: Heartbeat::default(), polls: Default::default() }
    }

    /// Probes the database and follows its clock. Never returns.
    pub async fn monitor_database(&self) {
        loop {
            let probe = async {
                self.database.synchronize_clock().await?;
                self.database.probe_write().await
            };
            let result = probe.await.inspect_err(|error| tracing::warn!(%error, "cannot write to the database"));
            self.write_probe.record(result.is_ok());
            sleep(if result.is_ok() { PROBE_INTERVAL } else { PROBE_RETRY_INTERVAL }).await;
        }
    }

    pub fn record_poll(&self, queue: QueueName, is_success: bool) {
        self.polls[queue as usize].record(is_success);
    }

    pub fn can_write(&self) -> bool {
        self.write_probe.is_recent() && !self.database.has_rejected_write_within(WRITE_REJECTION_PERIOD)
    }

    /// The error is the body of a 503 from `/healthz`.
    pub fn check(&self) -> Result<(), &'static str> {
        if !self.can_write() {
            Err("the server cannot write to the database\n")
        } else if !self.polls.iter().all(Heartbeat::is_recent) {
            Err("a queue consumer is not making progress\n")
        } else {
            Ok(())
        }
    }
}

impl Heartbeat {
    fn record(&self, is_success: bool) {
        *self.0.lock() = is_success.then(Instant::now);
    }

    fn is_recent(&self) -> bool {
        self.0.lock().is_some_and(|time| time.elapsed() < HEARTBEAT_TIMEOUT)
    }
}
