use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::{HeaderName, HeaderValue};
use serde::Serialize;
use taskhook_rules::delivery::Delivery;
use taskhook_rules::ids::DeliveryId;
use taskhook_rules::request::headers::build_headers;
use taskhook_rules::request::{Destination, Format};
use taskhook_rules::time::Time;
use taskhook_services::webhook_queue::PulledBatch;
use utoipa::ToSchema;

const IDLE_POLL_SECONDS: u32 = 5;

#[derive(Serialize, ToSchema)]
#[schema(as = PullAnswer)]
pub struct PullResponse {
    /// Oldest first. There may be fewer than `limit` when the payloads are large.
    items: Vec<PulledDelivery>,
    /// 0 if more deliveries are pending beyond this response, else 5.
    poll_after_seconds: u32,
    /// Whether the items are in event order, so that the client must stop at one it cannot handle. Omitted if false.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    ordered: bool,
}

#[derive(Serialize, ToSchema)]
struct PulledDelivery {
    id: DeliveryId,
    /// The headers that a pushed request would have, signed at the time of the pull.
    headers: BTreeMap<String, String>,
    /// The event, exactly as it was signed.
    #[schema(value_type = String)]
    body: Arc<str>,
}

impl PullResponse {
    pub fn new(pulled: PulledBatch, ordered: bool, destination: &Destination, now: Time) -> Self {
        let sign = |(delivery, body): (Delivery, Arc<str>)| {
            let headers = build_headers(destination, Format::Json, &delivery.build_envelope(1), body.as_bytes(), now);
            PulledDelivery { id: delivery.id, headers: headers.iter().map(to_string_pair).collect(), body }
        };
        Self {
            items: pulled.deliveries.into_iter().map(sign).collect(),
            poll_after_seconds: if pulled.is_more_waiting { 0 } else { IDLE_POLL_SECONDS },
            ordered,
        }
    }
}

fn to_string_pair((name, value): (&HeaderName, &HeaderValue)) -> (String, String) {
    (to_documented_case(name.as_str()), String::from_utf8_lossy(value.as_bytes()).into_owned())
}

/// Returns the header `name` in the manual's letter case, since JSON object keys are case-sensitive.
fn to_documented_case(name: &str) -> String {
    if name.starts_with("webhook-") {
        return name.to_owned();
    }
    let capitalised = |word: &str| word[..1].to_ascii_uppercase() + &word[1..];
    name.split_inclusive('-').map(capitalised).collect()
}
