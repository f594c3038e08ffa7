//! One SQS queue, with its dead-letter queue and the mapping that feeds it to a function.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use taskhook_rules::time::{SECOND, Time};
use taskhook_services::batch::ReceivedMessage;
use taskhook_services::ports::Message;

use super::fairness::{Fairness, Group};
use super::{FaultInjector, InjectedBug, QueueName};

/// A message's visibility time and sequence number. Messages are delivered in this order.
type QueuePosition = (Time, u64);

pub struct SqsQueue {
    name: QueueName,
    /// The extra delay before each new message becomes visible.
    pub lag: Duration,
    /// No message is delivered before this time.
    pub stalled_until: Time,
    messages: BTreeMap<u64, QueuedMessage>,
    hidden: BTreeSet<QueuePosition>,
    visible: BTreeMap<Group, BTreeSet<QueuePosition>>,
    dead_letters: Vec<QueuedMessage>,
    fairness: Fairness,
    running_batches: usize,
    sent_count: u64,
}

#[derive(Clone, Debug)]
pub struct QueuedMessage {
    pub record: ReceivedMessage,
    pub group: Group,
    pub visible_at: Time,
    number: u64,
    receive_count: u32,
}

impl SqsQueue {
    pub(super) fn new(name: QueueName) -> Self {
        Self {
            name,
            lag: Duration::ZERO,
            stalled_until: Time::default(),
            messages: BTreeMap::new(),
            hidden: BTreeSet::new(),
            visible: BTreeMap::new(),
            dead_letters: Vec::new(),
            fairness: Fairness::default(),
            running_batches: 0,
            sent_count: 0,
        }
    }

    /// Returns every message that has not been deleted or dead-lettered, including messages in flight.
    pub fn iter_messages(&self) -> impl Iterator<Item = &QueuedMessage> {
        self.messages.values()
    }

    pub fn dead_letters(&self) -> &[QueuedMessage] {
        &self.dead_letters
    }

    pub fn is_idle(&self) -> bool {
        self.messages.is_empty() && self.running_batches == 0
    }

    pub(super) fn add_message(&mut self, message: Message, queued_at: Time, visible_at: Time) {
        self.sent_count += 1;
        let number = self.sent_count;
        let visible_at = visible_at + self.lag;
        let message_id = format!("m{number:09}");
        let fifo_group = message.group.clone().filter(|_| self.is_fifo());
        let record =
            ReceivedMessage { message_id, body: message.body, queued_at, attributes: message.attributes, fifo_group };
        self.messages
            .insert(number, QueuedMessage { record, group: message.group, visible_at, number, receive_count: 0 });
        self.hidden.insert((visible_at, number));
    }

    /// Returns the earliest time of the next batch, unless a new message arrives or a running batch ends first.
    pub(super) fn get_next_batch_time(&self) -> Option<Time> {
        if !self.has_free_slot() {
            return None;
        }
        // After a poll, the visible messages of a FIFO queue are locked until an earlier message is deleted or becomes
        // visible again.
        if !self.visible.is_empty() && !self.is_fifo() {
            return Some(self.stalled_until);
        }
        self.hidden.first().map(|(visible_at, _)| self.stalled_until.max(*visible_at))
    }

    /// Returns the next batch and occupies a concurrency slot, which `release_batch` frees.
    pub(super) fn receive_batch(&mut self, now: Time, faults: &mut FaultInjector) -> Option<Vec<QueuedMessage>> {
        if now < self.stalled_until || !self.has_free_slot() {
            return None;
        }
        self.make_due_messages_visible(now);
        if self.visible.is_empty() {
            return None;
        }
        let size = faults.rng.usize(faults.batch_sizes.clone()).min(self.name.get_limits().batch_size);
        let locked = self.find_locked_groups(now, faults);
        let mut batch: Vec<_> = std::iter::from_fn(|| self.receive_message(now, &locked, faults)).take(size).collect();
        if batch.is_empty() {
            return None;
        }
        if faults.message_fault_probability > 0.0 && !self.is_fifo() {
            faults.rng.shuffle(&mut batch);
        }
        self.running_batches += 1;
        Some(batch)
    }

    pub(super) fn release_batch(&mut self, batch: &[QueuedMessage], now: Time) {
        self.running_batches -= 1;
        batch.iter().for_each(|message| self.fairness.record_release(&message.group, now));
    }

    /// Removes and returns the message, or returns `None` if a duplicate has already removed it.
    pub fn remove_message(&mut self, received: &QueuedMessage) -> Option<QueuedMessage> {
        let message = self.messages.remove(&received.number)?;
        let position = (message.visible_at, message.number);
        self.hidden.remove(&position);
        if let Some(group_positions) = self.visible.get_mut(&message.group) {
            group_positions.remove(&position);
        }
        self.visible.retain(|_, group_positions| !group_positions.is_empty());
        Some(message)
    }

    /// Re-enqueues `message` as a redrive does, with a new id and the enqueue time `at`.
    pub(super) fn redrive_message(&mut self, message: QueuedMessage, at: Time) {
        let ReceivedMessage { body, attributes, .. } = message.record;
        self.add_message(Message { body, attributes, group: message.group, ..Message::default() }, at, at);
    }

    pub(super) fn take_dead_letters(&mut self) -> Vec<QueuedMessage> {
        std::mem::take(&mut self.dead_letters)
    }

    fn has_free_slot(&self) -> bool {
        self.running_batches < self.name.get_limits().concurrency
    }

    fn make_due_messages_visible(&mut self, now: Time) {
        while let Some(&position) = self.hidden.first()
            && position.0 <= now
        {
            self.hidden.remove(&position);
            self.visible.entry(self.messages[&position.1].group.clone()).or_default().insert(position);
        }
    }

    /// Returns the next message and hides it for the visibility timeout. An injected duplicate becomes visible again
    /// almost immediately, for a second worker.
    fn receive_message(
        &mut self,
        now: Time,
        locked: &BTreeSet<Group>,
        faults: &mut FaultInjector,
    ) -> Option<QueuedMessage> {
        let limits = self.name.get_limits();
        loop {
            let is_fifo = self.is_fifo();
            let number = if is_fifo { self.pop_fifo_message(locked)? } else { self.pop_fair_queue_message(now)? };
            let message = self.messages.get_mut(&number).expect("a visible message exists");
            if message.receive_count == limits.max_receives {
                self.dead_letters.extend(self.messages.remove(&number));
                continue;
            }
            let is_duplicated = !is_fifo && faults.should_duplicate_message();
            message.receive_count += 1;
            message.visible_at =
                now + if is_duplicated { faults.sample_duration(SECOND / 4) } else { limits.visibility_timeout() };
            self.hidden.insert((message.visible_at, number));
            self.fairness.record_receive(&message.group, now);
            return Some(message.clone());
        }
    }

    fn is_fifo(&self) -> bool {
        self.name == QueueName::OrderedEvents
    }

    /// Returns the FIFO groups that cannot be delivered, because their oldest message is in flight or was released and
    /// is still hidden.
    fn find_locked_groups(&self, now: Time, faults: &FaultInjector) -> BTreeSet<Group> {
        let keeps_order = self.is_fifo() && faults.injected_bug != Some(InjectedBug::FifoOrderIsIgnored);
        let hidden = self.hidden.iter().take_while(|_| keeps_order).filter(|(visible_at, _)| *visible_at > now);
        hidden.map(|(_, number)| self.messages[number].group.clone()).collect()
    }

    fn pop_fifo_message(&mut self, locked: &BTreeSet<Group>) -> Option<u64> {
        let unlocked_groups = self.visible.iter().filter(|(group, _)| !locked.contains(*group));
        let position =
            *unlocked_groups.flat_map(|(_, group_positions)| group_positions).min_by_key(|(_, number)| *number)?;
        self.visible.retain(|_, group_positions| {
            group_positions.remove(&position);
            !group_positions.is_empty()
        });
        Some(position.1)
    }

    fn pop_fair_queue_message(&mut self, now: Time) -> Option<u64> {
        self.fairness.advance_to(now);
        let rank = |group: &Group| self.fairness.rank_group(group);
        let (_, group_positions) = self
            .visible
            .iter_mut()
            .min_by_key(|(group, group_positions)| (rank(group), group_positions.first().copied()))?;
        let (_, number) = group_positions.pop_first()?;
        self.visible.retain(|_, group_positions| !group_positions.is_empty());
        Some(number)
    }
}
