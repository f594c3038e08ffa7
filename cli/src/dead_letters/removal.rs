//! Removes dead letters by redriving or discarding them.

use std::collections::HashSet;
use std::io::Write;

use anyhow::{Error, Result, bail};
use futures_util::{StreamExt, stream};

use super::dead_letter::DeadLetter;
use super::queue::{DeadLetterQueue, ReceivedDeadLetters};
use super::{Action, Options};
use crate::progress;
use crate::stack::QueueKind;

const REMOVAL_CONCURRENCY: usize = 16;
/// This many messages can be sent sequentially before their visibility timeout expires.
const MAX_ORDERED_BATCH_SIZE: usize = 100;

struct Remover<'a> {
    queue: &'a DeadLetterQueue,
    options: &'a Options,
    /// The fingerprints of the dead letters in earlier batches.
    seen_fingerprints: HashSet<u64>,
    removed_count: usize,
    retained_count: usize,
    failures: Vec<(String, Error)>,
}

/// Redrives or discards the dead letters that match `options`, and returns all matches. Any that cannot be removed stay
/// in the queue.
///
/// A standard queue is received as one batch before anything is sent, so a message that is dead-lettered again
/// immediately is not redriven twice. A FIFO queue exposes a group's next messages only after the earlier ones are
/// deleted, so it needs several batches, and a message that is dead-lettered again is recognised by its fingerprint.
pub async fn remove_dead_letters(
    queue: &DeadLetterQueue,
    options: &Options,
    out: &mut dyn Write,
) -> Result<ReceivedDeadLetters> {
    let mut remover = Remover {
        queue,
        options,
        seen_fingerprints: HashSet::new(),
        removed_count: 0,
        retained_count: 0,
        failures: Vec::new(),
    };
    let is_ordered = queue.kind == QueueKind::Ordered;
    let mut dead_letters = Vec::new();
    let has_unreachable = loop {
        let remaining_count = options.limit as usize - dead_letters.len();
        let batch_size = if is_ordered { remaining_count.min(MAX_ORDERED_BATCH_SIZE) } else { remaining_count };
        let batch = queue
            .receive_matching(batch_size, |dead_letter| {
                options.matches_dead_letter(dead_letter)
                    && !remover.seen_fingerprints.contains(&dead_letter.compute_fingerprint())
            })
            .await?;
        remover.process_batch(&batch.dead_letters).await?;
        let is_last = !is_ordered || batch.dead_letters.is_empty() || !remover.failures.is_empty();
        dead_letters.extend(batch.dead_letters);
        if is_last {
            break batch.has_unreachable;
        }
    };
    remover.write_summary(out)?;
    Ok(ReceivedDeadLetters { dead_letters, has_unreachable })
}

impl Remover<'_> {
    async fn process_batch(&mut self, dead_letters: &[DeadLetter]) -> Result<()> {
        let Self { queue, options, .. } = *self;
        self.seen_fingerprints.extend(dead_letters.iter().map(DeadLetter::compute_fingerprint));
        // Discarding a project's dead letters is meant to delete its data, so messages that would erase that data are
        // retained.
        let retains_erasures = options.action == Action::Discard && options.project.is_some();
        let (mut kept, to_remove): (Vec<_>, Vec<_>) =
            dead_letters.iter().partition(|dead_letter| retains_erasures && dead_letter.as_dead_letter().is_erasure());
        self.retained_count += kept.len();

        let remove = async |dead_letter: &DeadLetter| match options.action {
            Action::Redrive => queue.redrive_message(dead_letter).await,
            _ => queue.delete_message(dead_letter).await,
        };
        let is_ordered = queue.kind == QueueKind::Ordered;
        let progress = progress::create_bar(&queue.kind.to_string(), to_remove.len());
        let calls = stream::iter(to_remove.iter().enumerate())
            .map(async |(index, dead_letter)| (index, remove(dead_letter).await));
        let mut results = calls.buffer_unordered(if is_ordered { 1 } else { REMOVAL_CONCURRENCY });
        while let Some((index, result)) = results.next().await {
            progress.inc(1);
            match result {
                Ok(()) => self.removed_count += 1,
                Err(error) => {
                    self.failures.push((to_remove[index].id.clone(), error));
                    // In a FIFO queue, no later message may be redriven before the failed one.
                    if is_ordered {
                        kept.extend(&to_remove[index..]);
                        break;
                    }
                    kept.push(to_remove[index]);
                }
            }
        }
        queue.release_dead_letters(kept).await
    }

    fn write_summary(&self, out: &mut dyn Write) -> Result<()> {
        let kind = self.queue.kind;
        if self.retained_count > 0 {
            writeln!(out, "{kind}: {} kept that would erase the project's data; redrive them", self.retained_count)?;
        }
        let outcome = if self.options.action == Action::Redrive { "redriven" } else { "discarded" };
        writeln!(out, "{kind}: {} {outcome}", self.removed_count)?;
        match self.failures.first() {
            Some((id, error)) => bail!("{} could not be {outcome}, such as {id}: {error:#}", self.failures.len()),
            None => Ok(()),
        }
    }
}
