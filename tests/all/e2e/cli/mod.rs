//! The `taskhook` command against the local stack, which it finds through `TASKHOOK_STACK`.

mod dead_letters;
mod import;
mod listing;
mod offboarding;
mod on_aws;
mod pausing;
mod pull;
mod sending;
mod tenant;

use serde_json::Value;

use crate::cli::run_taskhook;

/// Runs the command with `--json`, and returns each output line as JSON.
async fn run_taskhook_json(arguments: &[&str]) -> Vec<Value> {
    parse_json_lines(&run_taskhook(&[arguments, &["--json"]].concat()).await.unwrap())
}

fn parse_json_lines(stdout: &str) -> Vec<Value> {
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
