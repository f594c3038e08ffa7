//! The follow-up to a delivery's final failure: deactivating a dead receiver's webhook, and sending notifications.

use taskhook_rules::delivery::deactivation::FailureSummary;
use taskhook_rules::ids::{DeliveryId, WebhookKey};
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::webhook::Webhook;
use taskhook_rules::webhook::mail::MailReason;
use taskhook_services::jobs::{DeactivateTask, Job, Task};
use taskhook_services::metrics::Metric;
use taskhook_services::ports::Order;
use taskhook_services::store::HistoryRange;
use taskhook_services::{Result, Services};

use crate::mail::{MailRequest, MailSender};
use crate::notices::NoticeSender;

/// Number of deliveries around the first attempt that are searched for a success.
const NEARBY_RECORD_LIMIT: u32 = 100;

pub struct Deactivation<'a> {
    pub services: &'a Services,
    pub key: &'a SealingKey,
    pub mails: MailSender<'a>,
    pub notices: NoticeSender<'a>,
}

impl Deactivation<'_> {
    pub async fn handle_task(&self, task: &DeactivateTask) -> Result<Option<Job>> {
        let DeactivateTask { webhook, evidence, failed_mails } = task;
        let is_deactivated = self.deactivate_if_dead(*webhook, evidence).await?;
        // A job that only retries its mail has already reported the failure.
        if *failed_mails == 0 && evidence.url_gone_at.is_none() {
            self.report_failure(*webhook, evidence.cause, is_deactivated).await?;
        }

        let reason = match evidence.url_gone_at {
            Some(_) => MailReason::UrlGone(&evidence.last_outcome),
            None => MailReason::Failures(&evidence.last_outcome),
        };
        let mail_request =
            MailRequest { webhook: *webhook, cause: evidence.cause, reason, since: evidence.first_attempt.start };
        let retry = self.mails.send_pending_mail(&mail_request, *failed_mails).await?;
        Ok(retry.map(|retry| {
            Job::new_at(retry.at, Task::Deactivate(DeactivateTask { failed_mails: retry.failed_mails, ..task.clone() }))
        }))
    }

    async fn report_failure(&self, key: WebhookKey, delivery: DeliveryId, is_deactivated: bool) -> Result<()> {
        let store = &self.services.store;
        let record = store
            .deliveries
            .get_records(key, &[delivery])
            .await?
            .pop()
            .filter(|record| record.delivery.cancelled_at().is_none());
        let Some(last) = record.as_ref().and_then(|record| record.delivery.attempts.last()) else { return Ok(()) };
        let add_pending_mail = |webhook: &mut Webhook| {
            if webhook.can_send_failure_mail(last.ended_at()) {
                webhook.queue_failure_mail(delivery, &self.mails.seal_host(webhook)?, self.services.now());
            }
            Result::<_>::Ok(())
        };
        if !is_deactivated
            && store.webhooks.get(key.scope(), key.id).await?.is_some_and(|webhook| webhook.is_readable())
        {
            store.webhooks.update(key, add_pending_mail).await?.transpose()?;
        }
        self.notices.notify_failure(key, delivery, last.ended_at()).await
    }

    async fn deactivate_if_dead(&self, key: WebhookKey, evidence: &FailureSummary) -> Result<bool> {
        let store = &self.services.store;
        let Some(webhook) = store.webhooks.get(key.scope(), key.id).await? else { return Ok(false) };
        if !evidence.should_deactivate(&webhook)
            || (!webhook.settings.ordered && self.is_refuted_by_history(key, evidence).await?)
        {
            return Ok(false);
        }
        if store
            .deliveries
            .get_records(key, &[evidence.cause])
            .await?
            .iter()
            .any(|record| record.delivery.cancelled_at().is_some())
        {
            return Ok(false);
        }
        let should_mail = evidence.url_gone_at.is_none() || store.tenants.admit_gone_mail(&webhook).await?;
        let host = self.mails.seal_host(&webhook)?;
        let deactivate = |webhook: &mut Webhook| {
            webhook.deactivate_for_failures(self.services.now());
            if should_mail {
                webhook.queue_mail(evidence.cause, &host);
            }
        };
        let plan = || async {
            let mut change = self.services.begin_change(self.key, None);
            let dead_webhook =
                store.webhooks.get(key.scope(), key.id).await?.filter(|webhook| evidence.should_deactivate(webhook));
            let deactivated = dead_webhook.map(|webhook| change.change_activation(webhook, deactivate)).transpose()?;
            Result::<_>::Ok((change, deactivated.is_some()))
        };
        let is_deactivated = self.services.execute_change(plan).await?;
        if is_deactivated {
            tracing::warn!("deactivated");
            self.services.metrics.increment_counter(Metric::Deactivations);
        }
        Ok(is_deactivated)
    }

    async fn is_refuted_by_history(&self, webhook: WebhookKey, evidence: &FailureSummary) -> Result<bool> {
        let ids = *DeliveryId::ALL.start()..=DeliveryId::last_at(evidence.first_attempt.end);
        let nearby = self
            .services
            .store
            .deliveries
            .list_deliveries(&HistoryRange { webhook, ids, order: Order::Descending }, NEARBY_RECORD_LIMIT)
            .await?;
        Ok(nearby.records.iter().any(|record| evidence.is_invalidated_by(&record.delivery)))
    }
}
