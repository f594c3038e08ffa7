//! Tests the HTTP transport against misbehaving receivers, each a listener that the test starts on loopback.

mod aborting;
mod custom_tls;
mod guard;
mod pooling;
mod responses;
pub mod server;
pub mod tls;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::HeaderMap;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use rustls::RootCertStore;
use taskhook_dispatcher::Limits;
use taskhook_dispatcher::http::HttpTransport;
use taskhook_dispatcher::transport::{Request, RequestError, Transport};
use taskhook_rules::request::attempt::Outcome;

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const BODY: &str = r#"{"event":"ping"}"#;
/// For tests that must not time out, even on a busy machine.
const LONG_TIMEOUT: Duration = Duration::from_secs(30);
const SHORT_TIMEOUT: Duration = Duration::from_secs(2);

/// Resolves every hostname to the same addresses, or fails if they are `None`.
struct StubResolver(Mutex<Option<Vec<IpAddr>>>);

impl StubResolver {
    fn with_addresses(addresses: &[IpAddr]) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Some(addresses.into()))))
    }
}

impl Resolve for StubResolver {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses = self.0.lock().unwrap().clone();
        Box::pin(async move {
            let addresses = addresses.ok_or("no such name")?;
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}

fn build_transport() -> HttpTransport {
    build_transport_with(RootCertStore::empty(), StubResolver::with_addresses(&[LOOPBACK]))
}

fn build_transport_with(roots: RootCertStore, resolver: Arc<StubResolver>) -> HttpTransport {
    HttpTransport::with_network("127.0.0.1".parse().unwrap(), roots, resolver, Limits::LAMBDA)
}

fn build_request(url: &str) -> Request {
    Request::new(url.parse().unwrap(), HeaderMap::new(), BODY.into(), LONG_TIMEOUT)
}

async fn post_to_url(transport: &HttpTransport, url: &str) -> Outcome {
    send_request(transport, build_request(url)).await
}

async fn send_request(transport: &HttpTransport, request: Request) -> Outcome {
    match transport.post(request).await {
        Ok(response) => Outcome::Response(response.status, response.decode_body()),
        Err(RequestError::Remote(fault)) => Outcome::NoResponse(fault),
        Err(RequestError::Local(error)) => panic!("unexpected local failure: {error:?}"),
    }
}

fn build_response_outcome(status: u16, excerpt: &str) -> Outcome {
    Outcome::Response(status, excerpt.into())
}
