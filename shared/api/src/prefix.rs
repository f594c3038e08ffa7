//! A custom domain or a proxy may put any prefix before our paths.

use axum::extract::Request;
use axum::http::Uri;

const ROOT_SEGMENTS: [&str; 8] =
    ["assets", "audit", "event-types", "events", "openapi.json", "pull", "service", "webhooks"];

/// Returns a function that strips any prefix from a request's path, whether or not it is the prefix of
/// `public_api_url`.
pub fn build_prefix_stripper(public_api_url: &str) -> impl Fn(Request) -> Request + Clone + use<> {
    let public_prefix = public_api_url.parse::<Uri>().map(|url| url.path().to_owned()).unwrap_or_default();
    move |mut request| {
        let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
        let path = strip_path_prefix(request.uri().path(), &public_prefix);
        if let Some(uri) = path.and_then(|path| (path + &query).parse().ok()) {
            *request.uri_mut() = uri;
        }
        request
    }
}

/// Returns `path` without its prefix. Matches from the end, since the prefix itself may be `/webhooks`.
fn strip_path_prefix(path: &str, public_prefix: &str) -> Option<String> {
    // Only `public_prefix` distinguishes the prefix `/webhooks/v1` before these routes from a webhook with the id `v1`.
    if let Some(own @ ("/deliveries" | "/preview")) = path.strip_prefix(public_prefix) {
        return Some(own.to_owned());
    }
    let segments: Vec<_> = path.split('/').collect();
    let start = match segments[..] {
        [.., "tenants", _, "projects", _, "settings", "webhooks"] => segments.len() - 6,
        [.., "tenants", _, "projects", _, "settings", "webhooks", ""] => segments.len() - 7,
        [.., "tenants", _, "settings", "webhooks"] => segments.len() - 4,
        [.., "tenants", _, "settings", "webhooks", ""] => segments.len() - 5,
        [.., "webhooks", _, "deliveries" | "preview"] => segments.len() - 3,
        [.., "deliveries" | "preview"] => segments.len() - 1,
        _ => segments.iter().rposition(|segment| ROOT_SEGMENTS.contains(segment))?,
    };
    Some(format!("/{}", segments[start..].join("/")))
}
