//! The results, as Markdown tables and as JSON.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;
use serde_json::{Value, json};

use crate::cold_start::ColdStarts;
use crate::filters::WorstFilters;
use crate::history::FirstPage;
use crate::load::{LONG_EVENTS, Load, LoadMetrics, PLAIN};
use crate::order::OrderingCosts;
use crate::prices;
use crate::search::SearchCosts;
use crate::templates::TemplateCosts;
use crate::usage::Unit;
use crate::webhook_queue::WebhookQueueCosts;

#[derive(Serialize)]
pub struct Report {
    /// The default load is first.
    pub loads: Vec<LoadMetrics>,
    #[serde(rename = "usual_at_10x")]
    pub default_load_at_10x: LoadMetrics,
    pub templates: TemplateCosts,
    pub cold_start_ms: ColdStarts,
    pub first_pages: Vec<FirstPage>,
    #[serde(rename = "lanes")]
    pub webhook_queues: WebhookQueueCosts,
    pub order: OrderingCosts,
    pub worst_filters: Vec<WorstFilters>,
    pub search: SearchCosts,
}

impl Report {
    pub fn to_json(&self) -> Value {
        let mut report = json!({ "details": self });
        for (key, value) in self.compute_key_metrics() {
            report[key] = json!(value);
        }
        report
    }

    pub fn list_loads(&self) -> Vec<&LoadMetrics> {
        self.loads
            .iter()
            .chain([&self.templates.metrics, &self.webhook_queues.backlog_of_1000, &self.webhook_queues.one_per_lease])
            .collect()
    }

    fn compute_key_metrics(&self) -> [(&'static str, f64); 23] {
        let Self { loads, default_load_at_10x, webhook_queues, order, search, .. } = self;
        let per_delivery = &loads[0].per_delivery;
        let find_metrics = |expected: Load| {
            loads.iter().find(|load| load.name == expected.name).expect("every load has been measured")
        };
        let (long_events, plain) = (find_metrics(LONG_EVENTS), find_metrics(PLAIN));
        let cpu_ms = |metrics: &LoadMetrics| metrics.per_delivery[Unit::CpuMs];
        let peak_rss_mb =
            self.first_pages.iter().map(|page| page.peak_rss_mb).fold(default_load_at_10x.peak_rss_mb, f64::max);
        let get_max =
            |get_metric: fn(&WorstFilters) -> f64| self.worst_filters.iter().map(get_metric).fold(0.0, f64::max);
        [
            ("cpu_vs_baseline", loads[0].cpu_vs_baseline.unwrap_or(f64::NAN)),
            ("cpu_ms_per_delivery", per_delivery[Unit::CpuMs]),
            ("cpu_growth_at_10x", cpu_ms(default_load_at_10x) / cpu_ms(&loads[0])),
            ("peak_rss_mb", peak_rss_mb),
            ("cold_start_vs_baseline", self.cold_start_ms.compute_max_ratio_to_baseline()),
            ("write_units_per_delivery", per_delivery[Unit::WriteUnits]),
            ("aws_calls_per_delivery", per_delivery[Unit::AwsCalls]),
            ("usd_per_million", loads[0].usd_per_million.compute_total()),
            ("usd_per_million_25kb", long_events.usd_per_million.compute_total()),
            ("lane_write_units_per_delivery", webhook_queues.one_per_lease.per_delivery[Unit::WriteUnits]),
            ("plain_lane_write_units_per_delivery", webhook_queues.plain_one_per_lease.per_delivery[Unit::WriteUnits]),
            ("plain_backlog_write_units_per_delivery", webhook_queues.plain_backlog.per_delivery[Unit::WriteUnits]),
            (
                "lane_cpu_growth_at_10x",
                cpu_ms(&webhook_queues.backlog_of_10000) / cpu_ms(&webhook_queues.backlog_of_1000),
            ),
            ("worst_filter_cpu_s", get_max(|batch| batch.cpu_s)),
            ("worst_filter_rss_mb", get_max(|batch| batch.peak_rss_mb)),
            ("search_cpu_growth_at_10x", search.in_100000_rows.history / search.in_10000_rows.history),
            ("search_peak_rss_mb", search.peak_rss_mb),
            ("plain_write_units_per_delivery", plain.per_delivery[Unit::WriteUnits]),
            ("template_cpu_vs_plain", self.templates.cpu_vs_plain),
            ("log_search_cpu_growth_at_10x", search.in_100000_rows.log / search.in_10000_rows.log),
            ("ordered_write_units_per_delivery", order.backlog_of_1000[Unit::WriteUnits]),
            ("ordered_lone_write_units_per_delivery", order.lone[Unit::WriteUnits]),
            ("ordered_cpu_growth_at_10x", order.backlog_of_10000[Unit::CpuMs] / order.backlog_of_1000[Unit::CpuMs]),
        ]
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let loads = "Per delivery | CPU ms | Over baseline | Peak MB | AWS calls | Write units \
            | Read units | USD a million | Backups";
        let starts = self.cold_start_ms.0.iter().map(|(name, ms)| format!("`{name}` | {ms:.1}"));
        let page = |page: &FirstPage| format!("{} | {} | {}", page.rows, page.read_units, page.read_units_for_failures);
        let dollars = |(name, usd): (&str, f64)| format!("{name} | {usd:.2}");
        write_table(
            f,
            "Key | Result",
            self.compute_key_metrics().iter().map(|(key, value)| format!("`{key}` | {value:.2}")),
        )?;
        write_table(f, loads, self.list_loads().into_iter().map(format_load_row))?;
        write_table(
            f,
            "As recommended | USD a million",
            self.loads[0].usd_per_million.list_items().into_iter().map(dollars),
        )?;
        write_table(f, "Projects | Deliveries | CPU s | Peak MB", self.worst_filters.iter().map(format_filter_row))?;
        write_table(f, "Cold start | ms", starts)?;
        write_table(f, "Rows of history | Read units, first page | Failures only", self.first_pages.iter().map(page))?;
        write_table(f, "Idle month | USD", prices::compute_idle_monthly_costs().into_iter().map(dollars))
    }
}

fn write_table(f: &mut Formatter<'_>, header: &str, mut rows: impl Iterator<Item = String>) -> fmt::Result {
    writeln!(f, "\n| {header} |\n|---|{}", "--:|".repeat(header.matches('|').count()))?;
    rows.try_for_each(|row| writeln!(f, "| {row} |"))
}

fn format_filter_row(WorstFilters { projects, delivers, cpu_s, peak_rss_mb }: &WorstFilters) -> String {
    format!("{projects} | {} | {cpu_s:.2} | {peak_rss_mb:.0}", if *delivers { 500 } else { 0 })
}

fn format_load_row(metrics: &LoadMetrics) -> String {
    let LoadMetrics { name, per_delivery, peak_rss_mb, usd_per_million: bill, .. } = metrics;
    let ratio = metrics.cpu_vs_baseline.map(|ratio| format!("{ratio:.2}")).unwrap_or_default();
    let [cpu, calls, writes, reads] =
        [Unit::CpuMs, Unit::AwsCalls, Unit::WriteUnits, Unit::ReadUnits].map(|unit| per_delivery[unit]);
    let (total, backups) = (bill.compute_total(), bill.backups);
    format!(
        "{name} | {cpu:.2} | {ratio} | {peak_rss_mb:.0} | {calls:.2} | {writes:.2} | {reads:.2} | {total:.2} | {backups:.2}"
    )
}
