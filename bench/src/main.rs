//! Measures the release binaries' CPU, memory and AWS requests beside a bare baseline, and prices the result.

mod aws;
mod chart;
mod cold_start;
mod events;
mod filters;
mod function;
mod generator;
mod harness;
mod history;
mod load;
mod loopback;
mod order;
mod prices;
mod prose;
mod receiver;
mod report;
mod search;
mod templates;
mod usage;
mod webhook_queue;

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;

use cold_start::ColdStarts;
use load::{Comparison, DEFAULT_LOAD, VARIATIONS};
use order::OrderingCosts;
use report::Report;
use search::SearchCosts;
use templates::TemplateCosts;
use webhook_queue::WebhookQueueCosts;

/// Benchmarks the functions in target/lambda, prints the results, and writes them to target/bench.json.
#[derive(Parser)]
struct Options {
    /// Also write a cost chart to this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    ensure!(cfg!(target_os = "linux"), "the benchmark runs Lambda's Linux binaries and reads /proc, so it needs Linux");
    let report = run_benchmarks().await?;
    println!("{report}");
    fs::write(function::get_target_directory().join("bench.json"), format!("{:#}\n", report.to_json()))?;
    if let Some(path) = options.chart {
        fs::write(path, chart::render_svg(&report.list_loads()))?;
    }
    Ok(())
}

async fn run_benchmarks() -> Result<Report> {
    eprintln!("Measuring: {}", DEFAULT_LOAD.name);
    let mut comparison = Comparison::start(DEFAULT_LOAD).await?;
    let mut loads = vec![comparison.run_until_count(DEFAULT_LOAD.deliveries).await?];
    let default_load_at_10x = comparison.run_until_count(10 * DEFAULT_LOAD.deliveries).await?;
    for load in VARIATIONS {
        eprintln!("Measuring: {}", load.name);
        loads.push(Comparison::start(load).await?.run_until_count(load.deliveries).await?);
    }
    eprintln!("Measuring: OAuth and a template");
    let templates = TemplateCosts::measure().await?;
    eprintln!("Measuring: failures, cold starts and the history");
    loads.push(load::measure_exhausted_retries().await?);
    let cold_start_ms = ColdStarts::measure().await?;
    let first_pages = history::measure_first_pages().await?;
    eprintln!("Measuring: webhook queues, ordering, filters and search");
    let webhook_queues = WebhookQueueCosts::measure().await?;
    let order = OrderingCosts::measure().await?;
    let worst_filters = filters::measure_worst_filters().await?;
    let search = SearchCosts::measure().await?;
    Ok(Report {
        loads,
        default_load_at_10x,
        templates,
        cold_start_ms,
        first_pages,
        webhook_queues,
        order,
        worst_filters,
        search,
    })
}
