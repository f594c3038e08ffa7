//! `taskhook erase`: deletes all of a tenant's data from the table.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use clap::Args;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use taskhook_rules::ids::{ProjectId, Scope, TenantId};
use taskhook_services::admin::{OPERATOR_CONCURRENCY, Selection, Selector};
use taskhook_services::ports::DeadLetter;

use super::{Session, select_mode, write_json_line};
use crate::dead_letters::erase_dead_letters;
use crate::progress;
use crate::stack::StackOptions;

#[derive(Args)]
pub struct Options {
    /// The tenant whose projects and own webhooks are erased
    #[arg(long, value_name = "UUID")]
    tenant: TenantId,
    /// Erase the data permanently. Without this, only show what would be erased
    #[arg(long)]
    yes: bool,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    tenant_id: TenantId,
    is_erased: bool,
    /// Includes an entry with a null `id` for the tenant's own webhooks.
    projects: Vec<ProjectReport>,
    has_owner: bool,
    dead_letters: usize,
    backup_days: Option<u32>,
}

#[derive(Serialize)]
struct ProjectReport {
    id: Option<ProjectId>,
    webhooks: usize,
}

pub async fn run_command(options: Options, stack: &StackOptions, out: &mut dyn Write) -> Result<()> {
    let session = Session::open(stack).await?;
    let selections = session.select_scopes(Selector { tenant: Some(options.tenant), ..Selector::default() }).await?;
    reject_shared_projects(&selections)?;
    // The dead letters go first, since a repeated command would not find the deleted projects.
    let projects: BTreeSet<_> = selections.iter().filter_map(|selection| selection.scope.project()).collect();
    let is_match = |letter: DeadLetter| {
        letter.belongs_to(Scope::Tenant(options.tenant)) || letter.belongs_to_any_project(&projects)
    };
    let dead_letters = erase_dead_letters(&session.stack, select_mode(options.yes), &is_match).await?;
    let describe =
        |selection: &Selection| ProjectReport { id: selection.scope.project(), webhooks: selection.webhooks.len() };
    let mut report = Report {
        tenant_id: options.tenant,
        is_erased: false,
        projects: selections.iter().map(describe).collect(),
        has_owner: session.services.store.tenants.has_owner(options.tenant).await?,
        dead_letters: dead_letters.count,
        backup_days: session.stack.get_backup_days(),
    };
    if options.yes {
        erase_tenant(&session, &report).await?;
        report.is_erased = true;
    }
    if options.json {
        write_json_line(out, &report)?;
    } else {
        report.write_text(out)?;
    }
    dead_letters.ensure_complete().with_context(|| {
        let projects = Vec::from_iter(projects.iter().map(ProjectId::to_string)).join(", ");
        format!(
            "dead letters may be left, which `taskhook dead-letters discard --project` deletes for each of [{projects}]"
        )
    })
}

/// Fails if a selected project also has another tenant's webhooks, since erasing the project would delete those too.
fn reject_shared_projects(selections: &[Selection]) -> Result<()> {
    let shared = selections.iter().filter(|selection| selection.is_shared);
    let shared: Vec<_> = shared.map(|selection| selection.scope.to_string()).collect();
    ensure!(
        shared.is_empty(),
        "nothing was erased, since another tenant also has webhooks in {}: send a project.moved that says whose it is",
        shared.join(" and ")
    );
    Ok(())
}

async fn erase_tenant(session: &Session, report: &Report) -> Result<()> {
    let progress = progress::create_bar("Erasing projects", report.projects.len());
    let projects = stream::iter(report.projects.iter().filter_map(|project| project.id));
    let deletions = projects.map(|project| session.services.delete_scope(project.into()));
    deletions.buffered(OPERATOR_CONCURRENCY).inspect(|_| progress.inc(1)).try_collect::<()>().await?;
    // A tenant id with no stored data may be mistyped, so it must not be marked as deleted.
    if report.has_owner || !report.projects.is_empty() {
        session.services.delete_scope(Scope::Tenant(report.tenant_id)).await?;
    }
    Ok(())
}

impl Report {
    fn write_text(&self, out: &mut dyn Write) -> Result<()> {
        let verb = if self.is_erased { "Erased" } else { "Would erase" };
        for project in &self.projects {
            let contents =
                format!("webhooks: {}, with their history; the log of events; the audit trail", project.webhooks);
            match project.id {
                Some(id) => writeln!(out, "{verb} project {id} ({contents})")?,
                None => writeln!(out, "{verb} what is the tenant's own ({contents})")?,
            }
        }
        if self.has_owner {
            writeln!(out, "{verb} the owner's address and settings")?;
        }
        writeln!(out, "{verb} {} dead letters", self.dead_letters)?;
        if self.projects.is_empty() && !self.has_owner {
            writeln!(out, "The table holds nothing about tenant {}.", self.tenant_id)?;
        } else if self.is_erased {
            writeln!(out, "The history leaves the table in the background, usually within five minutes.")?;
        } else {
            writeln!(out, "Nothing was changed. Add --yes to erase all this for good.")?;
        }
        self.write_retained_data(out)
    }

    fn write_retained_data(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "\nErasing does not reach:")?;
        if let Some(days) = self.backup_days {
            writeln!(out, "  Backups: point-in-time recovery can restore the table for {days} days.")?;
            writeln!(out, "  Logs: they hold ids, but no payloads, until LogRetentionDays have passed.")?;
        } else {
            writeln!(out, "  Your backups of the database, and the server's log, which holds ids but no payloads.")?;
        }
        Ok(())
    }
}
