//! Whether each webhook accepted or skipped an event at ingest.

use crate::time::Time;
use crate::webhook::{SkipReason, Webhook};

/// Identifies a webhook among all that its scope has ever had. The log cannot use the webhook's id, which must be
/// removed from the table when the webhook is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WebhookRef {
    pub slot: u16,
    pub created_at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    pub webhook: WebhookRef,
    /// `None` if the webhook accepted the event.
    pub skipped: Option<SkipReason>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decisions(pub Vec<Decision>);

impl From<&Webhook> for WebhookRef {
    fn from(webhook: &Webhook) -> Self {
        Self { slot: webhook.key.id.slot(), created_at: webhook.created_at }
    }
}

impl Decisions {
    /// Returns `None` if `webhook` did not exist when the event was ingested.
    pub fn find_decision(&self, webhook: impl Into<WebhookRef>) -> Option<Decision> {
        let webhook = webhook.into();
        self.0.iter().copied().find(|decision| decision.webhook == webhook)
    }

    pub fn is_accepted_by(&self, webhook: impl Into<WebhookRef>) -> bool {
        self.find_decision(webhook).is_some_and(|decision| decision.skipped.is_none())
    }

    pub fn count_accepted(&self) -> usize {
        self.0.iter().filter(|decision| decision.skipped.is_none()).count()
    }

    pub fn count_skipped(&self, reason: SkipReason) -> usize {
        self.0.iter().filter(|decision| decision.skipped == Some(reason)).count()
    }
}
