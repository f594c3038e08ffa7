//! AWS-specific behaviour of the commands.

mod dead_letters;
mod doctor;
pub mod proxy;

use serde_json::json;
use taskhook_tests::stack::{AwsStack, Stack};

use super::parse_json_lines;
use crate::cli::TempFile;

/// Writes a `stack.json` for `--local` that points to the stack `stack_name` at `aws_endpoint`.
fn write_stack_file(stack_name: &str, aws_endpoint: &str) -> TempFile {
    let (api_url, region) = (Stack::from_env().api_url, AwsStack::from_env().region);
    let file = json!({"stack_name": stack_name, "aws_endpoint": aws_endpoint, "api_url": api_url, "region": region});
    TempFile::with_content(file.to_string())
}
