//! Checks the event source mappings between the queues and the functions.

use anyhow::{Context, Result};
use aws_sdk_lambda::types::{EventSourceMappingConfiguration, FunctionResponseType};
use aws_sdk_sqs::types::QueueAttributeName::QueueArn;

use crate::doctor::CheckResult;
use crate::stack::aws::{AwsResultExt, AwsStack};

pub async fn check_mapping(stack: &AwsStack, function_output: &str, queue_output: &str) -> Result<CheckResult> {
    let function = stack.get_output(function_output)?;
    let queue_arn = get_queue_arn(stack, stack.get_output(queue_output)?).await?;
    let request = aws_sdk_lambda::Client::new(&stack.aws).list_event_source_mappings().function_name(function);
    let response =
        request.event_source_arn(queue_arn).send().await.with_action_context("list the event source mappings")?;
    let Some(mapping) = response.event_source_mappings().first() else {
        return Ok(CheckResult::Failed {
            problem: format!("nothing hands the queue's messages to {function}"),
            remedy: "The mapping was deleted outside CloudFormation. Create it again as template.yaml has it.".into(),
        });
    };
    Ok(match find_misconfiguration(mapping) {
        Some((problem, option)) => CheckResult::Failed {
            problem,
            remedy: format!(
                "Run `aws lambda update-event-source-mapping --uuid {} {option}`.",
                mapping.uuid().unwrap_or_default()
            ),
        },
        None => CheckResult::Passed(format!("enabled for {function}, with partial batch failures")),
    })
}

async fn get_queue_arn(stack: &AwsStack, url: &str) -> Result<String> {
    let request = aws_sdk_sqs::Client::new(&stack.aws).get_queue_attributes().queue_url(url).attribute_names(QueueArn);
    let response = request.send().await.with_action_context("read the queue's ARN")?;
    response.attributes.unwrap_or_default().remove(&QueueArn).context("SQS returned no QueueArn")
}

/// Returns the first misconfiguration of `mapping`, and the `update-event-source-mapping` option that fixes it.
fn find_misconfiguration(mapping: &EventSourceMappingConfiguration) -> Option<(String, &'static str)> {
    let state = mapping.state().unwrap_or("unknown");
    if state != "Enabled" {
        Some((format!("its state is {state}, so messages wait in the queue"), "--enabled"))
    } else if !mapping.function_response_types().contains(&FunctionResponseType::ReportBatchItemFailures) {
        let problem = "it ignores partial batch failures, so unfinished messages are lost";
        Some((problem.into(), "--function-response-types ReportBatchItemFailures"))
    } else if mapping.maximum_batching_window_in_seconds().is_some_and(|seconds| seconds > 0) {
        let problem = "it has a batching window, which can hold a quiet queue for 20 s";
        Some((problem.into(), "--maximum-batching-window-in-seconds 0"))
    } else {
        None
    }
}
