//! `taskhook pause` and `taskhook resume`: suspend requests temporarily without losing events.

use std::io::Write;
use std::pin::pin;

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use futures_util::TryStreamExt;
use serde::Serialize;
use taskhook_rules::ids::{ProjectId, WebhookId, WebhookKey};
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;
use taskhook_services::operations::change::OperatorActivation;

use super::{NO_WEBHOOK_MESSAGE, SelectorOptions, Session, parse_time, write_json_line};
use crate::stack::StackOptions;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    reach: SelectorOptions,
    /// Print one JSON object for each webhook
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct ResumeOptions {
    #[command(flatten)]
    options: Options,
    /// Also resume webhooks that were deactivated for failures at or after this RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    deactivated_since: Option<Time>,
}

enum Outcome {
    Changed(&'static str),
    Unchanged(String),
}

#[derive(Serialize)]
struct Report {
    project_id: Option<ProjectId>,
    webhook_id: WebhookId,
    is_changed: bool,
    error: Option<String>,
    #[serde(skip)]
    text: String,
}

pub async fn pause_webhooks(options: Options, stack: &StackOptions, out: &mut dyn Write) -> Result<()> {
    let session = Session::open(stack).await?;
    let activation = OperatorActivation { services: &session.services, key: &session.load_sealing_key().await? };
    let pause = async |webhook: &Webhook| {
        let is_paused = webhook.is_active() && activation.pause_webhook(webhook.key).await?;
        Ok(if is_paused { Outcome::Changed("paused") } else { Outcome::Unchanged("it was already inactive".into()) })
    };
    if change_activations(&session, &options, pause, out).await? > 0 && !options.json {
        let days = session.services.config.get_holding_days();
        writeln!(out, "New events are held. To lose none, run `taskhook resume` within {days} days.")?;
    }
    Ok(())
}

pub async fn resume_webhooks(resume: ResumeOptions, stack: &StackOptions, out: &mut dyn Write) -> Result<()> {
    let ResumeOptions { options, deactivated_since: since } = resume;
    let session = Session::open(stack).await?;
    let activation = OperatorActivation { services: &session.services, key: &session.load_sealing_key().await? };
    let resume = async |webhook: &Webhook| {
        if webhook.is_resumable(since) && activation.resume_webhook(webhook.key, since).await? {
            return Ok(Outcome::Changed("resumed, and recovering what it missed"));
        }
        Ok(Outcome::Unchanged(match webhook.get_failure_deactivation_time() {
            Some(at) => format!("deactivated for failures at {at}, which --deactivated-since can undo"),
            None => "not paused by the operator".into(),
        }))
    };
    change_activations(&session, &options, resume, out).await.map(drop)
}

/// Applies `activation` to each selected webhook, prints each result, and returns the number changed.
async fn change_activations(
    session: &Session,
    options: &Options,
    activation: impl AsyncFn(&Webhook) -> taskhook_services::Result<Outcome>,
    out: &mut dyn Write,
) -> Result<usize> {
    let mut outcomes =
        pin!(session.change_webhooks("Switching webhooks", options.reach.to_selector(), &activation).await?);
    let (mut total_count, mut changed_count, mut failed_count) = (0, 0, 0);
    while let Some((webhook, outcome)) = outcomes.try_next().await? {
        let report = Report::from_outcome(webhook, outcome);
        total_count += 1;
        changed_count += usize::from(report.is_changed);
        failed_count += usize::from(report.error.is_some());
        if options.json {
            session.progress.suspend_bar(|| write_json_line(out, &report))?;
        } else if report.is_changed || report.error.is_some() || !options.reach.all {
            session.progress.suspend_bar(|| writeln!(out, "{}  {}", webhook.id, report.text))?;
        }
    }
    session.progress.finish_stage();
    ensure!(total_count > 0 || options.reach.all, NO_WEBHOOK_MESSAGE);
    if options.reach.all && !options.json {
        writeln!(out, "{changed_count} of {total_count} webhooks were changed.")?;
    }
    ensure!(failed_count == 0, "{failed_count} of the webhooks could not be changed; it is safe to run this again");
    Ok(changed_count)
}

impl Report {
    fn from_outcome(webhook: WebhookKey, outcome: taskhook_services::Result<Outcome>) -> Self {
        let is_changed = matches!(outcome, Ok(Outcome::Changed(_)));
        let outcome =
            outcome.map_err(|error| anyhow!(error)).map_err(|error| format!("{error}: {}", error.root_cause()));
        let text = match &outcome {
            Ok(Outcome::Changed(description)) => (*description).to_owned(),
            Ok(Outcome::Unchanged(reason)) => format!("left alone: {reason}"),
            Err(error) => format!("FAILED: {error}"),
        };
        Self { project_id: webhook.project, webhook_id: webhook.id, is_changed, error: outcome.err(), text }
    }
}
