//! Signs, sends and retries deliveries, and runs the background jobs that share their queues.
//!
//! Each handler reads state, calls a pure function of `taskhook_rules::delivery` for a decision, and executes that
//! decision.

pub mod http;
pub mod sender;
pub mod transport;

mod attempts;
mod batch;
mod bulk_redelivery;
mod deactivation;
mod deleted_projects;
mod limits;
mod mail;
mod notices;
mod purge;
mod webhook_queue;

use std::sync::Arc;

use taskhook_rules::ids::WebhookKey;
use taskhook_rules::sealing::SealingKey;
use taskhook_services::Services;
use taskhook_services::batch::WorkFailure;
use taskhook_services::jobs::Job;
use taskhook_services::ports::{Mailer, Queue, Scheduler};
use tracing::Span;
use tracing::field::Empty;

pub use crate::limits::Limits;
use crate::sender::Sender;

pub struct Dispatcher {
    pub services: Services,
    pub key: SealingKey,
    pub sender: Sender,
    pub scheduler: Arc<dyn Scheduler>,
    pub mailer: Arc<dyn Mailer>,
    pub notices: Arc<dyn Queue>,
}

/// A job's result, with an optional follow-up job that must be enqueued before the job's message is acknowledged.
type JobOutcome = Result<Option<Job>, WorkFailure>;

/// Creates a span that adds the webhook's ids to every log line. Work on a single delivery records `event_id` and
/// `delivery_id`.
fn create_webhook_span(webhook: WebhookKey) -> Span {
    tracing::info_span!(
        "webhook",
        tenant_id = %webhook.tenant,
        project_id = webhook.project.map(display),
        webhook_id = %webhook.id,
        event_id = Empty,
        delivery_id = Empty,
    )
}
