//! The CPU of one invocation. A 128 MB function gets 1/14 of a core, which all its requests share.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

/// The CPU time of one request: 14 times the benchmark's measurement on a whole core.
const REQUEST_CPU_TIME: Duration = Duration::from_millis(7);
const HANDSHAKE_CPU_TIME: Duration = Duration::from_millis(11);

#[derive(Default)]
pub struct Cpu {
    busy_until: Option<Instant>,
    /// The number of idle connections by host. As a worst case, no connection is reused across invocations.
    idle_connections: BTreeMap<String, usize>,
}

impl Cpu {
    /// Reserves CPU time for a request to `host`, and returns the delay until the request is sent.
    pub fn begin_request(&mut self, host: &str) -> Duration {
        let idle = self.idle_connections.entry(host.into()).or_default();
        let cost = if *idle == 0 { REQUEST_CPU_TIME + HANDSHAKE_CPU_TIME } else { REQUEST_CPU_TIME };
        *idle = idle.saturating_sub(1);
        let now = Instant::now();
        *self.busy_until.insert(self.busy_until.map_or(now, |until| until.max(now)) + cost) - now
    }

    pub fn release_connection(&mut self, host: &str) {
        *self.idle_connections.entry(host.into()).or_default() += 1;
    }
}
