//! The action that remains after a delivery record has been written.

use super::deactivation::FailureSummary;
use super::{Delivery, HeldReason, Progress};
use crate::ids::JobId;
use crate::request::attempt::Attempt;
use crate::time::Time;
use crate::webhook::Webhook;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FollowUp {
    Nothing,
    /// Add an entry to the webhook queue, and ensure that a worker is scheduled.
    Enqueue,
    /// The head of an ordered queue may no longer be blocked.
    WakeWorker,
    RetryAt(Time),
    /// This success ends any failure streak, even one that began while the request was in flight.
    EndFailureStreak(Attempt),
    CheckDeactivation(FailureSummary),
    SendRateLimitMail,
    /// The webhook may have been reactivated meanwhile, with a recovery whose cursor is already past this delivery.
    NotifyRecovery,
}

/// Depends only on stored state, so a message that is redelivered after a crash completes the follow-up. After an
/// attempt, only the `job` that made it continues, which limits a delivery to one chain of retries.
pub fn decide_follow_up(webhook: &Webhook, delivery: &Delivery, attempt_number: u8, job: JobId, now: Time) -> FollowUp {
    if webhook.settings.ordered && webhook.is_readable() && !delivery.is_test && job != JobId::WORKER {
        let is_new = delivery.attempts.is_empty() && !delivery.is_succeeded_or_cancelled();
        return if is_new { FollowUp::Enqueue } else { FollowUp::WakeWorker };
    }
    if delivery.is_in_webhook_queue() && delivery.is_awaiting_attempt(attempt_number) {
        return FollowUp::Enqueue;
    }
    if delivery.held_reason() == Some(HeldReason::RateLimit) && webhook.can_send_rate_limit_mail(now) {
        return FollowUp::SendRateLimitMail;
    }
    if delivery.held_reason() == Some(HeldReason::Inactive) && delivery.redelivered_as.is_none() {
        return FollowUp::NotifyRecovery;
    }
    if delivery.is_test || !delivery.was_last_attempted_by(attempt_number, job) {
        return FollowUp::Nothing;
    }
    let follow_up = match delivery.progress {
        Progress::RetryAt(time) => Some(FollowUp::RetryAt(time)),
        Progress::Succeeded => delivery.attempts.last().cloned().map(FollowUp::EndFailureStreak),
        Progress::Failed => FailureSummary::from_delivery(delivery).map(FollowUp::CheckDeactivation),
        _ => None,
    };
    follow_up.unwrap_or(FollowUp::Nothing)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Time = Time::from_millis(60_000);
    const IN_QUEUE: Progress = Progress::AwaitingPermit { activated_at: NOW };

    #[test]
    fn follow_up_depends_on_delivery_progress() {
        let exhausted = FailureSummary::from_delivery(&Delivery::example(5, Progress::Failed)).unwrap();
        for (failures, progress, attempt_number, expected) in [
            (0, IN_QUEUE, 1, FollowUp::Enqueue),
            (0, Progress::AwaitingPull, 1, FollowUp::Enqueue),
            (1, IN_QUEUE, 2, FollowUp::Enqueue),
            (1, IN_QUEUE, 1, FollowUp::Nothing),
            (0, Progress::Held(HeldReason::RateLimit), 1, FollowUp::SendRateLimitMail),
            (1, Progress::Held(HeldReason::Inactive), 1, FollowUp::NotifyRecovery),
            (1, Progress::Held(HeldReason::Unreadable), 1, FollowUp::Nothing),
            (1, Progress::RetryAt(NOW), 1, FollowUp::RetryAt(NOW)),
            (2, Progress::RetryAt(NOW), 1, FollowUp::Nothing),
            (1, Progress::RetryAt(NOW), 2, FollowUp::Nothing),
            (1, Progress::Succeeded, 1, FollowUp::EndFailureStreak(Attempt::example(0, 500))),
            (5, Progress::Failed, 5, FollowUp::CheckDeactivation(exhausted)),
        ] {
            let delivery = Delivery::example(failures, progress);
            assert_eq!(
                decide_follow_up(&Webhook::example(), &delivery, attempt_number, JobId(1), NOW),
                expected,
                "{delivery:?}"
            );
        }
    }

    #[test]
    fn no_follow_up_for_other_job_test_or_mailed_limit() {
        let webhook = Webhook::example().with_change(|webhook| webhook.limit_mailed_at = Some(NOW));
        for (delivery, job) in [
            (Delivery::example(1, Progress::RetryAt(NOW)), 2),
            (Delivery { is_test: true, ..Delivery::example(1, Progress::Failed) }, 1),
            (Delivery::example(0, Progress::Held(HeldReason::RateLimit)), 1),
        ] {
            assert_eq!(decide_follow_up(&webhook, &delivery, 1, JobId(job), NOW), FollowUp::Nothing, "{delivery:?}");
        }
    }
}
