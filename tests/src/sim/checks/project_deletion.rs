//! An event that was ingested before its project's deletion is still delivered to the tenant's webhook, and is purged
//! within 5 minutes of its delivery's end, or 24 hours of the deletion. A later event is delivered nowhere.

use std::time::Duration;

use taskhook_rules::delivery::{Delivery, Status};
use taskhook_rules::ids::{DeliveryId, ProjectId, Scope, WebhookId};
use taskhook_rules::time::{DAY, MINUTE, Time};
use taskhook_services::jobs::{Job, Subject};

use super::{CheckResult, ensure};
use crate::environment::Journal;
use crate::sim::scenario::{Scenario, ScopeScenario};

/// A delivery that has not ended may be abandoned this long after the deletion.
const MIN_DELIVERY_PERIOD: Duration = Duration::from_mins(23 * 60 + 45);

/// One deleted project at the webhook of one tenant that is not deleted.
struct Case<'a> {
    journal: &'a Journal,
    webhook: WebhookId,
    project: ProjectId,
    deleted_at: Time,
}

pub fn check_all(scenario: &Scenario, scope_scenario: &ScopeScenario, journal: &Journal) -> CheckResult {
    for (scope, &deleted_at) in &journal.deletions {
        let Scope::Project(project) = *scope else { continue };
        check_later_events_are_not_sent(scope_scenario, journal, project, deleted_at)?;
        for key in journal.webhooks.values().map(|versions| versions[0].1.key) {
            if key.project.is_none() && !journal.deletions.contains_key(&key.scope()) {
                let case = Case { journal, webhook: key.id, project, deleted_at };
                case.check_queued_events_are_processed()?;
                case.check_purge_times(scenario.fault_profile.is_fault_free)?;
            }
        }
    }
    Ok(())
}

fn check_later_events_are_not_sent(
    scope_scenario: &ScopeScenario,
    journal: &Journal,
    project: ProjectId,
    deleted_at: Time,
) -> CheckResult {
    let events = scope_scenario.events.iter().filter(|event| scope_scenario.scopes[event.project].id == project.0);
    for event in events.filter(|event| event.published_at > deleted_at) {
        let is_sent = journal.requests.iter().any(|hit| hit.body.contains(&event.text));
        ensure!(!is_sent, "{} was published after its project's deletion, and was sent", event.text);
    }
    Ok(())
}

impl Case<'_> {
    /// Every delivery that ingest queued gets a record, unless its job is not processed within the delivery period.
    fn check_queued_events_are_processed(&self) -> CheckResult {
        let records = self.journal.records.get(&self.webhook);
        for id in self.journal.posted_jobs.iter().filter_map(|posted| self.get_new_delivery_id(&posted.job)) {
            let late = self.journal.invocations.iter().filter(|invoked| self.is_past_delivery_period(invoked.ended_at));
            let is_late =
                || late.flat_map(|invoked| &invoked.jobs).any(|job| self.get_new_delivery_id(job) == Some(id));
            let has_record = records.is_some_and(|records| records.contains_key(&id));
            ensure!(has_record || is_late(), "{id} was queued before its project's deletion, and never arrived");
        }
        Ok(())
    }

    /// No purge is early. None is late either, unless faults delay the jobs.
    fn check_purge_times(&self, is_fault_free: bool) -> CheckResult {
        let records = self.journal.records.get(&self.webhook).into_iter().flatten();
        for (id, versions) in records.filter(|(_, versions)| versions[0].1.project == Some(self.project)) {
            let purges = self.journal.purges.get(id).map_or(&[][..], Vec::as_slice);
            ensure!(!purges.is_empty(), "{id} was never purged, though its project is deleted");
            for &purged_at in purges {
                let (written_at, delivery) = versions.iter().rfind(|(at, _)| *at <= purged_at).unwrap();
                let is_due = has_ended(delivery) || self.is_past_delivery_period(purged_at);
                ensure!(is_due, "purged at {purged_at}, before its end: {delivery:?}");
                let mut deadline = self.deleted_at + DAY;
                if has_ended(delivery) {
                    deadline = deadline.min(self.deleted_at.max(*written_at) + 5 * MINUTE);
                }
                ensure!(
                    purged_at <= deadline || !is_fault_free,
                    "purged at {purged_at}, after {deadline}: {delivery:?}"
                );
            }
        }
        Ok(())
    }

    fn get_new_delivery_id(&self, job: &Job) -> Option<DeliveryId> {
        let task = job.task.as_attempt().filter(|task| task.webhook.id == self.webhook)?;
        let Subject::New { delivery, .. } = &task.subject else { return None };
        (delivery.project == Some(self.project)).then_some(delivery.id)
    }

    fn is_past_delivery_period(&self, time: Time) -> bool {
        time >= self.deleted_at + MIN_DELIVERY_PERIOD
    }
}

fn has_ended(delivery: &Delivery) -> bool {
    match delivery.status() {
        Status::Succeeded | Status::Failed => true,
        Status::Held => delivery.redelivered_as.is_some(),
        Status::Pending => false,
    }
}
