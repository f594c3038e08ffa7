//! The ways in which an attempt can end without a response from the receiver.

use std::sync::Arc;

use taskhook_rules::request::attempt::TransportError;
use taskhook_rules::request::response::ReceiverResponse;
use taskhook_services::Error;

use crate::transport::RequestError;

pub enum ExchangeError {
    /// Taskhook's own failure, for which no attempt is recorded.
    Local(Error),
    NoResponse(TransportError),
    NoToken(TokenFailure),
}

/// Why a token request returned no token.
#[derive(Clone)]
pub enum TokenFailure {
    Rejected(Arc<ReceiverResponse>),
    NoResponse(TransportError),
}

impl From<RequestError> for ExchangeError {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Local(error) => Self::Local(error),
            RequestError::Remote(error) => Self::NoResponse(error),
        }
    }
}
