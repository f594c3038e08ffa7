//! Lambda invocation events, built from the samples in `events/`.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use chrono::Utc;
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::aws::SECRET;

static SQS_SAMPLE: LazyLock<Value> = LazyLock::new(|| parse_json(include_str!("../../events/lambda/dispatcher.json")));
static HTTP_SAMPLE: LazyLock<Value> = LazyLock::new(|| parse_json(include_str!("../../events/lambda/api.json")));

static NEXT_OUTBOX_ROW: AtomicU64 = AtomicU64::new(10_000_000);

pub fn build_sqs_batch(bodies: &[String]) -> String {
    build_batch(bodies, |_| json!({}))
}

/// Builds a batch whose messages have an idempotency key, a sequence and a tenant, as the manual recommends to
/// publishers.
pub fn build_keyed_sqs_batch(bodies: &[String]) -> String {
    build_batch(bodies, |body| {
        let row = NEXT_OUTBOX_ROW.fetch_add(1, Ordering::Relaxed).to_string();
        let attribute = |kind, text: &str| json!({ "dataType": kind, "stringValue": text });
        json!({
            "idempotency_key": attribute("String", &row),
            "sequence": attribute("Number", &row),
            "tenant_id": attribute("String", parse_json(body)["project_id"].as_str().expect("an event has a project")),
        })
    })
}

/// Converts `batch` to a FIFO queue's batch, with each event's project as its message group.
pub fn to_fifo_batch(batch: &str) -> String {
    let mut batch = parse_json(batch);
    for record in batch["Records"].as_array_mut().expect("a batch has records") {
        record["eventSourceARN"] = json!("arn:aws:sqs:us-east-1:000000000000:events.fifo");
        record["attributes"]["MessageGroupId"] =
            parse_json(record["body"].as_str().unwrap_or_default())["project_id"].take();
    }
    batch.to_string()
}

fn build_batch(bodies: &[String], attributes: impl Fn(&str) -> Value) -> String {
    let record = |body: &String| {
        let mut record = SQS_SAMPLE["Records"][0].clone();
        record["messageId"] = json!(Uuid::new_v4());
        record["body"] = json!(body);
        record["attributes"]["SentTimestamp"] = json!(Utc::now().timestamp_millis().to_string());
        record["messageAttributes"] = attributes(body);
        record
    };
    let mut event = json!({});
    event["Records"] = bodies.iter().map(record).collect();
    event.to_string()
}

/// Builds an API Gateway event for a request by an administrator of `project`, whose tenant has the same id.
pub fn build_http_request(project: Uuid, method: &str, target: &str, body: &str) -> Result<String> {
    let expiry = Utc::now().timestamp() + 600;
    let claims =
        json!({ "sub": project, "tenant_id": project, "project_id": project, "aud": "webhooks", "exp": expiry });
    let token = jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(SECRET.as_bytes())?)?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut event = HTTP_SAMPLE.clone();
    event["headers"]["authorization"] = json!(format!("Bearer {token}"));
    event["requestContext"]["http"]["method"] = json!(method);
    event["requestContext"]["http"]["path"] = json!(path);
    event["rawPath"] = json!(path);
    event["rawQueryString"] = json!(query);
    event["body"] = json!(body);
    Ok(event.to_string())
}

fn parse_json(text: &str) -> Value {
    serde_json::from_str(text).expect("the samples are JSON")
}
