//! An in-memory fake of the sending side of SQS. The consumer decides when, and how often, each message is delivered.

use std::sync::Mutex;

use async_trait::async_trait;
use taskhook_services::ports::{
    Attribute, AttributeValue, MAX_BATCH_BYTES, MAX_BATCH_ENTRIES, MAX_DELAY, Message, Queue, Unavailable,
};

use super::require_valid_request;

const MAX_ATTRIBUTES: usize = 10;
const MAX_GROUP_LENGTH: usize = 128;

#[derive(Default)]
pub struct MemoryQueue(Mutex<Vec<Message>>);

impl MemoryQueue {
    /// Removes and returns the messages sent since the last call, in order.
    pub fn take_messages(&self) -> Vec<Message> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[async_trait]
impl Queue for MemoryQueue {
    async fn send_batch(&self, batch: Vec<Message>) -> Result<Vec<usize>, Unavailable> {
        let bytes: usize = batch.iter().map(Message::count_bytes).sum();
        require_valid_request(
            (1..=MAX_BATCH_ENTRIES).contains(&batch.len()),
            "SendMessageBatch",
            "a batch has 1 to 10 entries",
        )?;
        require_valid_request(bytes <= MAX_BATCH_BYTES, "SendMessageBatch", "a batch is at most 1 MiB")?;
        let mut rejected_indexes = Vec::new();
        for (index, message) in batch.into_iter().enumerate() {
            if is_valid_message(&message) {
                self.0.lock().unwrap().push(message);
            } else {
                rejected_indexes.push(index);
            }
        }
        Ok(rejected_indexes)
    }
}

fn is_valid_message(message: &Message) -> bool {
    is_valid_text(&message.body)
        && u64::from(message.delay_seconds) <= MAX_DELAY.as_secs()
        && message.group.as_deref().is_none_or(is_valid_group_id)
        && message.attributes.len() <= MAX_ATTRIBUTES
        && message.attributes.values().all(is_valid_attribute)
}

/// Whether `text` is non-empty and contains only characters that XML allows.
fn is_valid_text(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..))
}

fn is_valid_group_id(group: &str) -> bool {
    (1..=MAX_GROUP_LENGTH).contains(&group.len()) && group.bytes().all(|byte| byte.is_ascii_graphic())
}

fn is_valid_attribute(attribute: &Attribute) -> bool {
    match (attribute.data_type.split('.').next(), &attribute.value) {
        (Some("String" | "Number"), AttributeValue::Text(text)) => is_valid_text(text),
        (Some("Binary"), AttributeValue::Binary(bytes)) => !bytes.is_empty(),
        _ => false,
    }
}
