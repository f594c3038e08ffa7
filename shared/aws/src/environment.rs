//! The stack's resources, as named by a function's environment variables.

use std::sync::Arc;

use aws_credential_types::Credentials;
use aws_types::SdkConfig;
use taskhook_services::ports::{Mailer, Ports, Queue, RealSystem, Scheduler};

use crate::{DynamoTable, EventBridgeScheduler, Lazy, ScheduleTarget, SecretsVault, SesMailer, SqsQueue, sdk};

pub struct Aws {
    config: SdkConfig,
    sqs: Lazy<aws_sdk_sqs::Client>,
    vault: Arc<SecretsVault>,
    table_name: String,
    deliveries_url: String,
    slow_deliveries_url: String,
    events_dead_letter_url: String,
    /// Empty in a stack without the ordered queue, where it is never used.
    ordered_events_dead_letter_url: String,
    notices_url: String,
    schedule_target: ScheduleTarget,
    mail_from: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the environment variable {0} is not set")]
pub struct MissingVariable(pub &'static str);

impl Aws {
    pub fn from_env() -> Result<Self, MissingVariable> {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    /// Lambda provides the region and the role's credentials in the environment, so no provider chain is needed.
    pub fn from_variables(lookup: impl Fn(&str) -> Option<String>) -> Result<Self, MissingVariable> {
        let optional = |name| lookup(name).filter(|value| !value.is_empty());
        let required = |name| optional(name).ok_or(MissingVariable(name));
        let credentials = Credentials::new(
            required("AWS_ACCESS_KEY_ID")?,
            required("AWS_SECRET_ACCESS_KEY")?,
            optional("AWS_SESSION_TOKEN"),
            None,
            "environment",
        );
        let config = sdk::build_config(required("AWS_REGION")?, credentials, optional("AWS_ENDPOINT_URL"));
        Ok(Self {
            sqs: create_lazy_client(&config, aws_sdk_sqs::Client::new),
            vault: Arc::new(SecretsVault {
                client: create_lazy_client(&config, aws_sdk_secretsmanager::Client::new),
                sealing_key_id: required("SEALING_KEY_ID")?,
                token_secret_id: required("TOKEN_SECRET_ID")?,
            }),
            config,
            table_name: required("TABLE_NAME")?,
            deliveries_url: required("DELIVERIES_QUEUE_URL")?,
            slow_deliveries_url: required("SLOW_QUEUE_URL")?,
            events_dead_letter_url: required("EVENTS_DEAD_LETTER_URL")?,
            ordered_events_dead_letter_url: optional("ORDERED_EVENTS_DEAD_LETTER_URL").unwrap_or_default(),
            notices_url: required("NOTICES_QUEUE_URL")?,
            schedule_target: ScheduleTarget {
                group: required("SCHEDULE_GROUP")?,
                queue_arn: required("DELIVERIES_QUEUE_ARN")?,
                role_arn: required("SCHEDULER_ROLE_ARN")?,
                dead_letter_arn: required("SCHEDULER_DEAD_LETTER_ARN")?,
            },
            mail_from: required("MAIL_FROM")?,
        })
    }

    pub fn build_ports(&self) -> Ports {
        Ports {
            table: Arc::new(DynamoTable::new(aws_sdk_dynamodb::Client::new(&self.config), &self.table_name)),
            deliveries: Arc::new(SqsQueue::new(self.sqs.clone(), &self.deliveries_url)),
            slow_deliveries: Arc::new(SqsQueue::new(self.sqs.clone(), &self.slow_deliveries_url)),
            vault: self.vault.clone(),
            system: Arc::new(RealSystem),
        }
    }

    pub fn build_events_dead_letter_queue(&self) -> Arc<dyn Queue> {
        Arc::new(SqsQueue::new(self.sqs.clone(), &self.events_dead_letter_url))
    }

    pub fn build_ordered_events_dead_letter_queue(&self) -> Arc<dyn Queue> {
        Arc::new(SqsQueue::new(self.sqs.clone(), &self.ordered_events_dead_letter_url))
    }

    pub fn build_notices_queue(&self) -> Arc<dyn Queue> {
        Arc::new(SqsQueue::new(self.sqs.clone(), &self.notices_url))
    }

    pub fn build_scheduler(&self) -> Arc<dyn Scheduler> {
        let client = create_lazy_client(&self.config, aws_sdk_scheduler::Client::new);
        Arc::new(EventBridgeScheduler::new(client, self.schedule_target.clone()))
    }

    pub fn build_mailer(&self) -> Arc<dyn Mailer> {
        Arc::new(SesMailer::new(create_lazy_client(&self.config, aws_sdk_ses::Client::new), &self.mail_from))
    }
}

fn create_lazy_client<C: 'static>(config: &SdkConfig, new: fn(&SdkConfig) -> C) -> Lazy<C> {
    let config = config.clone();
    Lazy::new(move || new(&config))
}
