//! Simulated customer servers, each a function from a request to a response.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::time::Duration;

use async_trait::async_trait;
use http::header::{LOCATION, RETRY_AFTER};
use taskhook_dispatcher::transport::{Request, RequestError, Transport};
use taskhook_rules::request::attempt::TransportError;
use taskhook_rules::request::response::ReceiverResponse;
use taskhook_services::ports::System;
use tokio::time::{Instant, timeout_at};

use super::invocation::get_current_invocation_index;
use super::ports::FaultyAdapter;
use super::{Infrastructure, ReceivedRequest, TestEnvironment};

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const DEFAULT_LATENCY: Duration = Duration::from_millis(20);

/// Returns a status and an optional `Retry-After` for a request, or `None` to hang.
pub type Responder = Box<dyn FnMut(&ReceivedRequest) -> Option<(u16, Option<&'static str>)> + Send>;

/// The receivers by host. An unconfigured host responds with 200 after `DEFAULT_LATENCY`.
pub type Receivers = BTreeMap<String, Receiver>;

pub struct Receiver {
    responder: Responder,
    latency: Duration,
    body: String,
    location: Option<String>,
    has_local_failure: bool,
}

/// A guard that records a request's end time on drop: at the response, at the timeout, or when the function crashes.
struct InFlightRequest<'a> {
    infra: &'a Infrastructure,
    request_index: usize,
}

impl Default for Receiver {
    fn default() -> Self {
        Self {
            responder: Box::new(|_| Some((200, None))),
            latency: DEFAULT_LATENCY,
            body: "said".into(),
            location: None,
            has_local_failure: false,
        }
    }
}

impl TestEnvironment {
    /// Makes `responder` handle all later requests to `host`.
    pub fn set_responder(&self, host: &str, responder: Responder) {
        self.infra.receivers.lock().unwrap().entry(host.into()).or_default().responder = responder;
    }

    pub fn set_response_status(&self, host: &str, status: u16) {
        self.set_responder(host, Box::new(move |_| Some((status, None))));
    }

    pub fn make_host_hang(&self, host: &str) {
        self.set_responder(host, Box::new(|_| None));
    }

    /// Sets the `body` of all later responses from `host`.
    pub fn set_response_body(&self, host: &str, body: &str) {
        self.infra.receivers.lock().unwrap().entry(host.into()).or_default().body = body.into();
    }

    /// Sets the `Location` header of all later responses from `host`.
    pub fn set_response_location(&self, host: &str, location: &str) {
        self.infra.receivers.lock().unwrap().entry(host.into()).or_default().location = Some(location.into());
    }

    /// Sets the `latency` of all later responses from `host`.
    pub fn set_response_latency(&self, host: &str, latency: Duration) {
        self.infra.receivers.lock().unwrap().entry(host.into()).or_default().latency = latency;
    }

    /// While `is_failing`, requests to `host` fail as if the sender had no memory left.
    pub fn set_local_failure(&self, host: &str, is_failing: bool) {
        self.infra.receivers.lock().unwrap().entry(host.into()).or_default().has_local_failure = is_failing;
    }

    pub fn list_requests(&self) -> Vec<ReceivedRequest> {
        self.infra.journal.lock().unwrap().requests.clone()
    }

    pub fn list_requests_to(&self, host: &str) -> Vec<ReceivedRequest> {
        let journal = self.infra.journal.lock().unwrap();
        journal.requests.iter().filter(|received| received.url.host_str() == Some(host)).cloned().collect()
    }
}

#[async_trait]
impl Transport for FaultyAdapter {
    async fn post(&self, request: Request) -> Result<ReceiverResponse, RequestError> {
        let infra = &*self.0;
        infra.maybe_inject_crash().await;
        let deadline = Instant::now() + request.timeout;
        let host = request.url.host_str().unwrap().to_owned();
        if infra.receivers.lock().unwrap().get(&host).is_some_and(|receiver| receiver.has_local_failure) {
            return Err(RequestError::from_local_failure(ErrorKind::OutOfMemory.into()));
        }
        let cpu_delay = infra.with_cpu(|cpu| cpu.begin_request(&host)).unwrap_or_default();
        if !cpu_delay.is_zero() {
            tokio::time::sleep(cpu_delay).await;
        }
        timeout_at(deadline, request.check_precondition()).await.or(Err(TransportError::Timeout))??;
        let Request { url, headers, body, tls, .. } = request;
        let (at, timeout) = (infra.system.now(), deadline.saturating_duration_since(Instant::now()));
        let (invocation, has_custom_tls) = (get_current_invocation_index(), tls.is_some());
        let mut received = ReceivedRequest {
            invocation,
            at,
            ended_at: at,
            url,
            has_custom_tls,
            headers,
            body,
            succeeded: false,
            retry_after: None,
        };
        let (reply, latency) = match infra.build_response(&received) {
            Some((response, latency)) if latency <= timeout => (Ok(response), latency),
            _ => (Err(TransportError::Timeout), timeout),
        };
        received.succeeded = reply.as_ref().is_ok_and(|response| (200..300).contains(&response.status));
        let retry_after =
            reply.as_ref().ok().and_then(|response| response.headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok());
        received.retry_after = retry_after.map(Duration::from_secs);

        let request = InFlightRequest::new(infra, received);
        tokio::time::sleep(latency).await;
        drop(request);
        if reply.is_ok() {
            infra.with_cpu(|cpu| cpu.release_connection(&host));
        }
        infra.maybe_inject_crash().await;
        Ok(reply?)
    }
}

impl Infrastructure {
    /// Returns the receiver's response to `received` and its latency, or `None` if the receiver hangs.
    fn build_response(&self, received: &ReceivedRequest) -> Option<(ReceiverResponse, Duration)> {
        let mut receivers = self.receivers.lock().unwrap();
        let receiver = receivers.entry(received.url.host_str().unwrap().into()).or_default();
        let (status, retry_after) = (receiver.responder)(received)?;
        let headers = [(RETRY_AFTER, retry_after), (LOCATION, receiver.location.as_deref())];
        let headers = headers.into_iter().filter_map(|(name, value)| Some((name, value?.parse().unwrap()))).collect();
        let latency = receiver.latency.max(self.sample_fault_delay(REQUEST_TIMEOUT / 2));
        Some((ReceiverResponse { status, headers, body: receiver.body.clone().into() }, latency))
    }
}

impl<'a> InFlightRequest<'a> {
    fn new(infra: &'a Infrastructure, received: ReceivedRequest) -> Self {
        let requests = &mut infra.journal.lock().unwrap().requests;
        requests.push(received);
        Self { infra, request_index: requests.len() - 1 }
    }
}

impl Drop for InFlightRequest<'_> {
    fn drop(&mut self) {
        // A failed assertion may have poisoned the lock, and a second panic would hide it.
        if let Ok(mut journal) = self.infra.journal.lock() {
            journal.requests[self.request_index].ended_at = self.infra.system.now();
        }
    }
}
