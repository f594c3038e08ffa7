//! `dead-letters`.

use serde_json::json;

use crate::cli::run_taskhook;
use crate::e2e::harness::{Project, wait_until};

#[tokio::test]
async fn message_that_fails_again_is_redriven_once() {
    let project = Project::new();
    let body = project.publish_event(project.build_event("task.invented", json!({}))).await;
    let is_dead_lettered =
        async || project.platform.list_event_dead_letters().await.iter().any(|dead_letter| dead_letter.body == body);
    for (action, expected_output) in [("redrive", "events: 1 redriven\n"), ("discard", "events: 1 discarded\n")] {
        wait_until("the message is a dead letter", &is_dead_lettered).await;
        let arguments = ["dead-letters", action, "--queue=events", "--containing", &project.id];
        assert_eq!(run_taskhook(&arguments).await.unwrap(), expected_output);
    }
}
