//! `taskhook cancel`: cancels the deliveries of events that were published by mistake.

use std::io::Write;
use std::pin::pin;

use anyhow::{Result, ensure};
use clap::Args;
use futures_util::TryStreamExt;
use serde_json::json;
use taskhook_rules::delivery::search::Fragment;
use taskhook_rules::event::EventName;
use taskhook_rules::time::Time;
use taskhook_services::admin::{Cancellation, CancellationFilter};

use super::{SelectorOptions, Session, parse_fragment, parse_time, select_mode, write_json_line};
use crate::stack::StackOptions;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    reach: SelectorOptions,
    /// Only events queued at or after this RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Time>,
    /// Only events queued before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Time>,
    /// Only events of this type
    #[arg(long, value_name = "NAME", value_parser = parse_event_name)]
    event: Option<EventName>,
    /// Only events with this text in one of their values
    #[arg(long, value_name = "TEXT", value_parser = parse_fragment)]
    containing: Option<Fragment>,
    /// Cancel the deliveries. Without this, only count them
    #[arg(long)]
    yes: bool,
    /// Print one JSON object for each webhook with matching deliveries
    #[arg(long)]
    json: bool,
}

pub async fn run_command(options: Options, stack: &StackOptions, out: &mut dyn Write) -> Result<()> {
    let Options { reach, since, until, event, containing, yes, json } = options;
    ensure!(since.zip(until).is_none_or(|(since, until)| since < until), "--until must be later than --since");
    let session = Session::open(stack).await?;
    if let Some(name) = &event {
        ensure!(
            name.is_ping() || session.services.store.event_types.get(name).await?.is_some(),
            "there is no event type {name}"
        );
    }
    if !reach.all {
        session.select_webhooks(reach.to_selector()).await?;
    }
    // Counted first, so that an event queued earlier is either in this count or in the log when the log is read.
    let unread_count = session.stack.count_unread_events().await?;
    let (key, filter) = (session.load_sealing_key().await?, CancellationFilter { since, until, event, containing });
    let cancellation = Cancellation { operator: &session, key: &key, filter: &filter, mode: select_mode(yes) };
    let mut scopes = pin!(cancellation.cancel_deliveries(reach.to_selector()).await?);
    let mut total = 0;
    while let Some(counts) = scopes.try_next().await? {
        for (webhook, count) in counts {
            total += count;
            let report = json!({"project_id": webhook.project, "webhook_id": webhook.id, "deliveries": count, "is_cancelled": yes});
            session.progress.suspend_bar(|| {
                if json { write_json_line(out, &report) } else { Ok(writeln!(out, "{}  {count}", webhook.id)?) }
            })?;
        }
    }
    session.progress.finish_stage();

    let backlog = format!(
        "About {unread_count} events are still on the events queue, out of reach. Run this again once it is empty."
    );
    match (json, yes) {
        (true, _) => {}
        (false, true) => writeln!(out, "Cancelled {total} deliveries.")?,
        (false, false) => writeln!(out, "Would cancel {total} deliveries. Nothing was changed. Add --yes to do it.")?,
    }
    match unread_count {
        0 => {}
        _ if json => eprintln!("{backlog}"),
        _ => writeln!(out, "{backlog}")?,
    }
    Ok(())
}

fn parse_event_name(text: &str) -> Result<EventName, &'static str> {
    EventName::parse(text.trim()).ok_or("it must be an event's name, such as task.deleted")
}
