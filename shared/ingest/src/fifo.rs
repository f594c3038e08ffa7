//! Handles a batch from the FIFO queue: each group's records sequentially, and the groups concurrently.

use std::collections::{BTreeMap, VecDeque};

use futures_util::future::join_all;
use taskhook_rules::event::catalog;
use tokio::time::Instant;

use crate::event::Event;
use crate::fan_out::fan_out_in_order;
use crate::{Action, Ingest, MessageHandle};

impl Ingest {
    /// Returns the unfinished messages.
    pub(crate) async fn handle_in_order(&self, messages: &[MessageHandle], deadline: Instant) -> Vec<MessageHandle> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for message in messages {
            groups.entry(&message.record.fifo_group).or_default().push(message.clone());
        }
        join_all(groups.values().map(|group| self.handle_group(group, deadline))).await.concat()
    }

    /// Stops at the first unfinished step to preserve order. Returns that step's messages and all later ones.
    async fn handle_group(&self, group: &[MessageHandle], deadline: Instant) -> Vec<MessageHandle> {
        let mut actions: VecDeque<_> = group.iter().map(|message| self.select_action(message)).collect();
        while !actions.is_empty() {
            let events = take_leading_events(&mut actions);
            let unfinished = match events.is_empty() {
                true => self.handle_concurrently(Vec::from_iter(actions.pop_front()), deadline).await,
                false => fan_out_in_order(&self.services, &events, deadline).await,
            };
            if !unfinished.is_empty() {
                return [&unfinished, &group[group.len() - actions.len()..]].concat();
            }
        }
        Vec::new()
    }
}

/// Pops the leading events that need only a fan-out. An event of an added type must first be checked against the table.
fn take_leading_events(actions: &mut VecDeque<Action>) -> Vec<Event> {
    let is_plain = |action: &mut Action| matches!(action, Action::FanOut(event) if catalog::is_built_in(&event.name));
    let mut events = Vec::new();
    while let Some(Action::FanOut(event)) = actions.pop_front_if(is_plain) {
        events.push(event);
    }
    events
}
