//! Checks that a scheduled retry reaches the dispatcher.
//!
//! Scheduler checks its role only when a schedule fires, and deletes the schedule whether or not that succeeds. The
//! check therefore waits for the dispatcher to record a probe.

use std::time::Duration;

use anyhow::Result;
use taskhook_aws::EventBridgeScheduler;
use taskhook_rules::time::Time;
use taskhook_services::jobs::{Job, Task};
use taskhook_services::ports::Scheduler;
use uuid::Uuid;

use crate::doctor::CheckResult;
use crate::doctor::probes::wait_for_probe;
use crate::stack::Backend;
use crate::stack::aws::{AwsStack, Environment};

/// The schedule is set this far ahead, so that its time has not passed when it is created.
const LEAD_TIME: Duration = Duration::from_secs(10);

pub async fn check_schedule(stack: &AwsStack, environment: &Environment, timeout: Duration) -> Result<CheckResult> {
    let id = Uuid::new_v4();
    let due = Time::from(chrono::Utc::now()) + LEAD_TIME;
    let target = environment.build_schedule_target()?;
    let scheduler = EventBridgeScheduler::new(aws_sdk_scheduler::Client::new(&stack.aws), target.clone());
    let probe = Job::new(Task::Probe(id)).mark_scheduled();
    scheduler.create_schedule(&format!("doctor-{id}"), due, &probe.encode()).await?;

    Ok(if wait_for_probe(timeout, id, &stack.build_store()?).await? {
        CheckResult::Passed("it fired through its role and reached the dispatcher".into())
    } else {
        CheckResult::Failed {
            problem: format!("it did not reach the dispatcher in {timeout:?}, so long retries may be lost"),
            remedy: format!(
                "Fix any failure above, and look at `taskhook dead-letters --queue scheduler`. Check that the trust \
                 policy of {} admits Scheduler for the group {}, and that the role may send to {}.",
                target.role_arn, target.group, target.queue_arn
            ),
        }
    })
}
