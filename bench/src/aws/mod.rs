//! A fast fake of the AWS APIs that a delivery uses. Meters each request as AWS would bill it.

mod table;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Json, Response};
use chrono::{NaiveDateTime, Utc};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use crate::loopback;
use crate::usage::{Meter, Unit};
use table::Table;

/// The value of both secrets.
pub const SECRET: &str = "a-secret-that-only-the-benchmark-ever-uses-0123456789abcdefghijk";
pub const NOTICES_QUEUE: &str = "notices";

pub struct FakeAws {
    pub endpoint: String,
    services: Arc<Mutex<FakeServices>>,
}

struct FakeServices {
    meter: Meter,
    table: Table,
    /// Both of the dispatcher's queues, in the order in which their messages become visible.
    queue: VecDeque<(Instant, String)>,
}

impl FakeAws {
    pub async fn start(meter: Meter) -> Result<Self> {
        let services = FakeServices { table: Table::new(meter.clone()), meter, queue: VecDeque::new() };
        let services = Arc::new(Mutex::new(services));
        let routes =
            Router::new().fallback(handle_request).layer(DefaultBodyLimit::disable()).with_state(services.clone());
        Ok(Self { endpoint: format!("http://{}", loopback::serve(loopback::bind().await?, routes)?), services })
    }

    pub fn multiply_history(&self, times: u32) {
        self.services.lock().expect("the mutex is not poisoned").table.multiply_history(times);
    }

    /// Waits for the first message's delay, then removes up to `limit` visible messages from the deliveries queue.
    /// Returns `None` if the queue is empty.
    pub async fn receive_messages(&self, limit: usize) -> Option<Vec<String>> {
        let services = || self.services.lock().expect("the mutex is not poisoned");
        // Skips a watchdog's one-minute delay when it is first in the queue, since the delay does not affect its cost.
        let is_watchdog = |body: &str| body.contains(&format!(r#""after":{}"#, u32::MAX));
        let (first_visible, should_wait) = services().queue.front().map(|(at, body)| (*at, !is_watchdog(body)))?;
        if should_wait {
            sleep_until(first_visible).await;
        }
        let queue = &mut services().queue;
        let visible = queue.partition_point(|(at, _)| *at <= Instant::now().max(first_visible));
        Some(queue.drain(..visible.min(limit)).map(|(_, body)| body).collect())
    }
}

async fn handle_request(
    State(services): State<Arc<Mutex<FakeServices>>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let mut services = services.lock().expect("the mutex is not poisoned");
    services.meter.add(Unit::AwsCalls, 1.0);
    let target = headers.get("x-amz-target").and_then(|target| target.to_str().ok()?.split('.').next_back());
    let request: Value = serde_json::from_str(&body).unwrap_or_default();
    match target {
        Some("PutItem") => match services.table.put_item(request) {
            Ok(()) => Json(json!({})).into_response(),
            Err(rejection) => (StatusCode::BAD_REQUEST, Json(rejection)).into_response(),
        },
        Some("BatchExecuteStatement") => Json(services.table.execute_statements(&request)).into_response(),
        Some("TransactWriteItems") => {
            services.table.transact_write_items(&request);
            Json(json!({})).into_response()
        }
        Some("BatchWriteItem") => {
            services.table.delete_items(&request);
            Json(json!({})).into_response()
        }
        Some("BatchGetItem") => Json(services.table.get_items(&request)).into_response(),
        Some("Query") => Json(services.table.query_items(&request)).into_response(),
        Some("SendMessageBatch") => Json(services.send_message_batch(&request)).into_response(),
        Some("GetSecretValue") => Json(json!({ "SecretString": SECRET })).into_response(),
        None if uri.path().starts_with("/schedules/") => Json(services.create_schedule(&request)).into_response(),
        None if body.starts_with("Action=SendEmail&") => services.send_email().into_response(),
        _ => panic!("the fake AWS does not support the call {target:?} {uri}"),
    }
}

impl FakeServices {
    fn send_message_batch(&mut self, request: &Value) -> Value {
        let entries = as_array_or_empty(&request["Entries"]);
        // Notices are consumed by the publisher, not the dispatcher.
        for entry in entries.iter().filter(|_| request["QueueUrl"] != NOTICES_QUEUE) {
            let delay = Duration::from_secs(entry["DelaySeconds"].as_u64().unwrap_or(0));
            self.enqueue_message(delay, as_str_or_empty(&entry["MessageBody"]));
        }
        let bytes = entries.iter().map(|entry| as_str_or_empty(&entry["MessageBody"]).len()).sum();
        self.meter.add_queue_request(Unit::DeliveriesQueueRequests, bytes);
        let build_result_entry = |entry: &Value| json!({ "Id": entry["Id"], "MessageId": uuid::Uuid::new_v4() });
        json!({ "Successful": Vec::from_iter(entries.iter().map(build_result_entry)), "Failed": [] })
    }

    fn create_schedule(&mut self, request: &Value) -> Value {
        let at = NaiveDateTime::parse_from_str(as_str_or_empty(&request["ScheduleExpression"]), "at(%FT%T)");
        let wait = at.expect("a one-off schedule").and_utc() - Utc::now();
        let input = as_str_or_empty(&request["Target"]["Input"]);
        self.enqueue_message(wait.to_std().unwrap_or_default(), input);
        self.meter.add(Unit::Schedules, 1.0);
        self.meter.add_queue_request(Unit::DeliveriesQueueRequests, input.len());
        json!({ "ScheduleArn": "arn:aws:scheduler:us-east-1:000000000000:schedule/bench/retry" })
    }

    fn send_email(&self) -> &'static str {
        self.meter.add(Unit::Mails, 1.0);
        "<SendEmailResponse><SendEmailResult><MessageId>1</MessageId></SendEmailResult></SendEmailResponse>"
    }

    fn enqueue_message(&mut self, delay: Duration, body: &str) {
        let visible = Instant::now() + delay;
        self.queue.insert(self.queue.partition_point(|(at, _)| *at <= visible), (visible, body.into()));
    }
}

fn as_str_or_empty(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn as_array_or_empty(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
