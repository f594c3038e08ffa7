//! Adapts the router to API Gateway events on the Lambda runtime.

use std::pin::Pin;

use axum::Router;
use axum::response::Response;
use lambda_http::request::LambdaRequest;
use lambda_http::{Adapter, Body, Error, IntoResponse, LambdaEvent, lambda_runtime};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use taskhook_api::response_size::count_escapes;
use taskhook_aws::lambda::MetricsLog;
use taskhook_services::metrics::Metrics;
use tower::ServiceExt;

const QUERY_ESCAPE_SET: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>');

pub async fn serve(service: Router, metrics: Metrics) -> Result<(), Error> {
    let log = MetricsLog::from_env()?;
    let service = ServiceExt::<lambda_http::Request>::map_response(service, move |response| {
        log.write_metrics(&metrics);
        CompactResponse(response)
    });
    lambda_runtime::run(Adapter::from(service).map_request(escape_query)).await
}

/// Returns `body` as text or as binary, whichever is shorter in Lambda's JSON response. Escaping can double text with
/// many quotation marks, and base64 is then shorter.
pub fn choose_shortest_encoding(body: Body) -> Body {
    let Body::Text(text) = body else { return body };
    if count_escapes(&text) > text.len() / 3 { Body::Binary(text.into_bytes()) } else { Body::Text(text) }
}

/// A response that goes to Lambda in its shortest encoding.
struct CompactResponse(Response);

impl IntoResponse for CompactResponse {
    fn into_response(self) -> Pin<Box<dyn Future<Output = Response<Body>> + Send>> {
        Box::pin(async { self.0.into_response().await.map(choose_shortest_encoding) })
    }
}

/// Percent-encodes the query, since lambda_http panics on characters that are invalid in a URI, such as quotes typed
/// into curl.
fn escape_query(mut event: LambdaEvent<LambdaRequest>) -> LambdaEvent<LambdaRequest> {
    if let LambdaRequest::ApiGatewayV2(request) = &mut event.payload
        && let Some(query) = &mut request.raw_query_string
    {
        *query = utf8_percent_encode(query, QUERY_ESCAPE_SET).to_string();
    }
    event
}
