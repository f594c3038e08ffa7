//! Posts a pulled delivery to the local receiver, as the dispatcher would have.

use std::error::Error;
use std::io;
use std::time::Duration;

use anyhow::{Result, anyhow};
use reqwest::{Client, StatusCode, Url, redirect};

use rustls::CertificateError;

use super::delivery::Delivery;

/// The same timeout as for a pushed delivery.
const TIMEOUT: Duration = Duration::from_secs(15);

pub struct LocalReceiver {
    client: Client,
    url: Url,
}

pub enum ForwardResult {
    Accepted(StatusCode),
    /// The receiver rejected this delivery, but may accept others.
    Rejected(String),
    /// The connection failed, so no delivery can be forwarded for now.
    Unreachable(anyhow::Error),
}

impl LocalReceiver {
    pub fn new(url: Url, skip_verify: bool) -> Result<Self> {
        let client = Client::builder()
            .no_proxy()
            .tls_danger_accept_invalid_certs(skip_verify)
            .redirect(redirect::Policy::none())
            .timeout(TIMEOUT)
            // A receiver under development restarts often, which would leave a pooled connection stale.
            .pool_max_idle_per_host(0)
            .http1_title_case_headers()
            .build()?;
        Ok(Self { client, url })
    }

    pub async fn forward_delivery(&self, delivery: Delivery) -> ForwardResult {
        match self.client.post(self.url.clone()).headers(delivery.headers).body(delivery.body).send().await {
            Ok(response) if response.status().is_success() => ForwardResult::Accepted(response.status()),
            Ok(response) => ForwardResult::Rejected(format!("it answered {}", response.status())),
            Err(error) if error.is_connect() => ForwardResult::Unreachable(describe_connect_error(error)),
            Err(error) if error.is_timeout() => ForwardResult::Rejected("the request timed out".into()),
            Err(_) => ForwardResult::Rejected("it closed the connection without a valid response".into()),
        }
    }
}

fn describe_connect_error(error: reqwest::Error) -> anyhow::Error {
    use CertificateError::{Expired, ExpiredContext, NotValidForName, NotValidForNameContext};
    let reason = match find_certificate_error(&error) {
        None => return error.without_url().into(),
        Some(Expired | ExpiredContext { .. }) => "has expired",
        Some(NotValidForName | NotValidForNameContext { .. }) => "is for another host name",
        Some(_) => "is self-signed, or from an authority that is not trusted",
    };
    anyhow!(
        "the receiver's TLS certificate {reason}. Add --skip-verify to accept it, or use one from an authority whose \
         certificate is in the file that SSL_CERT_FILE names"
    )
}

fn find_certificate_error(error: &reqwest::Error) -> Option<&CertificateError> {
    let mut causes =
        std::iter::successors(Some(error as &dyn Error), |&error| match error.downcast_ref::<io::Error>() {
            // `io::Error::source` would skip the wrapped error.
            Some(io) => io.get_ref().map(|inner| inner as &dyn Error),
            None => error.source(),
        });
    causes.find_map(|cause| match cause.downcast_ref() {
        Some(rustls::Error::InvalidCertificate(reason)) => Some(reason),
        _ => None,
    })
}
