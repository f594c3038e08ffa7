//! Receiving messages, and deleting, releasing or dead-lettering them.

use std::time::Duration;

use chrono::{DateTime, Utc};
use taskhook_rules::event::incoming::attribute;
use taskhook_services::batch::ReceivedMessage;
use tokio_postgres::Row;
use uuid::Uuid;

use super::{PgQueue, QueueName, attributes};
use crate::{Database, Error};

/// A message's weight is 1, plus 1 for each multiple of this size. `taskhook.receive` uses the same formula.
const BYTES_PER_WEIGHT: usize = 16 * 1024;

/// The parameters of a receive. Limits are message weights.
pub struct ReceiveRequest<'a> {
    /// Groups are served in name order, starting at this one.
    pub from_group: &'a str,
    /// Groups to skip. The events queue itself skips the groups that any server is processing.
    pub busy_groups: Vec<&'a str>,
    pub max_group_weight: u32,
    pub capacity: u32,
    pub lease: Duration,
}

/// One group's messages, in send order. No other consumer receives them until their lease expires.
pub struct Batch {
    pub group: String,
    pub messages: Vec<LeasedMessage>,
}

pub struct LeasedMessage {
    pub lease: Lease,
    pub record: ReceivedMessage,
}

/// Identifies one receive of a message.
#[derive(Clone, Copy)]
pub struct Lease {
    pub id: i64,
    /// The number of receives, including this one. In an ordered group, only the first message's count is incremented.
    pub receives: u32,
    /// `None` for a message behind the first of an ordered group.
    expires_at: Option<DateTime<Utc>>,
}

impl Lease {
    /// Releasing the result undoes this receive's increment of the count.
    pub fn to_uncounted(self) -> Self {
        Self { receives: self.receives.saturating_sub(self.expires_at.is_some().into()), ..self }
    }
}

impl Batch {
    pub fn compute_weight(&self) -> u32 {
        self.messages.iter().map(|message| 1 + (message.record.body.len() / BYTES_PER_WEIGHT) as u32).sum()
    }
}

impl PgQueue {
    /// Leases messages, and returns one batch per group, ordered by group name.
    pub async fn receive_batches(&self, request: ReceiveRequest<'_>) -> Result<Vec<Batch>, Error> {
        let ReceiveRequest { from_group, busy_groups, max_group_weight, capacity, lease } = request;
        let (batch, total_limit) = (max_group_weight.cast_signed(), capacity.cast_signed());
        let sql = "SELECT id, group_id, receives, message_id, sent_at, attributes::text, body, hidden_until
                   FROM taskhook.receive($1, $2, $3, $4, $5, make_interval(secs => $6))";
        let queue = self.name.as_str();
        let mut rows = self
            .database
            .query(sql, &[&queue, &from_group, &busy_groups, &batch, &total_limit, &lease.as_secs_f64()])
            .await?;
        rows.sort_by_cached_key(|row| (row.get::<_, String>(1), row.get::<_, i64>(0)));
        let batch = |rows: &[Row]| Batch {
            group: rows[0].get(1),
            messages: rows.iter().map(|row| self.parse_message_row(row)).collect(),
        };
        Ok(rows.chunk_by(|a, b| a.get::<_, &str>(1) == b.get::<_, &str>(1)).map(batch).collect())
    }

    pub async fn delete_messages(&self, ids: Vec<i64>) -> Result<(), Error> {
        if ids.is_empty() { Ok(()) } else { self.deletions.submit_request(ids).await }
    }

    /// Ends the leases after `delay`, so that the messages are received again, and lowers each receive count to its
    /// lease's. It is idempotent, and does not shorten a lease that another consumer has taken since.
    pub async fn release(&self, leases: &[Lease], delay: Duration) -> Result<(), Error> {
        let sql = "UPDATE taskhook.messages AS message SET
                       receives = least(message.receives, lease.receives),
                       hidden_until = CASE WHEN hidden_until IS NOT DISTINCT FROM expires_at
                           THEN now() + make_interval(secs => $4) ELSE hidden_until END
                   FROM unnest($1::bigint[], $2::integer[], $3::timestamptz[]) AS lease (id, receives, expires_at)
                   WHERE message.id = lease.id";
        let (ids, receive_counts, expiry_times): (Vec<_>, Vec<_>, Vec<_>) =
            leases.iter().map(|lease| (lease.id, lease.receives.cast_signed(), lease.expires_at)).collect();
        self.database.query(sql, &[&ids, &receive_counts, &expiry_times, &delay.as_secs_f64()]).await.map(drop)
    }

    /// The dead letter keeps the id of its first message, from which an event's id is derived.
    pub async fn move_to_dead_letters(&self, id: i64, reason: &str) -> Result<(), Error> {
        let sql = "WITH dead AS (DELETE FROM taskhook.messages WHERE id = $1 RETURNING *)
                   INSERT INTO taskhook.dead_letters (sent_at, queue, group_id, attributes, reason, body)
                   SELECT sent_at, queue, group_id, (jsonb_build_object($3::text, message_id) || attributes::jsonb)::json,
                          $2, body
                   FROM dead";
        self.database.query(sql, &[&id, &reason, &attribute::MESSAGE_ID]).await.map(drop)
    }

    fn parse_message_row(&self, row: &Row) -> LeasedMessage {
        LeasedMessage {
            lease: Lease { id: row.get(0), receives: row.get::<_, i32>(2).cast_unsigned(), expires_at: row.get(7) },
            record: ReceivedMessage {
                message_id: row.get::<_, Uuid>(3).to_string(),
                queued_at: row.get::<_, DateTime<Utc>>(4).into(),
                attributes: attributes::from_json(row.get(5)),
                fifo_group: (self.name == QueueName::Events).then(|| row.get(1)),
                body: row.get(6),
            },
        }
    }
}

pub(super) async fn delete_message_batches(database: Database, requests: Vec<Vec<i64>>) -> Result<Vec<()>, Error> {
    database.query("DELETE FROM taskhook.messages WHERE id = ANY ($1)", &[&requests.concat()]).await?;
    Ok(vec![(); requests.len()])
}
