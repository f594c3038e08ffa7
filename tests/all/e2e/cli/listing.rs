//! `webhooks` and `trace`.

use serde_json::json;

use super::run_taskhook_json;
use crate::cli::{assert_contains, run_taskhook};
use crate::e2e::harness::*;

#[tokio::test]
async fn lists_webhooks_with_host_and_health_without_secrets() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let url = receiver.url().replace("//", "//user:password-1@") + "/private-path";
    let healthy = project.create_webhook_with(&url, json!({"description": "\u{202e}reversed"})).await;
    let inactive = project.create_webhook_with(&url, json!({"is_active": false})).await;
    let sibling = Project::in_tenant(&project.tenant_id);
    let pull_webhook =
        sibling.api.post("/webhooks", json!({"mode": "pull", "events": ["*"]})).await.expect_status(201).parse_json();
    project.publish_task().await;
    project.wait_until_idle().await;

    let tenant_webhooks = run_taskhook_json(&["webhooks", "--tenant", &project.tenant_id]).await;
    let find = |id: &str| tenant_webhooks.iter().find(|listed| listed["id"] == id).unwrap();
    assert_eq!(tenant_webhooks.len(), 3);
    assert_has_fields(find(&healthy.id), json!({"state": "healthy", "host": "127.0.0.1", "project_id": project.id}));
    assert_has_fields(find(expect_str(&pull_webhook["id"])), json!({"state": "unproven", "host": null}));
    let inactive_webhooks = run_taskhook_json(&["webhooks", "--project", &project.id, "--state", "inactive"]).await;
    assert_eq!(expect_single(inactive_webhooks)["id"], inactive.id);

    let stack_output = run_taskhook(&["webhooks"]).await.unwrap();
    assert_contains(&stack_output, &format!("{}  healthy   127.0.0.1  \\u{{202e}}reversed", healthy.id));
    for secret in [SECRET, "password-1", "private-path"] {
        assert!(!format!("{stack_output} {tenant_webhooks:?}").contains(secret));
    }
}

#[tokio::test]
async fn lists_moved_project_under_new_tenant() {
    let (project, new_tenant) = (Project::new(), Project::new().tenant_id);
    project.create_webhook("http://127.0.0.1/unused").await;
    project.move_to(&new_tenant).await;
    assert_eq!(expect_single(run_taskhook_json(&["webhooks", "--tenant", &new_tenant]).await)["tenant_id"], new_tenant);
    assert_eq!(run_taskhook(&["webhooks", "--tenant", &project.tenant_id]).await.unwrap(), "0 found\n");
}

#[tokio::test]
async fn trace_prints_task_timeline_in_order() {
    let project = Project::new();
    let fails_once = |request: &Request| if request.get_header("x-task-attempt") == "1" { 503 } else { 200 };
    let receiver = Receiver::with_script(fails_once).await;
    let flaky = project.create_webhook(&receiver.url()).await;
    let paused = project.create_webhook(&receiver.url()).await;
    paused.post("toggle", json!({"is_active": false, "hold": true})).await.expect_status(200);
    let filtered = project.create_webhook_with(&receiver.url(), json!({"filter": {"task.title": ["none"]}})).await;
    project.publish_event(project.build_task_event("請求書を Fix する")).await;
    project.publish_event(project.build_task_event("Another")).await;
    project.wait_until_idle().await;

    let timeline = run_taskhook(&["trace", "--project", &project.id, "請求書を fix"]).await.unwrap();
    let lines: Vec<_> = timeline.lines().collect();
    assert_eq!(lines.len(), 6, "{timeline}");
    let (event_lines, lines) = lines.split_at(2);
    assert_contains(event_lines[0], &format!("task.created queued in project {}", project.id));
    assert_contains(event_lines[1], &format!("not sent to webhook {} (filter)", filtered.id));
    assert_eq!(run_taskhook(&["trace", "--tenant", &project.tenant_id, "請求書を fix"]).await.unwrap(), timeline);
    assert_contains(&lines[..2].concat(), &format!("task.created for webhook {}", flaky.id));
    assert_contains(&lines[..2].concat(), "=> held (inactive)");
    assert_contains(lines[2], "attempt 1: HTTP 503");
    assert_contains(lines[3], "attempt 2: HTTP 200");
    assert_contains(lines[3], "=> succeeded");

    let trace =
        async |options: &[&str]| run_taskhook_json(&[&["trace", "--project", &project.id], options].concat()).await;
    let found = trace(&["Another"]).await;
    let flaky_delivery = found.iter().find(|delivery| delivery["webhook_id"] == flaky.id).unwrap();
    assert_eq!(*flaky_delivery, flaky.get_delivery(&flaky_delivery["id"]).await);
    assert_eq!(trace(&["Another", "--limit=1"]).await, found[1..]);
    let logged = project.api.get("/events?q=Another&include=deliveries").await.parse_json();
    assert_eq!(trace(&["Another", "--events"]).await, expect_array(&logged["items"]));
    assert!(trace(&["Another", "--until=2020-01-01T00:00:00+09:00"]).await.is_empty());
    assert_contains(
        &run_taskhook(&["trace", "--project", &project.id, "no such task"]).await.unwrap(),
        "No delivery matches",
    );
}

mod on_aws {
    use aws_sdk_dynamodb::types::AttributeValue;

    use super::*;
    use crate::e2e::cli::on_aws::proxy::{Override, start_proxy};
    use crate::e2e::cli::parse_json_lines;

    #[tokio::test]
    async fn single_scan_permanently_indexes_release_1_webhooks() {
        // Write the real marker first, so that no other test's command scans the table and indexes this webhook early.
        run_taskhook(&["webhooks", "--tenant", &Project::new().tenant_id]).await.unwrap();
        let project = Project::new();
        let webhook = project.create_webhook("http://127.0.0.1/unused").await;
        remove_from_index(&project).await;
        let list = async |stub| {
            let stack = start_proxy(vec![stub]).await;
            let stdout =
                run_taskhook(&["webhooks", "--json", "--tenant", &project.tenant_id, "--local", stack.path()]).await;
            pluck_field(&parse_json_lines(&stdout.unwrap()), "id")
        };

        let no_marker = Override::Response("webhooks-indexed", r#"{"Responses": {}}"#.into());
        assert_eq!(list(no_marker).await, json!([webhook.id]));
        let broken_scan = Override::Response("DynamoDB_20120810.Scan", "not JSON".into());
        assert_eq!(list(broken_scan).await, json!([webhook.id]));
        assert_eq!(webhook.update_settings(json!({"description": "still whole"})).await["description"], "still whole");
    }

    /// Removes all items of `project` from the index, as release 1 stored them.
    async fn remove_from_index(project: &Project) {
        let emulator = Emulator::connect();
        let stack = &emulator.stack;
        let dynamodb = aws_sdk_dynamodb::Client::new(&stack.build_sdk_config());
        for row in emulator.scan_items_containing(&project.id).await {
            let key = ["pk", "sk"].map(|name| (name.to_owned(), AttributeValue::clone(&row[name])));
            let update = dynamodb.update_item().table_name(&stack.table_name).set_key(Some(key.into()));
            update.update_expression("REMOVE ix").send().await.unwrap();
        }
    }
}
