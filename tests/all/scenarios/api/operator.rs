//! The operator's pause and resume commands, and their interaction with changes by a project's users.

use serde_json::json;
use taskhook_rules::time::{MINUTE, SECOND};
use taskhook_tests::environment::Project;
use tokio::time::sleep;

use super::{collect_field, list_audit_entries, set_up_webhook, set_webhook_active};

async fn run_operator_command(project: &Project, webhook: &str, command: &str) -> bool {
    sleep(SECOND).await;
    if command == "pause" { project.pause_webhook(webhook).await } else { project.resume_webhook(webhook).await }
}

#[tokio::test(start_paused = true)]
async fn pause_and_resume_lose_no_events_and_are_audited() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    assert!(
        run_operator_command(&project, &webhook, "pause").await
            && !run_operator_command(&project, &webhook, "pause").await
    );
    project.publish_event("meanwhile");
    sleep(MINUTE).await;
    assert!(project.env.list_requests().is_empty());

    assert!(
        run_operator_command(&project, &webhook, "resume").await
            && !run_operator_command(&project, &webhook, "resume").await
    );
    project.env.wait_until_idle().await;
    assert_eq!(project.env.list_requests().len(), 1);
    let entries = &list_audit_entries(&project, "").await[..3];
    assert_eq!(collect_field(entries, "action"), json!(["recovered", "activated", "deactivated"]));
    assert_eq!(collect_field(entries, "user_id"), json!([null, null, null]));
}

#[tokio::test(start_paused = true)]
async fn operator_resume_skips_webhook_toggled_by_owner() {
    let (project, webhook) = set_up_webhook(200, json!({"is_active": false})).await;
    assert!(
        !run_operator_command(&project, &webhook, "pause").await
            && !run_operator_command(&project, &webhook, "resume").await
    );

    set_webhook_active(&project, &webhook, true).await;
    assert!(run_operator_command(&project, &webhook, "pause").await);
    project.call_api_ok(&format!("POST {webhook}/toggle"), json!({"hold": false})).await;
    assert!(!run_operator_command(&project, &webhook, "resume").await);
}
