//! One attempt to send a delivery, and its outcome.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::rejection::Rejection;
use crate::sealing::Sealed;
use crate::time::Time;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub started_at: Time,
    pub duration_ms: u32,
    pub outcome: Outcome,
    /// The target of a redirect response.
    pub location: Option<Sealed<String>>,
    /// The response was a redirect that this webhook counts as a success.
    pub is_accepted_redirect: bool,
    /// A chat service responded that the webhook's URL no longer exists.
    pub is_url_gone: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The status, and the start of the body as text.
    Response(u16, String),
    NoResponse(TransportError),
    /// A response with a success status whose content indicates that the event was not accepted.
    Rejected(u16, String, Rejection),
    /// The outcome of an OAuth token request that returned no token.
    NoToken(Box<Outcome>),
}

/// Why an attempt failed, when the HTTP status does not show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = Fault)]
pub enum TransportError {
    Timeout,
    NameNotFound,
    BlockedAddress,
    ConnectionRefused,
    /// Any other failure to connect.
    Unreachable,
    /// Closed or reset before a status arrived.
    ConnectionClosed,
    /// The response was not valid HTTP.
    InvalidResponse,
    CertificateExpired,
    CertificateWrongName,
    CertificateUntrusted,
    /// The receiver accepts none of our ciphers or TLS versions.
    TlsNoCommonCipher,
    /// The receiver required a client certificate, and none that it accepts was presented.
    TlsClientCertificateRequired,
    /// The receiver asked for TLS renegotiation, which is not supported, and then gave no response.
    TlsRenegotiation,
    /// Any other TLS failure, such as plain HTTP behind an `https` URL.
    TlsHandshake,
    /// The response had a success status, but indicated that the event was not accepted.
    #[serde(rename = "refused")]
    Rejected,
    /// No OAuth token could be obtained. The attempt's status and body, if any, are the token endpoint's.
    Oauth,
    /// The template rendered a body larger than 1 MiB.
    Template,
}

/// The general category of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    HttpStatus,
    Redirect,
    Timeout,
    Dns,
    Connection,
    Tls,
    BlockedAddress,
}

impl Attempt {
    pub fn new(started_at: Time, duration: Duration, outcome: Outcome) -> Self {
        let duration_ms = duration.as_millis() as u32;
        Self { started_at, duration_ms, outcome, location: None, is_accepted_redirect: false, is_url_gone: false }
    }

    pub fn is_success(&self) -> bool {
        self.outcome.is_success() || self.is_accepted_redirect
    }

    pub fn duration(&self) -> Duration {
        Duration::from_millis(self.duration_ms.into())
    }

    pub fn ended_at(&self) -> Time {
        self.started_at + self.duration()
    }

    /// Builds an attempt with a duration of 1 ms.
    #[cfg(test)]
    pub(crate) fn example(started_at_millis: i64, status: u16) -> Self {
        Self::new(
            Time::from_millis(started_at_millis),
            Duration::from_millis(1),
            Outcome::Response(status, String::new()),
        )
    }
}

impl Outcome {
    /// Whether the status is 2xx and the response is not a rejection. An attempt can also succeed by a redirect: see
    /// [`Attempt::is_success`].
    pub fn is_success(&self) -> bool {
        self.to_error_code().is_none()
    }

    pub fn status_code(&self) -> Option<u16> {
        match self {
            Self::Response(status, _) | Self::Rejected(status, ..) => Some(*status),
            Self::NoToken(request) => request.status_code(),
            Self::NoResponse(_) => None,
        }
    }

    pub fn body(&self) -> Option<&str> {
        match self {
            Self::Response(_, body) | Self::Rejected(_, body, _) => Some(body),
            Self::NoToken(request) => request.body(),
            Self::NoResponse(_) => None,
        }
    }

    pub fn transport_error(&self) -> Option<TransportError> {
        match self {
            Self::Response(..) => None,
            Self::NoResponse(error) => Some(*error),
            Self::Rejected(..) => Some(TransportError::Rejected),
            Self::NoToken(_) => Some(TransportError::Oauth),
        }
    }

    pub fn to_error_code(&self) -> Option<ErrorCode> {
        match self {
            Self::Response(200..300, _) => None,
            Self::Response(300..400, _) | Self::Rejected(300..400, ..) => Some(ErrorCode::Redirect),
            Self::Response(..) | Self::Rejected(..) => Some(ErrorCode::HttpStatus),
            Self::NoResponse(error) => Some(error.to_error_code()),
            Self::NoToken(request) => request.to_error_code().or(Some(ErrorCode::HttpStatus)),
        }
    }
}

impl TransportError {
    fn to_error_code(self) -> ErrorCode {
        match self {
            Self::Rejected | Self::Oauth => ErrorCode::HttpStatus,
            Self::Timeout => ErrorCode::Timeout,
            Self::NameNotFound => ErrorCode::Dns,
            Self::BlockedAddress => ErrorCode::BlockedAddress,
            Self::ConnectionRefused
            | Self::Unreachable
            | Self::ConnectionClosed
            | Self::InvalidResponse
            | Self::Template => ErrorCode::Connection,
            Self::CertificateExpired
            | Self::CertificateWrongName
            | Self::CertificateUntrusted
            | Self::TlsNoCommonCipher
            | Self::TlsClientCertificateRequired
            | Self::TlsRenegotiation
            | Self::TlsHandshake => ErrorCode::Tls,
        }
    }
}
