//! One queue's rows of `taskhook.dead_letters`.

use std::time::Duration;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use taskhook_services::ports::{
    Attribute, Backlog, DeadLetter, DeadLetterFilter, DeadLetterStore, HiddenMessage, MAX_BATCH_ENTRIES, Message,
    Queue, Unavailable,
};
use tokio_postgres::Row;
use uuid::Uuid;

use crate::queue::attributes;
use crate::{Database, QueueName};

/// The attribute that is stored in its own column.
const REASON: &str = "reason";

/// How many rows one statement of a scan covers.
const SCAN_PAGE_SIZE: i64 = 500;

pub struct DeadLetters {
    pub database: Database,
    pub queue: QueueName,
}

#[async_trait]
impl Queue for DeadLetters {
    async fn send_batch(&self, batch: Vec<Message>) -> Result<Vec<usize>, Unavailable> {
        let sql = "INSERT INTO taskhook.dead_letters (queue, group_id, attributes, reason, body)
                   VALUES ($1, $2, $3::text::json, $4, $5)";
        for Message { body, group, mut attributes, .. } in batch {
            let reason = attributes.remove(REASON);
            let reason = reason.as_ref().and_then(Attribute::as_text).unwrap_or_default();
            let (group, attributes) = (group.unwrap_or_default(), attributes::to_json(&attributes));
            self.database.query(sql, &[&self.queue.as_str(), &group, &attributes, &reason, &body]).await?;
        }
        Ok(Vec::new())
    }
}

#[async_trait]
impl Backlog for DeadLetters {
    async fn count_messages(&self) -> Result<u32, Unavailable> {
        let sql = "SELECT count(*)::integer FROM taskhook.dead_letters WHERE queue = $1";
        Ok(self.database.query(sql, &[&self.queue.as_str()]).await?[0].get::<_, i32>(0).cast_unsigned())
    }

    async fn receive_messages(&self, hide_for: Duration) -> Result<Vec<HiddenMessage>, Unavailable> {
        let sql =
            "UPDATE taskhook.dead_letters SET hidden_until = now() + make_interval(secs => $2) WHERE id = ANY (ARRAY(
                       SELECT id FROM taskhook.dead_letters WHERE queue = $1 AND hidden_until <= now()
                       ORDER BY hidden_until, id LIMIT $3 FOR UPDATE SKIP LOCKED
                   )) RETURNING id, sent_at, group_id, attributes::text, reason, body";
        let (seconds, limit) = (hide_for.as_secs_f64(), MAX_BATCH_ENTRIES as i64);
        Ok(self
            .database
            .query(sql, &[&self.queue.as_str(), &seconds, &limit])
            .await?
            .iter()
            .map(parse_dead_letter_row)
            .collect())
    }

    async fn release_messages(&self, receipts: &[&str]) -> Result<(), Unavailable> {
        let sql = "UPDATE taskhook.dead_letters SET hidden_until = DEFAULT WHERE id = ANY ($1::text[]::bigint[])";
        Ok(self.database.query(sql, &[&receipts]).await.map(drop)?)
    }

    async fn delete_message(&self, receipt: &str) -> Result<(), Unavailable> {
        let sql = "DELETE FROM taskhook.dead_letters WHERE id = $1::text::bigint";
        Ok(self.database.query(sql, &[&receipt]).await.map(drop)?)
    }
}

#[async_trait]
impl DeadLetterStore for Database {
    async fn delete_dead_letters(
        &self,
        scope_id: Option<Uuid>,
        filter: &DeadLetterFilter<'_>,
    ) -> Result<(), Unavailable> {
        // An id may have any letter case, with or without hyphens. One with JSON escapes is decoded in `group_id`.
        let scan = "SELECT id, $2::text IS NULL
                           OR strpos(replace(lower(concat(group_id, attributes, body) COLLATE \"C\"), '-', ''), $2) > 0
                    FROM taskhook.dead_letters WHERE id > $1 ORDER BY id LIMIT $3";
        let fetch = "SELECT id, queue, attributes::text, body FROM taskhook.dead_letters WHERE id = ANY ($1)";
        let (scope_id, mut last_id) = (scope_id.map(|id| id.simple().to_string()), 0_i64);
        loop {
            let page = self.query(scan, &[&last_id, &scope_id, &SCAN_PAGE_SIZE]).await?;
            let candidates: Vec<i64> = page.iter().filter(|row| row.get(1)).map(|row| row.get(0)).collect();
            // Bodies may be large, so only a few are in memory at a time.
            for ids in candidates.chunks(MAX_BATCH_ENTRIES) {
                let is_match = |row: &&Row| {
                    let is_job = row.get::<_, &str>(1) != QueueName::Events.as_str();
                    filter(DeadLetter { is_job, attributes: &attributes::from_json(row.get(2)), body: row.get(3) })
                };
                let rows = self.query(fetch, &[&ids]).await?;
                let matching_ids: Vec<i64> = rows.iter().filter(is_match).map(|row| row.get(0)).collect();
                if !matching_ids.is_empty() {
                    self.query("DELETE FROM taskhook.dead_letters WHERE id = ANY ($1)", &[&matching_ids]).await?;
                }
            }
            match page.last() {
                Some(row) if page.len() == SCAN_PAGE_SIZE as usize => last_id = row.get(0),
                _ => return Ok(()),
            }
        }
    }
}

fn parse_dead_letter_row(row: &Row) -> HiddenMessage {
    let id = row.get::<_, i64>(0).to_string();
    let mut attributes = attributes::from_json(row.get(3));
    attributes.insert(REASON.into(), Attribute::from_text(row.get::<_, String>(4)));
    HiddenMessage {
        receipt: id.clone(),
        id,
        sent_at: row.get::<_, DateTime<Utc>>(1).into(),
        message: Message { body: row.get(5), group: Some(row.get(2)), attributes, ..Message::default() },
    }
}
