//! One-time schedules in EventBridge Scheduler, for delays above SQS's maximum.

use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_scheduler::Client;
use aws_sdk_scheduler::operation::create_schedule::CreateScheduleError;
use aws_sdk_scheduler::types::{
    ActionAfterCompletion, DeadLetterConfig, FlexibleTimeWindow, FlexibleTimeWindowMode, Target,
};
use taskhook_rules::time::Time;
use taskhook_services::ports::{Scheduler, Unavailable};

use crate::Lazy;

pub struct EventBridgeScheduler {
    client: Lazy<Client>,
    target: ScheduleTarget,
}

/// The schedule group, and the queue, IAM role and dead-letter queue that its schedules use.
#[derive(Clone, Debug)]
pub struct ScheduleTarget {
    pub group: String,
    pub queue_arn: String,
    pub role_arn: String,
    pub dead_letter_arn: String,
}

impl EventBridgeScheduler {
    pub fn new(client: impl Into<Lazy<Client>>, target: ScheduleTarget) -> Self {
        Self { client: client.into(), target }
    }
}

#[async_trait]
impl Scheduler for EventBridgeScheduler {
    async fn create_schedule(&self, name: &str, at: Time, body: &str) -> Result<(), Unavailable> {
        let target = Target::builder()
            .arn(&self.target.queue_arn)
            .role_arn(&self.target.role_arn)
            .dead_letter_config(DeadLetterConfig::builder().arn(&self.target.dead_letter_arn).build())
            .input(body);
        let window = FlexibleTimeWindow::builder().mode(FlexibleTimeWindowMode::Off);
        let request = self
            .client
            .create_schedule()
            .name(name)
            .group_name(&self.target.group)
            .schedule_expression(format_schedule_expression(at))
            .schedule_expression_timezone("UTC")
            .flexible_time_window(window.build().expect("the mode is set"))
            .action_after_completion(ActionAfterCompletion::Delete)
            .target(target.build().expect("both ARNs are set"));
        match request.send().await {
            Ok(_) => Ok(()),
            Err(error) if error.as_service_error().is_some_and(CreateScheduleError::is_conflict_exception) => Ok(()),
            Err(error) => Err(Unavailable::new("CreateSchedule", error)),
        }
    }
}

/// `at()` takes whole seconds. Rounding up keeps the schedule from being early.
fn format_schedule_expression(at: Time) -> String {
    (at + Duration::from_millis(999)).to_utc().format("at(%Y-%m-%dT%H:%M:%S)").to_string()
}
