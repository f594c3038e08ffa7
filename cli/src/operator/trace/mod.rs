//! `taskhook trace`: shows an event's history, using the same search as the settings page.

mod search;
mod timeline;

use std::io::Write;

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args, value_parser};
use taskhook_rules::delivery::search::{Criteria, MAX_TEXT_CHARS, SearchText};
use taskhook_rules::ids::{ProjectId, TenantId};
use taskhook_rules::time::Time;
use taskhook_services::admin::Selector;
use taskhook_services::operations::search::SearchHit;
use taskhook_services::views::delivery::DeliveryView;
use taskhook_services::views::event::EventView;

use self::search::Search;
use super::{Session, parse_time, write_json_line};
use crate::stack::StackOptions;

#[derive(Args)]
#[group(skip)]
#[command(group = ArgGroup::new("scope").required(true).multiple(true))]
pub struct Options {
    /// A delivery's id, an event's id, a task's number such as #42, or words in the payload, such as a task's id
    #[arg(value_parser = parse_search_text)]
    text: SearchText,
    /// Search all of this tenant's projects, and its own webhooks
    #[arg(long, value_name = "UUID", group = "scope")]
    tenant: Option<TenantId>,
    /// Search this project
    #[arg(long, value_name = "UUID", group = "scope")]
    project: Option<ProjectId>,
    /// Only events queued, and deliveries created, at or after this RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Time>,
    /// Only events and deliveries from before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Time>,
    /// Show at most this many of the newest events, and as many deliveries
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = value_parser!(u16).range(1..=2000))]
    limit: u16,
    /// Print one JSON object for each delivery, oldest first, in the API's format
    #[arg(long)]
    json: bool,
    /// With --json, print the log's events instead of the deliveries
    #[arg(long, requires = "json")]
    events: bool,
}

pub async fn run_command(options: Options, stack: &StackOptions, out: &mut dyn Write) -> Result<()> {
    let session = Session::open(stack).await?;
    let selector = Selector { tenant: options.tenant, project: options.project, webhook: None };
    let selections = session.select_scopes(selector).await?;
    let search = Search {
        services: &session.services,
        selections: &selections,
        criteria: Criteria {
            text: Some(options.text),
            since: options.since,
            until: options.until,
            ..Criteria::default()
        },
        limit: options.limit.into(),
    };
    let events = if options.json && !options.events { Vec::new() } else { search.find_events().await? };
    let has_webhooks = selections.iter().any(|selection| !selection.webhooks.is_empty());
    ensure!(has_webhooks || !events.is_empty(), "found no webhook there: check the id");

    if !options.json {
        return timeline::write_timeline(&events, &search.find_deliveries().await?, out);
    }
    if options.events {
        for found in &events {
            let mut view = EventView::new(&found.event, found.webhooks)?;
            view.set_deliveries(&found.deliveries);
            write_json_line(out, &view)?;
        }
        return Ok(());
    }
    let key = session.load_sealing_key().await?;
    for SearchHit { webhook, delivery, payload } in search.find_deliveries().await? {
        write_json_line(out, &DeliveryView::new(&key, webhook, delivery, &payload)?)?;
    }
    Ok(())
}

fn parse_search_text(text: &str) -> Result<SearchText, String> {
    let search = SearchText::new(text).filter(|_| !text.trim().is_empty());
    search.ok_or_else(|| format!("it must be 1 to {MAX_TEXT_CHARS} characters"))
}
