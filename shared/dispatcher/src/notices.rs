//! Notifies the publisher of webhook state changes. A notice may be sent twice, with the same id.

use std::time::Duration;

use serde_json::json;
use taskhook_rules::ids::{DeliveryId, WebhookKey};
use taskhook_rules::time::Time;
use taskhook_rules::webhook::DeactivationReason;
use taskhook_rules::webhook::notice::ActivationChange;
use taskhook_services::jobs::{Job, NotifyTask, Task};
use taskhook_services::ports::{Message, Queue, Unavailable};
use taskhook_services::{Result, Services};
use uuid::Uuid;

/// After this long, a change has either committed or never will, whether a function or the CLI began it.
const MAX_CHANGE_DURATION: Duration = Duration::from_mins(2);

#[derive(Clone, Copy)]
pub struct NoticeSender<'a> {
    pub services: &'a Services,
    pub queue: &'a dyn Queue,
}

struct Notice {
    name: &'static str,
    id: Uuid,
    at: Time,
    reason: Option<DeactivationReason>,
    delivery: Option<DeliveryId>,
}

impl NoticeSender<'_> {
    /// Sends the notice once its audit entry exists. The job is enqueued before the change commits, so it polls with a
    /// doubling delay until the webhook has another revision or `MAX_CHANGE_DURATION` has elapsed.
    pub async fn notify_activation_change(&self, task: NotifyTask) -> Result<Option<Job>> {
        let NotifyTask { webhook, activation_change, entry, at, expected_revision } = task;
        let (store, now, deadline) = (&self.services.store, self.services.now(), at + MAX_CHANGE_DURATION);
        // Read the revision before the audit entry. In the opposite order, a commit between the two reads would be
        // mistaken for a conflicting write, and its notice would be lost.
        let has_revision_changed =
            expected_revision.is_some() && store.webhooks.get_webhook_revision(webhook).await? != expected_revision;
        if !store.audit.has_entry(webhook.scope(), entry).await? {
            let can_commit = !has_revision_changed && now < deadline;
            let next_check = deadline.min(now + now.duration_since(at));
            return Ok(can_commit.then(|| Job::new_at(next_check, Task::Notify(task))));
        }
        let (name, reason) = match activation_change {
            ActivationChange::Activated => ("webhook.activated", None),
            ActivationChange::Deactivated(reason) => ("webhook.deactivated", Some(reason)),
        };
        self.send_notice(webhook, Notice { name, id: entry.0, at, reason, delivery: None }).await.map(|()| None)
    }

    pub async fn notify_failure(&self, webhook: WebhookKey, delivery: DeliveryId, at: Time) -> Result<()> {
        let (name, id) = ("delivery.failed", Uuid::new_v5(&delivery.0, b"failed"));
        self.send_notice(webhook, Notice { name, id, at, reason: None, delivery: Some(delivery) }).await
    }

    async fn send_notice(&self, webhook: WebhookKey, notice: Notice) -> Result<()> {
        let body = json!({
            "notice": notice.name,
            "id": notice.id,
            "timestamp": notice.at.to_string(),
            "tenant_id": self.services.store.tenants.get_current_tenant(webhook).await?,
            "project_id": webhook.project,
            "webhook_id": webhook.id,
            "reason": notice.reason,
            "delivery_id": notice.delivery,
        });
        let rejected = self.queue.send_batch(vec![Message { body: body.to_string(), ..Message::default() }]).await?;
        if rejected.is_empty() {
            Ok(())
        } else {
            Err(Unavailable::new("sending a notice", "the queue rejected the message").into())
        }
    }
}
