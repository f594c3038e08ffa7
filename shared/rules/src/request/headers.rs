//! The URL and headers of an attempt.

use http::header::{AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::event::EventName;
use crate::ids::{DeliveryId, EventId};
use crate::request::receiver_url::ReceiverUrl;
use crate::request::signing::{compute_standard_signature, compute_task_signature};
use crate::request::{Destination, Format};
use crate::time::Time;

pub const TASKHOOK_USER_AGENT: &str = concat!("Taskhook/", env!("CARGO_PKG_VERSION"));

const EVENT: HeaderName = HeaderName::from_static("x-task-event");
const SIGNATURE: HeaderName = HeaderName::from_static("x-task-signature");
const DELIVERY: HeaderName = HeaderName::from_static("x-task-delivery");
const ATTEMPT: HeaderName = HeaderName::from_static("x-task-attempt");
const STANDARD_ID: HeaderName = HeaderName::from_static("webhook-id");
const STANDARD_TIMESTAMP: HeaderName = HeaderName::from_static("webhook-timestamp");
const STANDARD_SIGNATURE: HeaderName = HeaderName::from_static("webhook-signature");

// Earlier releases allowed these as custom headers, so they are not reserved, and a custom header overrides them.
const QUEUED_AT: HeaderName = HeaderName::from_static("x-task-queued-at");
const SEQUENCE: HeaderName = HeaderName::from_static("x-task-sequence");
const REDELIVERY_OF: HeaderName = HeaderName::from_static("x-task-redelivery-of");
const TEST: HeaderName = HeaderName::from_static("x-task-test");

/// Hop-by-hop headers, and those that control routing or message framing.
const TRANSPORT_HEADERS: [&str; 12] = [
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// The delivery metadata that is sent in a request's headers.
pub struct Envelope<'a> {
    pub delivery: DeliveryId,
    pub event: &'a EventName,
    pub event_id: EventId,
    pub attempt: u8,
    pub queued_at: Time,
    pub sequence: Option<u64>,
    pub redelivery_of: Option<DeliveryId>,
    pub is_test: bool,
}

pub fn build_url(saved: &ReceiverUrl, format: Format) -> Url {
    let mut url = saved.to_target_url();
    // Without `wait=true`, Discord responds before it knows whether the message was saved.
    if format == Format::Discord && !url.query_pairs().any(|(name, _)| name == "wait") {
        url.query_pairs_mut().append_pair("wait", "true");
    }
    url
}

pub fn build_headers(
    destination: &Destination,
    format: Format,
    envelope: &Envelope,
    body: &[u8],
    now: Time,
) -> HeaderMap {
    let Destination { url, secrets, headers: custom } = destination;
    let id = envelope.event_id.to_string();
    let standard_signatures: Vec<_> = secrets
        .iter_active(now)
        .map(|secret| compute_standard_signature(secret.expose(), &id, now.seconds(), body))
        .collect();
    let required_headers = [
        (CONTENT_TYPE, format.content_type().to_owned()),
        (USER_AGENT, TASKHOOK_USER_AGENT.to_owned()),
        (EVENT, envelope.event.to_string()),
        (SIGNATURE, compute_task_signature(secrets.get_oldest_active(now).expose(), body)),
        (DELIVERY, envelope.delivery.to_string()),
        (ATTEMPT, envelope.attempt.to_string()),
        (STANDARD_ID, id),
        (STANDARD_TIMESTAMP, now.seconds().to_string()),
        (STANDARD_SIGNATURE, standard_signatures.join(" ")),
        (QUEUED_AT, envelope.queued_at.to_string()),
    ];
    let optional_headers = [
        (SEQUENCE, envelope.sequence.map(|sequence| sequence.to_string())),
        (REDELIVERY_OF, envelope.redelivery_of.map(|id| id.to_string())),
        (TEST, envelope.is_test.then(|| "true".to_owned())),
        (AUTHORIZATION, url.as_ref().and_then(ReceiverUrl::build_basic_authorization)),
    ];
    let mut headers = HeaderMap::new();
    let present_headers = optional_headers.into_iter().filter_map(|(name, value)| Some((name, value?)));
    for (name, value) in required_headers.into_iter().chain(present_headers) {
        headers.insert(name, to_header_value(&value));
    }
    for (name, value) in custom {
        let name = HeaderName::try_from(name).expect("only a valid name can be saved");
        headers.insert(name, to_header_value(value.expose()));
    }
    headers
}

/// Non-ASCII text is sent as its UTF-8 bytes.
fn to_header_value(text: &str) -> HeaderValue {
    HeaderValue::from_bytes(text.as_bytes()).expect("no value with a control character can be saved")
}

/// Whether a webhook's custom headers may not use this name.
pub fn is_reserved(name: &HeaderName) -> bool {
    [CONTENT_TYPE, USER_AGENT, EVENT, SIGNATURE, DELIVERY, ATTEMPT, STANDARD_ID, STANDARD_TIMESTAMP, STANDARD_SIGNATURE]
        .contains(name)
        || TRANSPORT_HEADERS.contains(&name.as_str())
}
