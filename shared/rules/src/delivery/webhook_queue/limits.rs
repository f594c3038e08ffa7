//! The limits on a worker during one lease: those of its webhook, and those of its invocation.

use std::time::Duration;

use super::PERMIT_TOLERANCE;
use crate::time::{SECOND, Time};
use crate::webhook::Webhook;
use crate::webhook::rate::Rate;

/// If its last request is fast, a lease occupies an execution of the fast queue for under 2 s.
const FAST_SEND_WINDOW: Duration = Duration::from_millis(800);
const MIN_SLOW_SEND_WINDOW: Duration = Duration::from_secs(2);
/// Shared by the workers of one batch. Exceeds the fast queue's four batches of ten, and is low enough that a small
/// function completes the TLS handshakes within a second.
const BATCH_REQUEST_CONCURRENCY: u32 = 50;
const MIN_WORKER_CONCURRENCY: u32 = 10;

/// The limits that a webhook imposes on its worker. An inactive webhook imposes none, since its entries are only held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WebhookLimits {
    pub rate: Option<Rate>,
    pub max_in_flight: Option<u32>,
    pub is_ordered: bool,
    pub is_slow: bool,
    pub retry_after: Option<Time>,
    pub updated_at: Time,
}

/// The limits that the invocation imposes on a worker.
#[derive(Clone, Copy, Debug)]
pub struct WorkerLimits {
    pub request_timeout: Duration,
    /// A request that starts later might not be recorded before the invocation ends.
    pub send_deadline: Time,
    pub workers_in_batch: u32,
    pub is_on_slow_queue: bool,
    /// How long the job waited for an execution.
    pub queue_delay: Duration,
}

impl WebhookLimits {
    pub fn from_webhook(webhook: &Webhook) -> Self {
        let (updated_at, is_ordered) = (webhook.updated_at, webhook.settings.ordered);
        if !webhook.is_active() {
            return Self { updated_at, is_ordered, ..Self::default() };
        }
        Self {
            rate: webhook.settings.get_effective_rate(),
            max_in_flight: webhook.settings.max_in_flight,
            is_slow: webhook.responsiveness.is_slow(),
            retry_after: webhook.responsiveness.retry_after,
            is_ordered,
            updated_at,
        }
    }
}

impl WorkerLimits {
    /// Returns the maximum number of concurrent requests.
    pub(super) fn get_max_concurrency(&self, webhook_limits: &WebhookLimits) -> usize {
        let share = (BATCH_REQUEST_CONCURRENCY / self.workers_in_batch.max(1)).max(MIN_WORKER_CONCURRENCY);
        share.min(webhook_limits.max_in_flight.unwrap_or(u32::MAX)) as usize
    }

    /// Returns how long a worker may start requests, or `None` on an uncontended slow queue, where only `send_deadline`
    /// applies. If `is_contended`, a request of `estimate_request_duration` must end within one `request_timeout` of the
    /// window's start.
    pub(super) fn get_send_window(&self, is_contended: bool, expected_duration: Duration) -> Option<Duration> {
        if !self.is_on_slow_queue {
            return Some(FAST_SEND_WINDOW);
        }
        is_contended.then(|| self.request_timeout.saturating_sub(expected_duration).max(MIN_SLOW_SEND_WINDOW))
    }

    /// Returns how long a worker with no request in flight may sleep for a permit. Reacquiring a slow-queue execution
    /// can take a whole timeout, but a fast-queue execution is kept only while that queue has no backlog.
    pub(super) fn get_max_idle_wait(&self) -> Duration {
        match self.is_on_slow_queue {
            true => self.request_timeout,
            false if self.queue_delay > SECOND => Duration::ZERO,
            false => PERMIT_TOLERANCE,
        }
    }
}
