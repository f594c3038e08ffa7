//! Activity counts, which show that a passing simulation exercised the system.

use super::scenario::Scenario;
use crate::environment::{InvocationOutcome, Journal};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// The number of scenarios that passed every check.
    pub scenarios: usize,
    pub deliveries: usize,
    pub redeliveries: usize,
    pub requests: usize,
    pub invocations: usize,
    pub crashes: usize,
    pub throttled_calls: usize,
    pub mails: usize,
}

impl Statistics {
    pub(super) fn from_journal(scenario: &Scenario, journal: &Journal) -> Self {
        let records = || journal.records.values().flat_map(|records| records.values());
        Self {
            scenarios: 1,
            deliveries: records().count(),
            redeliveries: records().filter(|versions| versions[0].1.redelivery_of.is_some()).count(),
            requests: journal.requests.len(),
            invocations: journal.invocations.len(),
            crashes: journal
                .invocations
                .iter()
                .filter(|invocation_record| invocation_record.outcome == Some(InvocationOutcome::Crashed))
                .count(),
            throttled_calls: scenario.env.infra.capacity.lock().unwrap().throttled_calls,
            mails: journal.mails.len(),
        }
    }
}

impl std::iter::Sum for Statistics {
    fn sum<I: Iterator<Item = Self>>(results: I) -> Self {
        results.fold(Self::default(), |a, b| Self {
            scenarios: a.scenarios + b.scenarios,
            deliveries: a.deliveries + b.deliveries,
            redeliveries: a.redeliveries + b.redeliveries,
            requests: a.requests + b.requests,
            invocations: a.invocations + b.invocations,
            crashes: a.crashes + b.crashes,
            throttled_calls: a.throttled_calls + b.throttled_calls,
            mails: a.mails + b.mails,
        })
    }
}
