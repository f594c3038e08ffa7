//! `taskhook redact`: erases the events that contain some text, such as a user's id.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args};
use serde_json::json;
use taskhook_rules::delivery::search::Fragment;
use taskhook_rules::ids::{ProjectId, Scope, TenantId};
use taskhook_services::admin::{Redaction, Selector};
use taskhook_services::metrics::Metric;
use taskhook_services::ports::DeadLetter;

use super::{Session, parse_fragment, select_mode, write_json_line};
use crate::dead_letters::erase_dead_letters;
use crate::stack::StackOptions;

#[derive(Args)]
#[group(skip)]
#[command(group = ArgGroup::new("scope").required(true).multiple(true))]
pub struct Options {
    /// Erase the events with this text in one of their values, such as a user's id
    #[arg(long, value_name = "TEXT", value_parser = parse_fragment)]
    containing: Fragment,
    /// In all of this tenant's projects, and its own webhooks
    #[arg(long, value_name = "UUID", group = "scope")]
    tenant: Option<TenantId>,
    /// In this project, and its tenant's copies of its events
    #[arg(long, value_name = "UUID", group = "scope")]
    project: Option<ProjectId>,
    /// Erase the events permanently. Without this, only count them
    #[arg(long)]
    yes: bool,
    /// Print one JSON object for each project, for the tenant's own copies, and for any dead letters
    #[arg(long)]
    json: bool,
}

pub async fn run_command(options: Options, stack: &StackOptions, out: &mut dyn Write) -> Result<()> {
    let Options { containing, tenant, project, yes, json } = options;
    let session = Session::open(stack).await?;
    let key = session.load_sealing_key().await?;
    let redaction = Redaction { operator: &session, key: &key, text: &containing, mode: select_mode(yes) };
    let counts = redaction.redact_events(Selector { tenant, project, webhook: None }).await?;
    session.progress.finish_stage();
    let projects: BTreeSet<_> = counts.iter().filter_map(|(scope, _)| scope.project()).collect();
    let is_match = |letter: DeadLetter| {
        let is_in_tenant =
            |tenant| letter.belongs_to(Scope::Tenant(tenant)) || letter.belongs_to_any_project(&projects);
        project.is_none_or(|project| letter.belongs_to(project.into()))
            && tenant.is_none_or(is_in_tenant)
            && letter.payload_contains(&containing)
    };
    let dead_letters = erase_dead_letters(&session.stack, select_mode(yes), &is_match).await?;
    if json {
        for (scope, count) in counts {
            write_json_line(out, &json!({"project_id": scope.project(), "events": count, "is_erased": yes}))?;
        }
        if dead_letters.count > 0 {
            write_json_line(out, &json!({"dead_letters": dead_letters.count, "is_erased": yes}))?;
        }
    } else {
        write_text(&counts, dead_letters.count, yes, session.stack.get_backup_days(), out)?;
    }
    let unreadable = session.services.metrics.take_values().remove(&Metric::UnreadableItems).unwrap_or_default();
    ensure!(
        unreadable == 0,
        "{unreadable} items could not be searched: they are corrupt, or a later release wrote them"
    );
    dead_letters.ensure_complete()
}

fn write_text(
    counts: &[(Scope, usize)],
    dead_letter_count: usize,
    is_erased: bool,
    backup_days: Option<u32>,
    out: &mut dyn Write,
) -> Result<()> {
    let verb = if is_erased { "Erased" } else { "Would erase" };
    for (scope, count) in counts.iter().filter(|(_, count)| *count > 0) {
        match scope {
            Scope::Project(project) => writeln!(out, "{verb} {count} events of project {project}")?,
            Scope::Tenant(tenant) => writeln!(out, "{verb} {count} events in the copy of tenant {tenant}")?,
        }
    }
    if dead_letter_count > 0 {
        writeln!(out, "{verb} {dead_letter_count} dead letters")?;
    }
    if dead_letter_count == 0 && counts.iter().all(|(_, count)| *count == 0) {
        writeln!(out, "No event there contains that text. If you expected one, check the id.")?;
    } else if !is_erased {
        writeln!(out, "Nothing was changed. Add --yes to erase them permanently.")?;
    }
    let not_erased = "what receivers have been sent, events that are still on the events queue";
    let backups = backup_days.map_or("your backups".to_owned(), |days| format!("backups for {days} days"));
    Ok(writeln!(out, "Not erased: {not_erased}, and {backups}.")?)
}
