//! Invalid input produces an error that names the cause, before any call to a stack.

use super::{EXAMPLE, EXAMPLE_PROJECT, TempFile, assert_contains, run_taskhook};

const NO_STACK: [&str; 2] = ["--local", "no/such/stack.json"];

async fn run_expecting_error(arguments: &[&str]) -> String {
    run_taskhook(&[arguments, &NO_STACK].concat()).await.unwrap_err()
}

#[tokio::test]
async fn send_reports_cause_for_invalid_file() {
    let edit_example = |from: &str, to: &str| EXAMPLE.replace(from, to).into_bytes();
    for (content, cause) in [
        (b" \r\n".to_vec(), "it is empty"),
        (b"{\"title\": \"\x91\xce\x89\x9e\"}".to_vec(), "not UTF-8"),
        (edit_example("42,", "42,,"), "line 7"),
        (edit_example("task.created", "Task Created"), "unknown event name \"Task Created\""),
        (edit_example(EXAMPLE_PROJECT, "uuid"), "`project_id` must be a UUID"),
        (edit_example("Backlog", &"x".repeat(300_000)), "256 KiB"),
        (vec![b' '; 2_000_000], "256 KiB"),
    ] {
        let file = TempFile::with_content(content);
        let error = run_expecting_error(&["send", file.path()]).await;
        assert_contains(&error, cause);
        assert_contains(&error, file.path());
    }
}

#[tokio::test]
async fn project_override_requires_top_level_project_id() {
    let file = TempFile::with_content(r#"{"event": "tenant.updated", "task": {"project_id": "nested"}}"#);
    assert_contains(
        &run_expecting_error(&["send", file.path(), "--project", EXAMPLE_PROJECT]).await,
        "no `project_id` to replace",
    );
}

#[tokio::test]
async fn error_names_invalid_argument() {
    assert_contains(&run_expecting_error(&["send", "x.json", "--idempotency-key", ""]).await, "1 to 128 characters");
    assert_contains(&run_expecting_error(&["send", "no/such/event.json"]).await, "cannot send no/such/event.json");
    assert_contains(&run_expecting_error(&["token", "--project", "42"]).await, "--project");
    assert_contains(&run_expecting_error(&["token", "--region", "us-east-1"]).await, "--stack");
}

#[tokio::test]
async fn operator_commands_require_valid_selector() {
    for command in ["pause", "resume", "export", "erase"] {
        assert_contains(&run_expecting_error(&[command]).await, "--tenant");
    }
    assert_contains(&run_expecting_error(&["erase", "--tenant", "", "--yes"]).await, "--tenant");
    assert_contains(&run_expecting_error(&["webhooks", "--state", "broken"]).await, "failing");
}

#[tokio::test]
async fn trace_rejects_invalid_search_parameters() {
    let trace = async |options: &[&str]| {
        run_expecting_error(&[&["trace", "--project", EXAMPLE_PROJECT], options].concat()).await
    };
    assert_contains(&trace(&[" "]).await, "1 to 200 characters");
    assert_contains(&trace(&[&"長".repeat(201)]).await, "1 to 200 characters");
    assert_contains(&trace(&["42", "--since", "2026-05-27"]).await, "RFC 3339");
}

#[tokio::test]
async fn redrive_and_discard_require_explicit_selection() {
    for action in ["redrive", "discard"] {
        assert_contains(&run_expecting_error(&["dead-letters", action, "--queue", "events"]).await, "--all");
        assert_contains(&run_expecting_error(&["dead-letters", action, "--containing", ""]).await, "--containing");
    }
}

#[tokio::test]
async fn missing_local_stack_error_suggests_make_dev() {
    assert_contains(&run_expecting_error(&["token"]).await, "cannot read no/such/stack.json; is `make dev` running?");
}
