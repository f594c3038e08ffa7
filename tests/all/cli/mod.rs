//! Tests of the `taskhook` command that need no stack. The others are in `e2e::cli`.

mod invalid_input;
mod listen;
mod pull;

use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fs};

use clap::Parser;
use taskhook_cli::Cli;
use tokio::sync::{Mutex, watch};
use uuid::Uuid;

pub const EXAMPLE: &str = include_str!("../../../events/examples/task.created.json");
pub const EXAMPLE_PROJECT: &str = "7c9e6679-7425-40de-944b-e07fc1f90ae7";

/// Runs the command with `arguments`, and returns its output or its error message.
pub async fn run_taskhook(arguments: &[&str]) -> Result<String, String> {
    // These commands hide the dead letters that they read, so only one at a time may run on the shared stack.
    static DEAD_LETTERS: Mutex<()> = Mutex::const_new(());
    let reads_dead_letters = matches!(arguments, ["dead-letters" | "redact" | "erase", ..]);
    let _guard =
        if reads_dead_letters && !arguments.contains(&"--local") { Some(DEAD_LETTERS.lock().await) } else { None };
    let output = CapturedOutput::default();
    output.run_command(arguments).await.map(|()| output.get_text())
}

/// A command's output, which can be read while it runs.
#[derive(Clone, Default)]
pub struct CapturedOutput(watch::Sender<String>);

impl CapturedOutput {
    pub async fn run_command(&self, arguments: &[&str]) -> Result<(), String> {
        let cli = Cli::try_parse_from([&["taskhook"], arguments].concat()).map_err(|error| error.to_string())?;
        cli.run(&mut self.clone()).await.map_err(|error| format!("{error:#}"))
    }

    pub fn get_text(&self) -> String {
        self.0.borrow().clone()
    }

    pub async fn wait_for_text(&self, expected: &str) {
        self.0.subscribe().wait_for(|text| text.contains(expected)).await.unwrap();
    }

    /// Waits for the first line of `listen`'s output, and returns the URL in it.
    pub async fn wait_for_listening_url(&self) -> String {
        let text = self.0.subscribe().wait_for(|text| text.contains('\n')).await.unwrap().clone();
        text.lines().next().unwrap().strip_prefix("Listening on ").unwrap().into()
    }
}

impl Write for CapturedOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send_modify(|text| text.push_str(str::from_utf8(bytes).unwrap()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A temporary file that is deleted on drop.
pub struct TempFile(PathBuf);

impl TempFile {
    pub fn with_content(content: impl AsRef<[u8]>) -> Self {
        let path = env::temp_dir().join(format!("taskhook-{}.json", Uuid::new_v4()));
        fs::write(&path, content).unwrap();
        Self(path)
    }

    pub fn path(&self) -> &str {
        self.0.to_str().unwrap()
    }
}

impl Drop for TempFile {
    fn drop(&mut self) {
        fs::remove_file(&self.0).unwrap();
    }
}

#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}
