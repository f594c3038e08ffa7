//! Sends a webhook's pending mail, once to each recipient.

use std::time::Duration;

use taskhook_rules::ids::{DeliveryId, WebhookKey};
use taskhook_rules::sealing::{Sealed, SealingKey};
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;
use taskhook_rules::webhook::mail::{self, MailClaim, MailReason, Notice, PendingMail, Recipient};
use taskhook_services::batch::retry_until;
use taskhook_services::config::DISPATCHER_TIMEOUT;
use taskhook_services::jobs::{Job, LimitMailTask, Task};
use taskhook_services::metrics::Metric;
use taskhook_services::ports::Mailer;
use taskhook_services::{Error, Result, Services};
use tokio::time::Instant;

/// Duration of a claim on a mail. Exceeds the timeout of the invocation that holds the claim.
const CLAIM_DURATION: Duration = Duration::from_secs(DISPATCHER_TIMEOUT.as_secs() + 5);

#[derive(Clone, Copy)]
pub struct MailSender<'a> {
    pub services: &'a Services,
    pub key: &'a SealingKey,
    pub mailer: &'a dyn Mailer,
    pub deadline: Instant,
}

/// Identifies the mail that a job is to send.
pub struct MailRequest<'a> {
    pub webhook: WebhookKey,
    pub cause: DeliveryId,
    pub reason: MailReason<'a>,
    pub since: Time,
}

/// When to run the job again, because some of its mail is unsent.
pub struct MailRetry {
    pub at: Time,
    pub failed_mails: u32,
}

enum SendOutcome {
    Done,
    ClaimedUntil(Time),
    Failed(Error),
}

impl MailSender<'_> {
    /// Enqueues the job before marking the mail as pending, so that pending mail always has a job. Marking it here as
    /// well as in the job stops the rest of a burst from each enqueueing another job.
    pub async fn start_rate_limit_mail(&self, webhook: WebhookKey, cause: DeliveryId) -> Result<()> {
        let task = LimitMailTask { webhook, cause, held_at: self.services.now(), failed_mails: 0 };
        self.services.outbox.enqueue_jobs(vec![Job::new(Task::LimitMail(task))]).await?;
        self.mark_rate_limit_mail_pending(task).await
    }

    pub async fn send_rate_limit_mail(&self, task: LimitMailTask) -> Result<Option<Job>> {
        self.mark_rate_limit_mail_pending(task).await?;
        let request = MailRequest {
            webhook: task.webhook,
            cause: task.cause,
            reason: MailReason::RateLimit,
            since: task.held_at,
        };
        let retry = self.send_pending_mail(&request, task.failed_mails).await?;
        Ok(retry.map(|retry| {
            Job::new_at(retry.at, Task::LimitMail(LimitMailTask { failed_mails: retry.failed_mails, ..task }))
        }))
    }

    async fn mark_rate_limit_mail_pending(&self, task: LimitMailTask) -> Result<()> {
        let add_pending_mail = |webhook: &mut Webhook| {
            // A job that is retried for a day must not mark its own mail as pending a second time.
            if webhook.can_send_rate_limit_mail(task.held_at) {
                webhook.queue_rate_limit_mail(task.cause, &self.seal_host(webhook)?, self.services.now());
            }
            Ok(())
        };
        self.services.store.webhooks.update(task.webhook, add_pending_mail).await?.unwrap_or(Ok(()))
    }

    pub fn seal_host(&self, webhook: &Webhook) -> Result<Sealed<String>> {
        let url = self.key.open(&webhook.destination, webhook.key.id)?.url;
        let host = url.map(|url| url.host().to_owned()).unwrap_or_default();
        Ok(self.key.seal(&host, webhook.key.id, self.services.system.generate_random_bytes()))
    }

    /// Sends the pending mail to each recipient. A failure for one recipient does not affect the other.
    pub async fn send_pending_mail(&self, request: &MailRequest<'_>, failed_mails: u32) -> Result<Option<MailRetry>> {
        let mut claimed_until = None;
        let mut failure = None;
        for recipient in Recipient::ALL {
            match self.claim_and_send_mail(request, recipient).await? {
                SendOutcome::Done => {}
                SendOutcome::ClaimedUntil(time) => claimed_until = Some(time),
                SendOutcome::Failed(error) => failure = Some(error),
            }
        }
        let Some(error) = failure else { return Ok(claimed_until.map(|at| MailRetry { at, failed_mails })) };
        let delay = self.services.config.backoff.get_mail_retry_delay(failed_mails).ok_or(error)?;
        Ok(Some(MailRetry { at: self.services.now() + delay, failed_mails: failed_mails + 1 }))
    }

    async fn claim_and_send_mail(&self, request: &MailRequest<'_>, recipient: Recipient) -> Result<SendOutcome> {
        let store = &self.services.store;
        let claim = |webhook: &mut Webhook| {
            (webhook.claim_mail(request.cause, recipient, self.services.now(), CLAIM_DURATION), webhook.clone())
        };
        let (pending, webhook) = match store.webhooks.update(request.webhook, claim).await? {
            None | Some((MailClaim::NotPending, _)) => return Ok(SendOutcome::Done),
            Some((MailClaim::ClaimedUntil(time), _)) => return Ok(SendOutcome::ClaimedUntil(time)),
            Some((MailClaim::Acquired(pending), webhook)) => (pending, webhook),
        };
        if let Err(error) = self.send_mail(request, &webhook, &pending).await {
            tracing::error!(error = &error as &dyn std::error::Error, "the mail was not sent");
            self.services.metrics.increment_counter(Metric::MailFailures);
            store.webhooks.update(request.webhook, |webhook| webhook.release_mail(&pending)).await?;
            return Ok(SendOutcome::Failed(error));
        }
        retry_until(self.deadline, || {
            store.webhooks.update(request.webhook, |webhook| webhook.mark_mail_sent(&pending))
        })
        .await?;
        Ok(SendOutcome::Done)
    }

    async fn send_mail(&self, request: &MailRequest<'_>, webhook: &Webhook, pending: &PendingMail) -> Result<()> {
        let (config, key) = (&self.services.config, webhook.key);
        let notification_settings = self.services.store.tenants.get_notification_settings(key).await?;
        let owner = notification_settings.email().unwrap_or(&config.operator_email);
        let address = match pending.recipient {
            Recipient::Owner => Some(owner),
            Recipient::Contact if pending.is_single_failure => webhook.settings.contact_email.as_deref(),
            // The contact may have been removed since, or may be the owner, who already receives the mail.
            Recipient::Contact => {
                webhook.settings.contact_email.as_deref().filter(|contact| !contact.eq_ignore_ascii_case(owner))
            }
        };
        let Some(address) = address else { return Ok(()) };
        let tracker_url = config.build_tracker_url(notification_settings.tenant, key.project);
        let mail = mail::compose_mail(&Notice {
            locale: notification_settings.locale().unwrap_or(config.default_locale),
            time_zone: &notification_settings.time_zone(),
            reason: match request.reason {
                MailReason::Failures(last) if pending.is_single_failure => MailReason::SingleFailure(last),
                reason => reason,
            },
            since: request.since,
            description: &webhook.settings.description,
            is_ordered: webhook.settings.ordered,
            host: &self.key.open(&pending.host, key.id)?,
            holding_days: config.get_holding_days(),
            settings_url: &format!("{tracker_url}/settings/webhooks?webhook={}", key.id),
        });
        Ok(self.mailer.send_mail(address, &mail.subject, &mail.text).await?)
    }
}
