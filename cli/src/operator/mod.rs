//! The commands that administer tenants' webhooks. They access the table directly, so they need no token, however the
//! stack verifies tokens.

pub mod cancel;
pub mod erase;
pub mod export;
pub mod import;
pub mod pause;
pub mod redact;
pub mod rekey;
pub mod trace;
pub mod webhooks;

use std::io::Write;
use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args};
use serde::Serialize;
use taskhook_rules::delivery::search::Fragment;
use taskhook_rules::ids::{ProjectId, TenantId, WebhookId};
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;
use taskhook_services::admin::{Mode, Operator, Selection, Selector};

use crate::progress::StageProgress;
use crate::stack::{Stack, StackOptions};

const NO_WEBHOOK_MESSAGE: &str = "found no webhook there: check the id";

/// The stack, operator and progress display that the operator commands share.
struct Session {
    stack: Stack,
    operator: Operator,
    progress: Arc<StageProgress>,
}

#[derive(Args)]
#[group(skip)]
#[command(group = ArgGroup::new("scope").required(true).multiple(true))]
struct SelectorOptions {
    /// Every webhook of the stack
    #[arg(long, group = "scope", conflicts_with_all = ["tenant", "project", "webhook"])]
    all: bool,
    /// All of this tenant's webhooks
    #[arg(long, value_name = "UUID", group = "scope")]
    tenant: Option<TenantId>,
    /// All of this project's webhooks
    #[arg(long, value_name = "UUID", group = "scope")]
    project: Option<ProjectId>,
    /// This webhook. Adding --project makes the lookup faster
    #[arg(long, value_name = "UUID", group = "scope")]
    webhook: Option<WebhookId>,
}

impl Session {
    async fn open(stack_options: &StackOptions) -> Result<Self> {
        let stack = stack_options.open_stack().await?;
        let progress = Arc::new(StageProgress::new());
        let (services, directory) = stack.build_services().await?;
        Ok(Self { stack, operator: Operator::new(services, directory, progress.clone()), progress })
    }

    /// Loads the sealing key. Fails unless it is the table's key, so that nothing is sealed with the wrong one.
    async fn load_sealing_key(&self) -> Result<SealingKey> {
        let key = self.services.load_key().await?;
        self.services.store.keys.check_key(&key).await?;
        Ok(key)
    }

    async fn select_scopes(&self, selector: Selector) -> Result<Vec<Selection>> {
        let selections = self.operator.list_selections(selector).await;
        self.progress.finish_stage();
        Ok(selections?)
    }

    /// Returns the webhooks that match `selector`. Fails if there are none, since that usually means a mistyped id.
    async fn select_webhooks(&self, selector: Selector) -> Result<Vec<Webhook>> {
        let selections = self.select_scopes(selector).await?;
        let webhooks: Vec<_> = selections.into_iter().flat_map(|selection| selection.webhooks).collect();
        ensure!(!webhooks.is_empty(), NO_WEBHOOK_MESSAGE);
        Ok(webhooks)
    }
}

impl Deref for Session {
    type Target = Operator;

    fn deref(&self) -> &Operator {
        &self.operator
    }
}

impl SelectorOptions {
    fn to_selector(&self) -> Selector {
        Selector { tenant: self.tenant, project: self.project, webhook: self.webhook }
    }
}

fn select_mode(is_confirmed: bool) -> Mode {
    if is_confirmed { Mode::Commit } else { Mode::DryRun }
}

fn parse_time(text: &str) -> Result<Time, &'static str> {
    Time::parse(text.trim()).ok_or("it must be an RFC 3339 time with its offset, such as 2026-05-27T09:00:00+09:00")
}

fn parse_fragment(text: &str) -> Result<Fragment, &'static str> {
    Fragment::new(text).ok_or("it must be at least 3 characters")
}

fn write_json_line(out: &mut dyn Write, value: &impl Serialize) -> Result<()> {
    // A payload is written verbatim, possibly over several lines. JSON allows a raw line break only between tokens, so
    // removing one changes no value.
    let line = serde_json::to_string(value)?.replace(['\n', '\r'], "");
    Ok(writeln!(out, "{line}")?)
}

/// Returns the API's string for the enum `value`, such as a state, a status or a reason.
fn to_api_name(value: impl Serialize) -> String {
    let json = serde_json::to_value(value).expect("an enumeration serialises");
    json.as_str().unwrap_or_default().to_owned()
}
