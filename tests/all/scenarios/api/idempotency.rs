//! Requests that carry an `Idempotency-Key`.

use futures_util::future::join_all;
use serde_json::{Value, json};
use taskhook_rules::time::{DAY, MINUTE, SECOND};
use taskhook_tests::environment::{Project, TestEnvironment};
use tokio::time::sleep;
use uuid::Uuid;

use super::{HOST, dump_table, extract_webhook_id, get_rejection, list_audit_actions, set_up_webhook};

fn with_idempotency_key(project: &Project, key: &str) -> Project {
    project.with_header("idempotency-key", key)
}

fn build_webhook_body() -> Value {
    json!({"url": format!("https://{HOST}/"), "events": ["*"]})
}

/// Returns a project with one webhook and one delivery, and each idempotent route paired with a valid body.
async fn set_up_idempotent_routes(seed: u64) -> (Project, Vec<(String, Value)>) {
    let project = TestEnvironment::new(seed).create_project();
    project.env.set_response_status(HOST, 200);
    let webhook = project.create_webhook(HOST, json!({})).await;
    project.publish_event("first");
    project.env.wait_until_idle().await;
    let delivery = project.list_deliveries(&webhook, "").await[0]["id"].as_str().unwrap().to_owned();
    let routes = vec![
        (format!("POST {webhook}/deliveries/{delivery}/redeliver"), json!(null)),
        (format!("POST {webhook}/test"), json!(null)),
        (format!("POST {webhook}/recover"), json!(null)),
        (format!("POST {webhook}/replay"), json!({"since": "2020-01-01T00:00:00Z"})),
        (format!("POST {webhook}/rotate-secret"), json!({"overlap_seconds": 60})),
        (format!("POST {webhook}/toggle"), json!(null)),
        ("POST /webhooks".to_owned(), build_webhook_body()),
    ];
    (project, routes)
}

#[tokio::test(start_paused = true)]
async fn every_route_is_idempotent_under_races_errors_and_crashes() {
    for seed in 0..20 {
        let (project, routes) = set_up_idempotent_routes(seed).await;
        let set_faults = |probability: f64| {
            let mut faults = project.env.infra.faults.lock().unwrap();
            faults.max_latency = SECOND / 50;
            faults.error_probability = probability;
            faults.crash_probability = probability / 2.0;
        };
        for (route, body) in &routes {
            let caller = with_idempotency_key(&project, route);
            set_faults(0.1);
            let responses = join_all((0..3).map(|_| caller.call_api(route, body.clone()))).await;
            set_faults(0.0);
            project.env.wait_until_idle().await;

            let late = caller.call_api(route, body.clone()).await;
            assert!(late.status < 300, "{route}: {late:?}");
            for response in responses {
                assert_eq!((response.status, &response.text), (late.status, &late.text), "{route} with seed {seed}");
                assert_eq!(response.headers.get("etag"), late.headers.get("etag"));
            }
        }
        let expected = ["created", "deactivated", "secret_rotated", "replayed", "recovered", "redelivered", "created"];
        assert_eq!(list_audit_actions(&project).await, expected, "seed {seed}");
        // One delivery each for the event, its redelivery, the test and the replay. A crash may repeat a request, but
        // creates no additional delivery.
        let mut deliveries: Vec<_> =
            project.env.list_requests().iter().map(|request| request.get_delivery_id()).collect();
        deliveries.dedup();
        assert_eq!(deliveries.len(), 4, "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn failed_write_has_no_effect_and_leaves_key_unused() {
    let (project, routes) = set_up_idempotent_routes(0).await;
    let table_before = project.env.infra.table.list_items();
    project.env.infra.faults.lock().unwrap().outage = Some("transact");
    for (route, body) in &routes {
        assert_eq!(
            with_idempotency_key(&project, "key").call_api_once(route, body.to_string()).await.status,
            503,
            "{route}"
        );
    }
    project.env.wait_until_idle().await;
    assert!(project.env.infra.table.list_items() == table_before);
    assert_eq!(project.env.list_requests().len(), 1);

    project.env.infra.faults.lock().unwrap().outage = None;
    with_idempotency_key(&project, "key").call_api_ok("POST /webhooks", build_webhook_body()).await;
}

#[tokio::test(start_paused = true)]
async fn key_is_bound_to_user_and_first_accepted_request() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let caller = with_idempotency_key(&project, &"鍵".repeat(255));
    assert_eq!(get_rejection(&caller, "POST /webhooks", json!({})).await, "422 invalid_fields");
    let first = caller.call_api_ok("POST /webhooks", build_webhook_body()).await;

    let reordered = format!(r#"{{ "events": ["*"], "url": "https://{HOST}/" }}"#);
    assert_eq!(caller.call_api_once("POST /prefix/webhooks", reordered).await.parse_json(), first);
    let other_body = json!({"url": format!("https://{HOST}/other"), "events": ["*"]});
    assert_eq!(get_rejection(&caller, "POST /webhooks", other_body).await, "422 idempotency_key_reused");
    assert_eq!(
        get_rejection(&caller, &format!("POST {webhook}/test"), build_webhook_body()).await,
        "422 idempotency_key_reused"
    );

    for claims in [json!({"sub": Uuid::from_u128(2)}), json!({"project_id": Uuid::from_u128(2)})] {
        assert_ne!(
            caller.with_claims(claims).call_api_ok("POST /webhooks", build_webhook_body()).await["id"],
            first["id"]
        );
    }
    for (claims, expected) in
        [(json!({"exp": 1}), "401 unauthorized"), (json!({"webhooks_access": "read"}), "403 read_only")]
    {
        assert_eq!(get_rejection(&caller.with_claims(claims), "POST /webhooks", build_webhook_body()).await, expected);
    }
    for bad_key in [String::new(), "k".repeat(256)] {
        assert_eq!(
            get_rejection(&with_idempotency_key(&project, &bad_key), "POST /webhooks", build_webhook_body()).await,
            "400 malformed_header"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn key_expires_after_one_day_despite_ttl_lag() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    project.env.infra.table.set_ttl_lag(3 * DAY);
    let toggle = async || {
        with_idempotency_key(&project, "key").call_api_ok(&format!("POST {webhook}/toggle"), json!(null)).await
    };
    assert_eq!(toggle().await["is_active"], false);
    sleep(DAY).await;
    assert_eq!(toggle().await["is_active"], false);
    sleep(MINUTE).await;
    assert_eq!([&toggle().await["is_active"], &toggle().await["is_active"]], [true, true]);
}

#[tokio::test(start_paused = true)]
async fn stored_secret_is_encrypted_masked_after_rotation_and_purged() {
    let project = TestEnvironment::without_faults().create_project();
    let caller = with_idempotency_key(&project, "key");
    let mut first = caller.call_api_ok("POST /webhooks", build_webhook_body()).await;
    let webhook = format!("/webhooks/{}", first["id"].as_str().unwrap());
    assert_eq!(caller.call_api_ok("POST /webhooks", build_webhook_body()).await, first);
    assert!(!dump_table(&project).contains(first["secret"].as_str().unwrap()));

    project.call_api_ok(&format!("POST {webhook}/rotate-secret"), json!({"overlap_seconds": 60})).await;
    first["secret"] = json!("********");
    assert_eq!(caller.call_api_ok("POST /webhooks", build_webhook_body()).await, first);

    assert!(dump_table(&project).contains("answer#"));
    project.call_api_ok(&format!("DELETE {webhook}"), json!(null)).await;
    assert_eq!(get_rejection(&caller, "POST /webhooks", build_webhook_body()).await, "404 not_found");
    project.env.wait_until_idle().await;
    assert_eq!(get_rejection(&caller, "POST /webhooks", build_webhook_body()).await, "404 not_found");
    let table_dump = dump_table(&project);
    assert!(!table_dump.contains("answer#") && !table_dump.contains(extract_webhook_id(&webhook)));
}
