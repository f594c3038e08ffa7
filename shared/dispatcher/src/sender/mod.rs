//! Sends one attempt's request and interprets the response. Scheduling and follow-ups are decided elsewhere.

mod cache;
mod error;
mod exchange;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use taskhook_rules::delivery::Delivery;
use taskhook_rules::request::attempt::{Attempt, Outcome, TransportError};
use taskhook_rules::request::interpretation::{InterpretedResponse, ResponseInterpreter};
use taskhook_rules::request::masking::MaskedValues;
use taskhook_rules::request::template::{Inputs, TooLarge};
use taskhook_rules::request::{Destination, Format, OptionsId, SendOptions, headers, oauth};
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::webhook::Webhook;
use taskhook_services::operations::body::Renderer;
use taskhook_services::ports::System;
use taskhook_services::{Error, Result, Services};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use self::cache::WebhookCache;
use self::error::{ExchangeError, TokenFailure};
use self::exchange::Exchange;
use self::tokens::TokenCache;
use crate::Limits;
use crate::attempts::UnrecordedSuccesses;
use crate::transport::{Precondition, Transport};

pub struct Sender {
    transport: Arc<dyn Transport>,
    system: Arc<dyn System>,
    key: SealingKey,
    timeout: Duration,
    /// Concurrent attempts that need the same options share one read.
    options: WebhookCache<OnceCell<Option<Arc<SendOptions>>>>,
    /// Separate from `options`, so that webhooks without OAuth never evict a token.
    tokens: WebhookCache<TokenCache>,
    pub(crate) unrecorded_successes: UnrecordedSuccesses,
}

/// Everything that an attempt needs from the table, so that sending performs no reads.
#[derive(Clone)]
pub struct PreparedRequest {
    /// With a template, this is the event payload. The rendered body may be much larger, so it is rendered only when
    /// sent.
    body: Arc<str>,
    summary: String,
    options_id: Option<OptionsId>,
    /// `None` if there are no options, or they cannot be read.
    opened: Option<Arc<SendOptions>>,
}

impl Sender {
    pub fn new(transport: Arc<dyn Transport>, services: &Services, key: &SealingKey, limits: Limits) -> Self {
        Self {
            transport,
            system: services.system.clone(),
            key: key.clone(),
            timeout: services.config.request_timeout,
            options: WebhookCache::new(limits.cached_options),
            tokens: WebhookCache::new(limits.cached_tokens),
            unrecorded_successes: UnrecordedSuccesses::with_capacity(limits.unrecorded_successes),
        }
    }

    /// The result is valid only for the settings in `webhook`.
    pub async fn prepare_request(
        &self,
        services: &Services,
        webhook: &Webhook,
        delivery: &Delivery,
        payload: Arc<str>,
    ) -> Result<PreparedRequest> {
        let opened = self.open_options(services, webhook).await?;
        let template = opened.as_ref().and_then(|opened| opened.template.as_ref());
        let renderer = Renderer { services, webhook: webhook.key, name: &delivery.event };
        let summary = renderer.render_summary(template, &payload).await?;
        let body = renderer.render_body(webhook.settings.format, payload).await?;
        Ok(PreparedRequest { body, summary, options_id: webhook.options, opened })
    }

    /// Ends within the request timeout, with the attempt and any wait that the receiver asked for. After an error,
    /// there is no attempt to record. [`Error::Unreadable`] means that the webhook is damaged, so the delivery should be
    /// held. `precondition` is checked before each HTTP request.
    pub async fn send_attempt(
        &self,
        webhook: &Webhook,
        destination: &Destination,
        delivery: &Delivery,
        number: u8,
        prepared: PreparedRequest,
        precondition: Arc<dyn Precondition>,
    ) -> Result<(Attempt, Option<Duration>)> {
        // Secrets from one version of the options must never be sent to another version's URL.
        if prepared.options_id != webhook.options {
            return Err(Error::StaleRead);
        }
        if webhook.options.is_some() && prepared.opened.is_none() {
            return Err(Error::Unreadable("a webhook's options".into()));
        }
        let started_at = self.system.now();
        let interpretation =
            self.send_requests(webhook, destination, delivery, number, &prepared, precondition).await?;
        let attempt = Attempt {
            location: interpretation
                .location
                .map(|location| self.key.seal(&location, webhook.key.id, self.system.generate_random_bytes())),
            is_accepted_redirect: interpretation.is_accepted_redirect,
            is_url_gone: interpretation.is_url_gone && !delivery.is_test,
            ..Attempt::new(started_at, self.system.now().duration_since(started_at), interpretation.outcome)
        };
        Ok((attempt, interpretation.retry_after))
    }

    async fn send_requests(
        &self,
        webhook: &Webhook,
        destination: &Destination,
        delivery: &Delivery,
        number: u8,
        prepared: &PreparedRequest,
        precondition: Arc<dyn Precondition>,
    ) -> Result<InterpretedResponse> {
        let (deadline, now) = (Instant::now() + self.timeout, self.system.now());
        let format = webhook.settings.format;
        let saved_url = destination.url.as_ref().ok_or_else(|| Error::Unreadable("a webhook's URL".into()))?;
        let url = &headers::build_url(saved_url, format);
        let Ok(body) = prepared.render_body(format, delivery) else {
            return Ok(Outcome::NoResponse(TransportError::Template).into());
        };
        let headers =
            headers::build_headers(destination, format, &delivery.build_envelope(number), body.as_bytes(), now);

        let options = prepared.opened.as_deref();
        let tls = options.and_then(|options| options.tls.as_ref());
        let (transport, system) = (&*self.transport, &*self.system);
        let mut exchange = Exchange { transport, system, url, tls, deadline, precondition, tokens_sent: Vec::new() };
        let oauth = options.and_then(|options| options.oauth.as_ref()).zip(prepared.options_id);
        let result = match oauth {
            Some((oauth, version)) => {
                let tokens = self.tokens.get_or_default(webhook.key.id, version);
                exchange.post_with_token(oauth, &tokens, headers, body).await
            }
            None => exchange.send_post(headers, body).await,
        };

        let mut masked = MaskedValues::from_destination(destination, format, now);
        options.into_iter().for_each(|options| masked.add_options(options));
        exchange.tokens_sent.iter().for_each(|cached| masked.add_value(cached.token.value.expose()));
        let accept_redirect = webhook.settings.accept_redirect;
        let reader = ResponseInterpreter { url, format, accept_redirect, masked: &masked, now: self.system.now() };
        let interpretation = match result {
            Ok(response) => reader.interpret_response(&response),
            Err(ExchangeError::Local(error)) => return Err(error),
            Err(ExchangeError::NoResponse(error)) => Outcome::NoResponse(error).into(),
            Err(ExchangeError::NoToken(TokenFailure::Rejected(response))) => {
                reader.interpret_token_rejection(&response)
            }
            Err(ExchangeError::NoToken(TokenFailure::NoResponse(error))) => {
                Outcome::NoToken(Box::new(Outcome::NoResponse(error))).into()
            }
        };
        if oauth::should_discard_token(&interpretation) {
            exchange.discard_token();
        }
        Ok(interpretation)
    }

    async fn open_options(&self, services: &Services, webhook: &Webhook) -> Result<Option<Arc<SendOptions>>> {
        let Some(id) = webhook.options else { return Ok(None) };
        let cell = self.options.get_or_default(webhook.key.id, id);
        let open = || async { Ok(services.store.keys.open_options(webhook, &self.key).await?.map(Arc::new)) };
        cell.get_or_try_init(open).await.cloned()
    }
}

impl PreparedRequest {
    fn render_body(&self, format: Format, delivery: &Delivery) -> Result<Arc<str>, TooLarge> {
        let options = self.opened.as_deref();
        let Some(SendOptions { template: Some(template), template_secrets: secrets, .. }) = options else {
            return Ok(self.body.clone());
        };
        let inputs = Inputs { event: &self.body, event_id: delivery.event_id, summary: &self.summary, secrets };
        template.render(format, &inputs).map(Arc::from)
    }
}
