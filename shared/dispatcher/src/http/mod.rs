//! The transport over real HTTP.

mod body;
mod connections;
mod dial;
mod local_failure;
mod renegotiation;
mod resolver;
mod transport_error;
mod trust;

use std::sync::Arc;

use async_trait::async_trait;
use reqwest::Response;
use reqwest::dns::Resolve;
use rustls::RootCertStore;
use taskhook_rules::request::attempt::TransportError;
use taskhook_rules::request::guard::AddressGuard;
use taskhook_rules::request::response::{BodyReader, ReceiverResponse};
use tokio::time::{Instant, timeout_at};
use url::Host;

use crate::Limits;
use crate::transport::{Request, RequestError, Transport};
use connections::Connections;
use resolver::{GuardedResolver, SystemResolver};

pub struct HttpTransport {
    guard: AddressGuard,
    connections: Connections,
}

impl HttpTransport {
    /// Uses the system's root certificates and DNS resolver.
    pub fn new(guard: AddressGuard, limits: Limits) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Self::with_network(guard, roots, Arc::new(SystemResolver), limits)
    }

    pub fn with_network(
        guard: AddressGuard,
        roots: RootCertStore,
        inner_resolver: Arc<dyn Resolve>,
        limits: Limits,
    ) -> Self {
        let resolver = GuardedResolver { guard: guard.clone(), inner_resolver };
        Self { guard, connections: Connections::new(roots, resolver, limits) }
    }
}

#[async_trait]
impl Transport for HttpTransport {
    async fn post(&self, request: Request) -> Result<ReceiverResponse, RequestError> {
        // An IP literal bypasses the resolver, which applies the guard to all other hosts.
        if !self.guard.is_literal_allowed(&request.url) {
            return Err(TransportError::BlockedAddress.into());
        }
        if let Some(Host::Ipv6(address)) = request.url.host()
            && !local_failure::is_routable(address.into())
        {
            return Err(TransportError::Unreachable.into());
        }
        let deadline = Instant::now() + request.timeout;
        let response = self.connections.send_post(&request, deadline).await?;
        Ok(read_response(response, request.max_response_bytes, deadline).await)
    }
}

/// Reads up to `max_bytes` of the body. The status code is already known, so this never fails: the body is truncated on
/// a read error or at `deadline`.
async fn read_response(mut response: Response, max_bytes: usize, deadline: Instant) -> ReceiverResponse {
    let mut body = BodyReader::new(response.headers(), max_bytes);
    while body.has_capacity()
        && let Ok(Ok(Some(chunk))) = timeout_at(deadline, response.chunk()).await
    {
        body.push(&chunk);
    }
    ReceiverResponse {
        status: response.status().as_u16(),
        headers: std::mem::take(response.headers_mut()),
        body: body.finish(),
    }
}
