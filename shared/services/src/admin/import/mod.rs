//! Creates and updates webhooks from JSON Lines, with the API's validation rules.

mod line;

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use taskhook_rules::event::EventName;
use taskhook_rules::ids::{ProjectId, Scope, WebhookId, WebhookKey};
use taskhook_rules::request::signing::generate_secret;
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::webhook::edit::{self, FieldError, ValidationContext};
use taskhook_rules::webhook::{Webhook, audit, get_max_webhook_count};

use self::line::ImportLine;
use super::{Mode, OPERATOR_CONCURRENCY, Operator};
use crate::operations::change::Change;
use crate::store::ScopeContents;
use crate::{Error, Result};

pub struct Import<'a> {
    pub operator: &'a Operator,
    pub key: &'a SealingKey,
    pub mode: Mode,
}

#[derive(Debug, Serialize)]
pub struct ImportedLine {
    pub line: usize,
    pub effect: Effect,
    pub project_id: Option<ProjectId>,
    /// `None` if the webhook has not been created yet.
    pub webhook_id: Option<WebhookId>,
    pub external_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Created,
    Updated,
    Unchanged,
}

#[derive(Debug, Serialize)]
pub struct InvalidLine {
    pub line: usize,
    pub error: String,
}

enum Failure {
    Rejected(String),
    Failed(Error),
}

/// The webhooks, external ids and slots that earlier lines have used in one scope.
#[derive(Default)]
struct ScopeUsage {
    webhooks: BTreeSet<WebhookId>,
    external_ids: BTreeMap<String, usize>,
    /// Number of webhooks that a dry run would have created so far.
    slot_count: usize,
}

type Outcome = Result<ImportedLine, InvalidLine>;

impl Import<'_> {
    /// Returns the outcome of each non-blank line of `text`, in order. Only a prior dry run can establish that every
    /// line is valid.
    pub async fn import_lines(&self, text: &str) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        // Each line is parsed again when it is processed, because a parsed line uses many times more memory.
        let mut by_scope = BTreeMap::<Scope, Vec<_>>::new();
        for (number, text) in (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty()) {
            match ImportLine::parse(text) {
                Ok(line) => by_scope.entry(line.get_scope()).or_default().push((number, text)),
                Err(error) => outcomes.push(Err(InvalidLine { line: number, error })),
            }
        }
        let stage = if self.mode == Mode::Commit { "Importing" } else { "Checking" };
        self.operator.progress.begin_stage(stage, Some(by_scope.values().map(Vec::len).sum()));
        let added_events = self.operator.services.store.event_types.list_added_names().await?;
        let scopes = stream::iter(by_scope.into_values()).map(|lines| self.import_into_scope(lines, &added_events));
        outcomes.extend(scopes.buffer_unordered(OPERATOR_CONCURRENCY).try_concat().await?);
        outcomes.sort_by_key(|outcome| outcome.as_ref().map_or_else(|invalid| invalid.line, |imported| imported.line));
        Ok(outcomes)
    }

    async fn import_into_scope(&self, lines: Vec<(usize, &str)>, added_events: &[EventName]) -> Result<Vec<Outcome>> {
        let services = &self.operator.services;
        let context = ValidationContext {
            guard: &services.config.guard,
            custom_event_types: added_events,
            has_ordered_events: services.config.has_ordered_events,
            verified_email: None,
            pull_url: None,
        };
        let (mut outcomes, mut usage) = (Vec::new(), ScopeUsage::default());
        for (number, text) in lines {
            let line = ImportLine::parse(text).expect("the line was already parsed successfully");
            let plan = || self.plan_change(number, &line, context, &usage);
            let outcome = if self.mode == Mode::Commit {
                self.operator.acquire_permit().await;
                services.execute_change(plan).await
            } else {
                plan().await.map(|(_, imported)| imported)
            };
            outcomes.push(match outcome {
                Ok(imported) => Ok(usage.record_import(imported)),
                Err(Failure::Rejected(error)) => Err(InvalidLine { line: number, error }),
                Err(Failure::Failed(error)) => return Err(error),
            });
            self.operator.progress.advance_steps(1);
        }
        Ok(outcomes)
    }

    async fn plan_change(
        &self,
        number: usize,
        line: &ImportLine,
        context: ValidationContext<'_>,
        usage: &ScopeUsage,
    ) -> Result<(Change<'_>, ImportedLine), Failure> {
        let services = &self.operator.services;
        let contents = services
            .store
            .webhooks
            .get_scope(line.get_scope())
            .await?
            .ok_or("Its project or tenant has been deleted.")?;
        let external_id = edit::extract_external_id(&line.body);
        if let Some(earlier) = external_id.as_ref().and_then(|id| usage.external_ids.get(id)) {
            return Err(Failure::Rejected(format!("It has the same `id` or `external_id` as line {earlier}.")));
        }
        let imported = |effect, webhook_id| ImportedLine {
            line: number,
            effect,
            project_id: line.project,
            webhook_id,
            external_id: external_id.clone(),
        };
        let has_same_external_id = |webhook: &&Webhook| {
            webhook.settings.external_id == external_id && !usage.webhooks.contains(&webhook.key.id)
        };
        for existing in contents.webhooks.iter().filter(has_same_external_id) {
            match self.plan_update(existing.key, line, context).await {
                // A line without `external_id` matches an existing webhook only if the update would change no field.
                // Otherwise it creates a new webhook.
                Ok((_, Effect::Updated)) | Err(Failure::Rejected(_)) if external_id.is_none() => {}
                update => return update.map(|(change, effect)| (change, imported(effect, Some(existing.key.id)))),
            }
        }
        let (change, id) = self.plan_creation(line, &contents, context, usage).await?;
        Ok((change, imported(Effect::Created, id)))
    }

    async fn plan_update(
        &self,
        key: WebhookKey,
        line: &ImportLine,
        context: ValidationContext<'_>,
    ) -> Result<(Change<'_>, Effect), Failure> {
        let services = &self.operator.services;
        let webhook = services.store.webhooks.get(key.scope(), key.id).await?.filter(|webhook| webhook.is_readable());
        let webhook = webhook.ok_or("Its webhook cannot be read, or has just been deleted.")?;
        let mut change = services.begin_change(self.key, None);
        let old = change.load_values(&webhook).await?;
        let pull_url = services.config.build_pull_url(key);
        let new = edit::parse_update(&line.body, &ValidationContext { pull_url: Some(&pull_url), ..context }, &old)?;
        let is_changed = !audit::diff_edit(&old, &new).is_empty();
        change.update_webhook(webhook, &old, &new).await?;
        Ok((change, if is_changed { Effect::Updated } else { Effect::Unchanged }))
    }

    async fn plan_creation(
        &self,
        line: &ImportLine,
        contents: &ScopeContents,
        context: ValidationContext<'_>,
        usage: &ScopeUsage,
    ) -> Result<(Change<'_>, Option<WebhookId>), Failure> {
        let services = &self.operator.services;
        let values =
            edit::parse_creation(&line.body, &context, generate_secret(services.system.generate_random_bytes()))?;
        let slot = contents.list_free_slots(line.get_scope()).nth(usage.slot_count).ok_or_else(|| {
            Failure::Rejected(format!(
                "It would be over the limit of {} webhooks there.",
                get_max_webhook_count(line.get_scope())
            ))
        })?;
        let mut change = services.begin_change(self.key, None);
        if self.mode == Mode::DryRun {
            return Ok((change, None));
        }
        let id = WebhookId::from_slot(slot, services.system.generate_random_bytes());
        let key = WebhookKey { tenant: contents.moved_to.unwrap_or(line.tenant), project: line.project, id };
        if !change.reserve_external_id(key, &values).await? {
            return Err("Another webhook has just been given its `external_id`.".into());
        }
        change.create_webhook(key, line.creator, &values).await?;
        Ok((change, Some(id)))
    }
}

impl ScopeUsage {
    fn record_import(&mut self, imported: ImportedLine) -> ImportedLine {
        self.webhooks.extend(imported.webhook_id);
        self.external_ids.extend(imported.external_id.clone().map(|id| (id, imported.line)));
        self.slot_count += usize::from(imported.webhook_id.is_none());
        imported
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<&str> for Failure {
    fn from(reason: &str) -> Self {
        Self::Rejected(reason.into())
    }
}

impl From<Vec<FieldError>> for Failure {
    fn from(errors: Vec<FieldError>) -> Self {
        Self::Rejected(Vec::from_iter(errors.into_iter().map(|error| error.message)).join(" "))
    }
}
