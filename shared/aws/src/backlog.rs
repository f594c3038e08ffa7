//! Reading from SQS.

use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_sqs::types::{
    ChangeMessageVisibilityBatchRequestEntry, Message as SqsMessage, MessageAttributeValue,
    MessageSystemAttributeName as SystemAttribute, QueueAttributeName,
};
use taskhook_rules::time::Time;
use taskhook_services::ports::{
    Attribute, AttributeValue, Backlog, HiddenMessage, MAX_BATCH_ENTRIES, Message, Unavailable,
};

use crate::SqsQueue;

#[async_trait]
impl Backlog for SqsQueue {
    async fn count_messages(&self) -> Result<u32, Unavailable> {
        const OPERATION: &str = "GetQueueAttributes";
        let request = self
            .client
            .get_queue_attributes()
            .queue_url(&self.url)
            .attribute_names(QueueAttributeName::ApproximateNumberOfMessages)
            .attribute_names(QueueAttributeName::ApproximateNumberOfMessagesNotVisible);
        let response = request.send().await.map_err(|error| Unavailable::new(OPERATION, error))?;
        let counts = response.attributes.into_iter().flatten().map(|(_, count)| count.parse::<u32>());
        counts.sum::<Result<_, _>>().map_err(|error| Unavailable::new(OPERATION, error))
    }

    async fn receive_messages(&self, visibility_timeout: Duration) -> Result<Vec<HiddenMessage>, Unavailable> {
        const OPERATION: &str = "ReceiveMessage";
        let request = self
            .client
            .receive_message()
            .queue_url(&self.url)
            .max_number_of_messages(MAX_BATCH_ENTRIES as i32)
            .visibility_timeout(visibility_timeout.as_secs() as i32)
            // With short polling, SQS samples only some of its servers, and may report a non-empty queue as empty.
            .wait_time_seconds(2)
            .message_attribute_names("All")
            .message_system_attribute_names(SystemAttribute::All);
        let response = request.send().await.map_err(|error| Unavailable::new(OPERATION, error))?;
        let messages: Option<_> = response.messages.into_iter().flatten().map(parse_message).collect();
        messages.ok_or_else(|| Unavailable::new(OPERATION, "a message came without its id, receipt or time"))
    }

    async fn release_messages(&self, receipts: &[&str]) -> Result<(), Unavailable> {
        const OPERATION: &str = "ChangeMessageVisibilityBatch";
        for batch in receipts.chunks(MAX_BATCH_ENTRIES) {
            let mut request = self.client.change_message_visibility_batch().queue_url(&self.url);
            for (index, receipt) in batch.iter().enumerate() {
                let entry = ChangeMessageVisibilityBatchRequestEntry::builder().id(index.to_string());
                let entry = entry.receipt_handle(*receipt).visibility_timeout(0).build();
                request = request.entries(entry.expect("the id and the receipt are set"));
            }
            if !request.send().await.map_err(|error| Unavailable::new(OPERATION, error))?.failed.is_empty() {
                return Err(Unavailable::new(OPERATION, "some messages stay hidden, and reappear by themselves"));
            }
        }
        Ok(())
    }

    async fn delete_message(&self, receipt: &str) -> Result<(), Unavailable> {
        let request = self.client.delete_message().queue_url(&self.url).receipt_handle(receipt);
        request.send().await.map(drop).map_err(|error| Unavailable::new("DeleteMessage", error))
    }
}

fn parse_message(message: SqsMessage) -> Option<HiddenMessage> {
    let mut system = message.attributes.unwrap_or_default();
    let attributes =
        message.message_attributes.into_iter().flatten().map(|(name, value)| (name, convert_attribute(value)));
    let get_time = |name| system.get(&name)?.parse().ok().map(Time::from_millis);
    let sent_at = get_time(SystemAttribute::SentTimestamp)?;
    // A FIFO queue resets that time when it dead-letters a message. A first receive that precedes it is more accurate.
    let first_received_at = get_time(SystemAttribute::ApproximateFirstReceiveTimestamp);
    Some(HiddenMessage {
        id: message.message_id?,
        receipt: message.receipt_handle?,
        sent_at: first_received_at.map_or(sent_at, |received_at| received_at.min(sent_at)),
        message: Message {
            body: message.body.unwrap_or_default(),
            group: system.remove(&SystemAttribute::MessageGroupId),
            attributes: attributes.collect(),
            ..Message::default()
        },
    })
}

fn convert_attribute(attribute: MessageAttributeValue) -> Attribute {
    let value = match attribute.binary_value {
        Some(bytes) => AttributeValue::Binary(bytes.into_inner()),
        None => AttributeValue::Text(attribute.string_value.unwrap_or_default()),
    };
    Attribute { data_type: attribute.data_type, value }
}
