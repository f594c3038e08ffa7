//! Dead letters that can be deleted in place, as on PostgreSQL. SQS can only be read by receiving.

use std::collections::BTreeMap;

use async_trait::async_trait;
use uuid::Uuid;

use super::{Attribute, Unavailable};

#[derive(Clone, Copy)]
pub struct DeadLetter<'a> {
    /// Whether it is a dispatcher's job, rather than a message from the core.
    pub is_job: bool,
    pub body: &'a str,
    pub attributes: &'a BTreeMap<String, Attribute>,
}

pub type DeadLetterFilter<'a> = dyn Fn(DeadLetter<'_>) -> bool + Sync + 'a;

#[async_trait]
pub trait DeadLetterStore: Send + Sync {
    /// Deletes the dead letters of every queue that `filter` accepts. With a `scope_id`, those that do not contain that
    /// project's or tenant's id need not be read.
    async fn delete_dead_letters(
        &self,
        scope_id: Option<Uuid>,
        filter: &DeadLetterFilter<'_>,
    ) -> Result<(), Unavailable>;
}
