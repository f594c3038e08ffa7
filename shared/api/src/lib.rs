//! The REST API and the settings page.

pub mod auth;
pub mod cursor;
pub mod openapi;
pub mod response_size;

mod change_request;
mod extract;
mod page;
mod prefix;
mod problem;
mod query;
mod routes;
mod views;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_MATCH, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, Method};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures_util::FutureExt;
use taskhook_rules::sealing::SealingKey;
use taskhook_services::config::API_TIMEOUT;
use taskhook_services::views::webhook::WebhookViewer;
use taskhook_services::{Error, Services};
use tower::ServiceExt;
use tower_http::cors::{AllowOrigin, CorsLayer};

use crate::auth::Verifier;
use crate::change_request::IDEMPOTENCY_KEY;
use crate::problem::Problem;

/// Shorter than `API_TIMEOUT`, to leave time to respond with 503.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(API_TIMEOUT.as_secs() - 2);

pub struct App {
    pub services: Services,
    pub key: SealingKey,
    pub verifier: Verifier,
}

impl App {
    /// Loads the sealing key and the token verifier's keys.
    pub async fn load(services: Services) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let verifier = match &services.config.jwks_url {
            Some(url) => Verifier::from_key_set_url(url)?,
            None => Verifier::from_shared_secrets(services.vault.clone()),
        };
        let verifier = verifier.with_required_issuer(services.config.jwt_issuer.clone());
        let (prepared, key) = tokio::join!(verifier.prefetch_keys(services.now()), services.load_key());
        prepared?;
        Ok(Self { services, key: key?, verifier })
    }

    fn build_viewer(&self) -> WebhookViewer<'_> {
        WebhookViewer { services: &self.services, key: &self.key }
    }
}

pub fn build_router(app: App) -> Router {
    let cors = CorsLayer::new()
        .allow_origin(AllowOrigin::list(app.services.config.app_url.parse()))
        .allow_methods([Method::GET, Method::POST, Method::PUT, Method::DELETE])
        .allow_headers([AUTHORIZATION, CONTENT_TYPE, IDEMPOTENCY_KEY, IF_MATCH])
        .expose_headers([ETAG])
        .max_age(Duration::from_hours(2));
    let strip_prefix = prefix::build_prefix_stripper(&app.services.config.public_api_url);
    let app = Arc::new(app);
    let routes = Router::from(routes::build_documented_router())
        .route_layer(middleware::from_fn_with_state(app.clone(), refresh_key))
        .route("/openapi.json", get(openapi::serve_document))
        .merge(page::build_router())
        .fallback(async || Problem::NotFound("There is no such route."))
        .method_not_allowed_fallback(async || Problem::MethodNotAllowed)
        .with_state(app);
    Router::new()
        .fallback_service(routes.map_request(strip_prefix))
        .layer(middleware::from_fn(catch_panic))
        .layer(middleware::from_fn(apply_timeout_and_headers))
        .layer(cors)
}

/// Builds the 503 response of a server that has not yet connected to its database.
pub fn build_unavailable_response() -> Response {
    Problem::from(Error::DeadlineExceeded).into_response()
}

async fn refresh_key(State(app): State<Arc<App>>, request: Request, next: Next) -> Result<Response, Problem> {
    app.services.refresh_key(&app.key).await?;
    Ok(next.run(request).await)
}

/// The panic hook logs the cause.
async fn catch_panic(request: Request, next: Next) -> Result<Response, Problem> {
    AssertUnwindSafe(next.run(request)).catch_unwind().await.or(Err(Problem::Panicked))
}

/// Middleware that applies `REQUEST_TIMEOUT`, and sets headers that disable browser caching and MIME sniffing.
async fn apply_timeout_and_headers(request: Request, next: Next) -> Response {
    let response = tokio::time::timeout(REQUEST_TIMEOUT, next.run(request)).await;
    let mut response = response.unwrap_or_else(|_| Problem::from(Error::DeadlineExceeded).into_response());
    let headers = response.headers_mut();
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
