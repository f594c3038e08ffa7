//! Runs a [`BatchHandler`] as a Lambda function behind an SQS mapping.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage, SqsMessageAttribute};
use lambda_runtime::{LambdaEvent, service_fn};
use serde_json::{Value, json};
use taskhook_rules::time::Time;
use taskhook_services::batch::{BatchHandler, ReceivedMessage};
use taskhook_services::config::DISPATCHER_TIMEOUT;
use taskhook_services::metrics::{Metric, Metrics};
use taskhook_services::ports::{Attribute, AttributeValue, RealSystem, System};
use tokio::time::Instant;

use crate::MissingVariable;

/// Time reserved for reporting the unfinished records. If the function times out, its whole batch is redelivered.
const DEADLINE_MARGIN: Duration = Duration::from_secs(1);
/// Used when the deadline is in the past, as with `cargo lambda watch`, which gives one in 1970. Equals the longest
/// function timeout.
const FALLBACK_TIMEOUT: Duration = DISPATCHER_TIMEOUT;

/// The ordered queue's `maxReceiveCount` in the template.
const FIFO_MAX_RECEIVE_COUNT: u32 = 20;
/// Reserved for dead-lettering, in a batch that has a message on its last receive.
const DEAD_LETTER_TIMEOUT: Duration = Duration::from_secs(3);

/// Publishes metrics by writing them to the function's log.
#[derive(Clone)]
pub struct MetricsLog {
    stack: String,
}

impl MetricsLog {
    pub fn from_env() -> Result<Self, MissingVariable> {
        Ok(Self { stack: std::env::var("STACK_NAME").map_err(|_| MissingVariable("STACK_NAME"))? })
    }

    /// Writes the metrics recorded since the last call.
    pub fn write_metrics(&self, metrics: &Metrics) {
        if let Some(line) = format_metrics_line(&self.stack, &metrics.take_values(), RealSystem.now()) {
            println!("{line}");
        }
    }
}

pub async fn serve_batches(handler: impl BatchHandler) -> Result<(), lambda_runtime::Error> {
    let log = &MetricsLog::from_env()?;
    let handler = &handler;
    lambda_runtime::run(service_fn(|event: LambdaEvent<SqsEvent>| async move {
        let deadline = Instant::now() + compute_time_budget(event.context.deadline(), SystemTime::now());
        let mut response = SqsBatchResponse::default();
        response.set_failures(handle_sqs_event(handler, event.payload, deadline).await);
        log.write_metrics(handler.metrics());
        Ok::<_, lambda_runtime::Error>(response)
    }))
    .await
}

/// Returns the message ids of the batch item failures.
pub async fn handle_sqs_event(handler: &impl BatchHandler, event: SqsEvent, deadline: Instant) -> Vec<String> {
    let is_last_receive = |message: &&SqsMessage| {
        let receive_count = message.attributes.get("ApproximateReceiveCount").and_then(|count| count.parse().ok());
        receive_count >= Some(FIFO_MAX_RECEIVE_COUNT)
    };
    let last_receives = event.records.iter().filter(is_last_receive).cloned().map(parse_record);
    let mut exhausted: Vec<_> = last_receives.filter(|record| record.fifo_group.is_some()).collect();
    if exhausted.is_empty() {
        return handler.handle_batch(parse_records(event), deadline).await;
    }
    let mut failures = handler.handle_batch(parse_records(event), deadline - DEAD_LETTER_TIMEOUT).await;
    exhausted.retain(|record| failures.contains(&record.message_id));
    let dead_lettered = handler.dead_letter_exhausted(exhausted, deadline).await;
    failures.retain(|message_id| !dead_lettered.contains(message_id));
    failures
}

pub fn parse_records(event: SqsEvent) -> Vec<ReceivedMessage> {
    event.records.into_iter().map(parse_record).collect()
}

pub fn compute_time_budget(deadline: SystemTime, now: SystemTime) -> Duration {
    deadline.duration_since(now).unwrap_or(FALLBACK_TIMEOUT).saturating_sub(DEADLINE_MARGIN)
}

/// Formats `counts` in CloudWatch's embedded metric format. Returns `None` if `counts` is empty.
pub fn format_metrics_line(stack: &str, counts: &BTreeMap<Metric, u64>, now: Time) -> Option<Value> {
    if counts.is_empty() {
        return None;
    }
    let names: Vec<_> = counts.keys().map(|metric| json!({ "Name": metric })).collect();
    let directive = json!({ "Namespace": "Taskhook", "Dimensions": [["Stack"]], "Metrics": names });
    let mut line = json!({ "_aws": { "Timestamp": now, "CloudWatchMetrics": [directive] }, "Stack": stack });
    line.as_object_mut()?.append(json!(counts).as_object_mut()?);
    Some(line)
}

/// SQS always sets the id, body and timestamp, but a hand-written test event may omit them.
fn parse_record(message: SqsMessage) -> ReceivedMessage {
    let sent = message.attributes.get("SentTimestamp").and_then(|millis| millis.parse().ok());
    // A standard queue's messages may have a group too, which promises no order.
    let is_fifo = message.event_source_arn.is_some_and(|queue| queue.ends_with(".fifo"));
    ReceivedMessage {
        fifo_group: message.attributes.get("MessageGroupId").filter(|_| is_fifo).cloned(),
        message_id: message.message_id.unwrap_or_default(),
        body: message.body.unwrap_or_default(),
        queued_at: sent.map_or_else(|| RealSystem.now(), Time::from_millis),
        attributes: message.message_attributes.into_iter().filter_map(parse_attribute).collect(),
    }
}

fn parse_attribute((name, attribute): (String, SqsMessageAttribute)) -> Option<(String, Attribute)> {
    let binary = attribute.binary_value.map(|bytes| AttributeValue::Binary(bytes.0));
    let value = attribute.string_value.map(AttributeValue::Text).or(binary)?;
    Some((name, Attribute { data_type: attribute.data_type?, value }))
}
