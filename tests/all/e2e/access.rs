//! Authentication, authorization, and error responses through the gateway.

use http::Method;
use jsonwebtoken::{EncodingKey, Header};
use serde_json::json;

use super::harness::*;

#[tokio::test]
async fn accepts_only_complete_unexpired_token_signed_by_tracker() {
    let project = Project::new();
    let claims = project.build_claims();
    let valid_token = project.sign_token(&claims);
    let [_header, payload, _signature] = valid_token.split('.').collect::<Vec<_>>().try_into().unwrap();
    let mut invalid_tokens = vec![
        "not a token".into(),
        format!("eyJhbGciOiJub25lIn0.{payload}."), // {"alg":"none"}
        jsonwebtoken::encode(
            &Header::default(),
            &claims,
            &EncodingKey::from_secret(b"the secret of some other stack, as long as ours").unwrap(),
        )
        .unwrap(),
        project.sign_token(&merge_objects(claims.clone(), json!({"exp": 1_700_000_000}))),
        project.sign_token(&merge_objects(claims.clone(), json!({"aud": "reports"}))),
    ];
    for required in ["sub", "tenant_id", "project_id", "aud", "exp"] {
        let mut incomplete = claims.clone();
        incomplete.as_object_mut().unwrap().remove(required);
        invalid_tokens.push(project.sign_token(&incomplete));
    }

    Api::with_token(valid_token).get("/webhooks").await.expect_status(200);
    Api::anonymous().get("/webhooks").await.expect_problem(401);
    for token in invalid_tokens {
        Api::with_token(token).get("/webhooks").await.expect_problem(401);
    }
}

#[tokio::test]
async fn sibling_project_cannot_access_webhook() {
    let (project, mut sibling, receiver) = (Project::new(), Project::new(), Receiver::with_reply(200).await);
    sibling.api = Api::with_token(
        sibling.sign_token(&merge_objects(sibling.build_claims(), json!({"tenant_id": project.tenant_id}))),
    );
    let (other_webhook, own_webhook) =
        (project.create_webhook(&receiver.url()).await, sibling.create_webhook(&receiver.url()).await);
    project.publish_task().await;
    project.wait_until_idle().await;
    let (before, delivery) = (other_webhook.get_settings().await, expect_single(other_webhook.list_deliveries().await));
    let (path, delivery) = (&other_webhook.path, format!("deliveries/{}", expect_str(&delivery["id"])));

    for part in ["", "/deliveries", "/recovery", &format!("/{delivery}")] {
        sibling.api.get(&format!("{path}{part}")).await.expect_problem(404);
    }
    for action in ["toggle", "test", "recover", &format!("{delivery}/redeliver")] {
        sibling.api.post_empty(&format!("{path}/{action}")).await.expect_problem(404);
    }
    sibling.api.post(&format!("{path}/rotate-secret"), json!({"overlap_seconds": 0})).await.expect_problem(404);
    sibling.api.put(path, json!({"description": "mine now"})).await.expect_problem(404);
    sibling.api.delete(path).await.expect_problem(404);
    own_webhook.get(&delivery).await.expect_problem(404);
    own_webhook.post_empty(&format!("{delivery}/redeliver")).await.expect_problem(404);

    assert_eq!(
        pluck_field(expect_array(&sibling.api.get("/webhooks").await.parse_json()["items"]), "id"),
        json!([own_webhook.id])
    );
    assert_eq!(other_webhook.get_settings().await, before);
}

#[tokio::test]
async fn invalid_requests_return_matching_problem_details() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let webhook = project.create_webhook(&receiver.url()).await;
    let post =
        async |body: String| project.api.send_request(Method::POST, "/webhooks", |request| request.body(body)).await;

    post("{'url': 1}".into()).await.expect_problem(400);
    post("[".repeat(60_000)).await.expect_problem(400);
    post(json!({"description": "a".repeat(65_536)}).to_string()).await.expect_problem(413);
    for query in ["cursor=page2", "limit=0", "limit=101", "status=lost"] {
        webhook.get(&format!("deliveries?{query}")).await.expect_problem(400);
    }
    project.api.get("/webhooks/42").await.expect_problem(404);
    project.api.get("/hooks").await.expect_problem(404);
    project.api.send_request(Method::PATCH, &webhook.path, |request| request).await.expect_problem(405);

    let invalid_body = json!({"url": "www.example.com", "events": ["task.create"], "secret": "", "activ": true});
    let invalid_fields = project.api.post("/webhooks", invalid_body).await.expect_invalid_fields();
    assert_eq!(
        sort_strings(expect_array(&invalid_fields).iter().map(expect_str)),
        ["activ", "events", "secret", "url"]
    );
}

/// `curl -d` sends a form content type, for which the gateway encodes the body differently.
#[tokio::test]
async fn accepts_json_with_any_content_type_and_uppercase_ids() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let body = json!({"url": receiver.url(), "events": ["*"], "description": "A+B=100% 確認"}).to_string();
    let as_form = |request: reqwest::RequestBuilder| {
        request.header("content-type", "application/x-www-form-urlencoded").body(body)
    };
    let created = project.api.send_request(Method::POST, "/webhooks", as_form).await.expect_status(201).parse_json();

    let fetched = project
        .api
        .get(&format!("/webhooks/{}", expect_str(&created["id"]).to_uppercase()))
        .await
        .expect_status(200)
        .parse_json();
    assert_has_fields(&fetched, json!({"id": created["id"], "description": "A+B=100% 確認"}));
}

/// Does not test preflight requests, which the emulator handles itself.
#[tokio::test]
async fn cors_allows_only_tracker_origin() {
    let project = Project::new();
    let app_url = project.stack.app_url.as_str();
    for (origin, expected) in [(app_url, Some(app_url)), ("https://elsewhere.example", None)] {
        let response =
            project.api.send_request(Method::GET, "/webhooks", |request| request.header("origin", origin)).await;
        let allowed = response.expect_status(200).headers.get("access-control-allow-origin");
        assert_eq!(allowed.map(|value| value.to_str().unwrap()), expected);
    }
}

/// API Gateway forwards a query string that is invalid in a URL. The server's HTTP library rejects it with 400 itself.
mod on_aws {
    use super::*;

    #[tokio::test]
    async fn unescaped_query_returns_same_problem_as_escaped_query() {
        let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
        let webhook = project.create_webhook(&receiver.url()).await;

        for (query, code) in [("status=\"failed\"", "malformed_query"), ("cursor=<next_cursor>", "malformed_cursor")] {
            let response = project.api.get_unescaped(&format!("/webhooks/{}/deliveries?{query}", webhook.id)).await;
            assert!(response.starts_with("HTTP/1.1 400") && response.contains(code), "{response}");
        }
    }
}
