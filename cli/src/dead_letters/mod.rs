//! `taskhook dead-letters`: lists, redrives or discards messages that could not be processed.

mod dead_letter;
mod erasure;
mod queue;
mod removal;

use std::io::Write;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use taskhook_rules::delivery::search::Fragment;
use taskhook_rules::ids::ProjectId;

use self::dead_letter::DeadLetter;
pub use self::erasure::erase_dead_letters;
pub use self::queue::DeadLetterQueue;
use self::queue::ReceivedDeadLetters;
use crate::stack::{QueueKind, StackOptions};

const UNREACHABLE_MESSAGE: &str = "SQS hides part of the ordered queue's dead letters, since it shows at most ten of a \
    project at a time: redrive or discard those that `taskhook dead-letters --queue ordered` lists, and run this again";

#[derive(Args)]
pub struct Options {
    #[arg(value_enum, default_value = "list")]
    action: Action,
    /// Only this dead-letter queue [default: all of them]
    #[arg(long, value_enum)]
    queue: Option<QueueKind>,
    /// Only the message with this id, as listed; can be repeated
    #[arg(long = "id", value_name = "ID")]
    ids: Vec<String>,
    /// Only messages with this text in one of their values or their reason, in any letter case and width
    #[arg(long, value_name = "TEXT", value_parser = parse_fragment)]
    containing: Option<Fragment>,
    /// Only this project's messages. A discard retains the messages that would erase its data
    #[arg(long, value_name = "UUID")]
    project: Option<ProjectId>,
    /// Redrive or discard every message; required without --id, --containing or --project
    #[arg(long, conflicts_with_all = ["ids", "containing", "project"])]
    all: bool,
    /// Stop at this many messages from each queue
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    limit: u32,
    /// List one JSON object per line, with the whole body
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Action {
    /// Show the messages with their reasons, and leave them in the queue
    List,
    /// Return the messages to their source queue to be processed again
    Redrive,
    /// Delete the messages permanently
    Discard,
}

pub async fn run_command(options: Options, stack: &StackOptions, out: &mut dyn Write) -> Result<()> {
    let has_filter = !options.ids.is_empty() || options.containing.is_some() || options.project.is_some();
    ensure!(
        options.action == Action::List || options.all || has_filter,
        "select messages with --id ID, --containing TEXT, --project ID or --all"
    );
    let stack = stack.open_stack().await?;
    let mut missing_ids = options.ids.clone();
    let mut is_incomplete = false;
    let kinds = options.queue.map_or_else(|| stack.list_queue_kinds(), |chosen| vec![chosen]);
    for kind in kinds {
        let queue = DeadLetterQueue::new(kind, &stack)?;
        let ReceivedDeadLetters { dead_letters, has_unreachable } = match options.action {
            Action::List => list_dead_letters(&queue, &options, out).await?,
            Action::Redrive | Action::Discard => removal::remove_dead_letters(&queue, &options, out).await?,
        };
        missing_ids.retain(|id| dead_letters.iter().all(|dead_letter| dead_letter.id != *id));
        if dead_letters.len() == options.limit as usize {
            eprintln!("{kind}: stopped at --limit {}; there may be more", options.limit);
        } else if has_unreachable {
            is_incomplete = true;
        }
    }
    let has_found_all_ids = !options.ids.is_empty() && missing_ids.is_empty();
    ensure!(!is_incomplete || has_found_all_ids, UNREACHABLE_MESSAGE);
    ensure!(missing_ids.is_empty(), "found no dead letter with the id {}", missing_ids.join(" or "));
    Ok(())
}

fn parse_fragment(text: &str) -> Result<Fragment, &'static str> {
    Fragment::from_nonblank(text).ok_or("it must not be blank")
}

impl Options {
    fn matches_dead_letter(&self, dead_letter: &DeadLetter) -> bool {
        let contains =
            |text: &Fragment| dead_letter.as_dead_letter().contains(text) || text.is_in_message(&dead_letter.reason);
        let has_id = self.ids.is_empty() || self.ids.contains(&dead_letter.id);
        let has_text = self.containing.as_ref().is_none_or(contains);
        let has_project = self.project.is_none_or(|project| dead_letter.as_dead_letter().belongs_to(project.into()));
        has_id && has_text && has_project
    }
}

async fn list_dead_letters(
    queue: &DeadLetterQueue,
    options: &Options,
    out: &mut dyn Write,
) -> Result<ReceivedDeadLetters> {
    let received =
        queue.receive_matching(options.limit as usize, |dead_letter| options.matches_dead_letter(dead_letter)).await?;
    queue.release_dead_letters(&received.dead_letters).await?;
    if !options.json {
        writeln!(out, "{}: {} found", queue.kind, received.dead_letters.len())?;
    }
    for dead_letter in &received.dead_letters {
        writeln!(out, "{}", if options.json { dead_letter.to_json() } else { dead_letter.to_text() })?;
    }
    Ok(received)
}
