//! Changes that withdraw something: cancelling a delivery, and erasing an event. A no-op change has no audit entry.

use taskhook_rules::delivery::Delivery;
use taskhook_rules::ids::{Scope, TenantId};
use taskhook_rules::log::LoggedEvent;
use taskhook_rules::webhook::Webhook;
use taskhook_rules::webhook::audit::{AuditAction, AuditEntry};

use super::Change;
use crate::Result;
use crate::jobs::{PurgeEventTask, Task};
use crate::store::{DeliveryRecord, Stored};

impl Change<'_> {
    /// `record` may be new, for a delivery that is still on a queue. The delivery's job then finds the record, and
    /// sends nothing.
    pub async fn cancel_delivery(&mut self, webhook: &Webhook, mut record: Stored<DeliveryRecord>) -> Result<Delivery> {
        self.services.store.deliveries.externalize_large_payload(&mut record).await?;
        let progress = record.delivery.progress;
        record.value.delivery.cancel(self.services.now());
        // Saved even if unchanged, so that a response containing the payload cannot be stored after an erasure.
        self.transaction.save_delivery_record(&record);
        if record.delivery.progress != progress {
            self.add_wake_up_jobs(webhook);
            let event_id = Some(record.delivery.event_id);
            let entry = AuditEntry { event_id, ..self.build_audit_entry(AuditAction::Cancelled, Some(webhook)) };
            self.transaction.add_audit_entry(webhook.key.scope(), webhook.key.tenant, &entry, self.key);
        }
        Ok(record.value.delivery)
    }

    /// Erases the event's log entry. The caller then erases its copies with an
    /// [`EventEraser`](crate::operations::event_erasure::EventEraser); if that fails, the purge jobs erase them.
    pub async fn erase_event(
        &mut self,
        scope: Scope,
        tenant: TenantId,
        mut event: Stored<LoggedEvent>,
    ) -> Result<LoggedEvent> {
        if event.erased_at.is_some() {
            return Ok(event.value);
        }
        // No other step here detects a wrong key, which would make the audit entry unreadable.
        self.services.store.keys.check_key(self.key).await?;
        self.services.enqueue_purges(Task::PurgeEvent(PurgeEventTask { scope, event: event.id, from: None })).await?;
        // A dead letter is matched by its text, so this precedes the commit that erases the text.
        self.services.delete_dead_letters(scope, &|letter| letter.is_copy_of(scope, &event)).await?;
        event.value.erase(self.services.now());
        self.transaction.save_logged_event(scope, &event);
        let entry =
            AuditEntry { event_id: Some(event.event_id), ..self.build_audit_entry(AuditAction::EventErased, None) };
        self.transaction.add_audit_entry(scope, tenant, &entry, self.key);
        Ok(event.value)
    }
}
