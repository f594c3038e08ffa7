//! Black-box tests of the real binaries on the local stack, through the queue, the API, receivers and mail.
//!
//! The stack runs with `FAST_RETRIES=1`. Each test has its own tenant, so tests run concurrently. A typical test acts,
//! calls [`wait_until_idle`](harness::Project::wait_until_idle), then asserts what did and did not happen.
//!
//! The stack is either the AWS emulator or a server. A run against a server skips the modules named `from_aws_stack`.

mod access;
mod chat;
mod cli;
mod deactivation;
mod erasure;
mod gateways;
pub mod harness;
mod history;
mod ingestion;
mod logs;
mod outages;
mod page;
mod receivers;
mod recovery;
mod requests;
mod retries;
mod secrets;
mod subscriptions;
