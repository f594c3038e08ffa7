//! The operator's pause and resume. They need no token, and their audit entries name no user.

use taskhook_rules::delivery::bulk_redelivery::BulkRedeliveryRequest;
use taskhook_rules::ids::WebhookKey;
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;

use super::StartError;
use crate::store::Stored;
use crate::{Result, Services};

#[derive(Clone, Copy)]
pub struct OperatorActivation<'a> {
    pub services: &'a Services,
    pub key: &'a SealingKey,
}

impl OperatorActivation<'_> {
    /// Deactivates the webhook and holds its new events. Returns `false` if it is deleted or already inactive.
    pub async fn pause_webhook(self, webhook: WebhookKey) -> Result<bool> {
        let Self { services, key } = self;
        services.store.keys.check_key(key).await?;
        services
            .execute_change(|| async {
                let mut change = services.begin_change(key, None);
                let Some(active) = self.get_webhook_if(webhook, Webhook::is_active).await? else {
                    return Ok((change, false));
                };
                let (now, latest) = (services.now(), services.store.bulk_redeliveries.get_latest(webhook).await?);
                if let Some(replay) =
                    latest.as_ref().and_then(|bulk_redelivery| bulk_redelivery.to_paused(&active, now))
                {
                    change.transaction.save_bulk_redelivery(webhook, &Stored::new_replacement(latest, replay));
                }
                change.change_activation(active, |webhook| webhook.pause_for_operator(now))?;
                Ok((change, true))
            })
            .await
    }

    /// Activates the webhook and starts a recovery, after the remainder of any replay that the pause interrupted.
    /// Returns `false` unless the operator paused the webhook, or it was deactivated for failures at or after
    /// `deactivated_since`.
    pub async fn resume_webhook(self, webhook: WebhookKey, deactivated_since: Option<Time>) -> Result<bool> {
        let Self { services, key } = self;
        services.store.keys.check_key(key).await?;
        services
            .execute_change(|| async {
                let mut change = services.begin_change(key, None);
                let Some(paused) =
                    self.get_webhook_if(webhook, |webhook| webhook.is_resumable(deactivated_since)).await?
                else {
                    return Ok((change, false));
                };
                let paused_at = paused.deactivation().map(|off| off.since).unwrap_or_default();
                let resumed = change.change_activation(paused, |webhook| webhook.set_active(true, services.now()))?;
                match change.start_bulk_redelivery(&resumed, &BulkRedeliveryRequest::Resume { paused_at }).await {
                    Err(StartError::Failed(error)) => return Err(error),
                    started => debug_assert!(started.is_ok(), "a resume is never rejected"),
                }
                Ok((change, true))
            })
            .await
    }

    async fn get_webhook_if(
        self,
        key: WebhookKey,
        condition: impl Fn(&Webhook) -> bool,
    ) -> Result<Option<Stored<Webhook>>> {
        Ok(self.services.store.webhooks.get(key.scope(), key.id).await?.filter(|webhook| condition(webhook)))
    }
}
