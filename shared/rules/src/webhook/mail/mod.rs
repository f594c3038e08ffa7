//! Notification mail about a webhook: when a mail becomes pending, and which worker sends it.
//!
//! A mail is recorded as pending in the same write as its cause, and a worker claims it before sending. One mail is
//! therefore sent, however many deliveries fail together and however often their jobs run.

mod content;

use std::time::Duration;

pub use self::content::{Mail, MailReason, Notice, compose_mail};
use super::Webhook;
use crate::ids::DeliveryId;
use crate::sealing::Sealed;
use crate::time::{DAY, HOUR, Time};

const MAX_URL_GONE_MAILS_PER_HOUR: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PendingMail {
    /// The delivery whose outcome triggered the mail.
    pub cause: DeliveryId,
    pub recipient: Recipient,
    /// The receiver's host at that time, since the URL may change before the mail is sent.
    pub host: Sealed<String>,
    /// Until this time, only the worker that claimed the mail may send it.
    pub claimed_until: Time,
    /// Whether the mail reports a failed delivery that did not deactivate the webhook.
    pub is_single_failure: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recipient {
    /// The tenant's owner or, if none is known, the operator.
    Owner,
    Contact,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MailClaim {
    NotPending,
    /// Another worker is sending the mail, or crashed while sending it.
    ClaimedUntil(Time),
    Acquired(PendingMail),
}

/// A project's recent mails about chat URLs that no longer exist. A single request deactivates such a webhook, so
/// without this limit any token holder could flood the owner with mail.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UrlGoneMails(pub Vec<UrlGoneMail>);

/// Has no webhook id, since it may outlive the webhook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UrlGoneMail {
    pub at: Time,
    pub slot: u16,
    pub activated_at: Option<Time>,
}

impl PendingMail {
    fn new(cause: DeliveryId, recipient: Recipient, host: &Sealed<String>) -> Self {
        Self { cause, recipient, host: host.clone(), claimed_until: Time::default(), is_single_failure: false }
    }
}

impl Recipient {
    pub const ALL: [Self; 2] = [Self::Owner, Self::Contact];
}

impl Webhook {
    pub fn queue_mail(&mut self, cause: DeliveryId, host: &Sealed<String>) {
        let has_contact = self.settings.contact_email.is_some();
        for recipient in Recipient::ALL.into_iter().filter(|recipient| *recipient == Recipient::Owner || has_contact) {
            self.pending_mail.push(PendingMail::new(cause, recipient, host));
        }
    }

    pub fn can_send_rate_limit_mail(&self, now: Time) -> bool {
        self.limit_mailed_at.is_none_or(|mailed_at| mailed_at + DAY <= now)
    }

    /// Queues a mail about the rate limit, at most once in 24 hours.
    pub fn queue_rate_limit_mail(&mut self, cause: DeliveryId, host: &Sealed<String>, now: Time) {
        if self.can_send_rate_limit_mail(now) {
            self.limit_mailed_at = Some(now);
            self.queue_mail(cause, host);
        }
    }

    /// A failure that does not deactivate the webhook is mailed only to its contact, at most once in 24 hours.
    pub fn can_send_failure_mail(&self, failed_at: Time) -> bool {
        let was_active = self.activated_at().is_some_and(|since| since <= failed_at);
        let is_interval_over = self.failure_mailed_at.is_none_or(|mailed_at| mailed_at + DAY <= failed_at);
        was_active && is_interval_over && self.settings.contact_email.is_some()
    }

    pub fn queue_failure_mail(&mut self, cause: DeliveryId, host: &Sealed<String>, now: Time) {
        self.failure_mailed_at = Some(now);
        self.pending_mail
            .push(PendingMail { is_single_failure: true, ..PendingMail::new(cause, Recipient::Contact, host) });
    }

    pub fn claim_mail(&mut self, cause: DeliveryId, recipient: Recipient, now: Time, lease: Duration) -> MailClaim {
        let Some(mail) = self.find_pending_mail(cause, recipient) else { return MailClaim::NotPending };
        if now < mail.claimed_until {
            return MailClaim::ClaimedUntil(mail.claimed_until);
        }
        mail.claimed_until = now + lease;
        MailClaim::Acquired(mail.clone())
    }

    /// Releases the claim, so that the next attempt can claim the mail immediately.
    pub fn release_mail(&mut self, claimed: &PendingMail) {
        if let Some(mail) = self.find_pending_mail(claimed.cause, claimed.recipient) {
            mail.claimed_until = Time::default();
        }
    }

    pub fn mark_mail_sent(&mut self, sent: &PendingMail) {
        self.pending_mail.retain(|mail| (mail.cause, mail.recipient) != (sent.cause, sent.recipient));
    }

    fn find_pending_mail(&mut self, cause: DeliveryId, recipient: Recipient) -> Option<&mut PendingMail> {
        self.pending_mail.iter_mut().find(|mail| mail.cause == cause && mail.recipient == recipient)
    }
}

impl UrlGoneMails {
    /// Records a mail about `webhook`, unless `MAX_URL_GONE_MAILS_PER_HOUR` is reached. Idempotent for one
    /// deactivation.
    pub fn try_reserve(&mut self, webhook: &Webhook, now: Time) {
        self.0.retain(|mail| now < mail.at + HOUR);
        if self.0.len() < MAX_URL_GONE_MAILS_PER_HOUR && !self.has_reservation(webhook) {
            self.0.push(UrlGoneMail { at: now, slot: webhook.key.id.slot(), activated_at: webhook.activated_at() });
        }
    }

    pub fn has_reservation(&self, webhook: &Webhook) -> bool {
        self.0.iter().any(|mail| mail.slot == webhook.key.id.slot() && mail.activated_at == webhook.activated_at())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::WebhookId;
    use crate::time::MINUTE;
    use crate::webhook::ActivationState;

    fn time_at_minute(n: u32) -> Time {
        Time::default() + MINUTE * n
    }

    fn delivery_id_at(n: u32) -> DeliveryId {
        DeliveryId::first_at(time_at_minute(n))
    }

    fn build_webhook_with_pending_mail(contact_email: Option<&str>) -> Webhook {
        let mut webhook = Webhook::example();
        webhook.settings.contact_email = contact_email.map(Into::into);
        webhook.with_change(|webhook| webhook.queue_mail(delivery_id_at(0), &Sealed::default()))
    }

    #[test]
    fn mail_claim_is_exclusive_until_expired_released_or_sent() {
        let mut webhook = build_webhook_with_pending_mail(None);
        let claim = |webhook: &mut Webhook, n| {
            webhook.claim_mail(delivery_id_at(0), Recipient::Owner, time_at_minute(n), 2 * MINUTE)
        };
        assert!(matches!(claim(&mut webhook, 1), MailClaim::Acquired(_)));
        assert_eq!(claim(&mut webhook, 2), MailClaim::ClaimedUntil(time_at_minute(3)));
        let MailClaim::Acquired(mail) = claim(&mut webhook, 3) else { panic!("an expired claim can be acquired") };
        webhook.release_mail(&mail);
        assert!(matches!(claim(&mut webhook, 3), MailClaim::Acquired(_)));
        webhook.mark_mail_sent(&mail);
        assert_eq!(claim(&mut webhook, 9), MailClaim::NotPending);
    }

    #[test]
    fn contact_gets_separate_pending_mail() {
        let claim = |webhook: &mut Webhook, n, to| webhook.claim_mail(delivery_id_at(n), to, time_at_minute(1), MINUTE);
        assert_eq!(claim(&mut build_webhook_with_pending_mail(None), 0, Recipient::Contact), MailClaim::NotPending);
        let mut webhook = build_webhook_with_pending_mail(Some("dev@tenant.test"));
        assert_eq!(claim(&mut webhook, 1, Recipient::Owner), MailClaim::NotPending);
        let MailClaim::Acquired(owner_mail) = claim(&mut webhook, 0, Recipient::Owner) else { panic!() };
        webhook.mark_mail_sent(&owner_mail);
        assert!(matches!(claim(&mut webhook, 0, Recipient::Contact), MailClaim::Acquired(_)));
    }

    #[test]
    fn rate_limit_mail_is_queued_once_per_day() {
        let mut webhook = Webhook::example();
        for n in [0, 1, 24 * 60 - 1, 24 * 60] {
            webhook.queue_rate_limit_mail(delivery_id_at(n), &Sealed::default(), time_at_minute(n));
        }
        assert_eq!(
            webhook.pending_mail.iter().map(|mail| mail.cause).collect::<Vec<_>>(),
            [delivery_id_at(0), delivery_id_at(24 * 60)]
        );
    }

    #[test]
    fn url_gone_mails_are_limited_to_five_per_hour() {
        let mut mails = UrlGoneMails::default();
        let mut is_allowed = |activation, now| {
            let webhook = Webhook::example()
                .with_change(|webhook| webhook.state = ActivationState::Active { since: time_at_minute(activation) });
            mails.try_reserve(&webhook, time_at_minute(now));
            mails.has_reservation(&webhook)
        };
        assert_eq!([0, 0, 1, 2, 3, 4, 5].map(|n| is_allowed(n, n)), [true, true, true, true, true, true, false]);
        assert_eq!([is_allowed(6, 59), is_allowed(7, 60), is_allowed(8, 60)], [false, true, false]);
    }

    #[test]
    fn url_gone_mail_reservation_is_per_webhook() {
        let in_slot =
            |slot| Webhook::example().with_change(|webhook| webhook.key.id = WebhookId::from_slot(slot, [7; 16]));
        let mut mails = UrlGoneMails::default();
        mails.try_reserve(&in_slot(1), time_at_minute(0));
        assert_eq!([1, 2].map(|slot| mails.has_reservation(&in_slot(slot))), [true, false]);
    }
}
