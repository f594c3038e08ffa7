//! A webhook's item.

mod salvage;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use taskhook_rules::event::filter::Filter;
use taskhook_rules::event::subscription::Subscription;
use taskhook_rules::ids::{DeliveryId, UserId, WebhookKey};
use taskhook_rules::request::{Destination, Format, OptionsId};
use taskhook_rules::sealing::Sealed;
use taskhook_rules::time::Time;
use taskhook_rules::webhook::health::Health;
use taskhook_rules::webhook::mail::{PendingMail, Recipient};
use taskhook_rules::webhook::rate::Rate;
use taskhook_rules::webhook::responsiveness::Responsiveness;
use taskhook_rules::webhook::{
    ActivationState, Deactivation, DeactivationReason, Mode, PreservedEtag, RateLimit, Settings, Webhook,
};

use super::{Contents, Record, is_default, to_json};
use crate::keys;
use crate::ports::Key;

impl Record for Webhook {
    fn to_doc(&self) -> String {
        to_json(&WebhookRecord::from(self.clone()))
    }

    fn from_contents(_: &Key, contents: &Contents) -> Option<Self> {
        contents.get_known_doc().and_then(parse_doc).or_else(|| salvage::salvage_webhook(contents))
    }

    fn get_index_partition(&self) -> Option<String> {
        Some(keys::ALL_WEBHOOKS.to_owned())
    }
}

fn parse_doc(doc: &str) -> Option<Webhook> {
    serde_json::from_str::<WebhookRecord>(doc).ok().map(Into::into)
}

#[derive(Serialize, Deserialize)]
struct WebhookRecord {
    at: WebhookKey,
    created_by: UserId,
    created_at: Time,
    updated_at: Time,
    #[serde(with = "SettingsRecord")]
    settings: Settings,
    destination: DestinationRecord,
    #[serde(with = "HealthRecord")]
    health: Health,
    state: StateRecord,
    last_pause: Option<Range<Time>>,
    #[serde(rename = "owed_mail")]
    pending_mail: Vec<PendingMailRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url_changed_at: Option<Time>,
    /// Release 2 stored this without `slow_at`.
    #[serde(default, skip_serializing)]
    slow: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    slow_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    limit_mailed_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure_mailed_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kept_etag: Option<KeptEtagRecord>,
}

#[derive(Serialize, Deserialize)]
struct KeptEtagRecord {
    digest: String,
    etag: String,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum DestinationRecord {
    Current {
        sealed: Sealed<Destination>,
        #[serde(skip_serializing_if = "Option::is_none")]
        options: Option<OptionsId>,
    },
    /// Releases 1 to 3 stored only the sealed value for most webhooks.
    #[serde(skip_serializing)]
    Legacy(Sealed<Destination>),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Settings")]
struct SettingsRecord {
    description: String,
    events: Vec<Subscription>,
    filter: Option<Filter>,
    format: Format,
    #[serde(with = "RateLimitRecord")]
    rate_limit: RateLimit,
    #[serde(default, skip_serializing_if = "is_default")]
    has_teams_rate: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    exclude: Option<Filter>,
    #[serde(default, skip_serializing_if = "is_default")]
    mode: Mode,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_in_flight: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    ordered: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    accept_redirect: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    contact_email: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    external_id: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RateLimit", rename_all = "snake_case")]
enum RateLimitRecord {
    Unset,
    Unlimited,
    PerMinute(Rate),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Health")]
struct HealthRecord {
    failing_since: Option<Time>,
    reset_at: Time,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StateRecord {
    Active {
        since: Time,
    },
    Inactive {
        since: Time,
        reason: DeactivationReason,
        /// Omitted if it equals the default for `reason`.
        #[serde(skip_serializing_if = "Option::is_none")]
        records_until: Option<Time>,
        #[serde(default, skip_serializing_if = "is_default")]
        paused_by_operator: bool,
    },
}

#[derive(Serialize, Deserialize)]
struct PendingMailRecord {
    cause: DeliveryId,
    host: Sealed<String>,
    claimed_until: Time,
    #[serde(default, skip_serializing_if = "is_default")]
    to_contact: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    is_about_one_failure: bool,
}

impl From<Webhook> for WebhookRecord {
    fn from(webhook: Webhook) -> Self {
        Self {
            at: webhook.key,
            created_by: webhook.created_by,
            created_at: webhook.created_at,
            updated_at: webhook.updated_at,
            destination: DestinationRecord::Current { sealed: webhook.destination, options: webhook.options },
            settings: webhook.settings,
            kept_etag: webhook.preserved_etag.map(|PreservedEtag { digest, etag }| KeptEtagRecord { digest, etag }),
            health: webhook.health,
            state: webhook.state.into(),
            last_pause: webhook.last_pause,
            pending_mail: webhook.pending_mail.into_iter().map(Into::into).collect(),
            url_changed_at: webhook.url_changed_at,
            slow: false,
            slow_at: webhook.responsiveness.slow_at,
            retry_after: webhook.responsiveness.retry_after,
            limit_mailed_at: webhook.limit_mailed_at,
            failure_mailed_at: webhook.failure_mailed_at,
        }
    }
}

impl From<WebhookRecord> for Webhook {
    fn from(record: WebhookRecord) -> Self {
        let (destination, options) = match record.destination {
            DestinationRecord::Legacy(sealed) => (sealed, None),
            DestinationRecord::Current { sealed, options } => (sealed, options),
        };
        Self {
            key: record.at,
            created_by: record.created_by,
            created_at: record.created_at,
            updated_at: record.updated_at,
            settings: record.settings,
            destination,
            options,
            preserved_etag: record.kept_etag.map(|KeptEtagRecord { digest, etag }| PreservedEtag { digest, etag }),
            url_changed_at: record.url_changed_at,
            health: record.health,
            responsiveness: Responsiveness {
                slow_at: record.slow_at.or(record.slow.then(Time::default)),
                retry_after: record.retry_after,
            },
            state: record.state.into(),
            last_pause: record.last_pause,
            pending_mail: record.pending_mail.into_iter().map(Into::into).collect(),
            limit_mailed_at: record.limit_mailed_at,
            failure_mailed_at: record.failure_mailed_at,
            unreadable_fields: Vec::new(),
        }
    }
}

impl From<ActivationState> for StateRecord {
    fn from(state: ActivationState) -> Self {
        match state {
            ActivationState::Active { since } => Self::Active { since },
            ActivationState::Inactive(Deactivation { since, reason, records_until, paused_by_operator }) => {
                let records_until =
                    Some(records_until).filter(|time| *time != Deactivation::new(since, reason).records_until);
                Self::Inactive { since, reason, records_until, paused_by_operator }
            }
        }
    }
}

impl From<StateRecord> for ActivationState {
    fn from(record: StateRecord) -> Self {
        match record {
            StateRecord::Active { since } => Self::Active { since },
            StateRecord::Inactive { since, reason, records_until, paused_by_operator } => {
                let records_until = records_until.unwrap_or(Deactivation::new(since, reason).records_until);
                Self::Inactive(Deactivation { since, reason, records_until, paused_by_operator })
            }
        }
    }
}

impl From<PendingMail> for PendingMailRecord {
    fn from(
        PendingMail { cause, recipient, host, claimed_until, is_single_failure: is_about_one_failure }: PendingMail,
    ) -> Self {
        Self { cause, host, claimed_until, to_contact: recipient == Recipient::Contact, is_about_one_failure }
    }
}

impl From<PendingMailRecord> for PendingMail {
    fn from(
        PendingMailRecord { cause, host, claimed_until, to_contact, is_about_one_failure }: PendingMailRecord,
    ) -> Self {
        Self {
            cause,
            recipient: if to_contact { Recipient::Contact } else { Recipient::Owner },
            host,
            claimed_until,
            is_single_failure: is_about_one_failure,
        }
    }
}
