//! Simulates the tracker: its publishing services and its authenticated administrators.

mod api;
mod backlog;
mod emulator;
mod platform;
pub mod processes;
mod project;
mod server;
pub mod signatures;
mod webhook;

use std::time::Duration;

pub use api::{Api, ApiResponse};
pub use emulator::Emulator;
pub use platform::Platform;
pub use project::Project;
use serde_json::Value;
pub use server::Server;
pub use taskhook_tests::receiver::{Receiver, Reply, Request};
use tokio::time::{sleep, timeout};
pub use webhook::{SECRET, Webhook};

pub const MASK: &str = "********";

/// `RequestTimeout` with `FAST_RETRIES=1`.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);

pub const EVENT_NAMES: [&str; 10] = [
    "comment.created",
    "github.pr_linked",
    "github.pr_merged",
    "sprint.completed",
    "sprint.started",
    "task.archived",
    "task.created",
    "task.deleted",
    "task.unarchived",
    "task.updated",
];

/// Only a failing test reaches this timeout. The longest legitimate wait, for an erasure, takes half as long.
const WAIT_TIMEOUT: Duration = Duration::from_secs(240);

/// Polls until `condition` returns true. Panics with `description` after `WAIT_TIMEOUT`.
pub async fn wait_until(description: &str, mut condition: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !condition().await {
            sleep(Duration::from_millis(300)).await;
        }
    };
    assert!(
        timeout(WAIT_TIMEOUT, polling).await.is_ok(),
        "timed out after {WAIT_TIMEOUT:?} waiting until {description}"
    );
}

#[track_caller]
pub fn expect_single<T: std::fmt::Debug>(items: Vec<T>) -> T {
    assert_eq!(items.len(), 1, "expected exactly one: {items:#?}");
    items.into_iter().next().unwrap()
}

/// Asserts that `actual` has every field of `expected` with the same value. Extra fields are ignored.
#[track_caller]
pub fn assert_has_fields(actual: &Value, expected: Value) {
    for (field, value) in expected.as_object().expect("an object of fields") {
        assert_eq!(actual.get(field), Some(value), "`{field}` of {actual:#}");
    }
}

/// Returns `field` of each of `objects`, as a JSON array.
pub fn pluck_field<'a>(objects: impl IntoIterator<Item = &'a Value>, field: &str) -> Value {
    objects.into_iter().map(|object| object[field].clone()).collect()
}

#[track_caller]
pub fn expect_str(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("expected a string, found {value}"))
}

#[track_caller]
pub fn expect_array(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("expected an array, found {value}"))
}

/// Returns `items` sorted, for comparisons that ignore delivery order, which is not guaranteed.
pub fn sort_strings<T: Into<String>>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    let mut items: Vec<String> = items.into_iter().map(Into::into).collect();
    items.sort();
    items
}

pub fn list_sorted_bodies(receiver: &Receiver) -> Vec<String> {
    sort_strings(receiver.list_requests().iter().map(Request::as_text))
}

/// Returns `base` with the fields of `extra` added or overwritten.
pub fn merge_objects(mut base: Value, extra: Value) -> Value {
    let Value::Object(extra) = extra else { panic!("expected an object, found {extra}") };
    base.as_object_mut().expect("an object").extend(extra);
    base
}

/// Builds a 429 reply whose 20 s `Retry-After` lets a test act before the retry, even on a busy machine.
pub fn build_retry_after_reply() -> Reply {
    Reply::http(429, &[("Retry-After", "20")], "")
}
