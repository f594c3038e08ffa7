//! Runs `listen --pull --forward` as a separate process, between the real pull route and a local receiver.

use std::env;
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};
use taskhook_rules::time::MINUTE;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::e2e::harness::signatures::assert_signed;
use crate::e2e::harness::{Project, Receiver, Reply, Request, Webhook, expect_str, sort_strings, wait_until};

#[tokio::test]
async fn forwards_events_to_local_receiver_across_restart() {
    let project = Project::new();
    let created =
        project.api.post("/webhooks", json!({"mode": "pull", "events": ["*"]})).await.expect_status(201).parse_json();
    let webhook = Webhook::new(&project.api, &created);
    let local_receiver =
        Receiver::with_script(|request| if request.as_text().contains("Awkward") { 500 } else { 200 }).await;

    let rejected = project.publish_event(project.build_task_event("Awkward")).await;
    let accepted = project.publish_event(project.build_task_event("請求書")).await;
    project.wait_until_idle().await;
    let mut first_run = spawn_listen(&created, &local_receiver);
    wait_for_output(&mut first_run, &["did not take", "receiver took"]).await;
    interrupt_command(first_run).await;
    assert_eq!(list_delivery_statuses(&webhook).await, ["pending", "succeeded"]);

    let published_while_stopped = project.publish_task().await;
    local_receiver.set_reply(Reply::from(200));
    let first_run_requests = local_receiver.list_requests().len();
    let second_run = spawn_listen(&created, &local_receiver);
    wait_until("all three are acknowledged", async || list_delivery_statuses(&webhook).await == ["succeeded"; 3]).await;
    interrupt_command(second_run).await;

    let requests = local_receiver.list_requests();
    let (before, after) = requests.split_at(first_run_requests);
    assert_eq!(before.iter().filter(|request| request.as_text() == accepted).count(), 1);
    assert_eq!(sort_strings(after.iter().map(Request::as_text)), sort_strings([rejected, published_while_stopped]));
    requests.iter().for_each(|request| assert_signed(request, expect_str(&created["secret"])));
}

/// Spawns `listen` with only the webhook's secret in its environment, so it has no AWS credentials.
fn spawn_listen(webhook: &Value, local_receiver: &Receiver) -> Child {
    // Cargo exposes no path to another package's binary, so this is where the local stack builds it.
    let target_directory = env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(target_directory).join("debug/taskhook"))
        .args(["listen", "--pull", expect_str(&webhook["url"]), "--forward", &local_receiver.url()])
        .env_clear()
        .env("TASKHOOK_SECRET", expect_str(&webhook["secret"]))
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .expect("`make dev` has built taskhook")
}

async fn wait_for_output(command: &mut Child, phrases: &[&str]) {
    let mut output = BufReader::new(command.stdout.as_mut().unwrap());
    let mut output_text = String::new();
    let read_future = async {
        while !phrases.iter().all(|phrase| output_text.contains(phrase)) {
            assert_ne!(
                output.read_line(&mut output_text).await.unwrap(),
                0,
                "the command exited with output:\n{output_text}"
            );
        }
    };
    let in_time = tokio::time::timeout(2 * MINUTE, read_future).await.is_ok();
    assert!(in_time, "timed out waiting for {phrases:?} in output:\n{output_text}");
}

/// Sends SIGINT to `command`, and asserts that it exits successfully.
async fn interrupt_command(command: Child) {
    let kill = format!("kill -INT {}", command.id().unwrap());
    assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
    let exit = command.wait_with_output().await.unwrap();
    assert!(exit.status.success(), "{exit:?}");
}

async fn list_delivery_statuses(webhook: &Webhook) -> Vec<String> {
    sort_strings(webhook.list_deliveries().await.iter().map(|delivery| expect_str(&delivery["status"])))
}
