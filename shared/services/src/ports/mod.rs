//! The functions' external dependencies. Each port has an AWS adapter, a PostgreSQL adapter and a fake.

mod dead_letters;
mod directory;
mod queue;
mod table;

use std::sync::Arc;

use async_trait::async_trait;
use taskhook_rules::time::Time;

pub use dead_letters::{DeadLetter, DeadLetterFilter, DeadLetterStore};
pub use directory::{Directory, Progress};
pub use queue::{
    Attribute, AttributeValue, Backlog, HiddenMessage, MAX_ATTRIBUTES, MAX_BATCH_BYTES, MAX_BATCH_ENTRIES, MAX_DELAY,
    Message, Queue,
};
pub use table::{Expect, Insertion, Item, Key, Order, Page, Put, Query, Table, Write};

/// The ports that every function uses.
#[derive(Clone)]
pub struct Ports {
    pub table: Arc<dyn Table>,
    pub deliveries: Arc<dyn Queue>,
    /// The queue for slow receivers' jobs, which has its own concurrency.
    pub slow_deliveries: Arc<dyn Queue>,
    pub vault: Arc<dyn Vault>,
    pub system: Arc<dyn System>,
}

/// A call failed. It may or may not have taken effect, and a later retry may succeed.
#[derive(Debug, thiserror::Error)]
#[error("{operation} failed")]
pub struct Unavailable {
    pub operation: &'static str,
    /// Whether the call was rejected only because of throttling.
    pub is_throttled: bool,
    #[source]
    pub source: Box<dyn std::error::Error + Send + Sync>,
}

impl Unavailable {
    pub fn new(operation: &'static str, source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { operation, is_throttled: false, source: source.into() }
    }

    pub fn throttled(operation: &'static str, source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { is_throttled: true, ..Self::new(operation, source) }
    }
}

#[async_trait]
pub trait Scheduler: Send + Sync {
    /// Enqueues `body` on the deliveries queue, with no message group, at least once and within a minute of `at`. While
    /// a schedule named `name` is pending, a repeated call succeeds and changes nothing.
    async fn create_schedule(&self, name: &str, at: Time, body: &str) -> Result<(), Unavailable>;
}

#[async_trait]
pub trait Mailer: Send + Sync {
    /// Makes one attempt: mail has no idempotency token, so an automatic retry could send it twice.
    async fn send_mail(&self, to: &str, subject: &str, text: &str) -> Result<(), Unavailable>;
}

/// The stack's own secrets.
#[async_trait]
pub trait Vault: Send + Sync {
    /// Returns the sealing keys, one per line, oldest first.
    async fn get_sealing_keys(&self) -> Result<String, Unavailable>;

    async fn save_sealing_keys(&self, keys: &str) -> Result<(), Unavailable>;

    /// Returns the secrets that may sign a token: the current secret, and its pending replacement, if any.
    async fn get_token_secrets(&self) -> Result<Vec<String>, Unavailable>;
}

/// The wall clock and randomness. Waiting goes through `tokio::time`, which tests can pause.
pub trait System: Send + Sync {
    fn now(&self) -> Time;
    fn fill_random(&self, bytes: &mut [u8]);
}

impl dyn System {
    pub fn generate_random_bytes<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.fill_random(&mut bytes);
        bytes
    }
}

pub struct RealSystem;

impl System for RealSystem {
    fn now(&self) -> Time {
        chrono::Utc::now().into()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        getrandom::fill(bytes).expect("the kernel provides random bytes");
    }
}
