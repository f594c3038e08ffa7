//! Prometheus metrics. `alerts.yml` has a rule for each of the template's alarms.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use taskhook_postgres::{Database, DeadLetters, PgQueue};
use taskhook_services::metrics::{Metric, Metrics};
use taskhook_services::ports::Backlog;
use tokio::time::{Instant, timeout};

pub const OPEN_METRICS_CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Each counter's name and help text. The encoder appends `_total` to the name.
const COUNTERS: [(Metric, &str, &str); 10] = [
    (Metric::AttemptsSucceeded, "attempts_succeeded", "Delivery attempts that succeeded"),
    (Metric::AttemptsFailed, "attempts_failed", "Delivery attempts that failed"),
    (Metric::WebhooksBeganToFail, "webhooks_began_to_fail", "Webhooks that began to fail"),
    (Metric::Deactivations, "deactivations", "Webhooks that were deactivated for failures"),
    (Metric::MailFailures, "mail_failures", "Failures to send mail"),
    (Metric::RecordsReturned, "records_returned", "Unfinished messages that were released to their queue"),
    (Metric::BatchWriteFailures, "batch_write_failures", "Batch writes that failed"),
    (Metric::EventsWithoutTenant, "events_without_tenant", "Events whose tenant is unknown"),
    (Metric::UnreadableSecrets, "unreadable_secrets", "Sealed values that no key could open"),
    (Metric::UnreadableItems, "unreadable_items", "Items and jobs that could not be decoded"),
];
const MAX_DURATION_GAUGES: [(Metric, &str, &str); 2] = [
    (Metric::WebhookQueueDelaySeconds, "lane_delay_seconds", "Maximum lateness of a queue worker's job"),
    (Metric::WebhookQueueWaitSeconds, "lane_wait_seconds", "Maximum wait at the head of a webhook queue"),
];
/// A maximum duration is reported for this long, so that every scraper sees it.
const WINDOW: Duration = Duration::from_mins(5);
const DATABASE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Exporter {
    database: Database,
    queues: [Arc<PgQueue>; 3],
    api_errors: Counter,
    samples: Mutex<Samples>,
}

#[derive(Default)]
struct Samples {
    sources: Vec<Metrics>,
    totals: BTreeMap<Metric, u64>,
    recent: Vec<(Instant, BTreeMap<Metric, u64>)>,
}

type GaugeByQueue = Family<[(&'static str, &'static str); 1], Gauge>;

impl Exporter {
    pub fn new(database: Database, queues: [Arc<PgQueue>; 3]) -> Self {
        Self { database, queues, api_errors: Counter::default(), samples: Mutex::default() }
    }

    pub fn register_source(&self, source: Metrics) {
        self.samples.lock().sources.push(source);
    }

    pub fn count_api_error(&self) {
        self.api_errors.inc();
    }

    /// Builds a registry for each scrape, so that the queues' gauges are absent while the database is unavailable.
    pub async fn render_metrics(&self) -> String {
        let mut registry = Registry::with_prefix("taskhook");
        let is_up = matches!(timeout(DATABASE_TIMEOUT, self.register_queue_gauges(&mut registry)).await, Ok(Ok(())));
        registry.register("database_up", "Whether the database responded", ConstGauge::new(u64::from(is_up)));
        registry.register("api_errors", "API responses with a 5xx status", self.api_errors.clone());

        let mut samples = self.samples.lock();
        samples.drain_sources(Instant::now());
        for (metric, name, help) in COUNTERS {
            registry.register(name, help, ConstCounter::new(samples.totals.get(&metric).copied().unwrap_or_default()));
        }
        for (metric, name, help) in MAX_DURATION_GAUGES {
            let max_value = samples.recent.iter().filter_map(|(_, values)| values.get(&metric)).max();
            registry.register(name, help, ConstGauge::new(max_value.copied().unwrap_or_default()));
        }
        let mut text = String::new();
        encode(&mut text, &registry).expect("writing to a String cannot fail");
        text
    }

    async fn register_queue_gauges(&self, registry: &mut Registry) -> Result<()> {
        let [messages, ages, dead_letters]: [GaugeByQueue; 3] = Default::default();
        for queue in &self.queues {
            let (labels, depth) = ([("queue", queue.name().as_str())], queue.get_depth().await?);
            let dead_letter_count =
                DeadLetters { database: self.database.clone(), queue: queue.name() }.count_messages().await?;
            messages.get_or_create(&labels).set(depth.messages);
            ages.get_or_create(&labels).set(depth.oldest_seconds as i64);
            dead_letters.get_or_create(&labels).set(dead_letter_count.into());
        }
        registry.register("queue_messages", "Messages that are due", messages);
        registry.register("queue_age_seconds", "Age of the oldest message that is due", ages);
        registry.register("dead_letters", "Messages in the dead-letter queue", dead_letters);
        Ok(())
    }
}

impl Samples {
    fn drain_sources(&mut self, now: Instant) {
        self.recent.retain(|(recorded_at, _)| now - *recorded_at < WINDOW);
        for values in self.sources.iter().map(Metrics::take_values).filter(|values| !values.is_empty()) {
            for (metric, count) in &values {
                *self.totals.entry(*metric).or_default() += count;
            }
            self.recent.push((now, values));
        }
    }
}
