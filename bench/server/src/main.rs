//! Benchmarks the server's release build against a minimal baseline, on a real PostgreSQL.

mod baseline;
mod cluster;
mod harness;
mod process;
mod receiver;

use std::time::Duration;
use std::{env, fs};

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::cluster::Cluster;
use crate::harness::{Harness, ResourceUsage, Subject};

/// The two subjects of a comparison alternate for this many rounds, so that background load affects both equally.
const ROUND_COUNT: usize = 15;
const EVENTS_PER_ROUND: usize = 10_000;
const HISTORY_SIZES: [usize; 2] = [100_000, 1_000_000];
const BACKLOG_SIZE: usize = 100_000;
const LATENCY_SAMPLES: usize = 150;
/// About ten samples per second, out of phase with every poll interval.
const LATENCY_INTERVAL: Duration = Duration::from_millis(101);
const IDLE_TIME: Duration = Duration::from_secs(20);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    if let [_, role, database_url, receiver_url] = &Vec::from_iter(env::args())[..]
        && role == baseline::ROLE
    {
        return baseline::run_workers(database_url, receiver_url).await;
    }
    ensure!(cfg!(target_os = "linux"), "the benchmark reads /proc, so it needs Linux");
    let cluster = Cluster::from_env().await?;

    eprintln!("Measuring: the server beside the baseline");
    let mut server = Harness::start(&cluster, Subject::Server).await?;
    let [server_usage, baseline_usage] =
        measure_interleaved([&server, &Harness::start(&cluster, Subject::Baseline).await?]).await?;
    eprintln!("Server: {}\nBaseline: {}", server_usage.to_json(), baseline_usage.to_json());
    eprintln!("Measuring: latency, idle queries and a backlog");
    let median_latency = measure_median_latency(&server).await?;
    let idle_queries_per_second = measure_idle_query_rate(&cluster, &server).await?;
    let peak_rss_mb = server.measure_backlog_peak_rss_mb(BACKLOG_SIZE).await?;
    drop(server);
    eprintln!("Measuring: a short history beside a long one");
    let [short, long] =
        HISTORY_SIZES.map(async |rows| Harness::start(&cluster, Subject::Server).await?.with_history(rows).await);
    let [short, long] = measure_interleaved([&short.await?, &long.await?]).await?;

    let report = json!({
        "cpu_vs_baseline": server_usage.compute_cpu_ms_per_event() / baseline_usage.compute_cpu_ms_per_event(),
        "deliveries_per_second_vs_baseline": server_usage.compute_events_per_second() / baseline_usage.compute_events_per_second(),
        "median_latency_ms": median_latency.as_secs_f64() * 1000.0,
        "cpu_growth_at_10x": long.compute_cpu_ms_per_event() / short.compute_cpu_ms_per_event(),
        "peak_rss_mb": peak_rss_mb,
        "idle_queries_per_second": idle_queries_per_second,
        "details": {
            "server": server_usage.to_json(),
            "baseline": baseline_usage.to_json(),
            "short_history": short.to_json(),
            "long_history": long.to_json(),
        },
    });
    println!("{report:#}");
    Ok(fs::write(env::current_exe()?.with_file_name("../bench-server.json"), format!("{report:#}\n"))?)
}

async fn measure_interleaved(harnesses: [&Harness<'_>; 2]) -> Result<[ResourceUsage; 2]> {
    let mut totals = [ResourceUsage::default(); 2];
    for round in 0..=ROUND_COUNT {
        for (harness, total) in harnesses.iter().zip(&mut totals) {
            let usage = harness.measure_events(EVENTS_PER_ROUND).await?;
            // The first round is a warm-up.
            if round > 0 {
                *total += usage;
            }
        }
    }
    Ok(totals)
}

async fn measure_median_latency(server: &Harness<'_>) -> Result<Duration> {
    let mut latencies = Vec::new();
    for _ in 0..LATENCY_SAMPLES {
        let started_at = Instant::now();
        latencies.push(server.measure_latency().await?);
        sleep(LATENCY_INTERVAL.saturating_sub(started_at.elapsed())).await;
    }
    latencies.sort();
    Ok(latencies[LATENCY_SAMPLES / 2])
}

/// Each of the server's queries is a transaction, and PostgreSQL counts those.
async fn measure_idle_query_rate(cluster: &Cluster, server: &Harness<'_>) -> Result<f64> {
    // An idle connection takes up to ten seconds to flush its statistics.
    sleep(Duration::from_secs(12)).await;
    let before = cluster.count_transactions(&server.database).await?;
    sleep(IDLE_TIME).await;
    Ok((cluster.count_transactions(&server.database).await? - before) as f64 / IDLE_TIME.as_secs_f64())
}
