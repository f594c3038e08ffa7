//! Event intake: claims each event's idempotency key, if any, writes the event to the log, and only then enqueues its
//! jobs.
//!
//! Nearly all events are new, and a batch of new events takes one call for each of the three steps. An event that a
//! batch call did not write repeats the steps individually, which identifies the cause.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{join, join_all};
use taskhook_rules::ids::{Scope, WebhookKey};
use taskhook_rules::log::{Claim, Decisions, LoggedEvent, WebhookRef};
use taskhook_rules::webhook::Webhook;
use taskhook_services::batch::retry_until;
use taskhook_services::jobs::{Job, Task};
use taskhook_services::store::{BatchInsertion, ScopeContents};
use taskhook_services::{Result, Services};
use tokio::time::Instant;

use crate::MessageHandle;
use crate::event::Event;

/// How long a throttled write is retried. One scope's log needs nearly this long for a batch of the largest events. The
/// message is then released, so that a scope over its throughput limit does not block the execution.
const WRITE_RETRY_TIMEOUT: Duration = Duration::from_secs(4);

/// An event in one scope.
pub struct ScopedEvent<'a> {
    event: &'a Event,
    scope: Scope,
    unordered: Vec<(WebhookKey, WebhookRef)>,
    /// Ordered webhooks get no attempt job. Their delivery records and queue entries are written before the message is
    /// acknowledged, which preserves the order.
    ordered: Vec<Webhook>,
    logged: LoggedEvent,
}

pub struct Intake<'a> {
    pub services: &'a Services,
    pub deadline: Instant,
}

impl<'a> ScopedEvent<'a> {
    pub fn new(scope: Scope, contents: &ScopeContents, event: &'a Event, decisions: Decisions) -> Self {
        // Fair queuing groups jobs by tenant, so a job names the tenant that its project has moved to.
        let get_key = |webhook: &Webhook| WebhookKey { tenant: contents.get_webhook_tenant(webhook), ..webhook.key };
        let is_ordered = |webhook: &&Webhook| webhook.settings.ordered && webhook.is_readable();
        let (ordered, others): (Vec<_>, Vec<_>) = contents.webhooks.iter().partition(is_ordered);
        let unordered = others.into_iter().map(|webhook| (get_key(webhook), webhook.into())).collect();
        let ordered = ordered.into_iter().cloned().collect();
        Self { event, scope, unordered, ordered, logged: event.to_logged_event(decisions) }
    }
}

impl Intake<'_> {
    /// Returns the messages of the events that were not fully enqueued.
    pub async fn ingest_events(&self, mut scoped_events: Vec<ScopedEvent<'_>>) -> Vec<MessageHandle> {
        let store = &self.services.store;
        // Skip the write for a scope with no webhooks and, if the log is disabled, for an event that no webhook
        // matched.
        scoped_events.retain(|scoped_event| match store.event_log.is_enabled() {
            true => !scoped_event.unordered.is_empty() || !scoped_event.ordered.is_empty(),
            false => scoped_event.logged.decisions.count_accepted() > 0,
        });
        let (keyed, mut claimed): (Vec<_>, Vec<_>) =
            scoped_events.into_iter().partition(|scoped_event| scoped_event.event.has_key);

        let claims =
            keyed.into_iter().map(|scoped| (scoped.scope, scoped.logged.event_id, self.build_claim(&scoped), scoped));
        let BatchInsertion { written, mut unwritten } =
            store.event_log.insert_claims(claims.collect(), self.deadline).await;
        claimed.extend(written);
        claimed.sort_by_key(|scoped_event| scoped_event.event.message.index);

        let logged = if store.event_log.is_enabled() {
            let entries = claimed.into_iter().map(|scoped| (scoped.scope, scoped.logged.clone(), scoped)).collect();
            let insertion = store.event_log.insert_events(entries, self.deadline).await;
            unwritten.extend(insertion.unwritten);
            insertion.written
        } else {
            claimed
        };

        let logged: Vec<_> = logged.iter().map(|scoped_event| (scoped_event, &scoped_event.logged)).collect();
        let individual_writes: Vec<_> =
            unwritten.iter().map(|scoped_event| self.ingest_single_event(scoped_event).boxed()).collect();
        let (unqueued, unfinished) = join(self.enqueue_deliveries(&logged), join_all(individual_writes)).await;
        [unqueued, unfinished.concat()].concat()
    }

    async fn ingest_single_event(&self, scoped_event: &ScopedEvent<'_>) -> Vec<MessageHandle> {
        let retry_deadline = self.deadline.min(Instant::now() + WRITE_RETRY_TIMEOUT);
        let recording = retry_until(retry_deadline, || self.claim_and_log_event(scoped_event));
        match self.services.run_until(self.deadline, scoped_event.event.create_span(), recording).await {
            Ok(Some(event)) => self.enqueue_deliveries(&[(scoped_event, &event)]).await,
            Ok(None) => Vec::new(),
            Err(_) => vec![scoped_event.event.message.clone()],
        }
    }

    /// Returns the event as first ingested, or `None` if another message holds its claim or it has been erased.
    async fn claim_and_log_event(&self, scoped_event: &ScopedEvent<'_>) -> Result<Option<LoggedEvent>> {
        let store = &self.services.store;
        let mut event = scoped_event.logged.clone();
        if scoped_event.event.has_key {
            let claim = store
                .event_log
                .acquire_claim(scoped_event.scope, event.event_id, &self.build_claim(scoped_event))
                .await?;
            let Some(first) =
                claim.resolve_event_to_queue(&scoped_event.event.message.record.message_id, event, self.services.now())
            else {
                return Ok(None);
            };
            event = first;
        }
        if store.event_log.is_enabled() {
            event = store.event_log.log_event(scoped_event.scope, &event).await?;
        }
        Ok(event.erased_at.is_none().then_some(event))
    }

    fn build_claim(&self, scoped_event: &ScopedEvent) -> Claim {
        Claim::new(&scoped_event.event.message.record.message_id, &scoped_event.logged, self.services.now())
    }

    /// Returns the messages of the events that were not fully enqueued.
    async fn enqueue_deliveries(&self, events: &[(&ScopedEvent<'_>, &LoggedEvent)]) -> Vec<MessageHandle> {
        let jobs = events.iter().flat_map(|(scoped_event, event)| self.build_jobs(scoped_event, event)).collect();
        let mut appends = Vec::new();
        for (scoped_event, event) in events {
            for webhook in scoped_event.ordered.iter().filter(|webhook| event.decisions.is_accepted_by(*webhook)) {
                let append = self.services.run_until(
                    self.deadline,
                    scoped_event.event.create_span(),
                    self.append_to_ordered_queue(webhook, event),
                );
                appends.push(append.map(|result| result.is_err().then(|| scoped_event.event.message.clone())).boxed());
            }
        }
        let (unqueued, unappended) =
            join(self.services.outbox.enqueue_jobs_until(self.deadline, jobs), join_all(appends)).await;
        unqueued.into_iter().chain(unappended.into_iter().flatten()).collect()
    }

    /// Releasing a message blocks its whole project, so a throttled write is retried first.
    async fn append_to_ordered_queue(&self, webhook: &Webhook, event: &LoggedEvent) -> Result<()> {
        let delivery = event.to_delivery(event.derive_delivery_id(webhook.key.id));
        let retry_deadline = self.deadline.min(Instant::now() + WRITE_RETRY_TIMEOUT);
        self.services.queues.enqueue_new(webhook, delivery, event.payload.clone(), retry_deadline).await
    }

    fn build_jobs(&self, scoped_event: &ScopedEvent, event: &LoggedEvent) -> Vec<(MessageHandle, Job)> {
        let job = |webhook: WebhookKey| {
            let delivery = event.to_delivery(event.derive_delivery_id(webhook.id));
            Job::new(Task::new_first_attempt(webhook, delivery, event.payload.clone(), self.services.generate_job_id()))
        };
        let subscribers = scoped_event.unordered.iter().filter(|(_, mark)| event.decisions.is_accepted_by(*mark));
        subscribers.map(|(webhook, _)| (scoped_event.event.message.clone(), job(*webhook))).collect()
    }
}
