//! The stack's settings, which every function gets in its environment.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use taskhook_rules::delivery::backoff::Backoff;
use taskhook_rules::delivery::webhook_queue::MAX_WORKER_RUNTIME;
use taskhook_rules::ids::{ProjectId, TenantId, WebhookKey};
use taskhook_rules::locale::Locale;
use taskhook_rules::request::guard::AddressGuard;
use taskhook_rules::time::{DAY, SECOND};
use taskhook_rules::webhook::HOLDING_PERIOD;
use uuid::Uuid;

/// The functions' timeouts in the template. Any call that a function started has ended after this long.
pub const API_TIMEOUT: Duration = Duration::from_secs(20);
pub const INGEST_TIMEOUT: Duration = Duration::from_secs(30);
pub const DISPATCHER_TIMEOUT: Duration = Duration::from_secs(70);
const _: () =
    assert!(DISPATCHER_TIMEOUT.as_secs() == MAX_WORKER_RUNTIME.as_secs(), "a lease must outlast an invocation");

/// The table's point-in-time recovery window.
pub const BACKUP_DAYS: u32 = 35;

#[derive(Clone, Debug)]
pub struct Config {
    /// The tracker's origin, without a trailing slash.
    pub app_url: String,
    pub operator_email: String,
    pub default_locale: Locale,
    pub jwks_url: Option<String>,
    pub jwt_issuer: Option<String>,
    /// The API's base URL for pull receivers, without a trailing slash.
    pub public_api_url: String,
    /// The fixed addresses that requests come from, if the operator has named any.
    pub source_addresses: Vec<String>,
    pub guard: AddressGuard,
    pub backoff: Backoff,
    /// A retry with a longer delay goes through Scheduler.
    pub max_queue_delay: Duration,
    pub request_timeout: Duration,
    pub retention: Duration,
    /// How long the log keeps an event. Zero turns the log off.
    pub log_retention: Duration,
    /// Whether the stack has the FIFO queue for events, which ordered webhooks need.
    pub has_ordered_events: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the environment variable {name} is wrong: {problem}")]
pub struct InvalidSetting {
    name: &'static str,
    problem: String,
}

impl Config {
    pub fn from_env() -> Result<Self, InvalidSetting> {
        Self::from_variables(&|name| std::env::var(name).ok())
    }

    pub fn from_variables(env: &dyn Fn(&str) -> Option<String>) -> Result<Self, InvalidSetting> {
        let source_addresses: String = parse_optional(env, "SOURCE_ADDRESSES")?.unwrap_or_default();
        let retention = DAY * parse_required(env, "RETENTION_DAYS")?;
        Ok(Self {
            app_url: parse_required::<String>(env, "APP_URL")?.trim_end_matches('/').to_ascii_lowercase(),
            operator_email: parse_required(env, "OPERATOR_EMAIL")?,
            default_locale: parse_required(env, "DEFAULT_LOCALE")?,
            jwks_url: parse_optional(env, "JWKS_URL")?,
            jwt_issuer: parse_optional(env, "JWT_ISSUER")?,
            public_api_url: parse_required::<String>(env, "PUBLIC_API_URL")?.trim_end_matches('/').to_owned(),
            source_addresses: source_addresses.split(',').flat_map(str::split_whitespace).map(Into::into).collect(),
            guard: parse_optional(env, "ALLOWED_NETWORKS")?.unwrap_or_default(),
            backoff: parse_required(env, "RETRY_DELAYS")?,
            max_queue_delay: SECOND * parse_required(env, "MAX_QUEUE_DELAY")?,
            request_timeout: SECOND * parse_required(env, "REQUEST_TIMEOUT")?,
            retention,
            log_retention: retention.min(DAY * parse_required(env, "EVENT_LOG_DAYS")?),
            has_ordered_events: parse_optional(env, "ORDERED_EVENTS")?.unwrap_or_default(),
        })
    }

    /// Returns the URL of the tracker's page for `project`, or for `tenant` if `project` is `None`.
    pub fn build_tracker_url(&self, tenant: TenantId, project: Option<ProjectId>) -> String {
        match project {
            Some(project) => format!("{}/tenants/{tenant}/projects/{project}", self.app_url),
            None => format!("{}/tenants/{tenant}", self.app_url),
        }
    }

    /// Returns the URL from which a pull receiver fetches the deliveries of `webhook`.
    pub fn build_pull_url(&self, webhook: WebhookKey) -> String {
        format!("{}/pull/{}/{}", self.public_api_url, Uuid::from(webhook.scope()), webhook.id)
    }

    /// Returns the days for which held events are guaranteed to be kept: the lesser of `HOLDING_PERIOD` and
    /// `retention`.
    pub fn get_holding_days(&self) -> u64 {
        self.retention.min(HOLDING_PERIOD).as_secs() / DAY.as_secs()
    }
}

fn parse_required<T: FromStr<Err: Display>>(
    env: &dyn Fn(&str) -> Option<String>,
    name: &'static str,
) -> Result<T, InvalidSetting> {
    parse_optional(env, name)?.ok_or(InvalidSetting { name, problem: "it is not set".into() })
}

fn parse_optional<T: FromStr<Err: Display>>(
    env: &dyn Fn(&str) -> Option<String>,
    name: &'static str,
) -> Result<Option<T>, InvalidSetting> {
    let value = env(name).filter(|value| !value.trim().is_empty());
    value
        .map(|value| value.trim().parse())
        .transpose()
        .map_err(|error: T::Err| InvalidSetting { name, problem: error.to_string() })
}
