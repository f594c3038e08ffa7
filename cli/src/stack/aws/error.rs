//! Reduces AWS SDK errors to actionable messages.

use std::error::Error;

use anyhow::{Result, anyhow};
use aws_sdk_sqs::error::ProvideErrorMetadata;

pub trait AwsResultExt<T> {
    /// Maps an error to "cannot {action}", followed by AWS's message and code, or else by the root cause.
    fn with_action_context(self, action: &str) -> Result<T>;
}

impl<T, E: ProvideErrorMetadata + Error + Send + Sync + 'static> AwsResultExt<T> for Result<T, E> {
    fn with_action_context(self, action: &str) -> Result<T> {
        self.map_err(|error| match error.code() {
            Some(code) => {
                anyhow!("cannot {action}: {} ({code})", error.message().unwrap_or("AWS rejected the request"))
            }
            None => anyhow!("cannot {action}: {}", anyhow!(error).root_cause()),
        })
    }
}
