//! Connection pools for receivers. A stale pooled connection never causes an attempt to fail.

use std::hash::Hash;
use std::num::NonZeroUsize;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;
use std::time::Duration;

use futures_util::{pending, poll};
use lru::LruCache;
use reqwest::{Client, Response, redirect, retry};
use rustls::{ClientConfig, RootCertStore};
use taskhook_rules::request::attempt::TransportError;
use taskhook_rules::request::tls::Tls;
use tokio::time::{Instant, timeout_at};
use tower::util::MapResponseLayer;
use url::Origin;

use super::body::create_tracked_body;
use super::resolver::GuardedResolver;
use super::{dial, transport_error, trust};
use crate::Limits;
use crate::transport::{Request, RequestError};

/// Below the 5 s keep-alive timeout of Node and Apache, and far below a NAT's idle timeout.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// A pool that has been unused for this long has no connections left, but still costs memory and a timer.
const UNUSED_POOL_TTL: Duration = Duration::from_mins(1);
const MAX_RESPONSE_HEADERS: usize = 500;

pub struct Connections {
    idle_connections_per_pool: usize,
    public_roots: Arc<RootCertStore>,
    /// For webhooks without TLS settings.
    connector: Arc<Connector>,
    origin_pools: PoolCache<Origin>,
    /// Webhooks with TLS settings share connections only with those whose settings are the same.
    tls_pools: PoolCache<(Origin, Arc<Tls>)>,
}

/// The connections to one origin. reqwest bounds idle connections only per origin, so each has a client of its own.
struct Pool {
    dialler: Arc<Connector>,
    client: Client,
}

/// Each pool with the time of its last use. An evicted pool's sockets close once its requests in flight have ended.
struct PoolCache<K>(Mutex<LruCache<K, (Arc<Pool>, Instant)>>);

impl Connections {
    pub fn new(public_roots: RootCertStore, resolver: GuardedResolver, limits: Limits) -> Self {
        let public_roots = Arc::new(public_roots);
        let connector = Arc::new(Connector {
            tls: trust::build_client_config(&public_roots, &Tls::default()),
            resolver: Arc::new(resolver),
        });
        Self {
            idle_connections_per_pool: limits.idle_connections_per_pool,
            public_roots,
            connector,
            origin_pools: PoolCache::new(limits.origin_pools),
            tls_pools: PoolCache::new(limits.tls_pools),
        }
    }

    /// Sends a POST request. A pooled connection may have closed while the sandbox was frozen, which is not the
    /// receiver's failure. So a request that fails on a reused connection, and only there, is retried once on a new
    /// connection.
    pub async fn send_post(&self, request: &Request, deadline: Instant) -> Result<Response, RequestError> {
        let pool = self.get_pool(request);
        let mut client = pool.client.clone();
        let mut may_resend = true;
        loop {
            let (result, dial) =
                dial::observe_request(timeout_at(deadline, send_request(&client, request, deadline))).await;
            let error = match result.map_err(|_| transport_error::classify_timeout(dial))?? {
                Ok(response) => return Ok(response),
                Err(error) => error,
            };
            let failed_on_reused_connection = error.is_request() && !error.is_connect() && !dial.has_connected;
            if !(may_resend && failed_on_reused_connection) {
                return Err(transport_error::classify_error(&error, &request.url, dial));
            }
            (client, may_resend) = (pool.dialler.build_client(0), false);
        }
    }

    fn get_pool(&self, request: &Request) -> Arc<Pool> {
        let origin = request.url.origin();
        match &request.tls {
            None => self.origin_pools.get_or_create(origin, || self.create_pool(self.connector.clone())),
            Some(tls) => self.tls_pools.get_or_create((origin, tls.clone()), || {
                let (tls, resolver) =
                    (trust::build_client_config(&self.public_roots, tls), self.connector.resolver.clone());
                self.create_pool(Arc::new(Connector { tls, resolver }))
            }),
        }
    }

    fn create_pool(&self, connector: Arc<Connector>) -> Pool {
        Pool { client: connector.build_client(self.idle_connections_per_pool), dialler: connector }
    }
}

/// A request is handed to a connection only while its future is polled. So until then the precondition is checked before
/// each poll, which covers a slow lookup, connect or handshake. An outer error means that nothing was sent.
async fn send_request(
    client: &Client,
    request: &Request,
    deadline: Instant,
) -> Result<reqwest::Result<Response>, RequestError> {
    let (body, tracker) = create_tracked_body(&request.body);
    let mut response = pin!(client.post(request.url.clone()).headers(request.headers.clone()).body(body).send());
    while tracker.is_unsent() {
        // Saves the check's read when the timeout is what woke this task.
        if Instant::now() >= deadline {
            return Err(TransportError::Timeout.into());
        }
        request.check_precondition().await?;
        match poll!(&mut response) {
            Poll::Ready(result) => return Ok(result),
            Poll::Pending => pending!(),
        }
    }
    Ok(response.await)
}

impl<K: Hash + Eq> PoolCache<K> {
    fn new(capacity: NonZeroUsize) -> Self {
        Self(Mutex::new(LruCache::sparse(capacity)))
    }

    fn get_or_create(&self, key: K, create_pool: impl FnOnce() -> Pool) -> Arc<Pool> {
        let mut pools = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        while pools.peek_lru().is_some_and(|(_, (_, used_at))| *used_at + UNUSED_POOL_TTL < now) {
            pools.pop_lru();
        }
        let (pool, used_at) = pools.get_or_insert_mut(key, || (Arc::new(create_pool()), now));
        *used_at = now;
        pool.clone()
    }
}

struct Connector {
    tls: ClientConfig,
    resolver: Arc<GuardedResolver>,
}

impl Connector {
    fn build_client(&self, idle_per_origin: usize) -> Client {
        Client::builder()
            .tls_backend_preconfigured(self.tls.clone())
            .dns_resolver(self.resolver.clone())
            .connector_layer(MapResponseLayer::new(dial::record_connection))
            // A proxy or a redirect would bypass the address guard.
            .no_proxy()
            .redirect(redirect::Policy::none())
            .retry(retry::never())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(idle_per_origin)
            .http1_title_case_headers()
            // A malformed header must not prevent reading the status code.
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_allow_spaces_after_header_name_in_responses(true)
            .http1_ignore_invalid_headers_in_responses(true)
            .http1_max_headers(MAX_RESPONSE_HEADERS)
            .build()
            .expect("reqwest supports this version of rustls")
    }
}
