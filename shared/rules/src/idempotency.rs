//! Requests with an `Idempotency-Key`, and the records that let a repeated request get the first response.
//!
//! Idempotency records and responses are stored encrypted, so their serialized field names must not change.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::event::incoming;
use crate::ids::{DeliveryId, ProjectId, Scope, UserId, WebhookId};
use crate::json::{self, Json};
use crate::secret::{MASK, Secret};
use crate::time::{DAY, Time};

const MAX_KEY_CHARS: usize = 255;
const RECORD_TTL: Duration = DAY;

/// A request that has an `Idempotency-Key`.
#[derive(Clone, Debug)]
pub struct KeyedRequest {
    pub scope: Scope,
    /// The SHA-256 digest of the user id and the key.
    pub key_digest: String,
    /// The SHA-256 digest of the path and the body.
    fingerprint: String,
}

/// Records that a key has been used. Outlives its webhook, so that a late repeated request cannot recreate the webhook.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IdempotencyRecord {
    pub at: Time,
    pub webhook: WebhookId,
    fingerprint: String,
}

/// The stored successful response to a mutating request.
#[derive(Debug, Serialize, Deserialize)]
pub struct StoredResponse {
    /// The webhook whose deletion also deletes this response.
    pub webhook: WebhookId,
    pub status: u16,
    pub etag: Option<String>,
    /// Stored as raw JSON rather than a string, since escaping could make the largest body exceed the item size limit.
    pub body: Option<Box<RawValue>>,
}

impl KeyedRequest {
    /// Returns `None` unless `key` has 1 to 255 characters.
    pub fn new(scope: Scope, user: UserId, key: &[u8], path: &str, body: &[u8]) -> Option<Self> {
        let key_length = String::from_utf8_lossy(key).chars().count();
        if !(1..=MAX_KEY_CHARS).contains(&key_length) {
            return None;
        }
        // The ids in a path are case-insensitive.
        let path = path.to_ascii_lowercase();
        Some(Self {
            scope,
            key_digest: hex::encode(Sha256::new().chain_update(user.0).chain_update(key).finalize()),
            fingerprint: hex::encode(Sha256::new().chain_update(path).chain_update("\n").chain_update(body).finalize()),
        })
    }

    pub fn to_record(&self, webhook: WebhookId, now: Time) -> IdempotencyRecord {
        IdempotencyRecord { at: now, webhook, fingerprint: self.fingerprint.clone() }
    }
}

impl IdempotencyRecord {
    pub fn expires_at(&self) -> Time {
        self.at + RECORD_TTL
    }

    pub fn matches_request(&self, request: &KeyedRequest) -> bool {
        self.fingerprint == request.fingerprint
    }
}

impl StoredResponse {
    /// Returns the id of the delivery in `body`, unless there is none or its event is erased.
    pub fn extract_unerased_delivery_id(&self) -> Option<DeliveryId> {
        let members = Json::from(self.body.as_deref()?).to_object();
        members.get("payload").filter(|_| members.get("erased_at").is_none())?;
        members.get("id")?.decode_string()?.parse().ok()
    }

    /// Returns the project of the event in `body`, if there is one.
    pub fn extract_event_project_id(&self) -> Option<ProjectId> {
        incoming::extract_project_id(Json::from(self.body.as_deref()?).to_object().get("payload")?.source())
    }

    /// Prepares the response for a repeated request: masks its secret if that differs from `current_secret`.
    pub fn mask_stale_secret(self, current_secret: Option<&Secret>) -> Self {
        let members = self.body.as_deref().map(|body| Json::from(body).to_object()).unwrap_or_default();
        let stored_secret = members.get("secret").and_then(Json::decode_string);
        if stored_secret.is_none() || stored_secret.as_deref() == current_secret.map(Secret::expose) {
            return self;
        }
        let mask = format!("\"{MASK}\"");
        let masked =
            members.iter_members().map(|(name, value)| (name, if name == "secret" { &mask } else { value.source() }));
        let body = RawValue::from_string(json::write_object(masked)).expect("its members were JSON");
        Self { body: Some(body), ..self }
    }
}
