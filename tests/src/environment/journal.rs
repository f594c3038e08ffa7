//! The record of every effect that occurred, regardless of the results that the functions observed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use taskhook_rules::delivery::Delivery;
use taskhook_rules::ids::{DeliveryId, Scope, WebhookId};
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;
use taskhook_services::jobs::Job;
use taskhook_services::keys;
use taskhook_services::ports::{Item, Key};
use taskhook_services::store::{DeliveryRecord, Stored};

use super::QueueName;
use super::invocation::get_current_invocation_index;

#[derive(Default)]
pub struct Journal {
    pub calls: Vec<&'static str>,
    /// Every version of each webhook, with its write time.
    pub webhooks: BTreeMap<WebhookId, Vec<(Time, Webhook)>>,
    pub records: BTreeMap<WebhookId, BTreeMap<DeliveryId, Vec<(Time, Delivery)>>>,
    /// When each delivery record was deleted. A duplicate job can write one again.
    pub purges: BTreeMap<DeliveryId, Vec<Time>>,
    /// When each scope's deletion marker was written.
    pub deletions: BTreeMap<Scope, Time>,
    pub invocations: Vec<InvocationRecord>,
    pub posted_jobs: Vec<PostedJob>,
    pub requests: Vec<ReceivedRequest>,
    pub mails: Vec<SentMail>,
}

pub struct InvocationRecord {
    /// `None` for the API.
    pub queue: Option<QueueName>,
    pub at: Time,
    pub ended_at: Time,
    /// `None` while the invocation is running.
    pub outcome: Option<InvocationOutcome>,
    pub jobs: Vec<Job>,
    pub finished_jobs: Vec<Job>,
    /// The total time that the invocation's AWS calls hung.
    pub hang_duration: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InvocationOutcome {
    Returned,
    Crashed,
    /// Killed by Lambda at the function's timeout.
    Killed,
}

pub struct PostedJob {
    pub invocation: Option<usize>,
    pub job: Job,
    pub channel: JobChannel,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobChannel {
    Queue { delay_seconds: u32, group: Option<String> },
    Scheduler { at: Time },
}

/// A request that reached a receiver.
#[derive(Clone, Debug)]
pub struct ReceivedRequest {
    pub invocation: Option<usize>,
    pub at: Time,
    /// When the request got its response, timed out or was aborted.
    pub ended_at: Time,
    pub url: url::Url,
    pub has_custom_tls: bool,
    pub headers: HeaderMap,
    pub body: Arc<str>,
    pub succeeded: bool,
    /// The `Retry-After` value of the response.
    pub retry_after: Option<Duration>,
}

pub struct SentMail {
    pub invocation: Option<usize>,
    pub at: Time,
    pub to: String,
    pub subject: String,
    pub text: String,
    /// Whether the sender received the confirmation that the mail was sent.
    pub confirmed: bool,
}

impl Journal {
    pub(super) fn record_write(&mut self, item: &Item, now: Time) {
        if keys::parse_slot(&item.key).is_some() {
            let webhook = Stored::<Webhook>::decode_item(item.clone()).unwrap().value;
            self.webhooks.entry(webhook.key.id).or_default().push((now, webhook));
        } else if let Some((webhook, id)) = keys::parse_delivery(&item.key) {
            let delivery = Stored::<DeliveryRecord>::decode_item(item.clone()).unwrap().value.delivery;
            self.records.entry(webhook).or_default().entry(id).or_default().push((now, delivery));
        } else if let Some(scope) = keys::parse_scope(&item.key.partition)
            && item.key == keys::build_deletion_marker_key(scope)
        {
            self.deletions.entry(scope).or_insert(now);
        }
    }

    pub(super) fn record_purge(&mut self, key: &Key, now: Time) {
        if let Some((_, id)) = keys::parse_delivery(key) {
            self.purges.entry(id).or_default().push(now);
        }
    }

    pub(super) fn record_posted_job(&mut self, body: &str, channel: JobChannel) {
        self.posted_jobs.push(PostedJob {
            invocation: get_current_invocation_index(),
            job: Job::decode(body).unwrap(),
            channel,
        });
    }
}

impl InvocationRecord {
    pub(super) fn new(queue: Option<QueueName>, jobs: Vec<Job>, at: Time) -> Self {
        Self { queue, at, ended_at: at, outcome: None, jobs, finished_jobs: Vec::new(), hang_duration: Duration::ZERO }
    }
}

impl ReceivedRequest {
    pub fn get_header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    pub fn get_delivery_id(&self) -> DeliveryId {
        self.get_header("x-task-delivery").parse().unwrap()
    }

    pub fn get_attempt_number(&self) -> u8 {
        self.get_header("x-task-attempt").parse().unwrap()
    }

    /// Whether the request took long enough to mark its receiver as slow.
    pub fn is_slow(&self) -> bool {
        self.ended_at.duration_since(self.at) > Duration::from_secs(1)
    }

    pub fn is_test(&self) -> bool {
        self.get_header("x-task-event") == "ping"
    }
}
