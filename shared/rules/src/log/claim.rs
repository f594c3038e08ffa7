//! The first message with an idempotency key claims that key. The claim determines how a duplicate message is handled.

use std::time::Duration;

use sha2::{Digest, Sha256};

use super::{Decisions, LoggedEvent};
use crate::ids::LogId;
use crate::time::Time;

/// 24 hours, plus a one-hour margin.
const CLAIM_TTL: Duration = Duration::from_hours(25);
/// For this long, the message that made a claim is certain to be still on the queue, and will finish the fan-out
/// itself.
const FAN_OUT_TIMEOUT: Duration = Duration::from_secs(30);

/// Written once and never marked done: a duplicate message repeats the fan-out, which produces the same deliveries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub message_id: String,
    /// The timestamp in the ids of the event's log entry and deliveries, whichever message performs the fan-out.
    pub sent_at: Time,
    pub claimed_at: Time,
    /// Releases 1 and 2 set this once they have queued the deliveries.
    pub is_done: bool,
    /// `None` if release 1 or 2 wrote the claim.
    pub first: Option<FirstMessage>,
}

/// The data that a duplicate needs to reproduce the first message's fan-out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FirstMessage {
    pub body_digest: u64,
    pub queued_at: Time,
    pub sequence: Option<u64>,
    pub decisions: Decisions,
}

impl Claim {
    pub fn new(message_id: &str, event: &LoggedEvent, now: Time) -> Self {
        let first = FirstMessage {
            body_digest: compute_digest(&event.payload),
            queued_at: event.queued_at,
            sequence: event.sequence,
            decisions: event.decisions.clone(),
        };
        let sent_at = event.id.created_at();
        Self { message_id: message_id.into(), sent_at, claimed_at: now, is_done: false, first: Some(first) }
    }

    pub fn expires_at(&self) -> Time {
        self.claimed_at + CLAIM_TTL
    }

    /// Returns `received` with the first message's metadata, or `None` if nothing must be queued. A different
    /// `message_id` may take over a claim older than `FAN_OUT_TIMEOUT`, since it may be the first message,
    /// dead-lettered and redriven.
    pub fn resolve_event_to_queue(self, message_id: &str, received: LoggedEvent, now: Time) -> Option<LoggedEvent> {
        let is_owned_by_other_message = self.message_id != message_id && now < self.claimed_at + FAN_OUT_TIMEOUT;
        if self.is_done || is_owned_by_other_message {
            return None;
        }
        let id = LogId::from_event(self.sent_at, received.event_id);
        let Some(FirstMessage { body_digest, queued_at, sequence, decisions }) = self.first else {
            return Some(LoggedEvent { id, queued_at: self.sent_at, ..received });
        };
        (body_digest == compute_digest(&received.payload)).then_some(LoggedEvent {
            id,
            queued_at,
            sequence,
            decisions,
            ..received
        })
    }
}

fn compute_digest(body: &str) -> u64 {
    let digest = Sha256::digest(body);
    u64::from_be_bytes(std::array::from_fn(|index| digest[index]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::Decision;
    use crate::time::SECOND;
    use crate::webhook::Webhook;

    #[test]
    fn duplicate_is_queued_only_with_original_body_and_metadata() {
        let decisions = Decisions(vec![Decision { webhook: (&Webhook::example()).into(), skipped: None }]);
        let first = LoggedEvent { sequence: Some(7), decisions, ..LoggedEvent::example("first") };
        for (message, body, age, is_done, is_queued) in [
            ("own", "first", 0, false, true),
            ("other", "first", 29, false, false),
            ("other", "first", 30, false, true),
            ("other", "second", 30, false, false),
            ("own", "first", 30, true, false),
        ] {
            let now = Time::default() + SECOND * age;
            let received = LoggedEvent { id: LogId::first_at(now), queued_at: now, ..LoggedEvent::example(body) };
            let claim = Claim { is_done, ..Claim::new("own", &first, Time::default()) };
            let expected = is_queued.then(|| first.clone());
            assert_eq!(claim.resolve_event_to_queue(message, received, now), expected, "{message} {body} {age}");
        }
    }
}
