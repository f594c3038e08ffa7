//! The document's `webhooks`: the requests that receivers get.

use serde_json::{Value, json};
use taskhook_rules::event::catalog::{self, EventType};

const REQUIRED_HEADERS: [(&str, &str); 8] = [
    ("X-Task-Event", "The event's name."),
    ("X-Task-Signature", "`sha256=` and the hex of HMAC-SHA256(secret, body)."),
    ("X-Task-Delivery", "The delivery's id."),
    ("X-Task-Attempt", "1 to 5."),
    ("X-Task-Queued-At", "When the event was first queued, to the millisecond. The same on a redelivery."),
    ("webhook-id", "The event's id: the same on every attempt and redelivery."),
    ("webhook-timestamp", "When this attempt was signed, in epoch seconds."),
    ("webhook-signature", "As Standard Webhooks 1.0 defines it."),
];
const OPTIONAL_HEADERS: [(&str, &str); 2] = [
    ("X-Task-Redelivery-Of", "On a redelivery, recovery or replay: the delivery that it repeats."),
    ("X-Task-Test", "`true`, on a test."),
];

/// Describes the request of each built-in event type, by name. Custom types are listed only by `GET /event-types`.
pub fn describe_requests() -> Value {
    catalog::list_built_in().iter().map(|event| (event.name.as_str(), describe_request(event))).collect()
}

fn describe_request(event: &EventType) -> Value {
    let required = REQUIRED_HEADERS.map(|(name, description)| describe_header(name, description, true));
    let optional = OPTIONAL_HEADERS.map(|(name, description)| describe_header(name, description, false));
    let headers = [&required[..], &optional[..]].concat();
    let content = json!({ "application/json": { "schema": event.schema, "example": event.example } });
    json!({ "post": {
        "summary": event.description,
        "security": [],
        "parameters": headers,
        "requestBody": { "required": true, "content": content },
        "responses": { "2XX": { "description": "Delivered. Any other answer is a failed attempt." } },
    }})
}

fn describe_header(name: &str, description: &str, is_required: bool) -> Value {
    json!({ "name": name, "in": "header", "required": is_required, "description": description, "schema": { "type": "string" } })
}
