//! Notices about failures and activation changes, sent to the publisher and to a webhook's contact.

use std::time::Duration;

use serde_json::{Value, json};
use taskhook_rules::time::{DAY, MINUTE, SECOND};
use taskhook_services::jobs::{Job, NotifyTask, Task};
use taskhook_services::ports::Message;
use taskhook_tests::environment::{QueueName, TestEnvironment};
use tokio::time::sleep;

use crate::scenarios::api::support::extract_webhook_id;
use crate::scenarios::{HOST, collect_field, set_up_deactivated_webhook, set_up_webhook, set_webhook_active};

fn take_notices(env: &TestEnvironment) -> Vec<Value> {
    env.infra.notices.take_messages().iter().map(|message| message.body.parse().unwrap()).collect()
}

/// Drains the journal's posted jobs. Returns each notice task with the time from its change until the job was due.
fn take_notice_checks(env: &TestEnvironment) -> Vec<(NotifyTask, Duration)> {
    let posted = std::mem::take(&mut env.infra.journal.lock().unwrap().posted_jobs);
    let checks = posted.into_iter().filter_map(|posted| match posted.job.task {
        Task::Notify(task) => Some((task, posted.job.not_before?.duration_since(task.at))),
        _ => None,
    });
    checks.collect()
}

#[tokio::test(start_paused = true)]
async fn publisher_is_notified_of_fifth_failure_and_activation_changes() {
    let (project, webhook) = set_up_deactivated_webhook(json!({})).await;
    let failed = project.list_deliveries(&webhook, "").await.remove(0);
    for edit in [json!({"is_active": true}), json!({"description": "no switch"}), json!({"is_active": false})] {
        project.call_api_ok(&format!("PUT {webhook}"), edit).await;
        project.env.wait_until_idle().await;
    }
    let notices = take_notices(&project.env);
    let names = ["delivery.failed", "webhook.deactivated", "webhook.activated", "webhook.deactivated"];
    assert_eq!(collect_field(&notices, "notice"), json!(names));
    assert_eq!(collect_field(&notices, "reason"), json!([null, "failures", null, "manual"]));
    assert_eq!(collect_field(&notices, "delivery_id"), json!([failed["id"], null, null, null]));
    let ids = ["tenant_id", "project_id", "webhook_id"].map(|field| notices[1][field].clone());
    assert_eq!(json!(ids), json!([project.tenant, project.id, extract_webhook_id(&webhook)]));
}

#[tokio::test(start_paused = true)]
async fn notice_is_sent_exactly_when_activation_change_commits() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    for outage in ["send", "transact"] {
        project.env.infra.faults.lock().unwrap().outage = Some(outage);
        assert_eq!(project.call_api_once(&format!("POST {webhook}/toggle"), "").await.status, 503);
        project.env.infra.faults.lock().unwrap().outage = None;
        project.env.wait_until_idle().await;
        assert_eq!(
            (take_notices(&project.env).len(), &project.get_json(&webhook).await["is_active"]),
            (0, &json!(true))
        );
    }
    set_webhook_active(&project, &webhook, false).await;
    project.call_api_ok(&format!("DELETE {webhook}"), Value::Null).await;
    project.env.wait_until_idle().await;
    assert_eq!(take_notices(&project.env).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn notice_job_ends_once_a_conflicting_change_commits() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    // Both requests read the same revision, and both jobs poll before either transaction takes effect.
    project.env.infra.faults.lock().unwrap().slow_operation = Some(("transact", 3 * SECOND));
    tokio::join!(set_webhook_active(&project, &webhook, false), set_webhook_active(&project, &webhook, false));
    project.env.wait_until_idle().await;

    let checks = take_notice_checks(&project.env);
    assert!(checks.iter().any(|(task, _)| task.entry != checks[0].0.entry), "expected two changes: {checks:?}");
    assert!(checks.iter().all(|(_, delay)| *delay < 10 * SECOND), "{checks:?}");
    assert_eq!(collect_field(&take_notices(&project.env), "notice"), json!(["webhook.deactivated"]));
}

#[tokio::test(start_paused = true)]
async fn notice_job_polls_for_two_minutes_if_no_conflict_is_detectable() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let env = &project.env;
    env.infra.faults.lock().unwrap().outage = Some("transact");
    assert_eq!(project.call_api_once(&format!("POST {webhook}/toggle"), "").await.status, 503);
    env.wait_until_idle().await;
    let (task, last_delay) = take_notice_checks(env).pop().unwrap();
    assert_eq!(last_delay, 2 * MINUTE);

    // Release 3's jobs have no `expected_revision`.
    let task = NotifyTask { at: env.now(), expected_revision: None, ..task };
    let body = Job::new_at(task.at + SECOND, Task::Notify(task)).encode();
    env.infra.enqueue_message(QueueName::Deliveries, Message { body, ..Message::default() });
    env.wait_until_idle().await;
    assert_eq!(take_notice_checks(env).pop(), Some((task, 2 * MINUTE)));
    assert_eq!(take_notices(env).len(), 0);
}

#[tokio::test(start_paused = true)]
async fn only_contact_is_mailed_daily_about_partial_failures() {
    let (env, contact) = (TestEnvironment::without_faults(), "dev@tenant.test");
    let project = env.create_project().with_claims(json!({"email": contact}));
    let webhook = project.create_webhook(HOST, json!({"contact_email": contact})).await;
    for (wait, mails) in [(MINUTE, 1), (MINUTE, 1), (DAY, 2)] {
        sleep(wait).await;
        env.set_response_status(HOST, 500);
        project.publish_event("refused");
        sleep(MINUTE).await;
        env.set_response_status(HOST, 200);
        project.publish_event("taken");
        sleep(MINUTE).await;
        env.set_response_status(HOST, 500);
        env.wait_until_idle().await;
        let sent = &env.infra.journal.lock().unwrap().mails;
        assert_eq!(sent.len(), mails);
        assert!(sent.iter().all(|mail| mail.to == contact && mail.text.contains("still on")));
    }
    assert_eq!(project.get_json(&webhook).await["is_active"], true);
}
