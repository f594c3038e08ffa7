//! Purges a deleted project's deliveries at a tenant's own webhook as they end. The job lists them by id, so waiting
//! for one does not scan the tenant's history again.

use std::collections::BTreeSet;

use taskhook_rules::delivery::project_deletion::PURGE_INTERVAL;
use uuid::Uuid;

use crate::jobs::{Job, PurgeDeliveriesTask, PurgePartitionsTask, Task};
use crate::records::purge::PurgePass;
use crate::store::{EventPartition, PurgeCursor};
use crate::{Result, Services};

impl Services {
    /// Returns the job for the next check, if any of the task's deliveries or their redeliveries remain.
    pub async fn purge_ended_deliveries(&self, task: &PurgeDeliveriesTask) -> Result<Option<Job>> {
        let (store, key, project) = (&self.store, task.webhook, task.project);
        // A deleted webhook has its own purge.
        let Some(webhook) = store.webhooks.get(key.scope(), key.id).await? else { return Ok(None) };
        let Some(deletion) = store.webhooks.get_project_deletions(BTreeSet::from([project])).await?.remove(&project)
        else {
            return Ok(None);
        };
        // Without this, each duplicate would start another chain, and their number would grow with every pass.
        if let Some(pass) = task.pass
            && !store.purges.claim_purge_pass(key, deletion, pass).await?
        {
            return Ok(None);
        }
        let remaining = store.purges.purge_ended_deliveries(key, deletion, &task.deliveries).await?;

        if task.deliveries.keys().any(|id| !remaining.contains_key(id)) {
            // A cancellation or a redelivery since the deletion may have stored a response that holds the payload.
            let cursor = Some(PurgeCursor { partition: EventPartition::StoredResponses(key.id), from: None });
            let mut jobs =
                vec![Job::new(Task::PurgePartitions(PurgePartitionsTask { tenant: key.tenant, project, cursor }))];
            jobs.extend(webhook.needs_wake_up_jobs().then(|| Job::new_wake_up(key, self.now())));
            self.outbox.enqueue_jobs(jobs).await?;
        }
        let pass = PurgePass {
            chain_id: task
                .pass
                .map_or_else(|| Uuid::from_bytes(self.system.generate_random_bytes()), |pass| pass.chain_id),
            number: task.pass.map_or(1, |pass| pass.number + 1),
            job_id: self.generate_job_id(),
        };
        let next = PurgeDeliveriesTask { deliveries: remaining, pass: Some(pass), ..*task };
        Ok((!next.deliveries.is_empty()).then(|| Job::new_at(self.now() + PURGE_INTERVAL, Task::PurgeDeliveries(next))))
    }
}
