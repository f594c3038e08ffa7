//! A queue, with SQS's limits.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use taskhook_rules::time::Time;

use super::Unavailable;

pub const MAX_ATTRIBUTES: usize = 10;
pub const MAX_BATCH_ENTRIES: usize = 10;
pub const MAX_BATCH_BYTES: usize = 1024 * 1024;
pub const MAX_DELAY: Duration = Duration::from_secs(900);

#[async_trait]
pub trait Queue: Send + Sync {
    /// Sends `batch`, which must be within the limits above, and returns the indexes of the rejected messages.
    async fn send_batch(&self, batch: Vec<Message>) -> Result<Vec<usize>, Unavailable>;
}

/// Read access to a queue's messages, for the operator CLI. The functions receive theirs from the runtime.
#[async_trait]
pub trait Backlog: Send + Sync {
    /// Returns the approximate number of messages, including invisible messages.
    async fn count_messages(&self) -> Result<u32, Unavailable>;

    /// Receives up to one batch, and hides it from other consumers for `visibility_timeout`. Empty only if no message
    /// is visible.
    async fn receive_messages(&self, hide_for: Duration) -> Result<Vec<HiddenMessage>, Unavailable>;

    /// Makes any number of received messages visible again.
    async fn release_messages(&self, receipts: &[&str]) -> Result<(), Unavailable>;

    async fn delete_message(&self, receipt: &str) -> Result<(), Unavailable>;
}

/// A message received from a `Backlog`, which can be released or deleted by its `receipt`.
#[derive(Clone, Debug)]
pub struct HiddenMessage {
    pub id: String,
    /// Only the receipt handle from the most recent receive is valid.
    pub receipt: String,
    pub sent_at: Time,
    pub message: Message,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    pub body: String,
    /// A standard queue is fair among groups. A FIFO queue requires a group, and preserves order within it.
    pub group: Option<String>,
    /// Required by a FIFO queue, which drops a message whose id it has seen in the last five minutes. Otherwise unused.
    pub deduplication_id: Option<String>,
    pub delay_seconds: u32,
    pub attributes: BTreeMap<String, Attribute>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attribute {
    /// `String`, `Number` or `Binary`, with an optional `.label` suffix.
    pub data_type: String,
    pub value: AttributeValue,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AttributeValue {
    Text(String),
    Binary(Vec<u8>),
}

impl Message {
    /// Returns the size in bytes that counts towards [`MAX_BATCH_BYTES`].
    pub fn count_bytes(&self) -> usize {
        let attributes = self.attributes.iter().map(|(name, attribute)| name.len() + attribute.count_bytes());
        self.body.len() + attributes.sum::<usize>()
    }
}

impl Attribute {
    pub fn from_text(text: impl Into<String>) -> Self {
        Self { data_type: "String".into(), value: AttributeValue::Text(text.into()) }
    }

    /// Also returns the value of a `Number`, which is stored as text.
    pub fn as_text(&self) -> Option<&str> {
        match &self.value {
            AttributeValue::Text(text) => Some(text),
            AttributeValue::Binary(_) => None,
        }
    }

    fn count_bytes(&self) -> usize {
        self.data_type.len()
            + match &self.value {
                AttributeValue::Text(text) => text.len(),
                AttributeValue::Binary(bytes) => bytes.len(),
            }
    }
}
