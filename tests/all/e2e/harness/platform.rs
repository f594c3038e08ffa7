//! Backend access on either kind of stack: publishing events, and inspecting queues, storage, mail and logs.

use std::fs;

use async_trait::async_trait;
use serde::Deserialize;
use taskhook_tests::stack::Stack;

#[async_trait]
pub trait Platform: Send + Sync {
    /// Publishes `bodies` together, so that adjacent events reach `ingest` in one batch.
    async fn send_events(&self, bodies: &[String]);
    async fn send_event_with_key(&self, body: &str, idempotency_key: &str);
    /// Returns the body of every message and schedule, including delayed and in-flight messages, without receiving any.
    async fn list_queued_bodies(&self) -> Vec<String>;
    async fn list_event_dead_letters(&self) -> Vec<DeadLetter>;
    async fn list_notices(&self) -> Vec<String>;
    async fn find_mail_containing(&self, needle: &str) -> Vec<Mail>;
    async fn find_items_containing(&self, needle: &str) -> Vec<StoredItem>;
    /// Returns the name of the log file, which is in the same directory as `stack.json`.
    fn get_log_file_name(&self) -> &'static str;

    fn find_log_lines_containing(&self, needle: &str) -> Vec<String> {
        let log = fs::read(Stack::get_file_path().with_file_name(self.get_log_file_name())).unwrap();
        String::from_utf8_lossy(&log).lines().filter(|line| line.contains(needle)).map(Into::into).collect()
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Mail {
    pub source: String,
    pub to: Vec<String>,
    pub subject: String,
    pub body_text: String,
}

#[derive(Debug)]
pub struct DeadLetter {
    pub body: String,
    pub reason: String,
}

#[derive(Debug, PartialEq)]
pub struct StoredItem {
    pub sort_key: String,
    pub doc: String,
    pub has_payload: bool,
    /// Expiry time, in seconds since the Unix epoch.
    pub expires: Option<i64>,
    /// All of the item's attributes, as text.
    pub text: String,
}
