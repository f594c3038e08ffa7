//! `pause` and `resume`.

use serde_json::json;
use taskhook_tests::stack::{ServerStack, Stack};

use super::on_aws::proxy::{Override, start_proxy};
use super::run_taskhook_json;
use crate::cli::{TempFile, assert_contains, run_taskhook};
use crate::e2e::harness::*;

#[tokio::test]
async fn pausing_tenant_loses_no_event_and_is_audited() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let webhook = project.create_webhook(&receiver.url()).await;
    let other_webhook = Project::new().create_webhook(&receiver.url()).await;
    let stack = write_stack_file_without_token_secret().await;
    let run =
        async |action| run_taskhook(&[action, "--tenant", &project.tenant_id, "--local", stack.path()]).await.unwrap();

    assert_contains(&run("pause").await, &format!("{}  paused", webhook.id));
    assert_has_fields(&webhook.get_settings().await, json!({"is_active": false, "is_holding": true}));
    assert_eq!(other_webhook.get_settings().await["is_active"], true);
    assert_eq!(
        expect_single(run_taskhook_json(&["webhooks", "--project", &project.id]).await)["paused_by_operator"],
        true
    );
    let published = project.publish_tasks(3).await;
    project.wait_until_idle().await;
    assert_eq!(receiver.list_requests().len(), 0);

    assert_contains(&run("resume").await, "resumed");
    assert_contains(&run("resume").await, "left alone");
    project.wait_until_idle().await;
    assert_eq!(list_sorted_bodies(&receiver), sort_strings(published));
    let audit_trail = project.api.get("/audit").await.expect_status(200).parse_json();
    let by_operator = expect_array(&audit_trail["items"]).iter().filter(|entry| entry["user_id"].is_null());
    assert_eq!(
        sort_strings(by_operator.map(|entry| expect_str(&entry["action"]))),
        ["activated", "deactivated", "recovered"]
    );
    assert_eq!(project.list_mail().await.len(), 0);
}

#[tokio::test]
async fn resume_activates_only_webhooks_deactivated_by_pause() {
    let project = Project::new();
    let url = "http://127.0.0.1/unused";
    let paused = project.create_webhook(url).await;
    let deactivated_before_pause = project.create_webhook_with(url, json!({"is_active": false})).await;
    let deactivated_after_pause = project.create_webhook(url).await;

    let reports = run_taskhook_json(&["pause", "--project", &project.id]).await;
    assert_eq!(pluck_field(&reports, "is_changed"), json!([true, false, true]));
    deactivated_after_pause.set_active(true).await;
    deactivated_after_pause.set_active(false).await;
    run_taskhook(&["resume", "--project", &project.id]).await.unwrap();

    let states = [
        paused.get_settings().await,
        deactivated_before_pause.get_settings().await,
        deactivated_after_pause.get_settings().await,
    ];
    assert_eq!(pluck_field(&states, "is_active"), json!([true, false, false]));
    assert_eq!(states[1]["is_holding"], false);
}

#[tokio::test]
async fn pause_selects_webhook_by_id_alone() {
    let project = Project::new();
    let selected = project.create_webhook("http://127.0.0.1/unused").await;
    let other = project.create_webhook("http://127.0.0.1/unused").await;
    assert_eq!(
        expect_single(run_taskhook_json(&["pause", "--webhook", &selected.id]).await)["webhook_id"],
        selected.id
    );
    assert_eq!(
        pluck_field(&[selected.get_settings().await, other.get_settings().await], "is_active"),
        json!([false, true])
    );
    assert_contains(&run_taskhook(&["pause", "--webhook", &project.id]).await.unwrap_err(), "found no webhook");
}

#[tokio::test]
async fn wrong_sealing_key_fails_without_changes() {
    let project = Project::new();
    let webhook = project.create_webhook("http://127.0.0.1/unused").await;
    let stack = write_stack_file_with_wrong_key().await;
    assert_contains(
        &run_taskhook(&["pause", "--project", &project.id, "--local", stack.path()]).await.unwrap_err(),
        "key",
    );
    assert_eq!(webhook.get_settings().await["is_active"], true);
}

async fn write_stack_file_without_token_secret() -> TempFile {
    match Stack::from_env().is_server() {
        true => write_server_stack_file(&ServerStack::from_env().sealing_keys),
        false => start_proxy(vec![Override::Parameter("JwksUrl", "http://127.0.0.1/keys".into())]).await,
    }
}

async fn write_stack_file_with_wrong_key() -> TempFile {
    match Stack::from_env().is_server() {
        true => write_server_stack_file(&["another".into()]),
        false => start_proxy(vec![Override::Response("GetSecretValue", r#"{"SecretString": "another"}"#.into())]).await,
    }
}

fn write_server_stack_file(sealing_keys: &[String]) -> TempFile {
    let url = ServerStack::from_env().database_url;
    TempFile::with_content(json!({"database_url": url, "token_secret": "", "sealing_keys": sealing_keys}).to_string())
}
