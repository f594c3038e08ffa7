//! Tracks connection setup events that reqwest's errors do not report.

use std::sync::{Arc, Mutex, PoisonError};

use rustls::SignatureScheme;
use rustls::client::ResolvesClientCert;
use rustls::sign::CertifiedKey;

#[derive(Clone, Copy, Default)]
pub struct DialInfo {
    /// Whether the request opened a new connection instead of reusing a pooled connection.
    pub has_connected: bool,
    pub was_certificate_requested: bool,
    pub was_asked_to_renegotiate: bool,
}

#[derive(Clone, Default)]
pub struct SharedDial(Arc<Mutex<DialInfo>>);

impl SharedDial {
    pub fn update<T>(&self, change: impl FnOnce(&mut DialInfo) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

tokio::task_local! {
    static DIAL: SharedDial;
}

/// Runs `request`, and returns its output with the `DialInfo` that it recorded.
pub async fn observe_request<T>(request: impl Future<Output = T>) -> (T, DialInfo) {
    let dial = SharedDial::default();
    (DIAL.scope(dial.clone(), request).await, dial.update(|dial| *dial))
}

pub fn record_connection<C>(connection: C) -> C {
    get_current().update(|dial| dial.has_connected = true);
    connection
}

/// Presents the webhook's client certificate, if any, and records that the server requested a certificate.
#[derive(Debug)]
pub struct ClientCertificate(pub Option<Arc<CertifiedKey>>);

impl ResolvesClientCert for ClientCertificate {
    fn resolve(&self, _issuers: &[&[u8]], _schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        get_current().update(|dial| dial.was_certificate_requested = true);
        self.0.clone()
    }

    fn has_certs(&self) -> bool {
        self.0.is_some()
    }
}

/// If a pooled connection becomes free first, the dial finishes in another task. It then gets a state that nobody reads.
pub fn get_current() -> SharedDial {
    DIAL.try_with(SharedDial::clone).unwrap_or_default()
}
