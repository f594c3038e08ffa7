//! Saves a snapshot of a stack's table, queues and schedules, and restores it into a test environment.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use taskhook_rules::time::Time;
use taskhook_services::ports::{Attribute, Expect, Item, Key, Message, Scheduler, Table};
use taskhook_tests::environment::{QueueName, TestEnvironment};
use taskhook_tests::fakes::Schedule;

/// An item's attributes, under DynamoDB's names.
#[derive(Serialize, Deserialize)]
pub struct Attributes {
    pk: String,
    sk: String,
    v: u8,
    /// A rate limit's counter from release 1 has neither this nor `doc`.
    #[serde(default)]
    rev: u64,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    doc: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    payload: Option<Arc<str>>,
    /// Base64-encoded.
    #[serde(skip_serializing_if = "Option::is_none")]
    z: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ix: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub struct Backlog {
    pub saved_at: Time,
    pub messages: Vec<SavedMessage>,
    pub schedules: Vec<Schedule>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedMessage {
    pub queue: QueueName,
    pub body: String,
    pub group: Option<String>,
    pub attributes: BTreeMap<String, String>,
    pub queued_at: Time,
    pub visible_at: Time,
}

/// Creates an empty test environment with its clock at `time`.
pub async fn create_environment_at(time: Time) -> Arc<TestEnvironment> {
    // The seed differs from the one that generated the fixtures, so that random ids do not collide.
    let env = TestEnvironment::new(1);
    tokio::time::sleep(time.duration_since(env.now())).await;
    env
}

pub fn save_table(env: &TestEnvironment) -> Vec<Attributes> {
    let save = |item: Item| Attributes {
        pk: item.key.partition,
        sk: item.key.sort,
        v: item.version,
        rev: item.revision,
        doc: item.doc,
        payload: item.payload,
        z: item.packed.map(|bytes| BASE64_STANDARD.encode(bytes)),
        ix: item.index,
        ttl: item.expires,
    };
    env.infra.table.list_items().into_iter().map(save).collect()
}

pub async fn restore_table(env: &TestEnvironment, items: Vec<Attributes>) {
    for saved in items {
        let item = Item {
            key: Key { partition: saved.pk, sort: saved.sk },
            version: saved.v,
            revision: saved.rev,
            doc: saved.doc,
            payload: saved.payload,
            packed: saved.z.map(|text| BASE64_STANDARD.decode(text).unwrap()),
            index: saved.ix,
            expires: saved.ttl,
        };
        env.infra.table.put_item(item, Expect::Absent).await.unwrap();
    }
}

/// Saves the schedules and only the dispatcher's queues, whose messages have no attributes.
pub fn save_backlog(env: &TestEnvironment) -> Backlog {
    let bus = env.infra.bus.lock().unwrap();
    let mut messages = Vec::new();
    for queue in QueueName::JOB_QUEUES {
        messages.extend(bus[queue].iter_messages().map(|message| SavedMessage {
            queue,
            body: message.record.body.clone(),
            group: message.group.clone(),
            attributes: BTreeMap::new(),
            queued_at: message.record.queued_at,
            visible_at: message.visible_at,
        }));
    }
    Backlog { saved_at: env.now(), messages, schedules: env.infra.scheduler.list_pending_schedules() }
}

pub async fn restore_backlog(env: &TestEnvironment, backlog: &Backlog) {
    for schedule in &backlog.schedules {
        env.infra.scheduler.create_schedule(&schedule.name, schedule.at, &schedule.body).await.unwrap();
    }
    for saved in &backlog.messages {
        let attributes =
            saved.attributes.iter().map(|(name, text)| (name.clone(), Attribute::from_text(text))).collect();
        let message =
            Message { body: saved.body.clone(), group: saved.group.clone(), attributes, ..Message::default() };
        env.infra.enqueue_message_at(saved.queue, message, saved.queued_at, saved.visible_at);
    }
}
