//! Tests the runbook's procedures with its commands, which affect every webhook in the stack.

use chrono::Utc;
use serde_json::json;

use crate::cli::{assert_contains, run_taskhook};
use crate::e2e::harness::*;

#[tokio::test]
#[ignore = "toggles every webhook, so `make test` runs it separately"]
async fn resume_recovers_webhooks_deactivated_by_global_outage() {
    let (started_at, receiver) = (Utc::now().to_rfc3339(), Receiver::with_reply(502).await);
    let (projects, mut published) = ([Project::new(), Project::new()], Vec::new());
    for project in &projects {
        project.create_webhook(&receiver.url()).await;
        published.push(project.publish_task().await);
    }
    for project in &projects {
        project.wait_until_idle().await;
        published.push(project.publish_task().await);
        project.wait_until_idle().await;
    }
    assert_contains(
        &run_taskhook(&["resume", "--project", &projects[0].id]).await.unwrap(),
        "--deactivated-since can undo",
    );

    let failed_count = receiver.list_requests().len();
    receiver.set_reply(200);
    run_taskhook(&["resume", "--all", "--deactivated-since", &started_at]).await.unwrap();
    for project in &projects {
        project.wait_until_idle().await;
    }
    assert_eq!(
        sort_strings(receiver.list_requests()[failed_count..].iter().map(Request::as_text)),
        sort_strings(published)
    );
    let notices = projects[0].platform.list_notices().await;
    let project_notices = notices.iter().filter(|notice| notice.contains(&projects[0].id));
    let names =
        project_notices.map(|notice| expect_str(&notice.parse::<serde_json::Value>().unwrap()["notice"]).to_owned());
    assert_eq!(sort_strings(names), ["delivery.failed", "webhook.activated", "webhook.deactivated"]);
}

#[tokio::test]
#[ignore = "toggles every webhook, so `make test` runs it separately"]
async fn pause_cancel_and_resume_drop_events_from_faulty_deploy() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    project.create_webhook_with(&receiver.url(), json!({"events": ["*"]})).await;
    let started_at = Utc::now().to_rfc3339();
    run_taskhook(&["pause", "--all"]).await.unwrap();
    let valid_event = project.publish_task().await;
    project.publish_event(project.build_event("task.deleted", json!({}))).await;
    project.wait_until_idle().await;

    let cancel = ["cancel", "--all", "--event", "task.deleted", "--since", &started_at];
    assert_contains(&run_taskhook(&cancel).await.unwrap(), "Would cancel 1 ");
    assert_contains(&run_taskhook(&[&cancel[..], &["--yes"]].concat()).await.unwrap(), "Cancelled 1 ");
    run_taskhook(&["resume", "--all"]).await.unwrap();
    project.wait_until_idle().await;
    assert_eq!(list_sorted_bodies(&receiver), [valid_event]);
}

#[tokio::test]
#[ignore = "hides every dead letter temporarily, so `make test` runs it separately"]
async fn redact_and_discard_erase_one_persons_data() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let (webhook, person) = (project.create_webhook(&receiver.url()).await, &project.user_id[..18]);
    project.publish_event(project.build_task_event(&format!("Ask {person}"))).await;
    project.publish_event(project.build_event("no.such_event", json!({"by": person}))).await;
    project.publish_task().await;
    project.wait_until_idle().await;

    let erased =
        run_taskhook(&["redact", "--tenant", &project.tenant_id, "--containing", person, "--yes"]).await.unwrap();
    assert_contains(&erased, "Erased 1 events");
    assert!(!erased.contains(person));
    assert_contains(&erased, "Erased 1 dead letters");
    assert!(
        project.platform.list_event_dead_letters().await.iter().all(|dead_letter| !dead_letter.body.contains(person))
    );
    let history = webhook.list_deliveries().await;
    assert_eq!(history.iter().filter(|delivery| delivery["erased_at"].is_null()).count(), 1);
    assert!(!json!([json!(history), project.api.get("/events").await.parse_json()]).to_string().contains(person));
}

mod on_aws {
    use super::*;

    #[tokio::test]
    #[ignore = "changes the sealing key, so `make test` runs it separately"]
    async fn rekey_reseals_webhook_without_breaking_deliveries() {
        let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
        let webhook = project.create_webhook_with(&receiver.url(), json!({"headers": {"X-Team": "billing"}})).await;
        let read_webhook_item = async || {
            let items = project.platform.find_items_containing(&webhook.id).await;
            items.into_iter().find(|item| item.sort_key.starts_with("webhook#")).unwrap()
        };
        project.publish_task().await;
        project.wait_until_idle().await;
        let before = read_webhook_item().await;
        assert_contains(&run_taskhook(&["rekey"]).await.unwrap(), "Nothing was changed");
        assert_eq!(read_webhook_item().await, before);

        assert_contains(&run_taskhook(&["rekey", "--yes"]).await.unwrap(), "may be dropped after");
        assert_ne!(read_webhook_item().await.doc, before.doc);
        project.publish_task().await;
        assert_eq!(receiver.wait_for_requests(2).await[1].get_header("x-team"), "billing");
        assert_eq!(
            pluck_field(expect_array(&project.api.get("/audit").await.parse_json()["items"]), "action"),
            json!(["created"])
        );
    }
}
