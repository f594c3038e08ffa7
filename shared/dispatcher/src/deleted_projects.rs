//! A tenant's own webhook still gets the events that were queued for it before their project was deleted. Their
//! delivery records are written after the deletion's scans, so each needs a purge job.

use std::collections::{BTreeMap, BTreeSet};

use taskhook_rules::delivery::project_deletion::PURGE_INTERVAL;
use taskhook_rules::ids::{DeliveryId, ProjectId, WebhookKey};
use taskhook_services::Result;
use taskhook_services::jobs::{Job, PurgeDeliveriesTask, Subject, Task};
use taskhook_services::store::DeliveryEvents;
use tokio::time::Instant;
use tracing::Span;

use crate::batch::Envelope;
use crate::{Dispatcher, JobOutcome};

/// The first attempt of a delivery to a tenant's own webhook.
#[derive(Clone, Copy)]
struct TenantDelivery {
    webhook: WebhookKey,
    project: ProjectId,
    id: DeliveryId,
}

impl Dispatcher {
    /// Removes from `jobs` those that must not run, and those that could not be checked.
    pub(crate) async fn drop_jobs_of_deleted_projects<'a>(
        &self,
        jobs: &mut Vec<&'a Envelope<'a>>,
        deadline: Instant,
    ) -> Vec<(&'a Envelope<'a>, JobOutcome)> {
        let deliveries = jobs.iter().filter_map(|envelope| TenantDelivery::from_job(&envelope.job)).collect();
        let rejected = self.services.run_until(deadline, Span::none(), self.admit_tenant_deliveries(deliveries)).await;
        let is_rejected = |delivery: TenantDelivery| rejected.as_ref().map_or(true, |ids| ids.contains(&delivery.id));
        let removed = jobs.extract_if(.., |envelope| TenantDelivery::from_job(&envelope.job).is_some_and(is_rejected));
        removed.map(|envelope| (envelope, rejected.as_ref().map(|_| None).map_err(Clone::clone))).collect()
    }

    /// Returns the ids of the rejected deliveries. For a deleted project's others, it queues the purge.
    async fn admit_tenant_deliveries(&self, mut deliveries: Vec<TenantDelivery>) -> Result<BTreeSet<DeliveryId>> {
        let services = &self.services;
        let deletions = services
            .store
            .webhooks
            .get_project_deletions(deliveries.iter().map(|envelope| envelope.project).collect())
            .await?;
        deliveries.retain(|envelope| deletions.contains_key(&envelope.project));
        if deliveries.is_empty() {
            return Ok(BTreeSet::new());
        }
        let keys = Vec::from_iter(deliveries.iter().map(|envelope| (envelope.webhook, envelope.id)));
        let mut rejected = services.store.purges.find_withdrawn_deliveries(&keys).await?;
        let now = services.now();
        let mut admitted = BTreeMap::<_, DeliveryEvents>::new();
        for TenantDelivery { webhook, project, id } in deliveries {
            if deletions[&project].delivery_deadline() <= now {
                rejected.insert(id);
            } else if !rejected.contains(&id) {
                admitted.entry((webhook, project)).or_default().insert(id, None);
            }
        }
        // The interval outlasts this invocation, so the purge sees all that it writes.
        let purges = admitted.into_iter().map(|((webhook, project), deliveries)| {
            Job::new_at(
                now + PURGE_INTERVAL,
                Task::PurgeDeliveries(PurgeDeliveriesTask::new(webhook, project, deliveries)),
            )
        });
        services.outbox.enqueue_jobs(purges.collect()).await?;
        Ok(rejected)
    }
}

impl TenantDelivery {
    /// Only a job that carries its delivery can create a record. Any other ends once its record is purged.
    fn from_job(job: &Job) -> Option<Self> {
        let task = job.task.as_attempt().filter(|task| task.webhook.project.is_none())?;
        match &task.subject {
            Subject::New { delivery, .. } => {
                Some(Self { webhook: task.webhook, project: delivery.project?, id: delivery.id })
            }
            Subject::Stored(_) => None,
        }
    }
}
