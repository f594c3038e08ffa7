//! Deletes the dead letters that `redact` or `erase` applies to.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use futures_util::{TryStreamExt, stream};
use taskhook_services::admin::{Mode, OPERATOR_CONCURRENCY};
use taskhook_services::ports::{DeadLetter, DeadLetterFilter, DeadLetterStore};

use super::UNREACHABLE_MESSAGE;
use super::queue::DeadLetterQueue;
use crate::stack::{QueueKind, ServerStack, Stack};

/// Bounds the memory that the matching messages of one queue take.
const DELETE_BATCH_SIZE: usize = 1000;

#[derive(Default)]
pub struct DeadLetterErasure {
    /// How many were deleted, or would be.
    pub count: usize,
    has_unreachable: bool,
}

impl DeadLetterErasure {
    pub fn ensure_complete(&self) -> Result<()> {
        ensure!(!self.has_unreachable, UNREACHABLE_MESSAGE);
        Ok(())
    }
}

/// Keeps a dead letter that would itself erase data, even if `filter` accepts it.
pub async fn erase_dead_letters(stack: &Stack, mode: Mode, filter: &DeadLetterFilter<'_>) -> Result<DeadLetterErasure> {
    let filter = |letter: DeadLetter| filter(letter) && !letter.is_erasure();
    if let Some(server) = stack.downcast_ref::<ServerStack>() {
        // This also reaches those that another command is reading.
        let count = AtomicUsize::new(0);
        let count_and_select = |letter: DeadLetter| {
            let is_match = filter(letter);
            count.fetch_add(is_match.into(), Ordering::Relaxed);
            is_match && mode == Mode::Commit
        };
        server.database.delete_dead_letters(None, &count_and_select).await?;
        return Ok(DeadLetterErasure { count: count.into_inner(), has_unreachable: false });
    }
    let queues = stack.list_queue_kinds().into_iter().map(|kind| DeadLetterQueue::new(kind, stack));
    let queues = queues.collect::<Result<Vec<_>>>()?;
    let results = try_join_all(queues.iter().map(|queue| erase_from_queue(queue, mode, &filter))).await?;
    Ok(DeadLetterErasure {
        count: results.iter().map(|result| result.count).sum(),
        has_unreachable: results.iter().any(|result| result.has_unreachable),
    })
}

async fn erase_from_queue(
    queue: &DeadLetterQueue,
    mode: Mode,
    filter: &DeadLetterFilter<'_>,
) -> Result<DeadLetterErasure> {
    let limit = if mode == Mode::Commit { DELETE_BATCH_SIZE } else { usize::MAX };
    let mut count = 0;
    loop {
        let batch = queue.receive_matching(limit, |letter| filter(letter.as_dead_letter())).await?;
        count += batch.dead_letters.len();
        match mode {
            Mode::DryRun => queue.release_dead_letters(&batch.dead_letters).await?,
            Mode::Commit => {
                let letters = stream::iter(batch.dead_letters.iter().map(Ok));
                letters.try_for_each_concurrent(OPERATOR_CONCURRENCY, |letter| queue.delete_message(letter)).await?;
            }
        }
        // A FIFO queue shows a group's next messages once the earlier ones are deleted.
        let may_have_more =
            batch.dead_letters.len() == limit || (queue.kind == QueueKind::Ordered && !batch.dead_letters.is_empty());
        if mode == Mode::DryRun || !may_have_more {
            return Ok(DeadLetterErasure { count, has_unreachable: batch.has_unreachable });
        }
    }
}
