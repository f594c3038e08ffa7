//! Checks that a retried API request takes effect once, and that every change has an audit entry.

use std::collections::BTreeSet;

use taskhook_rules::sealing::SealingKey;
use taskhook_rules::webhook::Webhook;

use super::{CheckResult, WebhookCase, ensure};
use crate::environment::{Journal, SEALING_KEY};
use crate::sim::scenario::Scenario;

pub fn check_webhooks_created_once(scenario: &Scenario, journal: &Journal) -> CheckResult {
    let (stored, requested) = (journal.webhooks.len(), scenario.hooks.len());
    ensure!(stored == requested, "{stored} webhooks were created by {requested} requests");
    Ok(())
}

pub fn check_tests_and_redeliveries_created_once(case: &WebhookCase) -> CheckResult {
    let accepted = case.iter_accepted_responses("test").chain(case.iter_accepted_responses("redeliver"));
    let reported: BTreeSet<_> = accepted.map(|response| response["id"].as_str().unwrap().parse().unwrap()).collect();
    let manual_redeliveries = case
        .iter_final_records()
        .filter(|record| !record.is_bulk_redelivery && (record.is_test || record.redelivery_of.is_some()));
    let created: BTreeSet<_> = manual_redeliveries.map(|record| record.id).collect();
    // The project may be deleted between a request and its retry.
    ensure!(
        created == reported || case.is_in_deleted_project(),
        "{created:?} were created, but the API reported {reported:?}"
    );
    Ok(())
}

pub fn check_each_change_audited_once(case: &WebhookCase) -> CheckResult {
    if case.is_in_deleted_project() {
        return Ok(());
    }
    let changes = |predicate: &dyn Fn(&Webhook, &Webhook) -> bool| {
        case.versions.windows(2).filter(|pair| predicate(&pair[0].1, &pair[1].1)).count()
    };
    let key = SealingKey::from_material(SEALING_KEY);
    let url = |webhook: &Webhook| key.open(&webhook.destination, case.hook.id).unwrap().url;
    let was_edited = |before: &Webhook, after: &Webhook| {
        before.settings != after.settings || (before.destination != after.destination && url(before) != url(after))
    };
    let holding_changed =
        |before: &Webhook, after: &Webhook| !before.is_active() && !after.is_active() && before.state != after.state;
    let expected = [
        ("created", 1),
        ("updated", changes(&was_edited) + changes(&holding_changed)),
        ("activated", changes(&|before, after| !before.is_active() && after.is_active())),
        ("deactivated", changes(&|before, after| before.is_active() && !after.is_active())),
        ("secret_rotated", case.iter_accepted_responses("rotate-secret").count()),
        ("redelivered", case.iter_accepted_responses("redeliver").count()),
        ("recovered", case.iter_accepted_responses("recover").count() + case.hook.resume_count),
        ("replayed", case.iter_accepted_responses("replay").count()),
        ("deleted", usize::from(case.hook.deleted)),
    ];
    let id = case.hook.id.to_string();
    let entries: Vec<_> = case.scenario.audit_entries.iter().filter(|entry| entry["webhook_id"] == id).collect();
    for (action, expected) in expected {
        let found = entries.iter().filter(|entry| entry["action"] == action).count();
        ensure!(found == expected, "{found} audit entries say {action}, for {expected} changes");
    }
    Ok(())
}

/// A toggle request that was applied twice would revert its own activation change.
pub fn check_toggles_applied_once(case: &WebhookCase) -> CheckResult {
    let state_changes = case.versions.windows(2).filter(|pair| pair[0].1.state != pair[1].1.state).count();
    let causes = case.iter_accepted_responses("toggle").count()
        + 2 * case.hook.resume_count
        + super::deactivation::iter_deactivation_times(case).count();
    ensure!(
        state_changes <= causes || case.is_in_deleted_project(),
        "{state_changes} activation changes for {causes} causes"
    );
    Ok(())
}
