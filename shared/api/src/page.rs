//! Serves the settings page, which is built into the binary.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::header::{
    ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, VARY,
};
use axum::http::{HeaderMap, Uri};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use include_dir::{Dir, include_dir};

use crate::App;
use crate::problem::Problem;

const INDEX: &str = include_str!(concat!(env!("PAGE_DIRECTORY"), "/index.html"));
static ASSETS: Dir = include_dir!("$PAGE_DIRECTORY/assets");

const BASE_CSP: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'";

pub fn build_router() -> Router<Arc<App>> {
    Router::new()
        .route("/tenants/{tid}/projects/{pid}/settings/webhooks", get(serve_index))
        .route("/tenants/{tid}/projects/{pid}/settings/webhooks/", get(serve_index))
        .route("/tenants/{tid}/settings/webhooks", get(serve_index))
        .route("/tenants/{tid}/settings/webhooks/", get(serve_index))
        .route("/assets/{name}", get(serve_asset))
}

/// The page's links are relative, so they keep whatever path prefix the browser sees.
async fn serve_index(State(app): State<Arc<App>>, uri: Uri) -> Response {
    let app_url = &app.services.config.app_url;
    let root = "../".repeat(uri.path().matches('/').count() - 1);
    let headers = [
        (CONTENT_SECURITY_POLICY, format!("{BASE_CSP}; frame-ancestors {app_url}")),
        (REFERRER_POLICY, "no-referrer".to_owned()),
    ];
    (headers, Html(INDEX.replace("__ROOT__", &root).replace("__APP_URL__", app_url))).into_response()
}

/// An asset's name contains its content hash, so it can be cached indefinitely.
async fn serve_asset(Path(name): Path<String>, request: HeaderMap) -> Result<Response, Problem> {
    let plain = ASSETS.get_file(&name).ok_or(Problem::NotFound("There is no such file."))?;
    let content_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    let headers = [
        (CONTENT_TYPE, content_type),
        (CACHE_CONTROL, "public, max-age=31536000, immutable"),
        (VARY, "accept-encoding"),
    ];
    let accepts_gzip =
        request.get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).is_some_and(|value| value.contains("gzip"));
    Ok(match ASSETS.get_file(format!("{name}.gz")).filter(|_| accepts_gzip) {
        Some(gzipped) => (headers, [(CONTENT_ENCODING, "gzip")], gzipped.contents()).into_response(),
        None => (headers, plain.contents()).into_response(),
    })
}
