//! Pagination cursors for the history of a webhook or a scope, and for event logs.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use uuid::Uuid;

const VERSION: u8 = 1;

/// Encodes a cursor. `owner` identifies the list, and `next` is the newest id that the next page may contain.
pub fn encode(owner: Uuid, next: Uuid) -> String {
    BASE64_URL_SAFE_NO_PAD.encode([&[VERSION][..], owner.as_bytes(), next.as_bytes()].concat())
}

/// Returns the id in `cursor`, or `None` unless `encode` produced it for `owner`.
pub fn decode(owner: Uuid, cursor: &str) -> Option<Uuid> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?;
    let next = bytes.strip_prefix(&[VERSION])?.strip_prefix(owner.as_bytes())?;
    Uuid::from_slice(next).ok()
}
