//! A dead-letter queue. SQS cannot peek, so reading a message receives it, which hides it until it is released.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use taskhook_rules::time::{MINUTE, SECOND};
use taskhook_services::ports::{Backlog, Queue};

use super::dead_letter::DeadLetter;
use crate::stack::{QueueKind, Stack};

pub struct DeadLetterQueue {
    pub kind: QueueKind,
    backlog: Box<dyn Backlog>,
    /// The queue that a redrive sends to.
    source: Box<dyn Queue>,
    /// SQS's count lags behind deletions, so these two bound it.
    initial_count: OnceLock<usize>,
    deleted_count: AtomicUsize,
}

pub struct ReceivedDeadLetters {
    pub dead_letters: Vec<DeadLetter>,
    /// Whether some messages could not be received. A FIFO queue returns no more of a group while any of its messages
    /// is in flight.
    pub has_unreachable: bool,
}

impl DeadLetterQueue {
    pub fn new(kind: QueueKind, stack: &Stack) -> Result<Self> {
        let (backlog, source) = stack.build_dead_letter_ports(kind)?;
        Ok(Self { kind, backlog, source, initial_count: OnceLock::new(), deleted_count: AtomicUsize::new(0) })
    }

    /// Returns the approximate message count, including in-flight messages.
    pub async fn count_messages(&self) -> Result<u32> {
        self.backlog.count_messages().await.context("cannot count the dead letters")
    }

    /// Receives up to `limit` dead letters that satisfy `predicate`, oldest first, and leaves them hidden. Releases all
    /// others.
    pub async fn receive_matching(
        &self,
        limit: usize,
        predicate: impl Fn(&DeadLetter) -> bool,
    ) -> Result<ReceivedDeadLetters> {
        let count = self.count_messages().await?;
        // Long enough to process the whole queue, but no longer, since an interrupted command cannot release the
        // messages.
        let visibility_timeout = MINUTE + SECOND * (count.min(100_000) / 20);
        let mut matched = HashMap::<_, (usize, DeadLetter)>::new();
        let mut skipped = HashMap::new();
        while matched.len() < limit {
            let batch =
                self.backlog.receive_messages(visibility_timeout).await.context("cannot read the dead letters")?;
            let seen_before = matched.len() + skipped.len();
            // SQS may deliver a message twice, and then only the later receipt handle is valid.
            for dead_letter in batch.into_iter().map(|received| DeadLetter::from_message(self.kind, received)) {
                if matched.contains_key(&dead_letter.id) || (matched.len() < limit && predicate(&dead_letter)) {
                    let index = matched.get(&dead_letter.id).map_or(matched.len(), |(index, _)| *index);
                    matched.insert(dead_letter.id.clone(), (index, dead_letter));
                } else {
                    skipped.insert(dead_letter.id, dead_letter.receipt_handle);
                }
            }
            if matched.len() + skipped.len() == seen_before {
                break;
            }
        }
        self.release_receipt_handles(skipped.values()).await?;
        let is_ordered = self.kind == QueueKind::Ordered;
        let initial_count = *self.initial_count.get_or_init(|| count as usize);
        let expected_count =
            initial_count.saturating_sub(self.deleted_count.load(Ordering::Relaxed)).min(count as usize);
        let has_unreachable = is_ordered && matched.len() < limit && matched.len() + skipped.len() < expected_count;
        let mut dead_letters: Vec<_> = matched.into_values().collect();
        dead_letters.sort_by_key(|(index, dead_letter)| (is_ordered.then_some(*index), dead_letter.queued_at));
        Ok(ReceivedDeadLetters {
            dead_letters: dead_letters.into_iter().map(|(_, dead_letter)| dead_letter).collect(),
            has_unreachable,
        })
    }

    pub async fn release_dead_letters(&self, dead_letters: impl IntoIterator<Item = &DeadLetter>) -> Result<()> {
        self.release_receipt_handles(dead_letters.into_iter().map(|dead_letter| &dead_letter.receipt_handle)).await
    }

    /// Sends before it deletes: an interruption can repeat a message, but never lose one.
    pub async fn redrive_message(&self, dead_letter: &DeadLetter) -> Result<()> {
        let rejected = self
            .source
            .send_batch(vec![dead_letter.to_redrive_message()])
            .await
            .context("cannot redrive the message")?;
        ensure!(rejected.is_empty(), "the source queue rejected the message");
        self.delete_message(dead_letter).await
    }

    pub async fn delete_message(&self, dead_letter: &DeadLetter) -> Result<()> {
        self.backlog.delete_message(&dead_letter.receipt_handle).await.context("cannot delete the dead letter")?;
        self.deleted_count.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    async fn release_receipt_handles(&self, receipts: impl Iterator<Item = &String>) -> Result<()> {
        let receipts: Vec<_> = receipts.map(String::as_str).collect();
        self.backlog.release_messages(&receipts).await.context("cannot release the dead letters")
    }
}
