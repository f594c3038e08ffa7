//! The checks before a request, and the logging and metrics after it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join;
use taskhook_rules::delivery::{HeldReason, Progress};
use taskhook_rules::request::attempt::Attempt;
use taskhook_rules::webhook::Webhook;
use taskhook_rules::webhook::responsiveness::SLOW_THRESHOLD;
use taskhook_services::metrics::Metric;
use taskhook_services::{Error, Result};
use tokio::time::{Instant, timeout};

use super::freshness::{FreshnessCheck, MAX_READ_AGE};
use super::{Attempts, DueAttempt, RecordUpdate, Target};
use crate::sender::PreparedRequest;

/// Time reserved for recording an attempt. An attempt that is not recorded would be repeated.
pub const RECORD_TIMEOUT: Duration = Duration::from_secs(2);
const HOLD_AS_UNREADABLE: RecordUpdate = RecordUpdate::Defer(Progress::Held(HeldReason::Unreadable));

pub enum Preparation {
    Ready(PreparedRequest),
    /// No request is sent, and this update is recorded instead.
    Skipped(RecordUpdate),
}

impl Attempts<'_> {
    /// Performs the slow or fallible steps that precede a request.
    pub async fn prepare_request(&self, due: &mut DueAttempt) -> Result<Preparation> {
        let store = &self.services.store;
        // An erasure cancels the delivery before it removes the payload, so the hold is then a no-op.
        let Some(payload) = store.deliveries.get_payloads(&[&due.record]).await?.remove(0) else {
            return Ok(Preparation::Skipped(HOLD_AS_UNREADABLE));
        };
        // DynamoDB throttles the write of a large payload first. Writing it before the request can delay the request,
        // but never causes it to be repeated.
        store.deliveries.externalize_large_payload(&mut due.record).await?;
        match self.sender.prepare_request(self.services, due.webhook(), &due.record.delivery, payload).await {
            Err(Error::Unreadable(_)) => self.hold_unless_key_is_wrong(due).await.map(Preparation::Skipped),
            prepared => prepared.map(Preparation::Ready),
        }
    }

    pub async fn send_request(&self, due: &DueAttempt, prepared: PreparedRequest) -> Result<RecordUpdate> {
        if let Some(update) = self.sender.unrecorded_successes.get(due) {
            return Ok(update);
        }
        let config = &self.services.config;
        if Instant::now() + config.request_timeout + RECORD_TIMEOUT > self.deadline {
            return Err(Error::DeadlineExceeded);
        }
        if self.services.now() > due.target.read_at + MAX_READ_AGE {
            return Err(Error::StaleRead);
        }
        let Ok(destination) = &due.target.destination else { return self.hold_unless_key_is_wrong(due).await };
        let freshness = Arc::new(FreshnessCheck::new(self.services, due));
        let request =
            self.sender.send_attempt(due.webhook(), destination, &due.record.delivery, due.number, prepared, freshness);
        let (attempt, retry_after) = match self.await_and_detect_slowness(&due.target, request).await {
            Err(Error::Unreadable(_)) => return self.hold_unless_key_is_wrong(due).await,
            result => result?,
        };
        self.report_attempt(&attempt, due.number);
        Ok(RecordUpdate::Attempted {
            attempt,
            retry_after,
            retry_delay: config.backoff.get_retry_delay(due.number, retry_after),
        })
    }

    /// Fails if the sealing key is wrong, so that the job is retried after the operator fixes the key. With the correct
    /// key, the sealed value is corrupt or from a later release, and the delivery is held as for any other unreadable
    /// field.
    async fn hold_unless_key_is_wrong(&self, due: &DueAttempt) -> Result<RecordUpdate> {
        self.services.store.keys.open_destination(due.webhook(), self.key).await?;
        Ok(HOLD_AS_UNREADABLE)
    }

    /// Awaits `request`, and marks the receiver slow as soon as `SLOW_THRESHOLD` elapses. Waiting for completion would let
    /// many more requests start in the meantime.
    async fn await_and_detect_slowness<T>(&self, target: &Target, request: impl Future<Output = T>) -> T {
        let mut request = std::pin::pin!(request);
        match timeout(SLOW_THRESHOLD, &mut request).await {
            Ok(response) => response,
            Err(_) => join(request, self.mark_receiver_slow(target)).await.0,
        }
    }

    /// A failure is only logged, because the next slow request retries the write.
    async fn mark_receiver_slow(&self, target: &Target) {
        let (now, mut responsiveness) = (self.services.now(), target.webhook.responsiveness);
        if !responsiveness.mark_slow(now) || target.is_being_marked_slow.swap(true, Ordering::Relaxed) {
            return;
        }
        let mark = |webhook: &mut Webhook| {
            let was_fast = !webhook.responsiveness.is_slow();
            webhook.responsiveness.mark_slow(now);
            was_fast
        };
        match self.services.store.webhooks.update(target.webhook.key, mark).await {
            Ok(Some(true)) => tracing::info!("the receiver has turned slow"),
            Ok(_) => {}
            Err(error) => tracing::warn!(error = &error as &dyn std::error::Error, "the receiver was not marked slow"),
        }
    }

    fn report_attempt(&self, attempt: &Attempt, number: u8) {
        // Logging each first-attempt success would be 7% of the total cost, and would only duplicate the history.
        if number > 1 || !attempt.is_success() {
            let fault = attempt.outcome.transport_error().map(tracing::field::debug);
            tracing::info!(attempt = number, status = attempt.outcome.status_code(), ms = attempt.duration_ms, fault);
        }
        self.services.metrics.increment_counter(if attempt.is_success() {
            Metric::AttemptsSucceeded
        } else {
            Metric::AttemptsFailed
        });
    }
}
