//! The checks of servers on PostgreSQL. There are few, since a server validates its own settings at startup.

use std::time::Duration;

use anyhow::Result;
use taskhook_services::Services;

use super::{CheckResult, Report, common, key_set, probes, relay};
use crate::stack::{ServerStack, Stack};

/// A running server polls several times per second.
const MAX_PROBE_TIMEOUT: Duration = Duration::from_secs(15);

pub async fn run_checks(stack: &Stack, server: &ServerStack, timeout: Duration, report: &mut Report<'_>) -> Result<()> {
    let services = server.build_base_services();
    let hint = "This command needs the server's value of SEALING_KEYS.";
    report.add_result("Sealing key", common::check_sealing_keys(stack, "SEALING_KEYS", hint).await)?;
    if let Some(url) = stack.get_jwks_url() {
        report.add_result("Key set", key_set::check_key_set(url).await)?;
    }
    report.add_result("Mail relay", relay::check_relay(server).await)?;
    report.add_result("Dead letters", common::check_dead_letters(stack).await)?;
    report.add_result("Server", check_server(&services, timeout.min(MAX_PROBE_TIMEOUT)).await)
}

async fn check_server(services: &Services, timeout: Duration) -> Result<CheckResult> {
    Ok(match probes::send_probe(services, timeout).await? {
        Some(_) => CheckResult::Passed("a server received a test message from the queue".into()),
        None => CheckResult::Failed {
            problem: format!("no server received a test message from the queue in {timeout:?}"),
            remedy: "Start taskhook-server on this database, or read its log.".into(),
        },
    })
}
