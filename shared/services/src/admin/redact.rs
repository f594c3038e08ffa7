//! Erases every event that contains a given text, such as a person's id.

use std::collections::{BTreeMap, BTreeSet};

use taskhook_rules::delivery::search::{Criteria, Fragment};
use taskhook_rules::ids::{EventId, ProjectId, Scope, TenantId};
use taskhook_rules::log::LoggedEvent;
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;

use super::{Mode, Operator, PAGE_SIZE, Selector};
use crate::Result;
use crate::operations::event_erasure::EventEraser;
use crate::operations::search::{HistorySearch, LogSearch, SearchHit};

pub struct Redaction<'a> {
    pub operator: &'a Operator,
    pub key: &'a SealingKey,
    pub text: &'a Fragment,
    pub mode: Mode,
}

/// One scope that is being searched, and the events found in it so far.
struct ScopeSearch {
    scope: Scope,
    tenant: TenantId,
    webhooks: Vec<Webhook>,
    /// For a tenant that was not itself selected, restricts the erasure to its copies of these projects' events.
    only_projects: Option<BTreeSet<ProjectId>>,
    found: BTreeSet<(EventId, Time)>,
}

impl Redaction<'_> {
    /// Returns the number of events that were erased, or would be in a dry run, in each searched scope.
    pub async fn redact_events(&self, selector: Selector) -> Result<Vec<(Scope, usize)>> {
        let store = &self.operator.services.store;
        let scopes = self.list_scopes(selector).await?;
        self.operator.progress.begin_stage("Looking through events", Some(scopes.len()));
        let mut counts = Vec::new();
        for (scope, only_projects) in scopes {
            self.operator.progress.advance_steps(1);
            let Some(contents) = store.webhooks.get_scope(scope).await? else { continue };
            let tenant = match scope {
                Scope::Tenant(tenant) => Some(tenant),
                Scope::Project(_) => contents.get_tenant().or(selector.tenant).or(contents.seen_by.first().copied()),
            };
            // The tenant is used only to index the audit entries. It may be unknown for a project with no remaining
            // webhook.
            let tenant = tenant.unwrap_or(TenantId(uuid::Uuid::nil()));
            let mut search =
                ScopeSearch { scope, tenant, webhooks: contents.webhooks, only_projects, found: BTreeSet::new() };
            self.search_log(&mut search).await?;
            self.search_history(&mut search).await?;
            counts.push((scope, search.found.len()));
        }
        Ok(counts)
    }

    /// Returns the scopes that `selector` matches, and the tenants that have copies of their events.
    async fn list_scopes(&self, selector: Selector) -> Result<BTreeMap<Scope, Option<BTreeSet<ProjectId>>>> {
        let selections = self.operator.list_selections(selector).await?;
        let mut scopes: BTreeMap<_, _> = selections.iter().map(|selection| (selection.scope, None)).collect();
        for selection in &selections {
            for tenant in &selection.seen_by {
                if let Some(projects) = scopes.entry(Scope::Tenant(*tenant)).or_insert(Some(BTreeSet::new())) {
                    projects.extend(selection.scope.project());
                }
            }
        }
        Ok(scopes)
    }

    async fn search_log(&self, search: &mut ScopeSearch) -> Result<()> {
        let mut from = None;
        loop {
            let log =
                LogSearch { store: &self.operator.services.store, scope: search.scope, webhooks: &search.webhooks };
            let page = log.search_page(&Criteria::default(), from, PAGE_SIZE).await?;
            for event in page.events.iter().filter(|event| event.erased_at.is_none()) {
                if search.record_if_matching(self.text, event) && self.mode == Mode::Commit {
                    self.operator.acquire_permit().await;
                    self.build_eraser(search).erase_event(event, search.tenant, None).await?;
                }
            }
            from = page.next;
            if from.is_none() {
                return Ok(());
            }
        }
    }

    /// The history has a longer retention than the log.
    async fn search_history(&self, search: &mut ScopeSearch) -> Result<()> {
        let keys: Vec<_> = search.webhooks.iter().map(|webhook| webhook.key).collect();
        let history = HistorySearch { services: &self.operator.services, webhooks: &keys };
        let mut from = None;
        loop {
            let page = history.search_page(&Criteria::default(), from, PAGE_SIZE).await?;
            for SearchHit { webhook, delivery, payload } in page.deliveries {
                if delivery.erased_at.is_none()
                    && let Some(event) = LoggedEvent::from_delivery(&delivery, payload)
                    && let Some(webhook) = keys.iter().find(|key| key.id == webhook)
                    && search.record_if_matching(self.text, &event)
                    && self.mode == Mode::Commit
                {
                    self.operator.acquire_permit().await;
                    let eraser = self.build_eraser(search);
                    eraser
                        .erase_event_of_delivery(*webhook, &delivery, Some(event.payload), search.tenant, None)
                        .await?;
                }
            }
            from = page.next;
            if from.is_none() {
                return Ok(());
            }
        }
    }

    fn build_eraser(&self, search: &ScopeSearch) -> EventEraser<'_> {
        EventEraser { services: &self.operator.services, key: self.key, scope: search.scope }
    }
}

impl ScopeSearch {
    fn record_if_matching(&mut self, text: &Fragment, event: &LoggedEvent) -> bool {
        let is_in_scope = self.only_projects.as_ref().is_none_or(|projects| projects.contains(&event.project));
        let is_found = is_in_scope && text.is_in(&event.payload);
        self.found.extend(is_found.then_some((event.event_id, event.queued_at)));
        is_found
    }
}
