//! The OpenAPI document: the handlers' operations, the parts that all routes share, and the events.

mod events;
mod open_schemas;

use axum::Json;
use serde_json::{Value, json};
use utoipa::OpenApi;

use crate::{problem, routes};

const WEBHOOK_SCHEMA: &str = "#/components/schemas/Webhook";

#[derive(OpenApi)]
#[openapi(
    info(title = "Taskhook", description = "A project's outbound webhooks and their history."),
    components(schemas(problem::ProblemDetails))
)]
struct BaseDocument;

pub fn build_document() -> Value {
    let mut document = json!(BaseDocument::openapi().merge_from(routes::build_documented_router().into_openapi()));
    document["servers"] = json!([{ "url": "." }]);
    document["security"] = json!([{ "token": [] }]);
    document["components"]["securitySchemes"]["token"] =
        json!({ "type": "http", "scheme": "bearer", "bearerFormat": "JWT" });
    document["components"]["securitySchemes"]["secret"] =
        json!({ "type": "http", "scheme": "bearer", "description": "A pull webhook's secret." });
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in item.as_object_mut().into_iter().flatten() {
            add_shared_parts(operation, method, path);
        }
        item["parameters"] = path.split('/').filter_map(describe_id_parameter).collect();
    }
    open_schemas::make_enums_extensible(&mut document["components"]["schemas"]);
    open_schemas::allow_additional_properties(&mut document);
    document["webhooks"] = events::describe_requests();
    document
}

pub(crate) async fn serve_document() -> Json<Value> {
    Json(build_document())
}

fn add_shared_parts(operation: &mut Value, method: &str, path: &str) {
    for response in operation["responses"].as_object_mut().into_iter().flat_map(|responses| responses.values_mut()) {
        if response.pointer("/content/application~1json/schema/$ref").is_some_and(|schema| schema == WEBHOOK_SCHEMA) {
            response["headers"]["ETag"] = describe_etag_header();
        }
    }
    operation["responses"]["default"] = describe_problem_response();
    if method == "post" && path.starts_with("/webhooks") && !path.ends_with("/preview") {
        let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
        parameters.push(describe_idempotency_key_parameter());
        operation["parameters"] = parameters.into();
    }
}

fn describe_etag_header() -> Value {
    json!({ "description": "Changes with the writable fields. `PUT` takes it as `If-Match`.", "schema": { "type": "string" } })
}

fn describe_idempotency_key_parameter() -> Value {
    json!({
        "name": "Idempotency-Key",
        "in": "header",
        "required": false,
        "description": "For 24 hours the same key, path and body get the first successful answer, and do nothing more.",
        "schema": { "type": "string", "minLength": 1, "maxLength": 255 },
    })
}

fn describe_problem_response() -> Value {
    let content = json!({ problem::MEDIA_TYPE: { "schema": { "$ref": "#/components/schemas/Problem" } } });
    json!({ "description": "An error. `code` tells which.", "content": content })
}

fn describe_id_parameter(segment: &str) -> Option<Value> {
    let name = segment.strip_prefix('{')?.strip_suffix('}')?;
    Some(json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string", "format": "uuid" } }))
}
