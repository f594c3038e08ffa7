//! A list of the jobs that wait on the slow queue, because SQS's own counts lag. It tells a worker on that queue
//! whether another job needs its execution. It is only a hint: an error shortens or lengthens a lease, and loses
//! nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use taskhook_rules::delivery::webhook_queue::LEASE_TIMEOUT;
use taskhook_rules::ids::WebhookId;
use taskhook_rules::time::{SECOND, Time};

use super::{Stored, TypedTable};
use crate::ports::{Order, Query};
use crate::{Result, keys};

/// A job's webhook, and when it is due.
pub type SlowJob = (WebhookId, Time);

/// The jobs that wait on the slow queue.
#[derive(Clone)]
pub struct SlowJobRepository {
    pub(super) table: Arc<TypedTable>,
}

impl SlowJobRepository {
    pub async fn register_jobs(&self, jobs: &[SlowJob]) -> Result<()> {
        let item = |(webhook, due_at): &SlowJob| {
            self.table.build_item(
                keys::build_slow_job_key(*webhook, *due_at),
                &Stored::new(()),
                Some(*due_at + 2 * LEASE_TIMEOUT),
            )
        };
        self.table.insert_items_if_absent(jobs.iter().map(item).collect()).await
    }

    pub async fn unregister_jobs(&self, jobs: &[SlowJob]) -> Result<()> {
        let keys: BTreeSet<_> = jobs.iter().map(|job| keys::build_slow_job_key(job.0, job.1)).collect();
        Ok(self.table.raw.delete_items(keys.into_iter().collect()).await?)
    }

    /// Whether any registered job is more than a second overdue, which is how long a free execution takes to receive
    /// it. A job overdue by two leases is ignored: it was never enqueued, or has been replaced.
    pub async fn has_backlog(&self) -> Result<bool> {
        let now = self.table.now();
        let range = Some(keys::build_slow_job_range(now - 2 * LEASE_TIMEOUT, now - SECOND));
        let query = Query { partition: keys::SLOW_JOBS.into(), range, order: Order::Ascending, limit: 1 };
        Ok(!self.table.raw.query_keys(query).await?.items.is_empty())
    }
}
