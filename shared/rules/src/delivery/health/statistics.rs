//! Statistics of a webhook's recent deliveries, accumulated incrementally so that no delivery is kept in memory.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::NaiveDate;
use serde::Serialize;
use utoipa::ToSchema;

use super::{HealthIndicators, has_succeeded_at_current_url, is_late};
use crate::delivery::{Delivery, Status};
use crate::event::EventName;
use crate::time::Time;
use crate::webhook::Webhook;

const PERIOD: Duration = Duration::from_hours(7 * 24);
const MAX_DELIVERIES: usize = 5000;

/// Test deliveries and cancelled deliveries are excluded from the statistics, but do affect `indicators`.
#[derive(Clone, Debug, Default)]
pub struct DeliveryStatistics {
    pub indicators: HealthIndicators,
    pub last_success_at: Option<Time>,
    pub last_failure_at: Option<Time>,
    /// The counts and durations cover the deliveries created at or after this time.
    pub since: Time,
    pub totals: Counts,
    /// By the date of creation, in UTC.
    pub days: BTreeMap<NaiveDate, Counts>,
    pub events: BTreeMap<EventName, Counts>,
    /// The counted deliveries that have since been redelivered, by date and event.
    pub redelivered: BTreeMap<(NaiveDate, EventName), Counts>,
    durations_ms: Vec<u32>,
    /// The start time of the newest attempt, and whether it was a failed test.
    newest_attempt: Option<(Time, bool)>,
    deliveries_seen: usize,
    is_past_period: bool,
    url_changed_at: Option<Time>,
    now: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ToSchema)]
#[schema(as = DeliveryCounts)]
pub struct Counts {
    pub succeeded: u32,
    pub failed: u32,
    pub held: u32,
    pub pending: u32,
}

impl DeliveryStatistics {
    pub fn new(webhook: &Webhook, now: Time) -> Self {
        Self { since: now - PERIOD, url_changed_at: webhook.url_changed_at, now, ..Self::default() }
    }

    /// Returns the maximum number of further deliveries needed. Deliveries older than `PERIOD` are needed only to find
    /// a success.
    pub fn count_remaining(&self) -> usize {
        let has_found_success = self.indicators.has_success && self.last_success_at.is_some();
        if self.is_past_period && has_found_success { 0 } else { MAX_DELIVERIES - self.deliveries_seen }
    }

    /// Adds `delivery`, unless no more are needed. Deliveries must be added newest first.
    pub fn add_delivery(&mut self, delivery: &Delivery) {
        let created_at = delivery.id.created_at();
        self.is_past_period = created_at < self.since;
        if self.count_remaining() == 0 {
            return;
        }
        self.deliveries_seen += 1;
        if self.deliveries_seen == MAX_DELIVERIES {
            self.truncate_period(created_at);
        }
        self.indicators.has_backlog |= is_late(delivery, self.now);
        self.indicators.has_success |= has_succeeded_at_current_url(delivery, self.url_changed_at);
        let last_attempt =
            delivery.attempts.last().map(|last| (last.started_at, delivery.is_test && !last.is_success()));
        self.newest_attempt = self.newest_attempt.max(last_attempt);
        if delivery.is_test || delivery.cancelled_at().is_some() {
            return;
        }
        let last_failure = delivery.attempts.iter().rfind(|attempt| !attempt.is_success());
        self.last_failure_at = self.last_failure_at.max(last_failure.map(|attempt| attempt.started_at));
        self.last_success_at = self.last_success_at.max(delivery.delivered_at());
        if !self.is_past_period {
            self.count_delivery(delivery);
        }
    }

    pub fn has_last_test_failed(&self) -> bool {
        self.newest_attempt.is_some_and(|(_, is_failed_test)| is_failed_test)
    }

    /// Records that no delivery older than `oldest` will be added.
    pub fn truncate_period(&mut self, oldest: Time) {
        self.since = self.since.max(oldest);
    }

    /// Returns the `percent`th percentile of the attempt durations, or `None` if there were no attempts.
    pub fn compute_percentile_ms(&self, percent: usize) -> Option<u32> {
        let index = (self.durations_ms.len() * percent).div_ceil(100).checked_sub(1)?;
        Some(*self.durations_ms.clone().select_nth_unstable(index).1)
    }

    fn count_delivery(&mut self, delivery: &Delivery) {
        let status = delivery.status();
        let date = delivery.id.created_at().to_utc().date_naive();
        self.totals.count_status(status);
        self.days.entry(date).or_default().count_status(status);
        self.events.entry(delivery.event.clone()).or_default().count_status(status);
        if delivery.redelivered_as.is_some() {
            self.redelivered.entry((date, delivery.event.clone())).or_default().count_status(status);
        }
        self.durations_ms.extend(delivery.attempts.iter().map(|attempt| attempt.duration_ms));
    }
}

impl Counts {
    fn count_status(&mut self, status: Status) {
        match status {
            Status::Succeeded => self.succeeded += 1,
            Status::Failed => self.failed += 1,
            Status::Held => self.held += 1,
            Status::Pending => self.pending += 1,
        }
    }
}
