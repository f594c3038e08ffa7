//! The checks that are the same on AWS and on PostgreSQL.

use std::sync::Arc;

use anyhow::Result;
use taskhook_rules::sealing::SealingKey;
use taskhook_services::admin::{MissingKey, Operator};

use super::CheckResult;
use crate::dead_letters::DeadLetterQueue;
use crate::progress::StageProgress;
use crate::stack::Stack;

/// `source` names where the keys come from, and `restore_hint` says how to restore one.
pub async fn check_sealing_keys(stack: &Stack, source: &str, restore_hint: &str) -> Result<CheckResult> {
    let (services, directory) = stack.build_services().await?;
    let key = SealingKey::from_material(&services.vault.get_sealing_keys().await?);
    let operator = Operator::new(services, directory, Arc::new(StageProgress::new()));
    Ok(match operator.find_missing_key(&key).await? {
        None => CheckResult::Passed("no secret in the table is sealed with another key".into()),
        Some(missing_key) => CheckResult::Failed {
            problem: missing_key.describe_problem(source),
            remedy: format!("{} {restore_hint}", MissingKey::REMEDY),
        },
    })
}

pub async fn check_dead_letters(stack: &Stack) -> Result<CheckResult> {
    let mut waiting = Vec::new();
    for kind in stack.list_queue_kinds() {
        let count = DeadLetterQueue::new(kind, stack)?.count_messages().await?;
        if count > 0 {
            waiting.push(format!("{count} from {kind}"));
        }
    }
    Ok(if waiting.is_empty() {
        CheckResult::Passed("every dead-letter queue is empty".into())
    } else {
        CheckResult::Failed {
            problem: waiting.join(", "),
            remedy: "Read why with `taskhook dead-letters`, fix the cause, then redrive or discard them.".into(),
        }
    })
}
