//! Decides whether an attempt to a rate-limited webhook gets a permit immediately, is queued, or is held.

use std::time::Duration;

use super::{QueueState, RateLimiter, WorkerState};
use crate::delivery::admission::{Admission, defer_to_queue, requires_worker};
use crate::delivery::{Delivery, HeldReason, Progress};
use crate::time::Time;
use crate::webhook::Webhook;
use crate::webhook::rate::Rate;

/// A first attempt that would wait longer than this for its permit is held instead.
const MAX_PERMIT_WAIT: Duration = Duration::from_mins(15);
/// A delivery is never held based on an entry count older than this.
const ENTRY_COUNT_TTL: Duration = Duration::from_secs(15);
const MAX_COUNTED_ENTRIES: usize = 10_000;

/// The backlog of the webhook queue, stored as the time of the last reserved permit rather than as a count. A
/// reservation that is repeated, or whose entry is never written, then expires by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reservations {
    /// The permit reserved for the last entry in the queue.
    pub last_permit: RateLimiter,
    /// When `last_permit` was last known to match the queue's entries.
    pub counted_at: Time,
}

impl QueueState {
    /// Reserves a permit for `delivery`. If the queue is empty and a permit is available, the attempt is sent without a
    /// worker.
    pub fn reserve_permit(&mut self, webhook: &Webhook, rate: Rate, delivery: &Delivery, now: Time) -> Admission {
        if self.worker == WorkerState::Idle {
            let can_bypass_queue =
                self.reservations.last_permit <= RateLimiter::from_time(now) && !requires_worker(webhook, now);
            if can_bypass_queue && self.rate_limiter.try_acquire(rate, now) {
                return Admission::Send;
            }
            self.reservations.counted_at = now;
        }
        // A retry goes to the head of the queue and a bulk redelivery throttles itself, so the queue's length does not
        // predict their wait.
        if delivery.attempts.is_empty() && !delivery.is_bulk_redelivery && !self.has_capacity_for(1, rate, now) {
            return Admission::Defer(Progress::Held(HeldReason::RateLimit));
        }
        self.reservations.last_permit = self.get_last_permit().advance_by(1, rate, now);
        defer_to_queue(webhook)
    }

    /// Returns the maximum number of entries to count before reserving `new_entry_count` permits, or `None` if no
    /// recount is needed. A recount is needed if the rate limit may have changed, or a stale count would hold a
    /// delivery.
    pub fn get_recount_limit(&self, webhook: &Webhook, rate: Rate, new_entry_count: usize, now: Time) -> Option<usize> {
        let counted_at = self.reservations.counted_at;
        let would_hold = !self.has_capacity_for(new_entry_count, rate, now) && counted_at + ENTRY_COUNT_TTL < now;
        let is_stale = self.worker != WorkerState::Idle && (counted_at < webhook.updated_at || would_hold);
        is_stale.then(|| (rate.count_requests_in(MAX_PERMIT_WAIT) + 1).min(MAX_COUNTED_ENTRIES))
    }

    /// Resets the reservations from `entry_count`, unless another count was recorded after `snapshot` was read. Of
    /// concurrent counts only the first applies, since the others would undo later reservations.
    pub fn record_entry_count(&mut self, snapshot: &Self, entry_count: usize, rate: Rate, now: Time) {
        if self.reservations.counted_at == snapshot.reservations.counted_at {
            let lower_bound =
                if entry_count < MAX_COUNTED_ENTRIES { RateLimiter::default() } else { self.reservations.last_permit };
            let last_permit = self.rate_limiter.advance_by(entry_count, rate, now).max(lower_bound);
            self.reservations = Reservations { last_permit, counted_at: now };
        }
    }

    fn has_capacity_for(&self, new_entry_count: usize, rate: Rate, now: Time) -> bool {
        self.get_last_permit().advance_by(new_entry_count, rate, now) <= RateLimiter::from_time(now + MAX_PERMIT_WAIT)
    }

    fn get_last_permit(&self) -> RateLimiter {
        self.reservations.last_permit.max(self.rate_limiter)
    }
}
