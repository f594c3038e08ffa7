//! Changes that users, or Taskhook itself, make to a webhook. A change, its audit entry and any response stored for
//! idempotency are one transaction, so a crash cannot leave one without the others.
//!
//! A job cannot be part of a transaction. So a change enqueues its jobs first, and each job does nothing unless the
//! change has been committed.

mod deliveries;
mod operator;
mod webhooks;
mod withdrawals;

use std::time::Duration;

use taskhook_rules::idempotency::StoredResponse;
use taskhook_rules::ids::{AuditId, WebhookId};
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::time::SECOND;
use taskhook_rules::webhook::Webhook;
use taskhook_rules::webhook::audit::{AuditAction, AuditEntry, Author, Changes};
use uuid::Uuid;

pub use self::deliveries::StartError;
pub use self::operator::OperatorActivation;
use crate::config::API_TIMEOUT;
use crate::jobs::Job;
use crate::store::{Transaction, UnusedKey};
use crate::{Error, Services};

const MAX_CONFLICT_RETRY_DELAY: Duration = Duration::from_millis(50);

/// A planned change. It has no effect until [`Services::execute_change`] commits it.
pub struct Change<'a> {
    services: &'a Services,
    key: &'a SealingKey,
    author: Option<Author>,
    transaction: Transaction<'a>,
    /// Enqueued just before the commit.
    jobs: Vec<Job>,
    audit_entry_count: u8,
}

impl Services {
    /// `author` is `None` for changes made by Taskhook or its operator.
    pub fn begin_change<'a>(&'a self, key: &'a SealingKey, author: Option<Author>) -> Change<'a> {
        Change {
            services: self,
            key,
            author,
            transaction: self.store.begin_transaction(),
            jobs: Vec::new(),
            audit_entry_count: 0,
        }
    }

    /// Commits the change that `plan` returns, and returns its outcome. On a write conflict, `plan` is called again, so
    /// it must re-read everything that it modifies.
    pub async fn execute_change<'a, T, E, F>(&self, plan: impl Fn() -> F) -> Result<T, E>
    where
        E: From<Error>,
        F: Future<Output = Result<(Change<'a>, T), E>>,
    {
        loop {
            let (change, outcome) = plan().await?;
            self.outbox.enqueue_jobs(change.jobs).await.map_err(Error::from)?;
            if change.transaction.commit().await? {
                return Ok(outcome);
            }
            // DynamoDB may cancel both of two conflicting transactions, so the retry delay is randomized.
            let [jitter] = self.system.generate_random_bytes();
            tokio::time::sleep(MAX_CONFLICT_RETRY_DELAY * u32::from(jitter) / u32::from(u8::MAX)).await;
        }
    }
}

impl Change<'_> {
    /// Stores `response`, so that a repeated request returns it and has no other effect.
    pub fn store_response(&mut self, unused: UnusedKey, response: &StoredResponse) {
        self.transaction.save_idempotency_record(unused, response, self.key);
    }

    /// Wakes an ordered queue's worker after the change. Jobs are enqueued before the commit, so two are needed: one
    /// for an immediate commit, and one for a commit that takes the whole `API_TIMEOUT`.
    fn add_wake_up_jobs(&mut self, webhook: &Webhook) {
        if webhook.needs_wake_up_jobs() {
            self.jobs.extend(
                [SECOND, API_TIMEOUT + SECOND].map(|delay| Job::new_wake_up(webhook.key, self.services.now() + delay)),
            );
        }
    }

    fn record_audit_entry(&mut self, action: AuditAction, webhook: &Webhook, changes: Changes) -> AuditId {
        let entry = AuditEntry { changes, ..self.build_audit_entry(action, Some(webhook)) };
        self.transaction.add_audit_entry(webhook.key.scope(), webhook.key.tenant, &entry, self.key);
        entry.id
    }

    fn build_audit_entry(&mut self, action: AuditAction, webhook: Option<&Webhook>) -> AuditEntry {
        let (now, rank) = (self.services.now(), self.audit_entry_count);
        self.audit_entry_count += 1;
        AuditEntry {
            id: AuditId::new(now, rank, self.services.system.generate_random_bytes()),
            at: now.to_utc(),
            user_id: self.author.as_ref().map(|author| author.id),
            user_name: self.author.as_ref().and_then(|author| author.name.clone()),
            action,
            webhook_id: webhook.map_or(WebhookId(Uuid::nil()), |webhook| webhook.key.id),
            event_id: None,
            description: webhook.map(|webhook| webhook.settings.description.clone()).unwrap_or_default(),
            changes: Changes::new(),
        }
    }
}
