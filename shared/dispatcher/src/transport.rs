//! The port for sending HTTP requests to receivers.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::HeaderMap;
use taskhook_rules::request::attempt::TransportError;
use taskhook_rules::request::response::{self, ReceiverResponse};
use taskhook_rules::request::tls::Tls;
use taskhook_services::Error;
use taskhook_services::ports::Unavailable;
use url::Url;

#[async_trait]
pub trait Transport: Send + Sync {
    /// POSTs once, and returns within the request's timeout.
    async fn post(&self, request: Request) -> Result<ReceiverResponse, RequestError>;
}

/// What must still hold at the moment a request is written to a connection.
#[async_trait]
pub trait Precondition: Send + Sync {
    /// An error aborts the request. It may be called many times for one request.
    async fn check(&self) -> Result<(), Error>;
}

/// Why a request got no response.
#[derive(Debug)]
pub enum RequestError {
    /// The receiver or the network failed, which fails the attempt.
    Remote(TransportError),
    /// This process could not send the request, or its precondition failed. No attempt is recorded.
    Local(Error),
}

pub struct Request {
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Arc<str>,
    pub timeout: Duration,
    pub tls: Option<Arc<Tls>>,
    /// Maximum number of response body bytes to read.
    pub max_response_bytes: usize,
    pub precondition: Option<Arc<dyn Precondition>>,
}

impl Request {
    pub fn new(url: Url, headers: HeaderMap, body: Arc<str>, timeout: Duration) -> Self {
        Self {
            url,
            headers,
            body,
            timeout,
            tls: None,
            max_response_bytes: response::MAX_READ_BYTES,
            precondition: None,
        }
    }

    pub async fn check_precondition(&self) -> Result<(), RequestError> {
        match &self.precondition {
            Some(precondition) => precondition.check().await.map_err(RequestError::Local),
            None => Ok(()),
        }
    }
}

impl RequestError {
    /// This process lacks a resource, such as a file descriptor. Like throttling, that defers the job without counting
    /// towards its dead-lettering.
    pub fn from_local_failure(cause: std::io::Error) -> Self {
        Self::Local(Unavailable::throttled("opening an outbound connection", cause).into())
    }
}

impl From<TransportError> for RequestError {
    fn from(fault: TransportError) -> Self {
        Self::Remote(fault)
    }
}
