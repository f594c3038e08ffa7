//! Violations that must be detected while the scenario runs, because a later event would mask them.

use std::collections::BTreeSet;

use taskhook_rules::delivery::Progress;
use taskhook_rules::ids::WebhookId;
use taskhook_rules::time::HOUR;
use taskhook_services::jobs::{Job, Task};

use super::Scenario;
use crate::environment::{Journal, QueueName, TestEnvironment};

/// Several times the invocation count of the longest scenario.
const MAX_INVOCATIONS: usize = 50_000;

/// Returns only when the invocation count reaches `MAX_INVOCATIONS`, which indicates an infinite job loop.
pub async fn wait_for_invocation_limit(env: &TestEnvironment) {
    while env.infra.journal.lock().unwrap().invocations.len() < MAX_INVOCATIONS {
        tokio::time::sleep(HOUR).await;
    }
}

impl Scenario {
    /// Records each delivery that awaits a permit although its webhook has no job left to grant one. Ordered webhooks
    /// are skipped, since their queues may validly have no job.
    pub(super) fn detect_orphaned_deliveries(&mut self) {
        let journal = self.env.infra.journal.lock().unwrap();
        let mut waiting = Vec::new();
        for hook in self.hooks.iter().filter(|hook| !hook.deleted && !hook.is_ordered) {
            let records = journal.records.get(&hook.id).into_iter().flat_map(|records| records.values());
            let latest = records.filter_map(|versions| versions.last()).map(|(_, record)| record);
            let awaiting_permit = latest.filter(|record| matches!(record.progress, Progress::AwaitingPermit { .. }));
            waiting.extend(awaiting_permit.map(|record| (hook.id, record.id)));
        }
        if waiting.is_empty() {
            return;
        }
        let served = self.find_webhooks_with_jobs(&journal);
        let orphaned = waiting
            .into_iter()
            .filter(|(webhook, id)| !served.contains(webhook) && !self.corrupted_deliveries.contains(id));
        self.orphaned_deliveries.extend(orphaned.map(|(_, delivery)| (self.env.now(), delivery)));
    }

    /// Returns the webhooks that have a worker job, or an attempt job that may still wake a worker. A dead-lettered job
    /// counts, since it raises an alarm.
    fn find_webhooks_with_jobs(&self, journal: &Journal) -> BTreeSet<WebhookId> {
        let bus = self.env.infra.bus.lock().unwrap();
        let queued = QueueName::JOB_QUEUES.map(|queue| bus[queue].iter_messages().chain(bus[queue].dead_letters()));
        let queued = queued.into_iter().flatten().map(|message| Job::decode(&message.record.body).unwrap());
        let running = journal.invocations.iter().filter(|invocation_record| invocation_record.outcome.is_none());
        let jobs = queued.chain(running.flat_map(|invocation_record| invocation_record.jobs.clone()));
        let serving = jobs.filter(|job| matches!(job.task, Task::Worker(_) | Task::Attempt(_)));
        serving.filter_map(|job| Some(job.task.get_webhook_key()?.id)).collect()
    }
}
