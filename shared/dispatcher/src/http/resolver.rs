//! DNS resolution that returns only permitted addresses, so that the checked address is the address connected to.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use taskhook_rules::request::guard::AddressGuard;
use tokio::task::spawn_blocking;

use super::local_failure::{check_free_descriptors, find_exhaustion, is_routable};

/// A lookup that fails for lack of file descriptors takes less than this, since it sends no query.
const MAX_LOCAL_FAILURE_DURATION: Duration = Duration::from_millis(250);

pub struct GuardedResolver {
    pub guard: AddressGuard,
    pub inner_resolver: Arc<dyn Resolve>,
}

pub struct SystemResolver;

#[derive(Debug, thiserror::Error)]
pub enum ResolveError {
    #[error("the name has no address")]
    NotFound,
    #[error("none of the name's addresses is permitted")]
    Blocked,
    #[error("this host has no route to any of the name's addresses")]
    NoRoute,
}

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.guard.clone();
        let lookup = self.inner_resolver.resolve(name);
        Box::pin(async move {
            let mut addresses: Vec<_> = match lookup.await {
                Ok(addresses) => addresses.collect(),
                Err(error) if error.downcast_ref().and_then(find_exhaustion).is_some() => return Err(error),
                Err(_) => Vec::new(),
            };
            if addresses.is_empty() {
                return Err(ResolveError::NotFound.into());
            }
            addresses.retain(|address| guard.is_allowed(address.ip()));
            if addresses.is_empty() {
                return Err(ResolveError::Blocked.into());
            }
            addresses.retain(|address| is_routable(address.ip()));
            if addresses.is_empty() {
                return Err(ResolveError::NoRoute.into());
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

impl Resolve for SystemResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let host = name.as_str().to_owned();
        Box::pin(async move { Ok(Box::new(spawn_blocking(move || resolve_host(&host)).await??.into_iter()) as Addrs) })
    }
}

/// Without a free file descriptor, glibc reports `EAI_NONAME` or `EBUSY` rather than `EMFILE`. So a failure is followed by
/// a check for free descriptors, and an immediate one is retried in case some were closed in between.
fn resolve_host(host: &str) -> io::Result<Vec<SocketAddr>> {
    let try_resolve =
        || (host, 0).to_socket_addrs().map(Vec::from_iter).or_else(|_| check_free_descriptors().map(|()| Vec::new()));
    let started_at = Instant::now();
    let addresses = try_resolve()?;
    if addresses.is_empty() && started_at.elapsed() < MAX_LOCAL_FAILURE_DURATION {
        try_resolve()
    } else {
        Ok(addresses)
    }
}
