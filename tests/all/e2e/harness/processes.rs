//! The dispatcher processes of this stack's emulator. No other process is inspected or signalled.

use taskhook_tests::stack::AwsStack;
use tokio::process::Command;

/// Sends SIGKILL to each dispatcher process, and returns how many were killed.
pub async fn kill_dispatchers(stack: &AwsStack) -> usize {
    let mut killed_count = 0;
    for pid in capture_stdout("pgrep", &["-P", &stack.emulator_pid.to_string()]).await.lines() {
        if is_dispatcher(pid).await && Command::new("kill").args(["-KILL", pid]).status().await.unwrap().success() {
            killed_count += 1;
        }
    }
    killed_count
}

/// Reads the environment of `pid` to identify the function, because every function's binary is named `bootstrap`.
async fn is_dispatcher(pid: &str) -> bool {
    let command_and_environment = capture_stdout("ps", &["eww", "-o", "command=", "-p", pid]).await;
    let mut words = command_and_environment.split_whitespace();
    let name = words.find_map(|word| word.strip_prefix("AWS_LAMBDA_FUNCTION_NAME="));
    name.is_some_and(|name| name.to_lowercase().contains("dispatcher"))
}

async fn capture_stdout(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).output().await;
    let output = output.unwrap_or_else(|error| panic!("this test needs `{program}`, from procps: {error}"));
    String::from_utf8_lossy(&output.stdout).into()
}
