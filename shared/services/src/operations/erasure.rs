//! Erases all data of a deleted webhook, project or tenant. Purge jobs are enqueued before the deletion, so a crash in
//! between leaves no orphans; a purge whose webhook still exists does nothing.

use std::time::Duration;

use taskhook_rules::ids::{Scope, WebhookKey};
use taskhook_rules::sealing::SealingKey;
use tokio::time::Instant;

use crate::config::DISPATCHER_TIMEOUT;
use crate::jobs::{Job, PurgeDeliveriesTask, PurgePartitionsTask, Task};
use crate::store::{EventPartition, PurgeCursor};
use crate::{Result, Services};

const FIRST_PURGE_DELAY: Duration = Duration::from_secs(3);
/// After this delay, the deletion and every invocation that read the webhook before it have completed.
const LAST_PURGE_DELAY: Duration = Duration::from_secs(2 * DISPATCHER_TIMEOUT.as_secs() + 10);

/// How long one job erases before it yields, so that a long history does not block a batch.
pub const PURGE_TIME_SLICE: Duration = Duration::from_secs(2);

impl Services {
    pub(crate) async fn enqueue_purges(&self, task: Task) -> Result<()> {
        Ok(self.outbox.enqueue_jobs(self.build_purge_jobs(task)).await?)
    }

    /// A tenant's projects are not deleted with it.
    pub async fn delete_scope(&self, scope: Scope) -> Result<()> {
        self.store.webhooks.mark_scope_deleted(scope).await?;
        let purge_task = match scope {
            Scope::Project(project) => Task::PurgeProject(project),
            Scope::Tenant(tenant) => Task::PurgeTenant(tenant),
        };
        self.enqueue_purges(purge_task).await?;
        self.delete_tombstoned_items(scope).await
    }

    /// Erases one batch of the webhook's items. Returns whether more may remain.
    pub async fn purge_webhook(&self, webhook: WebhookKey) -> Result<bool> {
        // Read the webhook the same way as the dispatcher. While that read still finds it, a job would recreate a
        // cancelled delivery record.
        match self.store.deliveries.read_snapshot(&[webhook], &[]).await?.get_webhook(webhook)? {
            Some(_) => Ok(false),
            None => self.store.purges.purge_webhook_page(webhook).await,
        }
    }

    /// Erases one batch of the scope's items, including any written during its deletion. Returns whether more may
    /// remain.
    pub async fn purge_scope(&self, scope: Scope) -> Result<bool> {
        self.delete_tombstoned_items(scope).await?;
        let has_more = self.store.purges.purge_scope_page(scope).await?;
        if !has_more {
            self.delete_dead_letters(scope, &|letter| letter.belongs_to(scope)).await?;
        }
        Ok(has_more)
    }

    /// A task with no cursor enqueues one job per partition. Each of those erases for one time slice, and returns a
    /// continuation job if more remains.
    pub async fn purge_partitions(&self, task: &PurgePartitionsTask, key: &SealingKey) -> Result<Option<Job>> {
        let job = |cursor| Job::new(Task::PurgePartitions(PurgePartitionsTask { cursor: Some(cursor), ..*task }));
        let Some(mut cursor) = task.cursor.clone() else {
            // A deleted tenant has its own purge jobs.
            let Some(tenant) = self.store.webhooks.get_scope(Scope::Tenant(task.tenant)).await? else {
                return Ok(None);
            };
            let list_partitions = |id| {
                [EventPartition::History(id), EventPartition::ExternalPayloads(id), EventPartition::StoredResponses(id)]
            };
            let partitions =
                tenant.webhooks.iter().flat_map(|webhook| list_partitions(webhook.key.id)).chain([EventPartition::Log]);
            self.outbox
                .enqueue_jobs(partitions.map(|partition| job(PurgeCursor { partition, from: None })).collect())
                .await?;
            return Ok(None);
        };
        let deadline = Instant::now() + PURGE_TIME_SLICE;
        loop {
            let (&PurgePartitionsTask { tenant, project, .. }, partition) = (task, cursor.partition);
            let (deliveries, next) = self.store.purges.purge_project_page(tenant, project, cursor, key).await?;
            if let EventPartition::History(id) | EventPartition::ExternalPayloads(id) = partition
                && !deliveries.is_empty()
            {
                let purge = PurgeDeliveriesTask::new(WebhookKey { tenant, project: None, id }, project, deliveries);
                self.outbox.enqueue_jobs(vec![Job::new(Task::PurgeDeliveries(purge))]).await?;
            }
            match next {
                Some(next) if Instant::now() < deadline => cursor = next,
                next => return Ok(next.map(job)),
            }
        }
    }

    async fn delete_tombstoned_items(&self, scope: Scope) -> Result<()> {
        let Some(tombstone) = self.store.webhooks.get_deleted_scope(scope).await? else { return Ok(()) };
        let webhook_tasks = tombstone.webhooks.iter().map(|webhook| Task::PurgeWebhook(webhook.key));
        let tenant_tasks = tombstone.seen_by.iter().filter_map(|&tenant| {
            Some(Task::PurgePartitions(PurgePartitionsTask { tenant, project: scope.project()?, cursor: None }))
        });
        self.outbox
            .enqueue_jobs(webhook_tasks.chain(tenant_tasks).flat_map(|task| self.build_purge_jobs(task)).collect())
            .await?;
        self.store.purges.purge_scope_items(scope, &tombstone).await
    }

    fn build_purge_jobs(&self, task: Task) -> Vec<Job> {
        [FIRST_PURGE_DELAY, LAST_PURGE_DELAY].map(|delay| Job::new_at(self.now() + delay, task.clone())).into()
    }
}
