//! A cache of the token secrets shared with the tracker.

use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::DecodingKey;
use taskhook_rules::time::Time;
use taskhook_services::ports::{Unavailable, Vault};
use tokio::sync::Mutex;

/// The maximum time for which a replaced secret is still accepted, and a new one rejected.
const MAX_AGE: Duration = Duration::from_mins(4);

pub struct SharedSecrets {
    vault: Arc<dyn Vault>,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    fetched_at: Time,
    keys: Vec<DecodingKey>,
}

impl SharedSecrets {
    pub fn new(vault: Arc<dyn Vault>) -> Self {
        Self { vault, cache: Mutex::default() }
    }

    pub async fn get_candidate_keys(&self, now: Time) -> Result<Vec<DecodingKey>, Unavailable> {
        let mut cache = self.cache.lock().await;
        if now.duration_since(cache.fetched_at) >= MAX_AGE {
            let secrets = self.vault.get_token_secrets().await?;
            let keys = secrets.iter().map(|secret| DecodingKey::from_secret(secret.as_bytes()));
            let keys =
                keys.collect::<Result<_, _>>().map_err(|error| Unavailable::new("using the token secret", error))?;
            *cache = Cache { fetched_at: now, keys };
        }
        Ok(cache.keys.clone())
    }
}
