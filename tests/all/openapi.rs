//! The page's types are generated from the committed copy of the OpenAPI document.

use serde_json::json;
use taskhook_api::openapi::build_document;

const COMMITTED_DOCUMENT_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/openapi.json");

#[test]
fn committed_document_is_up_to_date() {
    let current = serde_json::to_string_pretty(&build_document()).unwrap() + "\n";
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(COMMITTED_DOCUMENT_PATH, &current).unwrap();
    }
    assert!(
        std::fs::read_to_string(COMMITTED_DOCUMENT_PATH).unwrap() == current,
        "docs/openapi.json is out of date: run `make openapi`"
    );
}

#[test]
fn schemas_allow_unknown_events_any_payload_and_missing_url() {
    let schemas = &build_document()["components"]["schemas"];
    let any_string = &schemas["EventName"]["anyOf"][1];
    assert!(any_string["type"] == "string" && any_string["enum"].is_null() && schemas["EventName"]["enum"].is_null());
    assert_eq!(schemas["Delivery"]["properties"]["payload"]["additionalProperties"], true);
    assert_eq!(schemas["NewWebhook"]["properties"], schemas["WebhookChanges"]["properties"]);
    assert_eq!(schemas["NewWebhook"]["required"], json!(["events"]));
}
