//! The `taskhook` command.

mod dead_letters;
mod doctor;
mod event_file;
mod listen;
mod operator;
mod progress;
mod send;
mod stack;
mod terminal;
mod token;

use std::io::Write;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::operator::{cancel, erase, export, import, pause, redact, rekey, trace, webhooks};

/// Try out and operate Taskhook: on this machine, on AWS or on PostgreSQL
#[derive(Parser)]
#[command(name = "taskhook", version = VERSION, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    stack: stack::StackOptions,
}

/// `make serve` reads the suffix, to rebuild the command with the same features.
const VERSION: &str = if cfg!(feature = "aws") {
    env!("CARGO_PKG_VERSION")
} else {
    concat!(env!("CARGO_PKG_VERSION"), " (without the aws feature)")
};

const EXAMPLES: &str = "\
Examples:
  taskhook token --link
  taskhook listen --secret my-secret
  taskhook listen --pull URL --secret SECRET --forward http://localhost:3000/hook
  taskhook send events/examples/task.created.json
  taskhook doctor --stack taskhook --region ap-northeast-1
  taskhook webhooks --stack taskhook --state failing";

#[derive(Subcommand)]
enum Command {
    /// Mint a token for the API and the settings page
    Token(token::Options),
    /// Queue an event from a JSON file, as a publisher would
    Send(send::Options),
    /// Receive or pull deliveries, print them, and verify their signatures
    Listen(listen::Options),
    /// List, redrive or discard the messages that could not be processed
    DeadLetters(dead_letters::Options),
    /// Check a stack for misconfigurations that would otherwise fail silently
    Doctor(doctor::Options),
    /// List the stack's webhooks, with each one's host and health
    Webhooks(webhooks::Options),
    /// Show what happened to an event or a task at a project's or a tenant's webhooks
    Trace(trace::Options),
    /// Stop sending to the selected webhooks, and hold their events
    Pause(pause::Options),
    /// Reactivate webhooks that `pause` or an outage deactivated, and send the deliveries they missed
    Resume(pause::ResumeOptions),
    /// Write a tenant's or a project's webhooks, history, events and audit trail as JSON Lines
    Export(export::Options),
    /// Erase a tenant's projects, its own webhooks and its owner
    Erase(erase::Options),
    /// Cancel the unfinished deliveries of the selected events
    Cancel(cancel::Options),
    /// Erase the events that contain some text, such as a user's id
    Redact(redact::Options),
    /// Create or update webhooks from a file
    Import(import::Options),
    /// Generate a new sealing key, and re-encrypt every webhook with it
    Rekey(rekey::Options),
}

impl Cli {
    pub async fn run(self, out: &mut dyn Write) -> Result<()> {
        match self.command {
            Command::Token(options) => token::run_command(options, &self.stack.open_stack().await?, out).await,
            Command::Send(options) => send::run_command(options, &self.stack, out).await,
            Command::Listen(options) => listen::run_command(options, out).await,
            Command::DeadLetters(options) => dead_letters::run_command(options, &self.stack, out).await,
            Command::Doctor(options) => doctor::run_command(options, &self.stack.open_stack().await?, out).await,
            Command::Webhooks(options) => webhooks::run_command(options, &self.stack, out).await,
            Command::Trace(options) => trace::run_command(options, &self.stack, out).await,
            Command::Pause(options) => pause::pause_webhooks(options, &self.stack, out).await,
            Command::Resume(options) => pause::resume_webhooks(options, &self.stack, out).await,
            Command::Export(options) => export::run_command(options, &self.stack, out).await,
            Command::Erase(options) => erase::run_command(options, &self.stack, out).await,
            Command::Cancel(options) => cancel::run_command(options, &self.stack, out).await,
            Command::Redact(options) => redact::run_command(options, &self.stack, out).await,
            Command::Import(options) => import::run_command(options, &self.stack, out).await,
            Command::Rekey(options) => rekey::run_command(options, &self.stack, out).await,
        }
    }
}
