//! One webhook's OAuth token: cached until it expires, and fetched once for all concurrent callers.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use taskhook_rules::request::attempt::TransportError;
use taskhook_rules::request::oauth::Token;
use taskhook_rules::time::Time;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use super::error::{ExchangeError, TokenFailure};

#[derive(Default)]
pub struct TokenCache {
    /// Locked for the duration of a fetch. If the fetching task is cancelled, the next waiter starts its own fetch.
    latest: Mutex<Option<Result<Arc<CachedToken>, TokenFailure>>>,
    completed_fetch_count: AtomicU64,
}

pub struct CachedToken {
    pub token: Token,
    /// A flag on the token, so that discarding neither waits for a running fetch nor removes a newer token.
    is_discarded: AtomicBool,
}

pub struct Bearer {
    pub cached: Arc<CachedToken>,
    /// Whether the token came from the cache, in which case it may have been revoked.
    pub is_reused: bool,
}

impl CachedToken {
    pub fn new(token: Token) -> Self {
        Self { token, is_discarded: AtomicBool::new(false) }
    }

    pub fn discard(&self) {
        self.is_discarded.store(true, SeqCst);
    }
}

impl TokenCache {
    /// Returns the cached token unless it has expired or was discarded, and otherwise runs `fetch`, which must end by
    /// `deadline`. A local failure of `fetch` is not shared with other callers.
    pub async fn get_token(
        &self,
        now: Time,
        deadline: Instant,
        fetch: impl Future<Output = Result<Arc<CachedToken>, ExchangeError>>,
    ) -> Result<Bearer, ExchangeError> {
        let initial_fetch_count = self.completed_fetch_count.load(SeqCst);
        let Ok(mut latest) = timeout_at(deadline, self.latest.lock()).await else {
            return Err(ExchangeError::NoToken(TokenFailure::NoResponse(TransportError::Timeout)));
        };
        let was_just_fetched = self.completed_fetch_count.load(SeqCst) != initial_fetch_count;
        let fetched = match &*latest {
            // Failures are shared too. Otherwise each waiter would call the failing endpoint sequentially.
            Some(fetched) if was_just_fetched => fetched.clone(),
            Some(Ok(cached)) if now < cached.token.valid_until && !cached.is_discarded.load(SeqCst) => {
                return Ok(Bearer { cached: cached.clone(), is_reused: true });
            }
            _ => {
                let fetched = match fetch.await {
                    Ok(cached) => Ok(cached),
                    Err(ExchangeError::NoToken(failure)) => Err(failure),
                    Err(error) => return Err(error),
                };
                self.completed_fetch_count.fetch_add(1, SeqCst);
                latest.insert(fetched).clone()
            }
        };
        fetched.map(|cached| Bearer { cached, is_reused: false }).map_err(ExchangeError::NoToken)
    }
}
