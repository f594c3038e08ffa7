//! Runs the suite on the AWS adapters, against the local stack's table and a separate queue for each test.

use std::sync::Arc;

use aws_config::SdkConfig;
use aws_sdk_sqs::types::{MessageAttributeValue, MessageSystemAttributeName, QueueAttributeName};
use serde_json::Value;
use taskhook_aws::{DynamoTable, EventBridgeScheduler, ScheduleTarget, SesMailer, SqsQueue};
use taskhook_services::ports::{Attribute, AttributeValue, Mailer, Message, Queue, Scheduler, Table};
use taskhook_tests::fakes::Mail;
use taskhook_tests::stack::{AwsStack, Stack};

use crate::conformance::{Backend, generate_unique_name, suite};

suite!(Adapters::new().await, false, like_aws);

struct Adapters {
    stack: AwsStack,
    config: SdkConfig,
    sqs: aws_sdk_sqs::Client,
    queue_url: String,
    queue_arn: String,
}

impl Adapters {
    async fn new() -> Self {
        let stack = AwsStack::from_env();
        let config = stack.build_sdk_config();
        let sqs = aws_sdk_sqs::Client::new(&config);
        let queue_url = sqs.create_queue().queue_name(generate_unique_name()).send().await.unwrap().queue_url.unwrap();
        let arn = sqs.get_queue_attributes().queue_url(&queue_url).attribute_names(QueueAttributeName::QueueArn);
        let queue_arn = arn.send().await.unwrap().attributes.unwrap()[&QueueAttributeName::QueueArn].clone();
        Self { stack, config, sqs, queue_url, queue_arn }
    }
}

impl Backend for Adapters {
    fn table(&self) -> Arc<dyn Table> {
        Arc::new(DynamoTable::new(aws_sdk_dynamodb::Client::new(&self.config), &self.stack.table_name))
    }

    fn queue(&self) -> Arc<dyn Queue> {
        Arc::new(SqsQueue::new(self.sqs.clone(), &self.queue_url))
    }

    fn scheduler(&self) -> Arc<dyn Scheduler> {
        let target = ScheduleTarget {
            group: "default".into(),
            queue_arn: self.queue_arn.clone(),
            // The emulator ignores a schedule's role.
            role_arn: "arn:aws:iam::000000000000:role/conformance".into(),
            dead_letter_arn: self.queue_arn.clone(),
        };
        Arc::new(EventBridgeScheduler::new(aws_sdk_scheduler::Client::new(&self.config), target))
    }

    fn mailer(&self) -> Arc<dyn Mailer> {
        Arc::new(SesMailer::new(aws_sdk_ses::Client::new(&self.config), &Stack::from_env().mail_from))
    }

    async fn receive_messages(&self) -> Vec<Message> {
        let request = self
            .sqs
            .receive_message()
            .queue_url(&self.queue_url)
            .max_number_of_messages(10)
            .visibility_timeout(3600)
            .message_attribute_names("All")
            .message_system_attribute_names(MessageSystemAttributeName::All);
        request.send().await.unwrap().messages.into_iter().flatten().map(convert_message).collect()
    }

    async fn list_mail_to(&self, address: &str) -> Vec<Mail> {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let outbox = client.get(format!("{}/_ministack/ses/messages", self.stack.aws_endpoint)).send();
        let outbox: Value = outbox.await.unwrap().json().await.unwrap();
        let sent = outbox["messages"].as_object().unwrap().values().flat_map(|account| account.as_array().unwrap());
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        sent.filter(|mail| mail["To"][0] == address)
            .map(|mail| Mail { to: address.into(), subject: text(&mail["Subject"]), text: text(&mail["BodyText"]) })
            .collect()
    }
}

#[tokio::test]
async fn backlog_hides_received_messages_until_released() {
    let Adapters { sqs, queue_url, .. } = Adapters::new().await;
    super::assert_backlog_hides_received_messages_until_released(&SqsQueue::new(sqs, queue_url)).await;
}

fn convert_message(received: aws_sdk_sqs::types::Message) -> Message {
    Message {
        body: received.body.unwrap(),
        group: received.attributes.unwrap_or_default().remove(&MessageSystemAttributeName::MessageGroupId),
        deduplication_id: None,
        delay_seconds: 0,
        attributes: received.message_attributes.into_iter().flatten().map(convert_attribute).collect(),
    }
}

fn convert_attribute((name, received): (String, MessageAttributeValue)) -> (String, Attribute) {
    let binary = received.binary_value.map(|blob| AttributeValue::Binary(blob.into_inner()));
    let value = received.string_value.map(AttributeValue::Text).or(binary).unwrap();
    (name, Attribute { data_type: received.data_type, value })
}
