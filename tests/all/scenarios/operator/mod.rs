//! Operator commands that span scopes.

mod cancel;
mod import;
mod key_removal;
mod notices;
mod outage;
mod redact;
mod rekey;

use serde_json::json;
use taskhook_rules::time::MINUTE;
use taskhook_tests::environment::Project;

use super::{HOST, set_up_webhook};

/// Creates an ordered webhook whose queue head, an event titled `title`, has failed three times and waits 30 minutes
/// for its retry. One more event is queued behind the head.
async fn set_up_blocked_ordered_queue(title: &'static str) -> Project {
    let (project, _) = set_up_webhook(200, json!({"ordered": true})).await;
    let env = &project.env;
    env.set_responder(
        HOST,
        Box::new(move |request| Some((if request.body.contains(title) { 500 } else { 200 }, None))),
    );
    for title in [title, "behind"] {
        env.publish_fifo_message(project.id, &project.build_event("task.created", title), None);
    }
    tokio::time::sleep(10 * MINUTE).await;
    assert!(env.list_requests().len() == 3 && env.list_requests().iter().all(|request| !request.succeeded));
    project
}
