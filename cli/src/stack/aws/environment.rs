//! The dispatcher's environment variables, so that commands use the stack's actual settings.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use taskhook_aws::{DynamoTable, ScheduleTarget, SecretsVault, SqsQueue};
use taskhook_services::Services;
use taskhook_services::config::Config;
use taskhook_services::ports::{Ports, RealSystem};

use super::{AwsResultExt, AwsStack};

pub struct Environment {
    variables: HashMap<String, String>,
}

impl Environment {
    pub async fn fetch(stack: &AwsStack) -> Result<Self> {
        let lambda = aws_sdk_lambda::Client::new(&stack.aws);
        let request = lambda.get_function_configuration().function_name(stack.get_output("DispatcherFunctionName")?);
        let function = request.send().await.with_action_context("read the dispatcher's configuration")?;
        Ok(Self { variables: function.environment.and_then(|environment| environment.variables).unwrap_or_default() })
    }

    pub fn get_variable(&self, name: &str) -> Result<&str> {
        let value = self.variables.get(name).map(String::as_str);
        value.with_context(|| format!("the dispatcher has no {name}: deploy the stack again"))
    }

    pub fn build_schedule_target(&self) -> Result<ScheduleTarget> {
        Ok(ScheduleTarget {
            group: self.get_variable("SCHEDULE_GROUP")?.into(),
            queue_arn: self.get_variable("DELIVERIES_QUEUE_ARN")?.into(),
            role_arn: self.get_variable("SCHEDULER_ROLE_ARN")?.into(),
            dead_letter_arn: self.get_variable("SCHEDULER_DEAD_LETTER_ARN")?.into(),
        })
    }

    pub fn build_table(&self, stack: &AwsStack) -> Result<Arc<DynamoTable>> {
        Ok(Arc::new(DynamoTable::new(aws_sdk_dynamodb::Client::new(&stack.aws), self.get_variable("TABLE_NAME")?)))
    }

    pub fn build_vault(&self, stack: &AwsStack) -> Result<Arc<SecretsVault>> {
        Ok(Arc::new(SecretsVault {
            client: aws_sdk_secretsmanager::Client::new(&stack.aws).into(),
            sealing_key_id: self.get_variable("SEALING_KEY_ID")?.into(),
            token_secret_id: self.get_variable("TOKEN_SECRET_ID")?.into(),
        }))
    }

    pub fn build_services(&self, stack: &AwsStack) -> Result<Services> {
        let sqs = aws_sdk_sqs::Client::new(&stack.aws);
        let ports = Ports {
            table: self.build_table(stack)?,
            deliveries: Arc::new(SqsQueue::new(sqs.clone(), stack.get_output("DeliveriesQueueUrl")?)),
            slow_deliveries: Arc::new(SqsQueue::new(sqs, stack.get_output("SlowDeliveriesQueueUrl")?)),
            vault: self.build_vault(stack)?,
            system: Arc::new(RealSystem),
        };
        Ok(Services::new(ports, Config::from_variables(&|name| self.variables.get(name).cloned())?))
    }
}
