//! The interface of a queue consumer, and the handling of work that it cannot finish.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::time::Duration;

use backon::Retryable;
use taskhook_rules::time::Time;
use tokio::time::Instant;
use tracing::{Instrument, Span};

use crate::metrics::{Metric, Metrics};
use crate::ports::Attribute;
use crate::{Error, Result, Services};

const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReceivedMessage {
    pub message_id: String,
    pub body: String,
    pub queued_at: Time,
    pub attributes: BTreeMap<String, Attribute>,
    /// The message group, if the message is from a FIFO queue. A batch lists each group's records in the order sent.
    pub fifo_group: Option<String>,
}

pub trait BatchHandler: Send + Sync {
    /// Returns by `deadline`, with the message ids of the records that the queue must redeliver.
    fn handle_batch(
        &self,
        records: Vec<ReceivedMessage>,
        deadline: Instant,
    ) -> impl Future<Output = Vec<String>> + Send;

    /// Takes the unfinished records that a FIFO queue will not deliver again, in order. Returns by `deadline`, with the
    /// message ids of those that it has dead-lettered itself. The queue dead-letters the others.
    fn dead_letter_exhausted(
        &self,
        _records: Vec<ReceivedMessage>,
        _deadline: Instant,
    ) -> impl Future<Output = Vec<String>> + Send {
        async { Vec::new() }
    }

    fn metrics(&self) -> &Metrics;
}

/// Why a unit of work is unfinished. The cause has already been logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WorkFailure {
    /// AWS is throttling. The work itself is valid, so a retry should not count towards dead-lettering.
    Throttled,
    Failed,
}

impl Metrics {
    /// Logs and counts `error`, and classifies it as a `WorkFailure`.
    pub fn report_error(&self, span: &Span, error: &Error) -> WorkFailure {
        let cause: &dyn std::error::Error = error;
        match error {
            Error::WrongKey(_) => self.increment_counter(Metric::UnreadableSecrets),
            Error::Unreadable(_) => self.increment_counter(Metric::UnreadableItems),
            _ => {}
        }
        if error.is_throttled() {
            span.in_scope(|| tracing::warn!(error = cause, "deferred"));
            return WorkFailure::Throttled;
        }
        span.in_scope(|| tracing::error!(error = cause, "left unfinished"));
        WorkFailure::Failed
    }
}

impl Services {
    /// Runs `work` in `span` until `deadline`, and logs any error. Cancelling at the deadline is as safe as a crash at
    /// that point.
    pub async fn run_until<T>(
        &self,
        deadline: Instant,
        span: Span,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T, WorkFailure> {
        let result = tokio::time::timeout_at(deadline, work.instrument(span.clone())).await;
        result.unwrap_or(Err(Error::DeadlineExceeded)).map_err(|error| self.metrics.report_error(&span, &error))
    }

    /// Returns the distinct message ids of `records`, for the queue to redeliver, and counts them in the metrics.
    pub fn release_messages<'a>(&self, records: impl IntoIterator<Item = &'a ReceivedMessage>) -> Vec<String> {
        let ids: BTreeSet<_> = records.into_iter().map(|record| record.message_id.clone()).collect();
        ids.into_iter().inspect(|_| self.metrics.increment_counter(Metric::RecordsReturned)).collect()
    }
}

/// Retries `write` with backoff while it fails with `Error::Unavailable` and `deadline` allows. Intended for the write
/// after an irreversible action, such as a request or a mail, which would be repeated if the job failed.
pub fn retry_until<T, F: Future<Output = Result<T>>>(
    deadline: Instant,
    write: impl Fn() -> F,
) -> impl Future<Output = Result<T>> {
    // `ExponentialBuilder` multiplies in `f32`, which would make the delays inexact.
    let delays = iter::successors(Some(INITIAL_RETRY_DELAY), |delay| Some(MAX_RETRY_DELAY.min(2 * *delay)));
    let backoff = delays.take_while(move |delay| Instant::now() + 2 * *delay < deadline);
    write.retry(backoff).when(|error| matches!(error, Error::Unavailable(_)))
}
