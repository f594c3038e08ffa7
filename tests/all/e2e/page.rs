//! What the API serves without a token: the settings page and the OpenAPI document.

use http::Method;
use serde_json::{Value, json};
use url::Url;

use super::harness::*;

#[tokio::test]
async fn csp_allows_framing_only_by_tracker() {
    let project = Project::new();
    let page = Api::anonymous().get(&project.build_settings_path()).await;

    assert!(page.expect_status(200).get_header("content-type").starts_with("text/html"));
    let policy: Vec<_> = page.get_header("content-security-policy").split(';').map(str::trim).collect();
    let ancestors = format!("frame-ancestors {}", project.stack.app_url);
    for directive in ["default-src 'none'", "script-src 'self'", &ancestors] {
        assert!(policy.contains(&directive), "{directive} is not in {policy:?}");
    }
    assert!(page.as_text().contains(&project.stack.app_url));
}

#[tokio::test]
async fn assets_load_under_any_prefix_and_are_immutable() {
    let (project, api) = (Project::new(), Api::anonymous());
    for prefix in ["", "/hooks/v1"] {
        let path = format!("{prefix}{}", project.build_settings_path());
        let page = api.get(&path).await;
        let links: Vec<_> =
            page.expect_status(200).as_text().split('"').filter(|quoted| quoted.contains("assets/")).collect();
        assert!(links.iter().any(|link| link.ends_with(".js")), "{}", page.as_text());

        for link in links {
            let resolved = Url::parse("http://api.example").unwrap().join(&path).unwrap().join(link).unwrap();
            assert!(resolved.path().starts_with(&format!("{prefix}/assets/")), "{resolved}");
            let uncompressed = api.get(resolved.path()).await;
            assert!(uncompressed.expect_status(200).get_header("cache-control").contains("immutable"));

            let compressed = api
                .send_request(Method::GET, resolved.path(), |request| request.header("accept-encoding", "gzip"))
                .await;
            assert_eq!(compressed.expect_status(200).get_header("content-encoding"), "gzip");
            // A gzip stream ends with its uncompressed length, so this shows that the gateway did not modify the bytes.
            assert!(compressed.body.ends_with(&u32::try_from(uncompressed.body.len()).unwrap().to_le_bytes()));
        }
    }
}

#[tokio::test]
async fn openapi_document_and_catalogue_list_all_built_in_events() {
    let api = Api::anonymous();
    let document = api.get("/openapi.json").await.expect_status(200).parse_json();
    assert!(expect_str(&document["openapi"]).starts_with("3.1."));
    assert_eq!(sort_strings(document["webhooks"].as_object().unwrap().keys()), EVENT_NAMES);

    api.get("/event-types").await.expect_status(401);
    let catalogue = list_built_in_event_types(&Project::new()).await;
    assert_eq!(sort_strings(catalogue.iter().map(|entry| expect_str(&entry["name"]))), EVENT_NAMES);
}

#[tokio::test]
async fn every_catalogue_example_is_delivered() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    project.create_webhook_with(&receiver.url(), json!({"events": ["*"]})).await;
    let catalogue = list_built_in_event_types(&project).await;
    let build_event =
        |entry: &Value| merge_objects(entry["example"].clone(), json!({"project_id": project.id})).to_string();
    let examples: Vec<_> = catalogue.iter().map(build_event).collect();
    project.platform.send_events(&examples).await;
    project.wait_until_idle().await;

    assert_eq!(
        sort_strings(receiver.list_requests().iter().map(|request| request.get_header("x-task-event"))),
        EVENT_NAMES
    );
}

/// Returns the built-in event types, which are listed first. Other tests on the same stack may have added custom types.
async fn list_built_in_event_types(project: &Project) -> Vec<Value> {
    let catalogue = project.api.get("/event-types").await.expect_status(200).parse_json();
    expect_array(&catalogue["items"])[..EVENT_NAMES.len()].to_vec()
}
