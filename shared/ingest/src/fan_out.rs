//! Converts a batch's events to jobs: one read per project and per tenant, followed by batched writes.

use std::collections::BTreeMap;
use std::slice;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{BoxFuture, Shared, ready};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use taskhook_rules::ids::{ProjectId, Scope, TenantId};
use taskhook_services::Services;
use taskhook_services::batch::WorkFailure;
use taskhook_services::metrics::Metric;
use taskhook_services::ports::MAX_BATCH_ENTRIES;
use taskhook_services::store::ScopeContents;
use tokio::time::Instant;

use crate::MessageHandle;
use crate::decisions::{log_decisions, match_webhooks};
use crate::event::Event;
use crate::intake::{Intake, ScopedEvent};

/// How long a ready scope waits to batch its writes with other scopes. Bounds the delay that a scope with expensive
/// filters can cause.
const LINGER: Duration = Duration::from_millis(100);

/// One project's events, with the decisions of the project's or the tenant's webhooks.
#[derive(Default)]
struct DecidedEvents<'a> {
    scoped_events: Vec<ScopedEvent<'a>>,
    /// The messages of the events whose scope could not be read or marked.
    failed: Vec<MessageHandle>,
}

/// A scope's contents, or `None` if it is deleted.
type ScopeRead<'a> = Shared<BoxFuture<'a, Result<Option<Arc<ScopeContents>>, WorkFailure>>>;

struct FanOut<'a> {
    services: &'a Services,
    deadline: Instant,
    /// Each scope is read once, however many events need it.
    reads: Mutex<BTreeMap<Scope, ScopeRead<'a>>>,
}

/// Returns the messages of the events that were not fully enqueued. A retry derives the same delivery ids, so
/// deliveries that were already enqueued are not sent twice.
pub async fn fan_out_events(services: &Services, events: &[Event], deadline: Instant) -> Vec<MessageHandle> {
    FanOut::new(services, deadline).process_events(events).await
}

/// Like `fan_out_events`, but if any webhook is ordered, processes the events sequentially and stops at the first
/// failure.
pub async fn fan_out_in_order(services: &Services, events: &[Event], deadline: Instant) -> Vec<MessageHandle> {
    let batch_fan_out = FanOut::new(services, deadline);
    if events.len() == 1 || batch_fan_out.has_ordered_webhook(events).await == Ok(false) {
        return batch_fan_out.process_events(events).await;
    }
    for (index, event) in events.iter().enumerate() {
        if !fan_out_events(services, slice::from_ref(event), deadline).await.is_empty() {
            return events[index..].iter().map(|event| event.message.clone()).collect();
        }
    }
    Vec::new()
}

impl<'a> FanOut<'a> {
    fn new(services: &'a Services, deadline: Instant) -> Self {
        Self { services, deadline, reads: Mutex::default() }
    }

    async fn process_events(&self, events: &[Event]) -> Vec<MessageHandle> {
        let Self { services, deadline, .. } = *self;
        let mut by_project = BTreeMap::<ProjectId, Vec<_>>::new();
        for event in events {
            by_project.entry(event.project).or_default().push(event);
        }
        let mut decided = Vec::new();
        for (project, events) in &by_project {
            decided.push(self.decide_for_project(*project, events).boxed());
            decided.push(self.decide_for_tenants(*project, events).boxed());
        }
        // Most tenants have no webhook of their own, and their empty results would fill the chunks.
        let decided = FuturesUnordered::from_iter(decided);
        let decided = decided.filter(|result| ready(!result.scoped_events.is_empty() || !result.failed.is_empty()));
        let chunks = tokio_stream::StreamExt::chunks_timeout(decided.boxed(), MAX_BATCH_ENTRIES, LINGER);
        let queueing = chunks.map(|chunk| ingest_chunk(Intake { services, deadline }, chunk).boxed());
        queueing.buffer_unordered(MAX_BATCH_ENTRIES).concat().boxed().await
    }

    /// Whether any scope of `events` has an ordered webhook. `process_events` uses the same cached reads, so it sees
    /// the same webhooks.
    async fn has_ordered_webhook(&self, events: &[Event]) -> Result<bool, WorkFailure> {
        let has_ordered = |scope: &ScopeContents| scope.webhooks.iter().any(|webhook| webhook.settings.ordered);
        for event in events {
            let project = self.read_scope(event.project.into()).await?.unwrap_or_default();
            let tenant = match event.tenant.or(project.moved_to) {
                Some(tenant) => self.read_scope(Scope::Tenant(tenant)).await?,
                None => None,
            };
            if has_ordered(&project) || tenant.is_some_and(|tenant| has_ordered(&tenant)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn decide_for_project<'e>(&self, project: ProjectId, events: &[&'e Event]) -> DecidedEvents<'e> {
        let Ok(contents) = self.read_scope(project.into()).await else {
            return DecidedEvents {
                scoped_events: Vec::new(),
                failed: events.iter().map(|event| event.message.clone()).collect(),
            };
        };
        // A deleted project has no webhooks.
        let contents = contents.unwrap_or_default();
        let mut scoped_events = Vec::new();
        for event in events {
            let decisions = match_webhooks(event, &contents).await;
            log_decisions(event, &contents, &decisions);
            scoped_events.push(ScopedEvent::new(project.into(), &contents, event, decisions));
        }
        DecidedEvents { scoped_events, failed: Vec::new() }
    }

    async fn decide_for_tenants<'e>(&self, project: ProjectId, events: &[&'e Event]) -> DecidedEvents<'e> {
        let mut decided = DecidedEvents::default();
        // A deleted project's events are dropped, and `decide_for_project` reports the events of an unreadable project
        // as failed.
        let Ok(Some(contents)) = self.read_scope(project.into()).await else { return decided };
        let mut seen_by = contents.seen_by.clone();
        for event in events {
            let Some(tenant) = event.tenant.or(contents.moved_to) else {
                self.services.metrics.increment_counter(Metric::EventsWithoutTenant);
                continue;
            };
            let former = contents.seen_by.iter().filter(|other| event.tenant.is_none() && **other != tenant);
            let scoped_events = async {
                let mut scoped_events = Vec::from_iter(self.decide_for_tenant(tenant, event, &mut seen_by).await?);
                for &former in former {
                    if self.is_recorded_in_scope(Scope::Tenant(former), event).await? {
                        scoped_events.extend(self.decide_for_tenant(former, event, &mut seen_by).await?);
                    }
                }
                Ok::<_, WorkFailure>(scoped_events)
            };
            match scoped_events.boxed().await {
                Ok(scoped_events) => decided.scoped_events.extend(scoped_events),
                Err(_) => decided.failed.push(event.message.clone()),
            }
        }
        decided
    }

    /// Whether `event` is already claimed or logged in `scope`. A message that is redelivered after its project has
    /// moved must still enqueue the deliveries that the former tenant's log lists.
    async fn is_recorded_in_scope(&self, scope: Scope, event: &Event) -> Result<bool, WorkFailure> {
        let store = &self.services.store;
        let lookup = async {
            match event.has_key {
                true => store.event_log.is_event_claimed(scope, event.id).await,
                false => Ok(store.event_log.get_event(scope, event.derive_log_id()).await?.is_some()),
            }
        };
        self.services.run_until(self.deadline, event.create_span(), lookup).await
    }

    /// `None` if the tenant has no webhook of its own.
    async fn decide_for_tenant<'e>(
        &self,
        tenant: TenantId,
        event: &'e Event,
        seen_by: &mut Vec<TenantId>,
    ) -> Result<Option<ScopedEvent<'e>>, WorkFailure> {
        let scope = Scope::Tenant(tenant);
        let Some(contents) = self.read_scope(scope).await?.filter(|contents| !contents.webhooks.is_empty()) else {
            return Ok(None);
        };
        if !seen_by.contains(&tenant) {
            let marking = self.services.store.tenants.mark_project_seen(event.project, tenant);
            self.services.run_until(self.deadline, event.create_span(), marking).await?;
            seen_by.push(tenant);
        }
        Ok(Some(ScopedEvent::new(scope, &contents, event, match_webhooks(event, &contents).await)))
    }

    fn read_scope(&self, scope: Scope) -> ScopeRead<'a> {
        let Self { services, deadline, .. } = *self;
        let start = || {
            let span = match scope {
                Scope::Project(project) => tracing::info_span!("project", project_id = %project),
                Scope::Tenant(tenant) => tracing::info_span!("tenant", tenant_id = %tenant),
            };
            let read = async move { Ok(services.store.webhooks.get_scope(scope).await?.map(Arc::new)) };
            services.run_until(deadline, span, read).boxed().shared()
        };
        self.reads.lock().expect("the mutex is not poisoned").entry(scope).or_insert_with(start).clone()
    }
}

async fn ingest_chunk(intake: Intake<'_>, chunk: Vec<DecidedEvents<'_>>) -> Vec<MessageHandle> {
    let (scoped_events, failed): (Vec<_>, Vec<_>) =
        chunk.into_iter().map(|result| (result.scoped_events, result.failed)).unzip();
    [failed.concat(), intake.ingest_events(scoped_events.into_iter().flatten().collect()).await].concat()
}
