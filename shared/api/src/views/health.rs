use chrono::{DateTime, NaiveDate, Utc};
use serde::Serialize;
use taskhook_rules::delivery::health::{Counts, HealthState};
use taskhook_rules::event::EventName;
use taskhook_rules::time::Time;
use taskhook_services::operations::health::HealthReport;
use utoipa::ToSchema;

/// Test deliveries affect only `state`.
#[derive(Serialize, ToSchema)]
#[schema(as = Health)]
pub struct HealthView {
    state: HealthState,
    /// The newest attempt of any kind is a test that failed. That does not change `state`.
    last_test_failed: bool,
    /// Null if none of the newest 5,000 deliveries succeeded.
    #[schema(required)]
    last_success_at: Option<DateTime<Utc>>,
    /// When the latest failed attempt began. Null if that was before both `since` and the last success.
    #[schema(required)]
    last_failure_at: Option<DateTime<Utc>>,
    /// The durations and counts cover the deliveries created at or after this time.
    since: DateTime<Utc>,
    /// The median duration of all attempts; null if there were none.
    #[schema(required)]
    median_ms: Option<u32>,
    #[schema(required)]
    p95_ms: Option<u32>,
    totals: Counts,
    /// The dates that have deliveries, oldest first.
    days: Vec<DayCounts>,
    /// The events that have deliveries, by name.
    events: Vec<EventCounts>,
    /// The part of those counts that has since been redelivered. Subtract it to exclude recovered deliveries.
    redelivered: Vec<RedeliveredCounts>,
}

#[derive(Serialize, ToSchema)]
struct DayCounts {
    /// In UTC.
    date: NaiveDate,
    #[serde(flatten)]
    counts: Counts,
}

#[derive(Serialize, ToSchema)]
struct EventCounts {
    event: EventName,
    #[serde(flatten)]
    counts: Counts,
}

#[derive(Serialize, ToSchema)]
struct RedeliveredCounts {
    date: NaiveDate,
    event: EventName,
    #[serde(flatten)]
    counts: Counts,
}

impl From<HealthReport> for HealthView {
    fn from(HealthReport { state, statistics }: HealthReport) -> Self {
        Self {
            state,
            last_test_failed: statistics.has_last_test_failed(),
            last_success_at: statistics.last_success_at.map(Time::to_utc),
            last_failure_at: statistics.last_failure_at.map(Time::to_utc),
            since: statistics.since.to_utc(),
            median_ms: statistics.compute_percentile_ms(50),
            p95_ms: statistics.compute_percentile_ms(95),
            totals: statistics.totals,
            days: statistics.days.into_iter().map(|(date, counts)| DayCounts { date, counts }).collect(),
            events: statistics.events.into_iter().map(|(event, counts)| EventCounts { event, counts }).collect(),
            redelivered: statistics
                .redelivered
                .into_iter()
                .map(|((date, event), counts)| RedeliveredCounts { date, event, counts })
                .collect(),
        }
    }
}
