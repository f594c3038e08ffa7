//! The stack on the AWS emulator.

use std::collections::{BTreeMap, HashMap};

use async_trait::async_trait;
use aws_sdk_dynamodb::types::AttributeValue;
use aws_sdk_scheduler::operation::get_schedule::GetScheduleError;
use aws_sdk_sqs::types::{MessageAttributeValue, SendMessageBatchRequestEntry};
use serde::Deserialize;
use serde_json::Value;
use taskhook_tests::stack::AwsStack;
use uuid::Uuid;

use super::platform::{DeadLetter, Mail, Platform, StoredItem};
use super::{api::build_loopback_client, expect_array};

#[derive(Clone)]
pub struct Emulator {
    pub stack: AwsStack,
    pub sqs: aws_sdk_sqs::Client,
    http: reqwest::Client,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Message {
    pub body: String,
    pub message_attributes: Value,
    pub message_group_id: Option<String>,
}

impl Emulator {
    pub fn connect() -> Self {
        let stack = AwsStack::from_env();
        Self { sqs: aws_sdk_sqs::Client::new(&stack.build_sdk_config()), http: build_loopback_client(), stack }
    }

    /// Sends `bodies` sequentially to the FIFO queue at `queue_url`, in message group `group`.
    pub async fn send_in_order(&self, queue_url: &str, group: &str, bodies: &[String]) {
        for body in bodies {
            let request = self.sqs.send_message().queue_url(queue_url).message_body(body).message_group_id(group);
            request.message_deduplication_id(Uuid::new_v4()).send().await.unwrap();
        }
    }

    /// Returns every message on the queue, including delayed and in-flight messages, without receiving any.
    pub async fn peek_messages(&self, queue_url: &str) -> Vec<Message> {
        let by_account = self.fetch_service_messages("sqs", &[("QueueUrl", queue_url)]).await;
        let queues = iter_object_values(&by_account).flat_map(iter_object_values).flat_map(iter_object_values);
        queues.flat_map(expect_array).map(|message| Message::deserialize(message).unwrap()).collect()
    }

    pub async fn scan_items_containing(&self, needle: &str) -> Vec<HashMap<String, AttributeValue>> {
        let dynamodb = aws_sdk_dynamodb::Client::new(&self.stack.build_sdk_config());
        let scan = dynamodb.scan().table_name(&self.stack.table_name).into_paginator().items().send();
        let items = scan.try_collect().await.unwrap();
        let contains_needle = |value: &AttributeValue| value.as_s().is_ok_and(|text| text.contains(needle));
        items.into_iter().filter(|item| item.values().any(contains_needle)).collect()
    }

    async fn peek_bodies(&self, queue_url: &str) -> Vec<String> {
        self.peek_messages(queue_url).await.into_iter().map(|message| message.body).collect()
    }

    async fn list_schedule_inputs(&self) -> Vec<String> {
        let scheduler = aws_sdk_scheduler::Client::new(&self.stack.build_sdk_config());
        let mut inputs = Vec::new();
        for summary in scheduler.list_schedules().into_paginator().items().send().try_collect().await.unwrap() {
            let schedule =
                scheduler.get_schedule().set_name(summary.name).set_group_name(summary.group_name).send().await;
            match schedule.map_err(|error| error.into_service_error()) {
                Ok(schedule) => inputs.extend(schedule.target.and_then(|target| target.input)),
                Err(GetScheduleError::ResourceNotFoundException(_)) => {} // The schedule has just fired.
                Err(error) => panic!("cannot read a schedule: {error:?}"),
            }
        }
        inputs
    }

    async fn fetch_service_messages(&self, service: &str, query: &[(&str, &str)]) -> Value {
        let url = format!("{}/_ministack/{service}/messages", self.stack.aws_endpoint);
        let response = self.http.get(url).query(query).send().await.unwrap().error_for_status().unwrap();
        response.json::<Value>().await.unwrap()["messages"].take()
    }
}

#[async_trait]
impl Platform for Emulator {
    async fn send_events(&self, bodies: &[String]) {
        for batch in bodies.chunks(10) {
            let entries = batch.iter().enumerate().map(|(index, body)| {
                SendMessageBatchRequestEntry::builder().id(index.to_string()).message_body(body).build().unwrap()
            });
            let request = self.sqs.send_message_batch().queue_url(&self.stack.events_queue_url);
            let response = request.set_entries(Some(entries.collect())).send().await.unwrap();
            assert_eq!(response.failed(), []);
        }
    }

    async fn send_event_with_key(&self, body: &str, idempotency_key: &str) {
        let key = MessageAttributeValue::builder().data_type("String").string_value(idempotency_key).build().unwrap();
        let request = self.sqs.send_message().queue_url(&self.stack.events_queue_url).message_body(body);
        request.message_attributes("idempotency_key", key).send().await.unwrap();
    }

    /// Reads the queues and schedules in the order in which work moves, so that work cannot move from an unread source
    /// to one already read.
    async fn list_queued_bodies(&self) -> Vec<String> {
        let stack = &self.stack;
        let events =
            [self.peek_bodies(&stack.events_queue_url).await, self.peek_bodies(&stack.ordered_events_queue_url).await];
        let jobs = || async {
            [
                self.peek_bodies(&stack.deliveries_queue_url).await,
                self.peek_bodies(&stack.slow_deliveries_queue_url).await,
            ]
            .concat()
        };
        [events.concat(), jobs().await, self.list_schedule_inputs().await, jobs().await].concat()
    }

    async fn list_event_dead_letters(&self) -> Vec<DeadLetter> {
        let to_dead_letter = |Message { body, message_attributes, .. }| DeadLetter {
            body,
            reason: message_attributes["reason"]["StringValue"].as_str().unwrap_or_default().into(),
        };
        self.peek_messages(&self.stack.events_dead_letter_url).await.into_iter().map(to_dead_letter).collect()
    }

    async fn list_notices(&self) -> Vec<String> {
        self.peek_bodies(&self.stack.notices_queue_url).await
    }

    async fn find_mail_containing(&self, needle: &str) -> Vec<Mail> {
        let by_account = self.fetch_service_messages("ses", &[]).await;
        let sent = iter_object_values(&by_account).flat_map(expect_array).map(|mail| Mail::deserialize(mail).unwrap());
        sent.filter(|mail| mail.body_text.contains(needle)).collect()
    }

    async fn find_items_containing(&self, needle: &str) -> Vec<StoredItem> {
        let to_stored_item = |item: HashMap<String, AttributeValue>| StoredItem {
            sort_key: item["sk"].as_s().unwrap().clone(),
            doc: format!("{:?}", item.get("doc")),
            has_payload: item.contains_key("payload"),
            expires: item.get("ttl").map(|seconds| seconds.as_n().unwrap().parse().unwrap()),
            text: format!("{:?}", BTreeMap::from_iter(item)),
        };
        self.scan_items_containing(needle).await.into_iter().map(to_stored_item).collect()
    }

    fn get_log_file_name(&self) -> &'static str {
        "emulator.log"
    }
}

fn iter_object_values(object: &Value) -> impl Iterator<Item = &Value> {
    object.as_object().expect("an object").values()
}
