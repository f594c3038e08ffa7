//! Sends permanently invalid messages directly to the dead-letter queue, with the reason.

use std::fmt::Display;

use taskhook_rules::event::incoming::attribute;
use taskhook_services::Result;
use taskhook_services::batch::ReceivedMessage;
use taskhook_services::ports::{Attribute, MAX_ATTRIBUTES, MAX_BATCH_BYTES, Message, Unavailable};

use crate::Ingest;
use crate::event::{get_first_message_id, get_first_queued_at};

impl Ingest {
    pub(crate) async fn send_to_dead_letter_queue(&self, record: &ReceivedMessage, reason: impl Display) -> Result<()> {
        let queue = if record.fifo_group.is_some() { &self.ordered_dead_letters } else { &self.dead_letters };
        if !queue.send_batch(vec![build_dead_letter(record, reason.to_string())]).await?.is_empty() {
            return Err(Unavailable::new("dead-lettering", "the queue rejected the message").into());
        }
        tracing::warn!(%reason, "dead-lettered");
        Ok(())
    }
}

/// Builds the dead letter: the unchanged body, and as many attributes as SQS's limits allow, in priority order.
fn build_dead_letter(record: &ReceivedMessage, reason: String) -> Message {
    let reason = ("reason".to_owned(), Attribute::from_text(reason));
    let mut attributes = record.attributes.clone();
    attributes.remove(&reason.0);
    attributes.insert(attribute::QUEUED_AT.into(), Attribute::from_text(get_first_queued_at(record).to_string()));
    attributes.insert(attribute::MESSAGE_ID.into(), Attribute::from_text(get_first_message_id(record)));
    let mut attributes = Vec::from_iter(attributes);
    attributes.sort_by_key(|(name, _)| !attribute::RESERVED.contains(&name.as_str()));
    let mut message = Message {
        body: record.body.clone(),
        group: record.fifo_group.clone(),
        // SQS uses the same deduplication id when it dead-letters a message itself.
        deduplication_id: record.fifo_group.is_some().then(|| record.message_id.clone()),
        ..Message::default()
    };
    for (name, attribute) in std::iter::once(reason).chain(attributes).take(MAX_ATTRIBUTES) {
        message.attributes.insert(name.clone(), attribute);
        if message.count_bytes() > MAX_BATCH_BYTES {
            message.attributes.remove(&name);
        }
    }
    message
}
