//! The running local stack, as its `stack.json` describes it.

use std::{env, fs, path::PathBuf};

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_sqs::config::{Credentials, SharedCredentialsProvider};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The settings common to both kinds of stack.
#[derive(Clone, Debug, Deserialize)]
pub struct Stack {
    pub api_url: String,
    pub app_url: String,
    pub token_secret: String,
    pub mail_from: String,
    pub operator_email: String,
    server_pid: Option<u32>,
}

/// The stack of `make serve`.
#[derive(Clone, Debug, Deserialize)]
pub struct ServerStack {
    pub database_url: String,
    pub sealing_keys: Vec<String>,
    pub smtp_url: String,
    pub mail_dir: PathBuf,
}

/// The stack of `make dev`.
#[derive(Clone, Debug, Deserialize)]
pub struct AwsStack {
    pub stack_name: String,
    pub aws_endpoint: String,
    pub region: String,
    pub events_queue_url: String,
    pub events_dead_letter_url: String,
    pub ordered_events_queue_url: String,
    pub ordered_events_dead_letter_url: String,
    pub deliveries_queue_url: String,
    pub deliveries_dead_letter_url: String,
    pub slow_deliveries_queue_url: String,
    pub notices_queue_url: String,
    pub table_name: String,
    pub emulator_pid: u32,
}

impl Stack {
    pub fn from_env() -> Self {
        read_stack_file("a local stack")
    }

    pub fn is_server(&self) -> bool {
        self.server_pid.is_some()
    }

    /// Returns the path in `TASKHOOK_STACK`. Panics if the variable is not set, so that no test passes without running.
    pub fn get_file_path() -> PathBuf {
        let missing = "this test needs the local stack: run `make test`, or start `make dev FAST_RETRIES=1` \
                       and set TASKHOOK_STACK to the full path of its stack.json";
        env::var_os("TASKHOOK_STACK").expect(missing).into()
    }
}

impl ServerStack {
    pub fn from_env() -> Self {
        read_stack_file("a server; on the emulator, give `--skip on_postgres::`")
    }
}

impl AwsStack {
    pub fn from_env() -> Self {
        read_stack_file("the emulator; on a server, give `--skip on_aws::`")
    }

    /// Returns an SDK configuration that reaches only the emulator, regardless of the machine's AWS profile and keys.
    pub fn build_sdk_config(&self) -> SdkConfig {
        let dummy_keys = Credentials::new("test", "test", None, None, "local stack");
        SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .credentials_provider(SharedCredentialsProvider::new(dummy_keys))
            .region(Region::new(self.region.clone()))
            .endpoint_url(&self.aws_endpoint)
            .build()
    }
}

fn read_stack_file<T: DeserializeOwned>(expected: &str) -> T {
    let file = Stack::get_file_path();
    let text = fs::read_to_string(&file)
        .unwrap_or_else(|error| panic!("cannot read {file:?}; is the local stack still up? {error}"));
    serde_json::from_str(&text).unwrap_or_else(|error| panic!("{file:?} does not describe {expected}: {error}"))
}
