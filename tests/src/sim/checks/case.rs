//! The journal entries that concern one webhook.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;
use taskhook_rules::delivery::Delivery;
use taskhook_rules::ids::DeliveryId;
use taskhook_rules::time::{SECOND, Time};
use taskhook_rules::webhook::Webhook;

use crate::environment::{Journal, QueueName, ReceivedRequest, SentMail};
use crate::sim::scenario::{Event, Scenario, SimulatedWebhook};

/// Every version of each delivery record, with its write time.
type RecordVersions = BTreeMap<DeliveryId, Vec<(Time, Delivery)>>;

static NO_RECORDS: RecordVersions = BTreeMap::new();

pub struct WebhookCase<'a> {
    pub scenario: &'a Scenario,
    pub journal: &'a Journal,
    pub hook: &'a SimulatedWebhook,
    pub versions: &'a [(Time, Webhook)],
    pub records: &'a RecordVersions,
    /// The requests to the webhook's receiver, in order of start time.
    pub requests: Vec<&'a ReceivedRequest>,
    pub token_requests: Vec<&'a ReceivedRequest>,
}

impl<'a> WebhookCase<'a> {
    pub fn new(scenario: &'a Scenario, journal: &'a Journal, hook: &'a SimulatedWebhook) -> Self {
        let list_requests_to = |host: &str| {
            journal.requests.iter().filter(|received| received.url.host_str().unwrap().starts_with(host)).collect()
        };
        Self {
            scenario,
            journal,
            hook,
            versions: &journal.webhooks[&hook.id],
            records: journal.records.get(&hook.id).unwrap_or(&NO_RECORDS),
            requests: list_requests_to(&hook.name),
            token_requests: list_requests_to(&hook.get_issuer_host()),
        }
    }

    /// Returns all events of the webhook's project, including those that it does not subscribe to.
    pub fn iter_project_events(&self) -> impl Iterator<Item = &Event> {
        self.scenario.events.iter().filter(|event| event.project == self.hook.project)
    }

    /// Returns the response bodies of the successful API calls for `action`.
    pub fn iter_accepted_responses(&self, action: &'static str) -> impl Iterator<Item = &Value> {
        self.hook.accepted_calls.iter().filter(move |granted| granted.action == action).map(|granted| &granted.response)
    }

    /// Returns receiver and token requests, since an attempt occupies a concurrency slot while it waits for either.
    pub fn iter_all_requests(&self) -> impl Iterator<Item = &ReceivedRequest> {
        self.requests.iter().chain(&self.token_requests).copied()
    }

    pub fn is_in_deleted_project(&self) -> bool {
        self.scenario.deleted_projects.contains(&self.hook.project)
    }

    pub fn iter_mails(&self) -> impl Iterator<Item = &SentMail> {
        self.journal.mails.iter().filter(|mail| mail.text.contains(&self.hook.name))
    }

    pub fn iter_final_records(&self) -> impl Iterator<Item = &Delivery> {
        self.records.values().filter_map(|versions| versions.last()).map(|(_, delivery)| delivery)
    }

    /// The versions of the webhook that were in the table at some time from `start` to `end`.
    pub fn iter_versions_between(&self, start: Time, end: Time) -> impl Iterator<Item = &Webhook> {
        let first = self.versions.partition_point(|(at, _)| *at < start).saturating_sub(1);
        self.versions[first..].iter().take_while(move |(at, _)| *at <= end).map(|(_, webhook)| webhook)
    }

    /// Returns the webhook versions that the sender of `received` may have read.
    pub fn iter_versions_for_request(&self, received: &ReceivedRequest) -> impl Iterator<Item = &Webhook> {
        self.iter_versions_between(self.get_staleness_bound(received), received.at)
    }

    /// Returns the time before which every webhook change must apply to `received`: 5 s before the request, or earlier
    /// if AWS calls hung.
    pub fn get_staleness_bound(&self, received: &ReceivedRequest) -> Time {
        received.at - 5 * SECOND - self.journal.invocations[received.invocation.unwrap()].hang_duration
    }

    pub fn is_on_fast_queue(&self, received: &ReceivedRequest) -> bool {
        self.journal.invocations[received.invocation.unwrap()].queue == Some(QueueName::Deliveries)
    }

    /// Returns the time that the invocation of `received` spent in hung AWS calls and waiting for a token.
    pub fn measure_hang_time(&self, received: &ReceivedRequest) -> Duration {
        self.journal.invocations[received.invocation.unwrap()].hang_duration + self.measure_token_wait(received)
    }

    /// Returns how long the attempt of `received` may have waited for a token before the request started.
    pub fn measure_token_wait(&self, received: &ReceivedRequest) -> Duration {
        let awaited = self.token_requests.iter().filter(|request| request.at <= received.at);
        let mut began_at = received.at;
        // If a token request is aborted, an attempt that was waiting for it sends the next token request.
        for request in awaited.rev() {
            // The next request may first wait up to a second for the CPU.
            if request.ended_at <= began_at && began_at.duration_since(request.ended_at) < SECOND {
                began_at = request.at;
            }
        }
        received.at.duration_since(began_at)
    }
}
