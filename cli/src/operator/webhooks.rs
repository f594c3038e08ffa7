//! `taskhook webhooks`: lists the stack's webhooks and their health.

use std::io::Write;

use anyhow::Result;
use clap::{Args, ValueEnum};
use futures_util::{TryStreamExt, stream};
use serde::Serialize;
use taskhook_rules::delivery::health::HealthState;
use taskhook_rules::ids::{ProjectId, TenantId, WebhookId};
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::webhook::Webhook;
use taskhook_services::admin::{OPERATOR_CONCURRENCY, Selection, Selector};
use taskhook_services::operations::health::HealthReader;
use taskhook_services::{Error, Services};

use super::{Session, to_api_name, write_json_line};
use crate::stack::StackOptions;
use crate::terminal;

#[derive(Args)]
pub struct Options {
    /// Only this tenant's webhooks
    #[arg(long, value_name = "UUID")]
    tenant: Option<TenantId>,
    /// Only this project's webhooks
    #[arg(long, value_name = "UUID")]
    project: Option<ProjectId>,
    /// Only webhooks in this health state
    #[arg(long, value_enum, ignore_case = true)]
    state: Option<State>,
    /// Print one JSON object for each webhook
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum State {
    Inactive,
    Failing,
    Degraded,
    Unproven,
    Healthy,
}

/// One listed webhook. Has only the URL's host, since the rest of a URL may be a credential.
#[derive(Serialize)]
struct WebhookSummary {
    tenant_id: TenantId,
    project_id: Option<ProjectId>,
    id: WebhookId,
    /// `None` for a pull webhook.
    host: Option<String>,
    description: String,
    state: HealthState,
    paused_by_operator: bool,
}

pub async fn run_command(options: Options, stack: &StackOptions, out: &mut dyn Write) -> Result<()> {
    let session = Session::open(stack).await?;
    let key = session.load_sealing_key().await?;
    let selector = Selector { tenant: options.tenant, project: options.project, webhook: None };
    let with_tenants = |selection: Selection| {
        let tenants: Vec<_> = selection.webhooks.iter().map(|webhook| selection.get_current_tenant(webhook)).collect();
        stream::iter(tenants.into_iter().zip(selection.webhooks).map(Ok))
    };
    let webhooks = session.stream_selections("Checking health", selector).await?.map_ok(with_tenants).try_flatten();
    let reads = webhooks.map_ok(|(tenant, webhook)| WebhookSummary::load(&session.services, &key, tenant, webhook));
    let mut summaries: Vec<_> = reads.try_buffered(OPERATOR_CONCURRENCY).try_collect().await?;
    session.progress.finish_stage();

    summaries.sort_by_key(|summary| summary.tenant_id);
    summaries.retain(|summary| options.state.is_none_or(|state| summary.state == state.into()));
    if options.json {
        return summaries.iter().try_for_each(|summary| write_json_line(out, summary));
    }
    write_by_project(&summaries, out)
}

fn write_by_project(summaries: &[WebhookSummary], out: &mut dyn Write) -> Result<()> {
    let owner = |summary: &WebhookSummary| (summary.tenant_id, summary.project_id);
    for project in summaries.chunk_by(|previous, next| owner(previous) == owner(next)) {
        match owner(&project[0]) {
            (tenant, Some(project)) => writeln!(out, "tenant {tenant}  project {project}")?,
            (tenant, None) => writeln!(out, "tenant {tenant}")?,
        }
        for summary in project {
            writeln!(out, "  {}", summary.to_text().trim_end())?;
        }
    }
    Ok(writeln!(out, "{} found", summaries.len())?)
}

impl WebhookSummary {
    async fn load(services: &Services, key: &SealingKey, tenant: TenantId, webhook: Webhook) -> Result<Self, Error> {
        Ok(Self {
            tenant_id: tenant,
            project_id: webhook.key.project,
            id: webhook.key.id,
            host: decrypt_host(key, &webhook),
            description: webhook.settings.description.clone(),
            state: HealthReader { services, webhook: &webhook }.get_state().await?,
            paused_by_operator: webhook.is_paused_by_operator(),
        })
    }

    fn to_text(&self) -> String {
        let host = self.host.as_deref().unwrap_or("(pull)");
        let pause = if self.paused_by_operator { "  (paused by the operator)" } else { "" };
        terminal::escape_line(&format!(
            "{}  {:8}  {host}{pause}  {}",
            self.id,
            to_api_name(self.state),
            self.description
        ))
    }
}

/// Returns the host of the webhook's URL, or a placeholder if it cannot be decrypted, so that the other webhooks are
/// still listed.
fn decrypt_host(key: &SealingKey, webhook: &Webhook) -> Option<String> {
    match key.open(&webhook.destination, webhook.key.id) {
        Ok(destination) => destination.url.map(|url| url.host().to_owned()),
        Err(_) => Some("(unreadable)".to_owned()),
    }
}

impl From<State> for HealthState {
    fn from(state: State) -> Self {
        match state {
            State::Inactive => Self::Inactive,
            State::Failing => Self::Failing,
            State::Degraded => Self::Degraded,
            State::Unproven => Self::Unproven,
            State::Healthy => Self::Healthy,
        }
    }
}
