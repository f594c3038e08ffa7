//! The processing of an attempt, whether it arrives as its own job or a worker takes it from a webhook queue.
//!
//! Every attempt is admitted, possibly sent, and then recorded: its delivery record is written, and that record
//! determines the follow-up. This is the only exit path, so no branch can omit a follow-up.

mod direct;
mod follow_up;
mod freshness;
mod record;
mod send;
mod unrecorded;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use taskhook_rules::delivery::webhook_queue::QueueEntry;
use taskhook_rules::delivery::{Delivery, Progress};
use taskhook_rules::ids::{DeliveryId, JobId, WebhookKey};
use taskhook_rules::request::Destination;
use taskhook_rules::request::attempt::Attempt;
use taskhook_rules::sealing::{SealingKey, WrongKey};
use taskhook_rules::time::Time;
use taskhook_rules::webhook::Webhook;
use taskhook_services::Services;
use taskhook_services::batch::WorkFailure;
use taskhook_services::ports::Scheduler;
use taskhook_services::store::{DeliveryRecord, Stored};
use tokio::time::Instant;
use tracing::Span;
use tracing::field::display;

pub use self::send::{Preparation, RECORD_TIMEOUT};
pub use self::unrecorded::UnrecordedSuccesses;
use crate::create_webhook_span;
use crate::mail::MailSender;
use crate::sender::Sender;

/// Makes and records the attempts of one invocation.
#[derive(Clone, Copy)]
pub struct Attempts<'a> {
    pub services: &'a Services,
    pub key: &'a SealingKey,
    pub sender: &'a Sender,
    pub scheduler: &'a dyn Scheduler,
    pub mails: MailSender<'a>,
    pub deadline: Instant,
}

/// A snapshot of a webhook, shared by all attempts that are based on the same read.
pub struct Target {
    pub webhook: Webhook,
    pub read_at: Time,
    /// Needed only to send a request, so deliveries can still be held if decryption failed.
    destination: Result<Destination, WrongKey>,
    /// Ensures that only one of several slow requests writes the slow flag.
    is_being_marked_slow: AtomicBool,
}

pub struct DueAttempt {
    pub target: Arc<Target>,
    pub record: Stored<DeliveryRecord>,
    pub number: u8,
    pub job: JobId,
    /// The entry's position, if a worker took the attempt from an ordered queue.
    pub position: Option<u64>,
}

/// The change to write to a delivery record.
#[derive(Clone)]
pub enum RecordUpdate {
    None,
    Defer(Progress),
    Attempted {
        attempt: Attempt,
        /// The receiver's `Retry-After`.
        retry_after: Option<Duration>,
        /// `None` if the backoff has no further attempt.
        retry_delay: Option<Duration>,
    },
}

pub struct UnrecordedAttempt {
    pub due: DueAttempt,
    pub update: Result<RecordUpdate, WorkFailure>,
}

pub struct RecordedAttempt {
    pub due: DueAttempt,
    /// The delivery as stored, or `None` if its record has been erased.
    pub result: Result<Option<Delivery>, WorkFailure>,
}

impl Attempts<'_> {
    pub fn build_target(&self, webhook: Webhook, read_at: Time) -> Arc<Target> {
        let destination = self.key.open(&webhook.destination, webhook.key.id);
        Arc::new(Target { webhook, read_at, destination, is_being_marked_slow: AtomicBool::new(false) })
    }
}

impl DueAttempt {
    pub fn webhook(&self) -> &Webhook {
        &self.target.webhook
    }

    pub fn id(&self) -> DeliveryId {
        self.record.delivery.id
    }

    pub fn to_queue_entry(&self) -> QueueEntry {
        QueueEntry { position: self.position, ..QueueEntry::new(self.id(), self.position.map_or(self.number, |_| 1)) }
    }

    pub fn create_span(&self) -> Span {
        let span = create_webhook_span(self.webhook().key);
        span.record("event_id", display(self.record.delivery.event_id));
        span.record("delivery_id", display(self.id()));
        span
    }

    fn apply_update(&self, update: &RecordUpdate, delivery: &mut Delivery) {
        match update {
            RecordUpdate::None => {}
            RecordUpdate::Defer(progress) => delivery.defer_attempt(self.number, *progress),
            RecordUpdate::Attempted { attempt, retry_delay, .. } => {
                delivery.record_attempt(self.number, attempt, *retry_delay, self.job)
            }
        }
    }
}

impl UnrecordedAttempt {
    pub fn retry_after(&self) -> Option<Duration> {
        match self.update {
            Ok(RecordUpdate::Attempted { retry_after, .. }) => retry_after,
            _ => None,
        }
    }
}

/// Groups `items` by webhook, so that per-webhook work is done once for the whole group.
fn group_by_webhook<T>(
    items: impl IntoIterator<Item = T>,
    get_key: impl Fn(&T) -> WebhookKey,
) -> BTreeMap<WebhookKey, Vec<T>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for item in items {
        groups.entry(get_key(&item)).or_default().push(item);
    }
    groups
}
