//! The server's routes other than the API: the health check and the metrics.

use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tower::ServiceExt;

use crate::health::Health;
use crate::metrics::{Exporter, OPEN_METRICS_CONTENT_TYPE};

pub fn build_public_router(health: Arc<Health>, api: Arc<OnceLock<Router>>, exporter: Arc<Exporter>) -> Router {
    let health = async move || match health.check() {
        Ok(()) => (StatusCode::OK, "ok\n"),
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, cause),
    };
    let api = async move |request: Request| {
        let response = match api.get() {
            Some(api) => api.clone().oneshot(request).await.unwrap_or_else(|never| match never {}),
            None => taskhook_api::build_unavailable_response(),
        };
        if response.status().is_server_error() {
            exporter.count_api_error();
        }
        response
    };
    Router::new().route("/healthz", get(health)).fallback(api)
}

pub fn build_metrics_router(exporter: Arc<Exporter>) -> Router {
    let scrape = async move || ([(CONTENT_TYPE, OPEN_METRICS_CONTENT_TYPE)], exporter.render_metrics().await);
    Router::new().route("/metrics", get(scrape))
}
