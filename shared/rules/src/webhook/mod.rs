//! A webhook's settings, activation state and health.

pub mod audit;
pub mod edit;
pub mod health;
pub mod mail;
pub mod masked_options;
pub mod notice;
pub mod preview;
pub mod rate;
pub mod responsiveness;

mod activation;
mod etag;
mod revision;
mod settings;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::activation::{ActivationState, Deactivation, DeactivationReason, HOLDING_PERIOD};
pub use self::etag::PreservedEtag;
use self::health::Health;
use self::mail::PendingMail;
use self::responsiveness::Responsiveness;
pub use self::settings::{MAX_IN_FLIGHT, Mode, RateLimit, Settings};
use crate::event::EventName;
use crate::event::payload::Payload;
use crate::ids::{Scope, UserId, WebhookKey};
use crate::request::{Destination, OptionsId};
use crate::sealing::Sealed;
use crate::time::Time;

pub fn get_max_webhook_count(scope: Scope) -> u16 {
    match scope {
        Scope::Project(_) => 50,
        Scope::Tenant(_) => 20,
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Webhook {
    pub key: WebhookKey,
    pub created_by: UserId,
    pub created_at: Time,
    pub updated_at: Time,
    pub settings: Settings,
    pub destination: Sealed<Destination>,
    /// `None` if it has no OAuth, TLS settings or template.
    pub options: Option<OptionsId>,
    pub preserved_etag: Option<PreservedEtag>,
    pub url_changed_at: Option<Time>,
    pub health: Health,
    pub responsiveness: Responsiveness,
    pub state: ActivationState,
    /// The latest period in which the webhook recorded no events. Events queued in that period are skipped, however
    /// late they are ingested.
    pub last_pause: Option<Range<Time>>,
    pub pending_mail: Vec<PendingMail>,
    /// When the last mail about the rate limit holding deliveries was queued.
    pub limit_mailed_at: Option<Time>,
    /// When the last mail to the contact about a failed delivery was queued.
    pub failure_mailed_at: Option<Time>,
    /// The stored fields that this release cannot parse, which have placeholder values here. If there are any, the
    /// webhook is sent no requests and is never written.
    pub unreadable_fields: Vec<String>,
}

/// Why no delivery of an event is created for a webhook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    NotSubscribed,
    Filter,
    Exclude,
    Inactive,
}

impl Webhook {
    pub fn new(
        key: WebhookKey,
        created_by: UserId,
        settings: Settings,
        destination: Sealed<Destination>,
        now: Time,
    ) -> Self {
        Self {
            key,
            created_by,
            created_at: now,
            updated_at: now,
            settings,
            destination,
            options: None,
            preserved_etag: None,
            url_changed_at: None,
            health: Health::default(),
            responsiveness: Responsiveness::default(),
            state: ActivationState::Active { since: now },
            last_pause: None,
            pending_mail: Vec::new(),
            limit_mailed_at: None,
            failure_mailed_at: None,
            unreadable_fields: Vec::new(),
        }
    }

    /// Whether the worker can be idle while the queue's head is blocked, and so needs a wake-up job when it is
    /// unblocked. Also true for an inactive webhook, which may have been activated since it was read.
    pub fn needs_wake_up_jobs(&self) -> bool {
        self.settings.ordered && self.settings.mode == Mode::Push
    }

    pub fn is_readable(&self) -> bool {
        self.unreadable_fields.is_empty()
    }

    /// Returns the first reason to skip the event, or `None` if it gets a delivery, whether sent or held.
    pub fn find_skip_reason(&self, name: &EventName, payload: &Payload, queued_at: Time) -> Option<SkipReason> {
        self.settings
            .find_skip_reason(name, payload)
            .or((!self.should_record_event(queued_at)).then_some(SkipReason::Inactive))
    }
}

#[cfg(test)]
impl Webhook {
    /// Active since the epoch, and subscribed to everything.
    pub(crate) fn example() -> Self {
        use crate::ids::{ProjectId, TenantId, WebhookId};
        let id = uuid::Uuid::nil();
        let key = WebhookKey { tenant: TenantId(id), project: Some(ProjectId(id)), id: WebhookId(id) };
        let events = vec![crate::event::subscription::Subscription::wildcard()];
        Self::new(key, UserId(id), Settings { events, ..Settings::default() }, Sealed::default(), Time::default())
    }

    pub(crate) fn with_change(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }
}
