//! The three queues, as rows of `taskhook.messages`. A schedule is a message that stays hidden until its time.

pub(crate) mod attributes;
mod receiving;

use std::collections::BTreeMap;

use async_trait::async_trait;
use taskhook_rules::event::incoming::attribute;
use taskhook_rules::time::Time;
use taskhook_services::ports::{Attribute, Message, Queue, Scheduler, Unavailable};
use tokio::sync::Notify;

pub use self::receiving::{Batch, Lease, LeasedMessage, ReceiveRequest};
use crate::batcher::Batcher;
use crate::{Database, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueName {
    /// FIFO within each group, which is a project.
    Events,
    Deliveries,
    Slow,
}

pub struct PgQueue {
    name: QueueName,
    database: Database,
    sends: Batcher<Vec<Message>, ()>,
    deletions: Batcher<Vec<i64>, ()>,
    /// Notified when this process sends a message, so that the consumer need not wait for its next poll.
    sent: Notify,
}

/// The count and maximum age of the due messages, including those in flight.
pub struct Depth {
    pub messages: i64,
    pub oldest_seconds: f64,
}

impl QueueName {
    pub const ALL: [Self; 3] = [Self::Events, Self::Deliveries, Self::Slow];

    /// Returns the name stored in the `queue` column.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Events => "events",
            Self::Deliveries => "deliveries",
            Self::Slow => "slow",
        }
    }
}

impl PgQueue {
    pub fn new(database: &Database, name: QueueName) -> Self {
        Self {
            name,
            database: database.clone(),
            sends: Batcher::spawn(database, move |database, batches| insert_messages(database, name, batches)),
            deletions: Batcher::spawn(database, receiving::delete_message_batches),
            sent: Notify::new(),
        }
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    pub fn name(&self) -> QueueName {
        self.name
    }

    /// Waits until this process has sent a message with no delay, since the previous call.
    pub async fn wait_for_send(&self) {
        self.sent.notified().await;
    }

    pub async fn get_depth(&self) -> Result<Depth, Error> {
        let sql = "SELECT count(*), coalesce(extract(epoch FROM now() - min(due_at)), 0)::float8
                   FROM taskhook.messages WHERE queue = $1 AND due_at <= now()";
        let rows = self.database.query(sql, &[&self.name.as_str()]).await?;
        Ok(Depth { messages: rows[0].get(0), oldest_seconds: rows[0].get(1) })
    }
}

impl Database {
    /// Publishes an event as a publisher would, and returns the message's id.
    pub async fn publish_event(&self, body: &str, attributes: &BTreeMap<String, Attribute>) -> Result<String, Error> {
        let [key, tenant, sequence] = [attribute::IDEMPOTENCY_KEY, attribute::TENANT_ID, attribute::SEQUENCE]
            .map(|name| attributes.get(name).and_then(Attribute::as_text));
        let sql = "SELECT taskhook.publish($1, $2, $3::text::uuid, $4::text::bigint)::text";
        Ok(self.query(sql, &[&body, &key, &tenant, &sequence]).await?[0].get(0))
    }
}

#[async_trait]
impl Queue for PgQueue {
    async fn send_batch(&self, batch: Vec<Message>) -> Result<Vec<usize>, Unavailable> {
        // PostgreSQL's `text` cannot contain NUL, and one such message would fail every caller in the batch.
        let is_valid = |message: &Message| !message.body.contains('\0');
        let rejected_indexes = (0..batch.len()).filter(|position| !is_valid(&batch[*position])).collect();
        let is_due = batch.iter().any(|message| message.delay_seconds == 0);
        self.sends.submit_request(batch.into_iter().filter(is_valid).collect()).await?;
        if is_due {
            self.sent.notify_one();
        }
        Ok(rejected_indexes)
    }
}

#[async_trait]
impl Scheduler for PgQueue {
    async fn create_schedule(&self, name: &str, at: Time, body: &str) -> Result<(), Unavailable> {
        let sql = "INSERT INTO taskhook.messages (queue, group_id, schedule_name, due_at, hidden_until, body)
                   VALUES ($1, '', $2, $3, $3, $4) ON CONFLICT DO NOTHING";
        Ok(self.database.query(sql, &[&self.name.as_str(), &name, &at.to_utc(), &body]).await.map(drop)?)
    }
}

async fn insert_messages(database: Database, queue: QueueName, batches: Vec<Vec<Message>>) -> Result<Vec<()>, Error> {
    let messages = || batches.iter().flatten();
    let groups: Vec<_> = messages().map(|message| message.group.as_deref().unwrap_or_default()).collect();
    let delays: Vec<_> = messages().map(|message| f64::from(message.delay_seconds)).collect();
    let attributes: Vec<_> = messages().map(|message| attributes::to_json(&message.attributes)).collect();
    let bodies: Vec<_> = messages().map(|message| &message.body).collect();
    let sql = "INSERT INTO taskhook.messages (queue, group_id, due_at, hidden_until, attributes, body)
               SELECT $1, group_id, due_at, nullif(due_at, now()), attributes, body
               FROM unnest($2::text[], $3::float8[], $4::text[]::json[], $5::text[]) AS sent (group_id, delay, attributes, body),
                    LATERAL (SELECT now() + make_interval(secs => delay)) AS later (due_at)";
    database.query(sql, &[&queue.as_str(), &groups, &delays, &attributes, &bodies]).await?;
    Ok(vec![(); batches.len()])
}
