//! The ports through which the three functions access external services, and the shared logic built on those ports.
//!
//! Each module may import only from those before it: `ports`, `records`, `store`, `jobs`, `webhook_queue`, `views`,
//! `operations`, `admin`.

pub mod batch;
pub mod config;
pub mod keys;
pub mod logging;
pub mod metrics;

pub mod admin;
pub mod jobs;
pub mod operations;
pub mod ports;
pub mod records;
pub mod store;
pub mod views;
pub mod webhook_queue;

use std::sync::{Arc, Mutex};

use taskhook_rules::ids::{DeliveryId, JobId};
use taskhook_rules::sealing::WrongKey;
use taskhook_rules::time::Time;
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::jobs::outbox::Outbox;
use crate::metrics::Metrics;
use crate::ports::{DeadLetterStore, Ports, System, Unavailable, Vault};
use crate::store::Store;
use crate::webhook_queue::WebhookQueues;

/// Built once for each cold start.
pub struct Services {
    pub config: Config,
    pub store: Store,
    pub outbox: Outbox,
    pub queues: WebhookQueues,
    pub system: Arc<dyn System>,
    pub vault: Arc<dyn Vault>,
    pub metrics: Metrics,
    pub shutdown: CancellationToken,
    dead_letter_store: Option<Arc<dyn DeadLetterStore>>,
    key_checked_at: Mutex<Time>,
}

impl Services {
    pub fn new(ports: Ports, config: Config) -> Self {
        let store =
            Store::new(ports.table.clone(), ports.system.clone(), config.retention).with_log(config.log_retention);
        let outbox = Outbox::new(ports.clone(), store.tenants.clone(), store.slow_jobs.clone());
        Self {
            metrics: store.metrics().clone(),
            system: ports.system.clone(),
            vault: ports.vault.clone(),
            key_checked_at: Mutex::new(ports.system.now()),
            queues: WebhookQueues::new(store.clone(), outbox.clone()),
            outbox,
            shutdown: CancellationToken::new(),
            dead_letter_store: None,
            store,
            config,
        }
    }

    pub fn with_shutdown(self, shutdown: CancellationToken) -> Self {
        Self { shutdown, ..self }
    }

    /// Makes deletions and erasures apply to the dead letters in `store` too.
    pub fn with_dead_letter_store(self, store: Arc<dyn DeadLetterStore>) -> Self {
        Self { dead_letter_store: Some(store), ..self }
    }

    pub fn now(&self) -> Time {
        self.system.now()
    }

    pub fn generate_job_id(&self) -> JobId {
        JobId::from_random(self.system.generate_random_bytes())
    }

    pub fn generate_delivery_id(&self) -> DeliveryId {
        self.generate_delivery_id_at(self.now(), 0)
    }

    /// Ids with the same `created_at` millisecond sort by `rank`.
    fn generate_delivery_id_at(&self, created_at: Time, rank: u8) -> DeliveryId {
        let mut tail: [u8; 10] = self.system.generate_random_bytes();
        tail[..2].copy_from_slice(&[0, rank]);
        DeliveryId::new(created_at, tail)
    }
}

/// Every variant is retryable: a job runs again, and an API request gets a 5xx response.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    #[error(transparent)]
    WrongKey(#[from] WrongKey),
    /// Names only the location, because the content may be private.
    #[error("cannot read {0}: it is damaged, or a later release wrote it")]
    Unreadable(String),
    #[error("too little of the invocation's time was left")]
    DeadlineExceeded,
    #[error("the webhook or the delivery may have changed since it was read")]
    StaleRead,
}

impl Error {
    pub fn is_throttled(&self) -> bool {
        matches!(self, Self::Unavailable(Unavailable { is_throttled: true, .. }) | Self::StaleRead)
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
