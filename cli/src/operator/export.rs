//! `taskhook export`: writes all of a tenant's or a project's API-visible data, page by page.

use std::io::Write;

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args};
use indicatif::ProgressBar;
use serde::Serialize;
use taskhook_rules::delivery::search::Criteria;
use taskhook_rules::ids::{ProjectId, Scope, TenantId};
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::webhook::Webhook;
use taskhook_services::Services;
use taskhook_services::admin::{Selection, Selector};
use taskhook_services::metrics::Metric;
use taskhook_services::operations::search::{HistorySearch, LogSearch, SearchHit};
use taskhook_services::store::AuditQuery;
use taskhook_services::views::delivery::DeliveryView;
use taskhook_services::views::event::EventView;
use taskhook_services::views::webhook::WebhookViewer;

use super::{Session, write_json_line};
use crate::progress;
use crate::stack::StackOptions;

/// A page is also bounded in bytes, so memory does not grow with the history.
const PAGE_SIZE: usize = 250;

#[derive(Args)]
#[group(skip)]
#[command(group = ArgGroup::new("scope").required(true).multiple(true))]
pub struct Options {
    /// All of this tenant's projects, and its own webhooks
    #[arg(long, value_name = "UUID", group = "scope")]
    tenant: Option<TenantId>,
    /// This project
    #[arg(long, value_name = "UUID", group = "scope")]
    project: Option<ProjectId>,
    /// No effect: an export is always JSON Lines
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct ExportLine<T> {
    #[serde(rename = "type")]
    kind: &'static str,
    project_id: Option<ProjectId>,
    data: T,
}

struct Exporter<'a> {
    services: &'a Services,
    key: SealingKey,
    out: &'a mut dyn Write,
    progress: ProgressBar,
    lines_written: usize,
}

pub async fn run_command(options: Options, stack: &StackOptions, out: &mut dyn Write) -> Result<()> {
    let session = Session::open(stack).await?;
    let key = session.load_sealing_key().await?;
    let selections =
        session.select_scopes(Selector { tenant: options.tenant, project: options.project, webhook: None }).await?;
    // Resets the metrics: selecting also reads other tenants' projects, whose unreadable items must not fail this
    // export.
    session.services.metrics.take_values();
    // One progress step for each webhook, and one for each scope's event log and audit trail.
    let steps = selections.iter().map(|selection| selection.webhooks.len() + 1).sum();
    let progress = progress::create_bar("Exporting", steps);
    let mut exporter = Exporter { services: &session.services, key, out, progress, lines_written: 0 };
    for selection in &selections {
        exporter.export_scope(selection).await?;
    }
    ensure!(exporter.lines_written > 0, "found nothing to export: check the id");
    let unreadable_count = session.services.metrics.take_values().remove(&Metric::UnreadableItems).unwrap_or_default();
    ensure!(
        unreadable_count == 0,
        "the export lacks {unreadable_count} items that are damaged, or that a later release wrote"
    );
    Ok(())
}

impl Exporter<'_> {
    async fn export_scope(&mut self, selection: &Selection) -> Result<()> {
        let scope = selection.scope;
        for webhook in &selection.webhooks {
            let viewer = WebhookViewer { services: self.services, key: &self.key };
            let view = viewer.build_view(webhook, selection.get_current_tenant(webhook)).await?;
            self.write_line("webhook", scope.project(), view)?;
            self.export_history(webhook).await?;
            self.progress.inc(1);
        }
        if selection.is_shared {
            let warning =
                format!("Left out the events and the audit trail of {scope}, where another tenant also has webhooks.");
            self.progress.suspend(|| eprintln!("{warning}"));
        } else {
            self.export_event_log(selection).await?;
            self.export_audit_trail(scope).await?;
        }
        self.progress.inc(1);
        Ok(())
    }

    async fn export_history(&mut self, webhook: &Webhook) -> Result<()> {
        let search = HistorySearch { services: self.services, webhooks: &[webhook.key] };
        let mut cursor = None;
        loop {
            let page = search.search_page(&Criteria::default(), cursor, PAGE_SIZE).await?;
            for SearchHit { delivery, payload, .. } in page.deliveries {
                let view = DeliveryView::new(&self.key, webhook.key.id, delivery, &payload)?;
                self.write_line("delivery", webhook.key.project, view)?;
            }
            cursor = page.next;
            if cursor.is_none() {
                return Ok(());
            }
        }
    }

    async fn export_event_log(&mut self, Selection { scope, webhooks, .. }: &Selection) -> Result<()> {
        let search = LogSearch { store: &self.services.store, scope: *scope, webhooks };
        let mut cursor = None;
        loop {
            let page = search.search_page(&Criteria::default(), cursor, PAGE_SIZE).await?;
            for event in page.events {
                self.write_line("event", scope.project(), EventView::new(&event, webhooks)?)?;
            }
            cursor = page.next;
            if cursor.is_none() {
                return Ok(());
            }
        }
    }

    async fn export_audit_trail(&mut self, scope: Scope) -> Result<()> {
        let mut query = AuditQuery { scope, webhook: None, from: None, limit: PAGE_SIZE };
        loop {
            let page = self.services.store.audit.list_entries(query, &self.key).await?;
            for entry in page.entries {
                self.write_line("audit_entry", scope.project(), entry)?;
            }
            query.from = page.next;
            if query.from.is_none() {
                return Ok(());
            }
        }
    }

    fn write_line(&mut self, kind: &'static str, project_id: Option<ProjectId>, data: impl Serialize) -> Result<()> {
        write_json_line(self.out, &ExportLine { kind, project_id, data })?;
        self.lines_written += 1;
        self.progress.set_message(format!("({} lines)", self.lines_written));
        Ok(())
    }
}
