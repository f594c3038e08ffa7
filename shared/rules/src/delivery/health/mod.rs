//! A webhook's health, computed from its delivery history. No counters are stored, so a delivery needs no extra write.

mod statistics;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

pub use self::statistics::{Counts, DeliveryStatistics};
use super::{Delivery, Status};
use crate::time::Time;
use crate::webhook::Webhook;

const LATE_DELIVERY_THRESHOLD: Duration = Duration::from_mins(5);

/// The first of these states whose condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HealthState {
    /// The webhook is deactivated.
    Inactive,
    /// `failing_since` is set.
    Failing,
    /// A delivery awaits recovery, a retry is pending, or a delivery has waited over 5 minutes.
    Degraded,
    /// None of the newest 5,000 deliveries, tests included, succeeded at the current URL.
    Unproven,
    Healthy,
}

/// The inputs to `HealthState` that come from the delivery history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HealthIndicators {
    /// A delivery is late, or awaits recovery.
    pub has_backlog: bool,
    /// A delivery has succeeded at the current URL.
    pub has_success: bool,
}

pub fn compute_state(webhook: &Webhook, indicators: HealthIndicators) -> HealthState {
    if !webhook.is_active() {
        HealthState::Inactive
    } else if webhook.health.failing_since.is_some() {
        HealthState::Failing
    } else if indicators.has_backlog {
        HealthState::Degraded
    } else if !indicators.has_success {
        HealthState::Unproven
    } else {
        HealthState::Healthy
    }
}

/// Whether `delivery` awaits a retry, in the webhook queue or not, or has waited longer than `LATE_DELIVERY_THRESHOLD`
/// for its first attempt.
pub fn is_late(delivery: &Delivery, now: Time) -> bool {
    // A delivery that a bulk redelivery created from the event log has its event's timestamp, but has not been waiting
    // since then.
    let is_from_event_log = delivery.is_bulk_redelivery && delivery.redelivery_of.is_none();
    let exceeds_threshold =
        !is_from_event_log && now.duration_since(delivery.id.created_at()) > LATE_DELIVERY_THRESHOLD;
    delivery.status() == Status::Pending && (exceeds_threshold || !delivery.attempts.is_empty())
}

/// Compares `url_changed_at` with the request's start time, since a request that was in flight during the change went
/// to the old URL.
fn has_succeeded_at_current_url(delivery: &Delivery, url_changed_at: Option<Time>) -> bool {
    let Some(delivered_at) = delivery.delivered_at() else { return false };
    let sent_at = delivery.attempts.last().map_or(delivered_at, |attempt| attempt.started_at);
    url_changed_at.is_none_or(|changed_at| changed_at <= sent_at)
}
