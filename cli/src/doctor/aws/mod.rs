//! The checks of a stack on AWS.

mod mail;
mod queues;
mod quota;
mod schedule;
mod table;

use std::time::Duration;

use anyhow::Result;

use super::{Report, common, key_set};
use crate::stack::Stack;
use crate::stack::aws::{AwsStack, Environment};

/// The name of each event source mapping check, with the stack outputs that name its function and its queue.
const MAPPINGS: [(&str, &str, &str); 3] = [
    ("Events mapping", "IngestFunctionName", "EventsQueueUrl"),
    ("Deliveries mapping", "DispatcherFunctionName", "DeliveriesQueueUrl"),
    ("Slow deliveries mapping", "DispatcherFunctionName", "SlowDeliveriesQueueUrl"),
];

pub async fn run_checks(stack: &Stack, aws: &AwsStack, timeout: Duration, report: &mut Report<'_>) -> Result<()> {
    let environment = Environment::fetch(aws).await?;
    report.add_result("SES identity", mail::check_identity(aws, &environment).await)?;
    report.add_result("DKIM", mail::check_dkim(aws, &environment).await)?;
    report.add_result("SES sandbox", mail::check_sandbox(aws).await)?;
    report.add_result("TTL", table::check_time_to_live(aws, &environment).await)?;
    report.add_result("Sealing key", table::check_sealing_key(stack, &environment).await)?;
    if let Some(url) = stack.get_jwks_url() {
        report.add_result("Key set", key_set::check_key_set(url).await)?;
    }
    for (check, function, queue) in MAPPINGS {
        report.add_result(check, queues::check_mapping(aws, function, queue).await)?;
    }
    if aws.get_parameter("OrderedEvents") == Some("true") {
        let result = queues::check_mapping(aws, "IngestFunctionName", "OrderedEventsQueueUrl").await;
        report.add_result("Ordered events mapping", result)?;
    }
    report.add_result("Lambda quota", quota::check_concurrency(aws).await)?;
    report.add_result("Dead letters", common::check_dead_letters(stack).await)?;
    report.add_result("Schedule", schedule::check_schedule(aws, &environment, timeout).await)
}
