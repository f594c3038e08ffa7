//! Deletion of expired rows.

use std::time::Duration;

use crate::{Database, Error};

/// Small enough that rows are locked only briefly.
const EXPIRY_BATCH_SIZE: i64 = 1000;

/// As long as SQS keeps a message.
const MESSAGE_RETENTION: Duration = Duration::from_hours(14 * 24);

impl Database {
    /// Deletes one batch of expired rows from each table, and returns whether more may remain. Concurrent servers
    /// delete different rows.
    /// A dead letter lasts for at least `retention`.
    pub async fn delete_expired_batch(&self, retention: Duration) -> Result<bool, Error> {
        let is_older_than = |age: Duration| format!("created_at < now() - interval '{} seconds'", age.as_secs());
        let conditions = [
            ("items", "expires < extract(epoch FROM now())::bigint".to_owned()),
            ("dead_letters", is_older_than(retention.max(MESSAGE_RETENTION))),
            ("notices", is_older_than(MESSAGE_RETENTION)),
        ];
        let mut has_more = false;
        for (table, condition) in conditions {
            let sql = format!(
                "DELETE FROM taskhook.{table} WHERE ctid = ANY (ARRAY(
                     SELECT ctid FROM taskhook.{table} WHERE {condition} LIMIT {EXPIRY_BATCH_SIZE} FOR UPDATE SKIP LOCKED
                 )) RETURNING true"
            );
            has_more |= self.query(&sql, &[]).await?.len() == EXPIRY_BATCH_SIZE as usize;
        }
        Ok(has_more)
    }
}
