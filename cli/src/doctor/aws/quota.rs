//! Checks that the account's Lambda concurrency quota covers the stack's maximum concurrency.

use anyhow::{Context, Result};
use aws_sdk_lambda::Client;

use crate::doctor::CheckResult;
use crate::stack::aws::{AwsResultExt, AwsStack};

/// The settings page makes two concurrent requests.
const API_CONCURRENCY: i32 = 2;
/// Lambda limits invocations per second to this multiple of the concurrency quota.
const RATE_FACTOR: i32 = 10;
const IDLE_PULL_SECONDS: i32 = 5;

pub async fn check_concurrency(stack: &AwsStack) -> Result<CheckResult> {
    let lambda = Client::new(&stack.aws);
    let settings = lambda.get_account_settings().send().await.with_action_context("read the account's Lambda quota")?;
    let limit = settings.account_limit.context("Lambda returned no concurrency quota")?;
    let available = limit.unreserved_concurrent_executions.unwrap_or(limit.concurrent_executions);

    let mut queue_concurrency = 0;
    for function in ["IngestFunctionName", "DispatcherFunctionName"] {
        let request = lambda.list_event_source_mappings().function_name(stack.get_output(function)?);
        let response = request.send().await.with_action_context("list the event source mappings")?;
        let limits =
            response.event_source_mappings().iter().filter_map(|mapping| mapping.scaling_config()?.maximum_concurrency);
        queue_concurrency += limits.sum::<i32>();
    }
    let needed = queue_concurrency + API_CONCURRENCY;
    let summary = format!(
        "{available} concurrent executions are available, the queues may take {queue_concurrency}, and the API needs {API_CONCURRENCY}"
    );
    if available < needed {
        return Ok(CheckResult::Failed {
            problem: format!("{summary}, so a burst of events would make the API fail"),
            remedy: format!("Ask Service Quotas for at least {needed} concurrent executions, or lower MaxConcurrency."),
        });
    }
    let rate = RATE_FACTOR * limit.concurrent_executions;
    let pullers = rate / 2 * IDLE_PULL_SECONDS;
    Ok(CheckResult::Passed(format!(
        "{summary}. Of the {rate} invocations a second, {pullers} idle pullers would take half"
    )))
}
