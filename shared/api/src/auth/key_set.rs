//! The tracker's published keys, cached. At most one fetch runs at a time, and cached keys are read without it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use parking_lot::Mutex;
use serde::Deserialize;
use taskhook_rules::request::headers::TASKHOOK_USER_AGENT;
use taskhook_rules::time::Time;
use taskhook_services::ports::Unavailable;
use tokio::time::timeout;

/// The maximum time for which a revoked key is still accepted.
const MAX_AGE: Duration = Duration::from_mins(10);
/// How long cached keys go on working while every fetch fails.
const MAX_STALE_AGE: Duration = Duration::from_hours(1);
/// The minimum interval between fetches for an unknown key id, which may be a new key, so that such tokens cannot cause
/// a flood of fetches.
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(5);
/// How long the request that starts a refresh waits for it, unless the previous fetch failed. Lambda suspends a fetch
/// that no request waits for.
const REFRESH_WAIT: Duration = Duration::from_millis(750);

type Fetch = Shared<BoxFuture<'static, Result<(), Arc<dyn std::error::Error + Send + Sync>>>>;

pub struct KeySet {
    client: reqwest::Client,
    url: String,
    cache: Arc<Mutex<Cache>>,
}

#[derive(Default)]
struct Cache {
    /// When the last successful fetch started.
    fetched_at: Time,
    keys: Vec<Jwk>,
    /// When `latest_fetch` started.
    attempted_at: Time,
    /// Running or finished. Requests share its result until the next may start.
    latest_fetch: Option<Fetch>,
}

#[derive(Deserialize)]
struct KeySetDocument {
    keys: Vec<serde_json::Value>,
}

impl KeySet {
    pub fn new(url: &str) -> reqwest::Result<Self> {
        // Common firewalls reject a request that has no user agent.
        let builder = reqwest::Client::builder().user_agent(TASKHOOK_USER_AGENT);
        let client = builder.timeout(TIMEOUT).pool_max_idle_per_host(0).build()?;
        Ok(Self { client, url: url.to_owned(), cache: Arc::default() })
    }

    /// Returns the keys that may have signed a token with key id `id`, refreshing the cache if needed.
    pub async fn get_candidate_keys(&self, id: Option<&str>, now: Time) -> Result<Vec<DecodingKey>, Unavailable> {
        let (fetch, is_cached, is_routine_refresh) = {
            let mut cache = self.cache.lock();
            let keys = cache.find_keys(id, now);
            if !keys.is_empty() && now.duration_since(cache.fetched_at) < MAX_AGE {
                return Ok(keys);
            }
            let is_healthy = cache.attempted_at == cache.fetched_at;
            match cache.latest_fetch.clone().filter(|_| now.duration_since(cache.attempted_at) < MIN_FETCH_INTERVAL) {
                Some(fetch) => (fetch, !keys.is_empty(), false),
                None => {
                    cache.attempted_at = now;
                    (cache.latest_fetch.insert(self.spawn_fetch(now)).clone(), !keys.is_empty(), is_healthy)
                }
            }
        };
        if !is_cached {
            fetch.await.map_err(|error| Unavailable::new("fetching the key set", error))?;
        } else if is_routine_refresh {
            let _ = timeout(REFRESH_WAIT, fetch).await;
        }
        Ok(self.cache.lock().find_keys(id, now))
    }

    /// The fetch is a task, so that it finishes although the request that started it ends.
    fn spawn_fetch(&self, now: Time) -> Fetch {
        let (request, cache) = (self.client.get(&self.url), self.cache.clone());
        let task = tokio::spawn(async move {
            let keys = fetch_keys(request).await.map_err(reqwest::Error::without_url).inspect_err(|error| {
                tracing::warn!(error = error as &dyn std::error::Error, "cannot fetch the key set");
            })?;
            let mut cache = cache.lock();
            (cache.fetched_at, cache.keys) = (now, keys);
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>(())
        });
        task.map(|result| result.unwrap_or_else(|panic| Err(panic.into())).map_err(Arc::from)).boxed().shared()
    }
}

impl Cache {
    fn find_keys(&self, id: Option<&str>, now: Time) -> Vec<DecodingKey> {
        if now.duration_since(self.fetched_at) >= MAX_STALE_AGE {
            return Vec::new();
        }
        let keys = self.keys.iter().filter(|key| id.is_none() || key.common.key_id.as_deref() == id);
        keys.filter_map(|key| DecodingKey::from_jwk(key).ok()).collect()
    }
}

/// A key of an unknown type is skipped.
async fn fetch_keys(request: reqwest::RequestBuilder) -> reqwest::Result<Vec<Jwk>> {
    let document: KeySetDocument = request.send().await?.error_for_status()?.json().await?;
    let keys = document.keys.into_iter().filter_map(|key| serde_json::from_value::<Jwk>(key).ok());
    Ok(keys.filter(|key| key.common.public_key_use != Some(PublicKeyUse::Encryption)).collect())
}
