//! The requests of one attempt, which share one deadline: the delivery request and, with OAuth, a token request and one
//! retry.

use std::sync::Arc;

use http::HeaderMap;
use http::header::AUTHORIZATION;
use taskhook_rules::request::attempt::TransportError;
use taskhook_rules::request::oauth::{self, OAuth, Token};
use taskhook_rules::request::response::ReceiverResponse;
use taskhook_rules::request::tls::Tls;
use taskhook_services::ports::System;
use tokio::time::Instant;
use url::Url;

use super::error::{ExchangeError, TokenFailure};
use super::tokens::{CachedToken, TokenCache};
use crate::transport::{Precondition, Request, RequestError, Transport};

pub struct Exchange<'a> {
    pub transport: &'a dyn Transport,
    pub system: &'a dyn System,
    pub url: &'a Url,
    pub tls: Option<&'a Arc<Tls>>,
    pub deadline: Instant,
    pub precondition: Arc<dyn Precondition>,
    /// Tokens sent to the receiver, which its response may echo.
    pub tokens_sent: Vec<Arc<CachedToken>>,
}

impl Exchange<'_> {
    pub async fn send_post(&self, headers: HeaderMap, body: Arc<str>) -> Result<ReceiverResponse, ExchangeError> {
        Ok(self.transport.post(self.build_request(self.url.clone(), headers, body)).await?)
    }

    /// Sends the request with a bearer token. After a 401 response to a cached token, fetches a new token and retries
    /// once.
    pub async fn post_with_token(
        &mut self,
        oauth: &OAuth,
        tokens: &TokenCache,
        mut headers: HeaderMap,
        body: Arc<str>,
    ) -> Result<ReceiverResponse, ExchangeError> {
        loop {
            let bearer = tokens.get_token(self.system.now(), self.deadline, self.fetch_token(oauth)).await?;
            let may_retry = bearer.is_reused && self.tokens_sent.is_empty();
            headers.insert(AUTHORIZATION, bearer.cached.token.to_authorization_header());
            self.tokens_sent.push(bearer.cached);
            let response = self.send_post(headers.clone(), body.clone()).await?;
            if !(may_retry && response.status == 401) {
                return Ok(response);
            }
            self.discard_token();
        }
    }

    /// Discards the token of the latest request, if it had one.
    pub fn discard_token(&self) {
        if let Some(cached) = self.tokens_sent.last() {
            cached.discard();
        }
    }

    async fn fetch_token(&self, oauth: &OAuth) -> Result<Arc<CachedToken>, ExchangeError> {
        let requested_at = self.system.now();
        let (headers, body) = oauth.build_token_request();
        let request = self.build_request(oauth.token_url.to_target_url(), headers, body.into());
        let request = Request { max_response_bytes: oauth::MAX_TOKEN_RESPONSE_BYTES, ..request };
        let failure = match self.transport.post(request).await {
            Ok(response) => match Token::from_response(&response, requested_at) {
                Some(token) => return Ok(Arc::new(CachedToken::new(token))),
                // A success status whose body did not arrive before the deadline counts as a timeout.
                None if response.status < 300 && Instant::now() >= self.deadline => {
                    TokenFailure::NoResponse(TransportError::Timeout)
                }
                None => TokenFailure::Rejected(Arc::new(oauth::redact_token_response(response))),
            },
            Err(RequestError::Remote(error)) => TokenFailure::NoResponse(error),
            Err(RequestError::Local(error)) => return Err(ExchangeError::Local(error)),
        };
        Err(ExchangeError::NoToken(failure))
    }

    fn build_request(&self, url: Url, headers: HeaderMap, body: Arc<str>) -> Request {
        let remaining = self.deadline.saturating_duration_since(Instant::now());
        let precondition = Some(self.precondition.clone());
        Request { tls: self.tls.cloned(), precondition, ..Request::new(url, headers, body, remaining) }
    }
}
