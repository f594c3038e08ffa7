//! `taskhook doctor`: finds misconfigurations that a deployment accepts but that would later fail silently.

#[cfg(feature = "aws")]
mod aws;
mod common;
mod events;
mod key_set;
mod probes;
mod relay;
mod server;

use std::io::Write;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;

use crate::stack::Stack;
use crate::terminal;

#[derive(Args)]
pub struct Options {
    /// Timeout for the test schedule, which AWS fires up to a minute late, and for the last event
    #[arg(long, value_name = "SECONDS", default_value_t = 180, value_parser = clap::value_parser!(u16).range(..=3600))]
    wait: u16,
    /// Also send this many events through a temporary project, and report how many arrived and their latency
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    events: Option<u16>,
    /// Print one JSON object for each check
    #[arg(long)]
    json: bool,
}

/// The result of a check. A check that cannot run returns an error instead.
enum CheckResult {
    Passed(String),
    /// Says what the check needs in order to run.
    Skipped(String),
    Failed {
        problem: String,
        remedy: String,
    },
}

pub async fn run_command(options: Options, stack: &Stack, out: &mut dyn Write) -> Result<()> {
    let mut report = Report { out, as_json: options.json, failure_count: 0 };
    let timeout = Duration::from_secs(options.wait.into());
    #[cfg(feature = "aws")]
    if let Some(aws) = stack.downcast_ref() {
        aws::run_checks(stack, aws, timeout, &mut report).await?;
    }
    if let Some(server) = stack.downcast_ref() {
        server::run_checks(stack, server, timeout, &mut report).await?;
    }
    if let Some(count) = options.events {
        let (services, _) = stack.build_services().await?;
        report.add_result("Batched writes", probes::check_batched_writes(&services, timeout).await)?;
        report.add_result("Events", events::check_events(stack, &services, count.into(), timeout).await)?;
    }
    ensure!(report.failure_count == 0, "{} of the checks failed", report.failure_count);
    Ok(())
}

struct Report<'a> {
    out: &'a mut dyn Write,
    as_json: bool,
    failure_count: usize,
}

impl Report<'_> {
    fn add_result(&mut self, check: &str, result: Result<CheckResult>) -> Result<()> {
        let result = result.unwrap_or_else(|error| CheckResult::Failed {
            problem: format!("not checked: {error:#}"),
            remedy: "Fix that, or use credentials that may make this call, and run doctor again.".into(),
        });
        let label = if matches!(result, CheckResult::Skipped(_)) { "skip" } else { "ok  " };
        let (message, remedy) = match result {
            CheckResult::Passed(detail) => (detail, None),
            CheckResult::Skipped(requirement) => (format!("not checked: {requirement}"), None),
            CheckResult::Failed { problem, remedy } => (problem, Some(remedy)),
        };
        self.failure_count += usize::from(remedy.is_some());
        match remedy {
            _ if self.as_json => {
                writeln!(
                    self.out,
                    "{}",
                    json!({"check": check, "is_ok": remedy.is_none(), "found": message, "remedy": remedy})
                )?;
            }
            None => writeln!(self.out, "{label}  {check}: {message}")?,
            Some(remedy) => writeln!(self.out, "FAIL  {check}: {}\n      {remedy}", terminal::escape_line(&message))?,
        }
        Ok(())
    }
}
