//! A stack on AWS. A stack on the emulator is also read through CloudFormation.

mod environment;
mod error;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_cloudformation::config::{Credentials, SharedCredentialsProvider};
use aws_sdk_cloudformation::types::Stack as Description;
use aws_sdk_sqs::types::MessageAttributeValue;
use clap::ValueEnum;
use serde::Deserialize;
use taskhook_aws::{DynamoTable, SqsQueue};
use taskhook_rules::time::DAY;
use taskhook_services::Services;
use taskhook_services::config::BACKUP_DAYS;
use taskhook_services::ports::{Attribute, Backlog, Directory, Queue, RealSystem};
use taskhook_services::store::Store;
use uuid::Uuid;

pub use self::environment::Environment;
pub use self::error::AwsResultExt;
use super::{Backend, QueueKind, Stack};

const CALL_TIMEOUT: Duration = Duration::from_secs(30);

pub struct AwsStack {
    pub aws: SdkConfig,
    description: Description,
    local: Option<EmulatorConfig>,
}

/// The fields of `stack.json` that describe a stack on the emulator.
#[derive(Deserialize)]
pub struct EmulatorConfig {
    stack_name: String,
    api_url: String,
    aws_endpoint: String,
    region: String,
}

pub async fn open_deployed(name: &str, region: Option<&str>, profile: Option<&str>) -> Result<Stack> {
    let mut loader = aws_config::from_env().timeout_config(build_timeout_config());
    if let Some(region) = region {
        loader = loader.region(Region::new(region.to_owned()));
    }
    if let Some(profile) = profile {
        loader = loader.profile_name(profile);
    }
    let aws = loader.load().await;
    let region = aws.region().context("no AWS region is set: pass --region, or set AWS_REGION")?;
    let description = describe_stack(&aws, name)
        .await
        .with_context(|| format!("`{name}` in {region} (check the name, the region and your credentials)"))?;
    Ok(Box::new(AwsStack { aws, description, local: None }))
}

/// Builds the SDK configuration from scratch, so that the machine's profiles, credentials and endpoints are never used.
pub async fn open_local(local: EmulatorConfig, unreachable_error: String) -> Result<Stack> {
    let dummy_keys = Credentials::new("test", "test", None, None, "local");
    let aws = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .credentials_provider(SharedCredentialsProvider::new(dummy_keys))
        .region(Region::new(local.region.clone()))
        .endpoint_url(&local.aws_endpoint)
        .timeout_config(build_timeout_config())
        .build();
    let description = describe_stack(&aws, &local.stack_name).await.context(unreachable_error)?;
    Ok(Box::new(AwsStack { aws, description, local: Some(local) }))
}

impl AwsStack {
    pub fn get_output(&self, key: &str) -> Result<&str> {
        let output = self.description.outputs().iter().find(|output| output.output_key() == Some(key));
        output.and_then(|output| output.output_value()).with_context(|| {
            format!("the stack has no output {key}: check that it is a Taskhook stack of this release, and that its deployment has finished")
        })
    }

    /// Returns the value of the stack parameter `key`, or `None` if it is absent or empty.
    pub fn get_parameter(&self, key: &str) -> Option<&str> {
        let parameter = self.description.parameters().iter().find(|parameter| parameter.parameter_key() == Some(key));
        parameter?.parameter_value().filter(|value| !value.is_empty())
    }

    fn build_queue(&self, url: &str) -> SqsQueue {
        SqsQueue::new(aws_sdk_sqs::Client::new(&self.aws), url)
    }
}

#[async_trait(?Send)]
impl Backend for AwsStack {
    fn is_local(&self) -> bool {
        self.local.is_some()
    }

    fn get_api_url(&self) -> Result<&str> {
        let url = match &self.local {
            Some(local) => &local.api_url,
            None => self.get_output("ApiUrl")?,
        };
        Ok(url.trim_end_matches('/'))
    }

    fn get_backup_days(&self) -> Option<u32> {
        Some(BACKUP_DAYS)
    }

    fn get_jwks_url(&self) -> Option<&str> {
        self.get_parameter("JwksUrl")
    }

    fn get_jwt_issuer(&self) -> Option<&str> {
        self.get_parameter("JwtIssuer")
    }

    async fn build_services(&self) -> Result<(Services, Arc<dyn Directory>)> {
        let environment = Environment::fetch(self).await?;
        Ok((environment.build_services(self)?, environment.build_table(self)? as Arc<dyn Directory>))
    }

    fn build_events_queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(self.build_queue(self.get_output("EventsQueueUrl")?)))
    }

    fn list_queue_kinds(&self) -> Vec<QueueKind> {
        let is_present =
            |kind: &QueueKind| *kind != QueueKind::Ordered || self.get_output(get_output_names(*kind).0).is_ok();
        QueueKind::value_variants().iter().copied().filter(is_present).collect()
    }

    fn build_dead_letter_ports(&self, kind: QueueKind) -> Result<(Box<dyn Backlog>, Box<dyn Queue>)> {
        let is_present = self.list_queue_kinds().contains(&kind);
        ensure!(is_present, "the stack has no ordered queue, since its parameter OrderedEvents is not true");
        let (dead_letter_output, source_output) = get_output_names(kind);
        let dead_letters = self.build_queue(self.get_output(dead_letter_output)?);
        Ok((Box::new(dead_letters), Box::new(self.build_queue(self.get_output(source_output)?))))
    }

    fn build_store(&self) -> Result<Store> {
        let table = DynamoTable::new(aws_sdk_dynamodb::Client::new(&self.aws), self.get_output("TableName")?);
        let retention_days = self.get_parameter("RetentionDays").and_then(|days| days.parse().ok());
        let retention = DAY * retention_days.context("the stack has no RetentionDays")?;
        Ok(Store::new(Arc::new(table), Arc::new(RealSystem), retention))
    }

    async fn count_unread_events(&self) -> Result<u32> {
        let mut count = 0;
        // The ordered queue is optional.
        for url in [self.get_output("EventsQueueUrl")?].into_iter().chain(self.get_output("OrderedEventsQueueUrl").ok())
        {
            count += self.build_queue(url).count_messages().await?;
        }
        Ok(count)
    }

    async fn publish_message(
        &self,
        body: &str,
        group: &str,
        attributes: &BTreeMap<String, Attribute>,
    ) -> Result<String> {
        let request = aws_sdk_sqs::Client::new(&self.aws).send_message().message_body(body);
        let mut request = match self.get_output("OrderedEventsQueueUrl") {
            Ok(url) => request.queue_url(url).message_group_id(group).message_deduplication_id(Uuid::new_v4()),
            Err(_) => request.queue_url(self.get_output("EventsQueueUrl")?),
        };
        for (name, attribute) in attributes {
            let value = MessageAttributeValue::builder().data_type(&attribute.data_type);
            request =
                request.message_attributes(name, value.set_string_value(attribute.as_text().map(Into::into)).build()?);
        }
        request.send().await.with_action_context("queue the event")?.message_id.context("SQS returned no MessageId")
    }

    async fn fetch_token_secret(&self) -> Result<String> {
        let request = aws_sdk_secretsmanager::Client::new(&self.aws).get_secret_value();
        let response = request
            .secret_id(self.get_output("TokenSecretArn")?)
            .send()
            .await
            .with_action_context("read the token secret")?;
        response.secret_string.context("the token secret is not text")
    }
}

/// Returns the names of the stack outputs for the dead-letter queue of `kind` and for its source queue.
fn get_output_names(kind: QueueKind) -> (&'static str, &'static str) {
    match kind {
        QueueKind::Events => ("EventsDeadLetterUrl", "EventsQueueUrl"),
        QueueKind::Ordered => ("OrderedEventsDeadLetterUrl", "OrderedEventsQueueUrl"),
        QueueKind::Deliveries => ("DeliveriesDeadLetterUrl", "DeliveriesQueueUrl"),
        QueueKind::Slow => ("SlowDeliveriesDeadLetterUrl", "SlowDeliveriesQueueUrl"),
        QueueKind::Scheduler => ("SchedulerDeadLetterUrl", "DeliveriesQueueUrl"),
    }
}

async fn describe_stack(aws: &SdkConfig, name: &str) -> Result<Description> {
    // Given no name, CloudFormation describes every stack.
    ensure!(!name.is_empty(), "the stack's name is empty");
    let request = aws_sdk_cloudformation::Client::new(aws).describe_stacks().stack_name(name);
    let response = request.send().await.with_action_context("describe the stack")?;
    response.stacks.unwrap_or_default().pop().context("there is no such stack")
}

fn build_timeout_config() -> TimeoutConfig {
    TimeoutConfig::builder().operation_timeout(CALL_TIMEOUT).build()
}
