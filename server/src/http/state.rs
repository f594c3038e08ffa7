//! What a connection is doing, which decides its timeout and its order of eviction.

use std::time::Duration;

use parking_lot::Mutex;
use taskhook_api::auth::AuthenticationFlag;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// Longer than common load balancers' idle timeouts of 60 and 75 s, so that they close first. It also bounds a client
/// that does not read its response.
const IDLE_TIMEOUT: Duration = Duration::from_secs(90);
/// From the first byte of a request. The router bounds a body's size and its time.
pub const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection younger than this may not have had time to present its token.
const NEW_CONNECTION_AGE: Duration = Duration::from_secs(1);

pub struct ConnectionState {
    accepted_at: Instant,
    /// With the time at which it began.
    phase: Mutex<(Phase, Instant)>,
    /// Set once any request on this connection has had valid credentials.
    pub authentication: AuthenticationFlag,
    /// Closes the connection after its current response.
    pub eviction: CancellationToken,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// The last response may still be being written.
    Idle,
    ReadingHeaders,
    Handling,
}

/// The first is evicted first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum EvictionClass {
    Unauthenticated,
    Authenticated,
    New,
    Handling,
}

impl ConnectionState {
    pub fn new(now: Instant) -> Self {
        Self {
            accepted_at: now,
            phase: Mutex::new((Phase::Idle, now)),
            authentication: AuthenticationFlag::default(),
            eviction: CancellationToken::new(),
        }
    }

    pub fn set_phase(&self, phase: Phase, now: Instant) {
        *self.phase.lock() = (phase, now);
    }

    pub fn record_read(&self, now: Instant) {
        let mut phase = self.phase.lock();
        if phase.0 == Phase::Idle {
            *phase = (Phase::ReadingHeaders, now);
        }
    }

    pub fn get_deadline(&self) -> Instant {
        let (phase, since) = *self.phase.lock();
        since + if phase == Phase::ReadingHeaders { HEADER_TIMEOUT } else { IDLE_TIMEOUT }
    }

    /// Whether it may be closed without finishing its response.
    pub fn is_abortable(&self) -> bool {
        !self.authentication.is_set() && self.phase.lock().0 != Phase::Handling
    }

    /// Within a class, the least recently active is evicted first.
    pub fn get_eviction_order(&self, now: Instant) -> (EvictionClass, Instant) {
        let (phase, since) = *self.phase.lock();
        let class = match phase {
            Phase::Handling => EvictionClass::Handling,
            _ if now < self.accepted_at + NEW_CONNECTION_AGE => EvictionClass::New,
            _ if self.authentication.is_set() => EvictionClass::Authenticated,
            _ => EvictionClass::Unauthenticated,
        };
        (class, since)
    }
}
