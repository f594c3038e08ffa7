//! Runs event streams through `ingest` and `dispatcher`, and measures the usage per delivery.

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;
use uuid::Uuid;

use crate::events;
use crate::function::Function;
use crate::generator::PRIORITIES;
use crate::harness::{FakeDependencies, Harness, RECOMMENDED, Setup};
use crate::prices::Bill;
use crate::receiver::{REJECTED_TITLE, Transport};
use crate::usage::{Unit, Usage};

/// Batches run before measuring, so that one-time initialisation counts only towards the cold start measurement.
pub const WARM_UP_BATCHES: usize = 3;

#[derive(Clone, Copy)]
pub struct Load {
    pub name: &'static str,
    pub setup: Setup,
    pub deliveries: usize,
    pub batch_size: usize,
    pub fan_out: usize,
    pub projects: usize,
    /// If set, each event is a comment with this many bytes of text.
    pub comment_bytes: Option<usize>,
    /// Whether each webhook has a filter that matches one event in ten.
    pub is_filtered: bool,
}

pub const DEFAULT_LOAD: Load = Load {
    name: "As recommended",
    setup: RECOMMENDED,
    deliveries: 2_000,
    batch_size: 10,
    fan_out: 1,
    projects: 1,
    comment_bytes: None,
    is_filtered: false,
};

const NO_LOG: Setup = Setup { event_log_days: 0, ..RECOMMENDED };
pub const PLAIN: Load = Load { name: "No log and no key", setup: Setup { has_keys: false, ..NO_LOG }, ..DEFAULT_LOAD };
pub const LONG_EVENTS: Load =
    Load { name: "25 KB events", comment_bytes: Some(25_000), deliveries: 500, ..DEFAULT_LOAD };

pub const VARIATIONS: [Load; 10] = [
    Load { name: "Batches of one", batch_size: 1, deliveries: 500, ..DEFAULT_LOAD },
    Load { name: "Ten projects a batch", projects: 10, ..DEFAULT_LOAD },
    Load { name: "Three webhooks", fan_out: 3, deliveries: 6_000, ..DEFAULT_LOAD },
    Load { name: "No log", setup: NO_LOG, ..DEFAULT_LOAD },
    PLAIN,
    Load { name: "A filter takes one in ten", is_filtered: true, deliveries: 200, ..DEFAULT_LOAD },
    Load { name: "TLS receiver", setup: Setup { transport: Transport::Tls, ..RECOMMENDED }, ..DEFAULT_LOAD },
    Load {
        name: "TLS, a handshake each",
        setup: Setup { transport: Transport::TlsWithoutKeepAlive, ..RECOMMENDED },
        deliveries: 500,
        ..DEFAULT_LOAD
    },
    LONG_EVENTS,
    Load { name: "250 KB events", comment_bytes: Some(250_000), deliveries: 100, ..DEFAULT_LOAD },
];

#[derive(Serialize)]
pub struct LoadMetrics {
    pub name: &'static str,
    pub per_delivery: Usage,
    pub cpu_vs_baseline: Option<f64>,
    pub peak_rss_mb: f64,
    pub usd_per_million: Bill,
}

/// Runs Taskhook and the baseline on alternate batches, so that other load on the machine slows both equally.
pub struct Comparison {
    load: Load,
    projects: Vec<Uuid>,
    harness: Harness,
    baseline: Function,
    baseline_fakes: FakeDependencies,
    initial_totals: Totals,
}

#[derive(Default)]
struct Totals {
    usage: Usage,
    baseline_cpu_ms: f64,
}

impl Comparison {
    pub async fn start(load: Load) -> Result<Self> {
        let mut harness = Harness::start(load.setup).await?;
        let projects: Vec<_> = (0..load.projects).map(|_| Uuid::new_v4()).collect();
        let filter = load.is_filtered.then(|| json!({ "task.priority": Vec::from_iter(PRIORITIES.split(' ')) }));
        for project in projects.repeat(load.fan_out) {
            harness.add_webhook(project, json!({ "filter": filter })).await?;
        }
        let baseline_fakes = FakeDependencies::start(load.setup.transport).await?;
        let baseline = Function::start("baseline", &baseline_fakes.environment).await?;

        let mut comparison =
            Self { load, projects, harness, baseline, baseline_fakes, initial_totals: Totals::default() };
        for _ in 0..WARM_UP_BATCHES {
            comparison.run_batch().await?;
        }
        comparison.initial_totals = comparison.read_totals()?;
        Ok(comparison)
    }

    /// Runs batches until `target_count` deliveries have been made since the warm-up, and returns the metrics for all of
    /// them.
    pub async fn run_until_count(&mut self, target_count: usize) -> Result<LoadMetrics> {
        let before = self.initial_totals.usage[Unit::ReceiverRequests] as usize;
        while count_received_requests(&self.harness.fakes) < before + target_count {
            self.run_batch().await?;
        }
        let total = count_received_requests(&self.harness.fakes);
        ensure!(
            count_received_requests(&self.baseline_fakes) == total,
            "the baseline did not make Taskhook's {total} requests"
        );

        let (start, end) = (&self.initial_totals, self.read_totals()?);
        let cpu_ms = end.usage[Unit::CpuMs] - start.usage[Unit::CpuMs];
        Ok(LoadMetrics {
            cpu_vs_baseline: Some(cpu_ms / (end.baseline_cpu_ms - start.baseline_cpu_ms)),
            ..LoadMetrics::new(self.load.name, end.usage.average_since(&start.usage, total - before), &self.harness)?
        })
    }

    async fn run_batch(&mut self) -> Result<()> {
        let Load { batch_size, comment_bytes, .. } = self.load;
        let event = |project: &Uuid| match comment_bytes {
            Some(bytes) => self.harness.generator.generate_long_comment(*project, bytes),
            None => self.harness.generator.generate_event(*project),
        };
        let batch: Vec<_> = self.projects.iter().cycle().take(batch_size).map(event).collect();
        self.harness.publish_batch(&batch).await?;
        self.harness.drain_queue(batch_size).await?;
        // The baseline has no subscriptions, so it receives one record for each delivery.
        let pending_count =
            count_received_requests(&self.harness.fakes) - count_received_requests(&self.baseline_fakes);
        for records in Vec::from_iter(batch.iter().cycle().take(pending_count).cloned()).chunks(batch_size) {
            self.baseline.invoke(events::build_sqs_batch(records)).await?;
        }
        Ok(())
    }

    fn read_totals(&self) -> Result<Totals> {
        Ok(Totals { usage: self.harness.read_usage()?, baseline_cpu_ms: self.baseline.read_cpu_ms()? })
    }
}

fn count_received_requests(fakes: &FakeDependencies) -> usize {
    fakes.meter.read_usage()[Unit::ReceiverRequests] as usize
}

/// Measures the most expensive failure: batches of one message, and each delivery deactivates its webhook and sends a
/// mail.
pub async fn measure_exhausted_retries() -> Result<LoadMetrics> {
    const DELIVERIES: usize = 50;
    let mut harness = Harness::start(RECOMMENDED).await?;
    let projects = [(); DELIVERIES].map(|()| Uuid::new_v4());
    for project in projects {
        harness.add_webhook(project, json!({})).await?;
    }
    let initial_usage = harness.read_usage()?;
    for project in projects {
        let event = harness.generator.generate_task_with_title(project, REJECTED_TITLE);
        harness.publish_batch(&[event]).await?;
    }
    harness.drain_queue(1).await?;
    let per_delivery = harness.read_usage()?.average_since(&initial_usage, DELIVERIES);
    let counts = [Unit::ReceiverRequests, Unit::Schedules, Unit::Mails].map(|unit| per_delivery[unit]);
    ensure!(counts == [5.0, 2.0, 1.0], "expected five attempts, two schedules and a mail each: {per_delivery:?}");
    LoadMetrics::new("Fails five times", per_delivery, &harness)
}

impl LoadMetrics {
    pub fn new(name: &'static str, per_delivery: Usage, harness: &Harness) -> Result<Self> {
        let (usd_per_million, peak_rss_mb) = (Bill::compute_per_million(&per_delivery), harness.read_peak_rss_mb()?);
        Ok(Self { name, per_delivery, cpu_vs_baseline: None, peak_rss_mb, usd_per_million })
    }
}
