//! Which dead letters a deletion or an erasure applies to. A body may be malformed, or a later release's.

use std::collections::BTreeSet;

use taskhook_rules::delivery::Delivery;
use taskhook_rules::delivery::search::Fragment;
use taskhook_rules::event::incoming::{self, IncomingMessage, attribute};
use taskhook_rules::ids::{ProjectId, Scope, TenantId, WebhookKey};
use taskhook_rules::json::Json;
use taskhook_rules::log::LoggedEvent;

use crate::jobs::{AttemptTask, Job, Subject, Task};
use crate::ports::{Attribute, DeadLetter, DeadLetterFilter};
use crate::{Result, Services};

impl Services {
    /// Does nothing on AWS, where only the operator's command can read dead letters.
    pub(crate) async fn delete_dead_letters(&self, scope: Scope, filter: &DeadLetterFilter<'_>) -> Result<()> {
        let Some(store) = &self.dead_letter_store else { return Ok(()) };
        Ok(store.delete_dead_letters(Some(scope.into()), &|letter| filter(letter) && !letter.is_erasure()).await?)
    }
}

impl DeadLetter<'_> {
    pub fn belongs_to(self, scope: Scope) -> bool {
        match scope {
            Scope::Project(project) => self.belongs_to_any_project(&BTreeSet::from([project])),
            Scope::Tenant(tenant) => self.belongs_to_tenant(tenant),
        }
    }

    /// A mention of the id counts only if no project is declared, since another project's payload may contain it.
    pub fn belongs_to_any_project(self, projects: &BTreeSet<ProjectId>) -> bool {
        let declared = match self.decode_task() {
            Some(Task::Attempt(AttemptTask { webhook, subject, .. })) => {
                let delivery_project =
                    if let Subject::New { delivery, .. } = subject { delivery.project } else { None };
                return webhook.project.or(delivery_project).is_some_and(|project| projects.contains(&project));
            }
            Some(task) => task.get_webhook_key().and_then(|webhook| webhook.project),
            None => self.get_declared_id("project_id").map(ProjectId),
        };
        match declared {
            Some(project) => projects.contains(&project),
            None => {
                let header = self.get_header().to_lowercase();
                projects.iter().any(|project| header.contains(&project.to_string()))
            }
        }
    }

    /// A retry of a project's webhook does not count: it has no payload, and names the tenant from before any move.
    fn belongs_to_tenant(self, tenant: TenantId) -> bool {
        if self.is_job {
            let tenant_webhook =
                self.decode_task().and_then(|task| task.get_webhook_key()).filter(|key| key.project.is_none());
            let webhook = tenant_webhook.or_else(|| Some(self.decode_new_delivery()?.0));
            return webhook.is_some_and(|webhook| webhook.tenant == tenant);
        }
        let from_attribute = self.attributes.get(attribute::TENANT_ID).and_then(Attribute::as_text);
        match from_attribute.and_then(|text| text.trim().parse().ok()).or_else(|| self.get_declared_id("tenant_id")) {
            Some(declared) => declared == tenant.0,
            None => {
                self.get_declared_id("project_id").is_none() && self.body.to_lowercase().contains(&tenant.to_string())
            }
        }
    }

    /// Whether it is the message of `event`, or a job that carries `event` to a webhook of `scope`.
    pub fn is_copy_of(self, scope: Scope, event: &LoggedEvent) -> bool {
        match self.decode_new_delivery() {
            Some((webhook, delivery)) => webhook.scope() == scope && event.matches_delivery(&delivery),
            None => !self.is_job && *self.body == *event.payload && self.belongs_to(scope),
        }
    }

    /// Whether the event that it carries contains `text`.
    pub fn payload_contains(self, text: &Fragment) -> bool {
        let payload = if self.is_job { self.body.split_once('\n').unwrap_or_default().1 } else { self.body };
        text.is_in_message(payload)
    }

    /// Like `payload_contains`, but it also searches a job's ids.
    pub fn contains(self, text: &Fragment) -> bool {
        self.payload_contains(text) || (self.is_job && text.is_in_message(self.get_header()))
    }

    /// Whether processing it erases data, which would stay in the table if it were deleted.
    pub fn is_erasure(self) -> bool {
        if !self.is_job {
            let incoming = incoming::parse(self.body);
            return matches!(
                incoming,
                Ok(IncomingMessage::ProjectDeleted { .. } | IncomingMessage::TenantDeleted { .. })
            );
        }
        matches!(
            self.decode_task(),
            Some(
                Task::PurgeWebhook(_)
                    | Task::PurgeProject(_)
                    | Task::PurgeTenant(_)
                    | Task::PurgePartitions(_)
                    | Task::PurgeEvent(_)
                    | Task::PurgeDeliveries(_)
            )
        )
    }

    /// The part of the body that has the ids: a job's first line, or all of a message.
    fn get_header(&self) -> &str {
        if self.is_job { self.body.lines().next().unwrap_or_default() } else { self.body }
    }

    fn get_declared_id(self, field: &str) -> Option<uuid::Uuid> {
        Json::parse(self.body).ok().filter(|_| !self.is_job)?.to_object().get(field)?.decode_string()?.parse().ok()
    }

    fn decode_task(self) -> Option<Task> {
        self.is_job.then(|| Job::decode(self.get_header()).ok())?.map(|job| job.task)
    }

    fn decode_new_delivery(self) -> Option<(WebhookKey, Delivery)> {
        match self.decode_task()? {
            Task::Attempt(AttemptTask { webhook, subject: Subject::New { delivery, .. }, .. }) => {
                Some((webhook, delivery))
            }
            _ => None,
        }
    }
}
