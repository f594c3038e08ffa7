//! Sending to SQS.

use async_trait::async_trait;
use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::{MessageAttributeValue, SendMessageBatchRequestEntry};
use taskhook_services::ports::{Attribute, AttributeValue, Message, Queue, Unavailable};

use crate::Lazy;

pub struct SqsQueue {
    pub(crate) client: Lazy<Client>,
    pub(crate) url: String,
}

impl SqsQueue {
    pub fn new(client: impl Into<Lazy<Client>>, url: impl Into<String>) -> Self {
        Self { client: client.into(), url: url.into() }
    }
}

#[async_trait]
impl Queue for SqsQueue {
    async fn send_batch(&self, batch: Vec<Message>) -> Result<Vec<usize>, Unavailable> {
        let indexes = 0..batch.len();
        let entries = batch.into_iter().enumerate().map(build_batch_entry).collect();
        let request = self.client.send_message_batch().queue_url(&self.url).set_entries(Some(entries));
        let response = request.send().await.map_err(|error| Unavailable::new("SendMessageBatch", error))?;
        for failure in &response.failed {
            tracing::warn!(code = failure.code, "SQS rejected a message");
        }
        let accepted: Vec<usize> = response.successful.iter().filter_map(|entry| entry.id.parse().ok()).collect();
        Ok(indexes.filter(|index| !accepted.contains(index)).collect())
    }
}

fn build_batch_entry((index, message): (usize, Message)) -> SendMessageBatchRequestEntry {
    let mut entry = SendMessageBatchRequestEntry::builder()
        .id(index.to_string())
        .message_body(message.body)
        .set_message_group_id(message.group)
        .set_message_deduplication_id(message.deduplication_id)
        // A FIFO queue does not accept a per-message delay.
        .set_delay_seconds((message.delay_seconds > 0).then(|| message.delay_seconds.try_into().unwrap_or(i32::MAX)));
    for (name, attribute) in message.attributes {
        entry = entry.message_attributes(name, build_attribute_value(attribute));
    }
    entry.build().expect("the id and the body are set")
}

fn build_attribute_value(attribute: Attribute) -> MessageAttributeValue {
    let typed = MessageAttributeValue::builder().data_type(attribute.data_type);
    let filled = match attribute.value {
        AttributeValue::Text(text) => typed.string_value(text),
        AttributeValue::Binary(bytes) => typed.binary_value(bytes.into()),
    };
    filled.build().expect("the type is set")
}
