//! The stack to work on: Lambda functions on AWS or its emulator, or servers on PostgreSQL.

#[cfg_attr(not(feature = "aws"), path = "without_aws.rs")]
pub mod aws;
mod options;
mod queue_kind;
mod server;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use taskhook_services::Services;
use taskhook_services::ports::{Attribute, Backlog, Directory, Queue};
use taskhook_services::store::Store;

pub use self::options::StackOptions;
pub use self::queue_kind::QueueKind;
pub use self::server::ServerStack;

pub type Stack = Box<dyn Backend>;

/// The operations that differ between AWS and PostgreSQL.
#[async_trait(?Send)]
pub trait Backend: Any {
    fn is_local(&self) -> bool;

    /// Returns the backup retention in days, or `None` if the operator manages backups.
    fn get_backup_days(&self) -> Option<u32>;

    fn get_api_url(&self) -> Result<&str>;

    fn get_jwks_url(&self) -> Option<&str>;

    fn get_jwt_issuer(&self) -> Option<&str>;

    async fn fetch_token_secret(&self) -> Result<String>;

    /// Builds only the store, for reads that need none of the stack's other settings.
    fn build_store(&self) -> Result<Store>;

    /// Builds the handlers' services on the stack's table and queues, with the operator's credentials.
    async fn build_services(&self) -> Result<(Services, Arc<dyn Directory>)>;

    fn build_events_queue(&self) -> Result<Box<dyn Queue>>;

    fn list_queue_kinds(&self) -> Vec<QueueKind>;

    /// Returns the dead-letter queue of `kind`, and the source queue that a redrive sends to.
    fn build_dead_letter_ports(&self, kind: QueueKind) -> Result<(Box<dyn Backlog>, Box<dyn Queue>)>;

    /// Sends one message as a publisher would, in order if the stack supports that, and returns its id.
    async fn publish_message(
        &self,
        body: &str,
        group: &str,
        attributes: &BTreeMap<String, Attribute>,
    ) -> Result<String>;

    /// Counts the events that have not been ingested yet. On SQS the count is approximate.
    async fn count_unread_events(&self) -> Result<u32>;
}

impl dyn Backend {
    pub fn downcast_ref<T: Backend>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}
