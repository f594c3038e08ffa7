//! An event reaches its own scopes and no other, is not sent once it is cancelled or erased, and is not stored
//! once its project is deleted.

use taskhook_rules::time::{SECOND, Time};
use taskhook_services::records::Contents;

use super::{CheckResult, ensure};
use crate::environment::{Journal, ReceivedRequest};
use crate::sim::scenario::{Scenario, ScopeScenario, SimulatedScope};

/// The journal entries and stored items that concern one scope.
struct ScopeCase<'a> {
    scope_scenario: &'a ScopeScenario,
    journal: &'a Journal,
    index: usize,
    scope: &'a SimulatedScope,
    requests: Vec<&'a ReceivedRequest>,
    /// The contents of the items in the scope's log and in its webhook's partitions.
    stored: Vec<String>,
}

const SCOPE_CHECKS: &[fn(&ScopeCase) -> CheckResult] = &[
    check_scope_receives_only_own_events,
    check_events_logged_once,
    check_logged_events_arrive,
    check_cancelled_deliveries_not_sent,
    check_erased_events_not_sent_or_stored,
    check_deleted_data_is_purged,
];

pub fn check_scopes(scenario: &Scenario, scope_scenario: &ScopeScenario, journal: &Journal) -> CheckResult {
    let items = scenario.env.infra.table.list_items();
    for (index, scope) in scope_scenario.scopes.iter().enumerate() {
        let owners = [scope.format_key_id(), scope.webhook.replace("/webhooks/", "")];
        let scope_items = items.iter().filter(|item| owners.iter().any(|id| item.key.partition.get(2..) == Some(id)));
        let stored =
            scope_items.map(|item| format!("{:?} {:?}", item.key, Contents::from_item(item.clone()))).collect();
        let requests = journal.requests.iter().filter(|request| request.url.host_str() == Some(&scope.host)).collect();
        let case = ScopeCase { scope_scenario, journal, index, scope, requests, stored };
        SCOPE_CHECKS
            .iter()
            .try_for_each(|check| check(&case))
            .map_err(|message| format!("{}: {message}", scope.host))?;
    }
    Ok(())
}

fn check_scope_receives_only_own_events(case: &ScopeCase) -> CheckResult {
    for event in &case.scope_scenario.events {
        let may_be_its_tenant = match event.tenant {
            Some(tenant) => tenant == case.index,
            None => case.scope_scenario.scopes[event.project].moved_to.contains(&case.index),
        };
        let has_event =
            case.iter_requests_containing(&event.text).next().is_some() || case.has_stored_text(&event.text);
        ensure!(
            !has_event || event.project == case.index || may_be_its_tenant,
            "received another scope's event, {}",
            event.text
        );
    }
    Ok(())
}

fn check_events_logged_once(case: &ScopeCase) -> CheckResult {
    for (number, event) in case.scope_scenario.events.iter().enumerate() {
        let is_expected = (event.project == case.index || event.tenant == Some(case.index))
            && !case.scope.is_deleted
            && !case.scope_scenario.scopes[event.project].is_deleted;
        let log_count = case.scope.logged.iter().filter(|logged| **logged == number).count();
        ensure!(log_count == 1 || (log_count == 0 && !is_expected), "{} is in the log {log_count} times", event.text);
    }
    Ok(())
}

fn check_logged_events_arrive(case: &ScopeCase) -> CheckResult {
    let SimulatedScope { logged, erased, cancelled, .. } = case.scope;
    for number in logged {
        let is_withdrawn = erased.contains_key(number) || cancelled.iter().any(|(_, event, _)| event == number);
        let text = &case.scope_scenario.events[*number].text;
        ensure!(
            is_withdrawn || case.iter_requests_containing(text).any(|request| request.succeeded),
            "{text} never arrived"
        );
    }
    Ok(())
}

fn check_cancelled_deliveries_not_sent(case: &ScopeCase) -> CheckResult {
    for (delivery, _, at) in &case.scope.cancelled {
        let late = case
            .requests
            .iter()
            .find(|request| request.get_delivery_id() == *delivery && case.is_past_grace_period(*at, request));
        ensure!(late.is_none(), "{delivery} was cancelled at {at}, and sent at {}", late.unwrap().at);
    }
    Ok(())
}

fn check_erased_events_not_sent_or_stored(case: &ScopeCase) -> CheckResult {
    for (number, at) in &case.scope.erased {
        let text = &case.scope_scenario.events[*number].text;
        let late = case.iter_requests_containing(text).find(|request| case.is_past_grace_period(*at, request));
        ensure!(late.is_none(), "{text} was erased at {at}, and sent at {}", late.unwrap().at);
        ensure!(!case.has_stored_text(text), "{text} was erased at {at}, and is still stored");
    }
    Ok(())
}

fn check_deleted_data_is_purged(case: &ScopeCase) -> CheckResult {
    ensure!(
        !case.scope.is_deleted || case.stored.len() == 1,
        "the scope is deleted, but still stores {:?}",
        case.stored
    );
    for event in case.scope_scenario.events.iter().filter(|event| case.scope_scenario.scopes[event.project].is_deleted)
    {
        ensure!(!case.has_stored_text(&event.text), "{} is still stored, though its project is deleted", event.text);
    }
    Ok(())
}

impl ScopeCase<'_> {
    fn iter_requests_containing(&self, text: &str) -> impl Iterator<Item = &ReceivedRequest> {
        self.requests.iter().copied().filter(move |request| request.body.contains(text))
    }

    fn has_stored_text(&self, text: &str) -> bool {
        self.stored.iter().any(|item| item.contains(text))
    }

    /// Whether `request` started over 5 s after `time`, excluding the time spent in hung AWS calls.
    fn is_past_grace_period(&self, time: Time, request: &ReceivedRequest) -> bool {
        request.at > time + 5 * SECOND + self.journal.invocations[request.invocation.unwrap()].hang_duration
    }
}
