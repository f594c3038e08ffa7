//! Consumes the events queues: converts events to deliveries, and applies the publisher's updates to tenants, projects
//! and event types.

mod dead_letter;
mod decisions;
mod event;
mod fan_out;
mod fifo;
mod intake;

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join, join_all};
use taskhook_rules::event::catalog::{self, CustomEventType};
use taskhook_rules::event::incoming::{self, IncomingMessage, InvalidMessage};
use taskhook_rules::ids::Scope;
use taskhook_services::batch::{BatchHandler, ReceivedMessage};
use taskhook_services::metrics::Metrics;
use taskhook_services::ports::Queue;
use taskhook_services::{Result, Services};
use tokio::time::Instant;
use tracing::Span;

use crate::event::Event;

pub struct Ingest {
    pub services: Services,
    pub dead_letters: Arc<dyn Queue>,
    /// For records of the FIFO queue.
    pub ordered_dead_letters: Arc<dyn Queue>,
}

struct BatchMessage {
    /// The message's index in the batch, by which its jobs are ordered.
    index: usize,
    record: ReceivedMessage,
}

/// Identifies the message that a piece of work belongs to, so that unfinished work can release it.
type MessageHandle = Arc<BatchMessage>;

/// The work that a record requires.
enum Action<'a> {
    FanOut(Event),
    /// Any other work.
    Apply(&'a MessageHandle, BoxFuture<'a, Result<()>>),
}

impl BatchHandler for Ingest {
    async fn handle_batch(&self, records: Vec<ReceivedMessage>, deadline: Instant) -> Vec<String> {
        let messages =
            Vec::from_iter((0..).zip(records).map(|(index, record)| Arc::new(BatchMessage { index, record })));
        // A batch comes from one queue.
        let unfinished = if messages.iter().any(|message| message.record.fifo_group.is_some()) {
            self.handle_in_order(&messages, deadline).await
        } else {
            let actions = messages.iter().map(|message| self.select_action(message)).collect();
            self.handle_concurrently(actions, deadline).await
        };
        self.services.release_messages(unfinished.iter().map(|message| &message.record))
    }

    /// SQS resets the enqueue time of a FIFO message that it dead-letters, so this saves the time in an attribute.
    async fn dead_letter_exhausted(&self, records: Vec<ReceivedMessage>, deadline: Instant) -> Vec<String> {
        let mut message_ids = Vec::new();
        for record in records {
            let reason = "the ingest function failed on it too many times; its log has the cause";
            let span = tracing::info_span!("record", message_id = record.message_id);
            // Stopping at a failure keeps each group's order in the dead-letter queue.
            if self.services.run_until(deadline, span, self.send_to_dead_letter_queue(&record, reason)).await.is_err() {
                break;
            }
            message_ids.push(record.message_id);
        }
        message_ids
    }

    fn metrics(&self) -> &Metrics {
        &self.services.metrics
    }
}

impl Ingest {
    /// Executes `actions` concurrently, and returns the unfinished messages.
    async fn handle_concurrently(&self, actions: Vec<Action<'_>>, deadline: Instant) -> Vec<MessageHandle> {
        let mut events = Vec::new();
        let mut others = Vec::new();
        for action in actions {
            match action {
                Action::FanOut(event) => events.push(event),
                Action::Apply(message, work) => others.push(self.run_action(message.clone(), work, deadline)),
            }
        }
        let (events, others) = join(self.fan_out_known_events(events, deadline), join_all(others)).await;
        events.into_iter().chain(others.into_iter().flatten()).collect()
    }

    fn select_action<'a>(&'a self, message: &'a MessageHandle) -> Action<'a> {
        let record = &message.record;
        let (store, services) = (&self.services.store, &self.services);
        let work = match incoming::parse(&record.body) {
            Ok(IncomingMessage::Event { name, project }) => match Event::new(message, name, project) {
                Ok(event) => return Action::FanOut(event),
                Err(invalid) => self.send_to_dead_letter_queue(record, invalid).boxed(),
            },
            Ok(IncomingMessage::TenantUpdated { tenant, owner }) => {
                async move { store.tenants.set_owner(tenant, &owner).await }.boxed()
            }
            Ok(IncomingMessage::TenantDeleted { tenant }) => services.delete_scope(Scope::Tenant(tenant)).boxed(),
            Ok(IncomingMessage::ProjectDeleted { project }) => services.delete_scope(project.into()).boxed(),
            Ok(IncomingMessage::ProjectMoved { project, to }) => {
                async move { store.tenants.move_project(project, &to).await }.boxed()
            }
            Ok(IncomingMessage::EventTypeUpdated(added)) => self.add_event_type(record, added).boxed(),
            Err(invalid) => self.send_to_dead_letter_queue(record, invalid).boxed(),
        };
        Action::Apply(message, work)
    }

    /// Runs `work`, and returns `message` if it did not complete.
    async fn run_action(
        &self,
        message: MessageHandle,
        work: BoxFuture<'_, Result<()>>,
        deadline: Instant,
    ) -> Option<MessageHandle> {
        let span = tracing::info_span!("record", message_id = message.record.message_id);
        self.services.run_until(deadline, span, work).await.is_err().then_some(message)
    }

    async fn add_event_type(&self, record: &ReceivedMessage, added: CustomEventType) -> Result<()> {
        match self.services.store.event_types.add(&added).await? {
            true => Ok(()),
            false => self.send_to_dead_letter_queue(record, InvalidMessage::TooManyEventTypes).await,
        }
    }

    /// Fans out the events of known types, and dead-letters the rest. Returns the unfinished messages.
    async fn fan_out_known_events(&self, events: Vec<Event>, deadline: Instant) -> Vec<MessageHandle> {
        let (mut known, others): (Vec<_>, Vec<_>) =
            events.into_iter().partition(|event| catalog::is_built_in(&event.name));
        let added_names = match others.is_empty() {
            true => Ok(Vec::new()),
            false => {
                self.services
                    .run_until(deadline, Span::none(), self.services.store.event_types.list_added_names())
                    .await
            }
        };
        let mut unfinished = Vec::new();
        let mut rejections = Vec::new();
        for event in others {
            match &added_names {
                Err(_) => unfinished.push(event.message),
                Ok(names) if names.contains(&event.name) => known.push(event),
                Ok(_) => {
                    let (message, invalid) =
                        (event.message.clone(), InvalidMessage::unknown_event(event.name.as_str()));
                    let rejection = async move { self.send_to_dead_letter_queue(&message.record, invalid).await };
                    rejections.push(self.run_action(event.message, rejection.boxed(), deadline));
                }
            }
        }
        let (not_queued, not_rejected) =
            join(fan_out::fan_out_events(&self.services, &known, deadline), join_all(rejections)).await;
        unfinished.into_iter().chain(not_queued).chain(not_rejected.into_iter().flatten()).collect()
    }
}
