//! Checks the table's TTL setting and its sealing key.

use anyhow::Result;
use aws_sdk_dynamodb::types::TimeToLiveStatus::{Enabled, Enabling};

use crate::doctor::{CheckResult, common};
use crate::stack::Stack;
use crate::stack::aws::{AwsResultExt, AwsStack, Environment};

pub async fn check_time_to_live(stack: &AwsStack, environment: &Environment) -> Result<CheckResult> {
    let table = environment.get_variable("TABLE_NAME")?;
    let request = aws_sdk_dynamodb::Client::new(&stack.aws).describe_time_to_live().table_name(table);
    let description = request.send().await.with_action_context("read the table's TTL")?.time_to_live_description;
    let is_enabled = description.is_some_and(|ttl| {
        matches!(ttl.time_to_live_status(), Some(Enabled | Enabling)) && ttl.attribute_name() == Some("ttl")
    });
    Ok(if is_enabled {
        CheckResult::Passed("old history expires".into())
    } else {
        CheckResult::Failed {
            problem: "it is not enabled for the attribute `ttl`, so old history stays in the table".into(),
            remedy: format!(
                "Run `aws dynamodb update-time-to-live --table-name {table} \
                 --time-to-live-specification Enabled=true,AttributeName=ttl`."
            ),
        }
    })
}

pub async fn check_sealing_key(stack: &Stack, environment: &Environment) -> Result<CheckResult> {
    let id = environment.get_variable("SEALING_KEY_ID")?;
    let hint = format!(
        "Find the earlier version with `aws secretsmanager list-secret-version-ids --secret-id {id}`, \
         and give it the stage AWSCURRENT with `update-secret-version-stage`."
    );
    common::check_sealing_keys(stack, "the sealing key's secret", &hint).await
}
