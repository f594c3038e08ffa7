//! The requests that a receiver gets.

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::harness::{signatures::assert_signed, *};

#[tokio::test]
async fn event_arrives_signed_and_is_recorded() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(Reply::http(200, &[], "thanks")).await);
    let webhook = project.create_webhook(&receiver.url()).await;
    let before = Utc::now().timestamp();
    let body = project.publish_task().await;
    project.wait_until_idle().await;
    let time_range = before..=Utc::now().timestamp();

    let request = expect_single(receiver.list_requests());
    assert_eq!((request.method.as_str(), request.target.as_str(), request.as_text()), ("POST", "/hook", body.as_str()));
    assert_eq!(request.get_header("content-type"), "application/json");
    assert_eq!(request.get_header("x-task-event"), "task.created");
    assert_eq!(request.get_header("x-task-attempt"), "1");
    assert_eq!(request.get_header("user-agent"), concat!("Taskhook/", env!("CARGO_PKG_VERSION")));
    assert!(time_range.contains(&request.get_header("webhook-timestamp").parse().unwrap()));
    assert_signed(&request, SECRET);

    let delivery = expect_single(webhook.list_deliveries().await);
    assert_has_fields(
        &delivery,
        json!({
            "id": request.get_header("x-task-delivery"),
            "event_id": request.get_header("webhook-id"),
            "webhook_id": webhook.id,
            "event": "task.created",
            "payload": request.parse_json(),
            "status": "succeeded",
            "attempt": 1,
            "status_code": 200,
            "next_attempt_at": null,
            "redelivery_of": null,
            "redelivered_as": null,
        }),
    );
    let attempt = expect_single(expect_array(&delivery["attempts"]).to_vec());
    assert_has_fields(&attempt, json!({"number": 1, "status_code": 200, "response_body": "thanks", "error": null}));
    for time in [&delivery["created_at"], &attempt["started_at"], &delivery["delivered_at"]] {
        assert!(time_range.contains(&expect_str(time).parse::<DateTime<Utc>>().unwrap().timestamp()), "{time}");
    }
    assert_eq!(webhook.get_delivery(&delivery["id"]).await, delivery);
}

/// The first four attempts come from `ingest`, SQS delays and Scheduler; the fifth request is a redelivery.
#[tokio::test]
async fn body_is_byte_identical_across_retries_and_redelivery() {
    let project = Project::new();
    let receiver =
        Receiver::with_script(|request| if request.get_header("x-task-attempt") < "4" { 502 } else { 200 }).await;
    let webhook = project.create_webhook(&receiver.url()).await;
    let task_json = concat!(
        r#"{"z": 18446744073709551617, "price":2.50, "big":1E+3, "escaped":"\u00e9\u0000\/", "#,
        "\"raw\":\"𠮷\u{2029}\", \"marker\":\"<aws.scheduler.execution-id>\", \"a\":[ ]}",
    );
    let body = format!(
        " {{\r\n\t\"task\": {task_json},\r\n\t\"project_id\": \"{}\",\r\n\t\"event\": \"task.created\",\r\n\t{}\r\n}}\r\n",
        project.id.to_uppercase(),
        r#""timestamp": "2026-05-27T03:00:00.250-07:00""#,
    );
    project.publish_event(body.clone()).await;
    project.wait_until_idle().await;
    receiver.set_reply(200);
    webhook.redeliver(&expect_single(webhook.list_deliveries().await)).await.expect_status(202);
    project.wait_until_idle().await;

    assert_eq!(list_sorted_bodies(&receiver), [body.as_str(); 5]);
    receiver.list_requests().iter().for_each(|request| assert_signed(request, SECRET));
    assert_eq!(webhook.get("deliveries").await.as_text().matches(task_json).count(), 2);
}

#[tokio::test]
async fn trims_url_and_preserves_its_encoding() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let (address, target) = (receiver.address(), "/in%2Fbox//v1?sig=x%2By%3d&empty=&list[]=a+b");
    let webhook = project.create_webhook(&format!("\t http://ci%20bot:s3%3Acr%40t@{address}{target} \r\n")).await;

    let fetched = webhook.get_settings().await;
    assert_eq!(fetched["url"], format!("http://ci%20bot:{MASK}@{address}{target}"));
    webhook.update_settings(fetched).await;
    project.publish_task().await;
    project.wait_until_idle().await;

    let request = expect_single(receiver.list_requests());
    assert_eq!(request.target, target);
    assert_eq!(request.get_header("host"), address.to_string());
    assert_eq!(request.get_header("authorization"), format!("Basic {}", BASE64_STANDARD.encode("ci bot:s3:cr@t")));
}

#[tokio::test]
async fn custom_headers_are_sent_and_masked_in_api() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let headers = json!({"Authorization": "Bearer 4711", "X-Team": "billing"});
    let webhook = project.create_webhook_with(&receiver.url(), json!({"headers": headers})).await;
    assert_eq!(webhook.get_settings().await["headers"], json!({"Authorization": MASK, "X-Team": MASK}));

    webhook.update_settings(json!({"headers": {"Authorization": MASK, "X-Stage": "live"}})).await;
    for invalid_headers in [json!({"Webhook-Id": "1"}), json!({"content-LENGTH": "0"}), json!({"X-Note": "one\ntwo"})] {
        assert_eq!(
            project.api.put(&webhook.path, json!({"headers": invalid_headers})).await.expect_invalid_fields(),
            json!(["headers"])
        );
    }
    project.publish_task().await;
    project.wait_until_idle().await;

    let request = expect_single(receiver.list_requests());
    assert_eq!((request.get_header("authorization"), request.get_header("x-stage")), ("Bearer 4711", "live"));
    assert!(!request.headers.contains_key("x-team"));
}

/// Six copies of the event exceed the size limit of one SQS batch.
#[tokio::test]
async fn max_size_event_reaches_every_webhook_intact() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let mut webhooks = Vec::new();
    for _ in 0..6 {
        webhooks.push(project.create_webhook(&receiver.url()).await);
    }
    // Backslashes double each time that JSON is nested in JSON.
    let unpadded = project.build_task_event(&"\\".repeat(130_000));
    let body = project.publish_event(format!("{unpadded}{}", " ".repeat(256 * 1024 - unpadded.len()))).await;
    project.wait_until_idle().await;

    assert!(list_sorted_bodies(&receiver) == [body.as_str(); 6]);
    assert!(expect_single(webhooks[5].list_deliveries().await)["payload"] == body.parse::<Value>().unwrap());
}
