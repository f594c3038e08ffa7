//! `token`, `send` and `listen`.

use serde_json::json;

use crate::cli::{CapturedOutput, EXAMPLE, EXAMPLE_PROJECT, TempFile, assert_contains, run_taskhook};
use crate::e2e::harness::{
    Api, Project, Receiver, SECRET, assert_has_fields, expect_single, list_sorted_bodies, sort_strings,
};

#[tokio::test]
async fn minted_token_authenticates_as_project_user() {
    let project = Project::new();
    let ids = ["--tenant", &project.tenant_id, "--project", &project.id, "--user", &project.user_id];
    let link = run_taskhook(&[&["token", "--link"][..], &ids].concat()).await.unwrap();
    let (page, token) = link.trim_end().split_once("#token=").unwrap();
    assert_eq!(page, project.stack.api_url.trim_end_matches('/').to_owned() + &project.build_settings_path());

    let webhook = json!({"url": "http://127.0.0.1/unused", "events": ["*"], "is_active": false});
    let created = Api::with_token(token.into()).post("/webhooks", webhook).await.expect_status(201).parse_json();
    assert_has_fields(&created, json!({"project_id": project.id, "created_by": project.user_id}));
}

#[tokio::test]
async fn send_preserves_file_except_bom_and_project_id() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    project.create_webhook(&receiver.url()).await;
    let crlf_text = EXAMPLE.replace('\n', "\r\n").replace(": 42,", ": 9007199254740993,");
    let with_bom = format!("\u{feff}{crlf_text}");
    let utf16 = with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect();

    let mut stdout = String::new();
    for content in [with_bom.into_bytes(), utf16] {
        stdout +=
            &run_taskhook(&["send", TempFile::with_content(content).path(), "--project", &project.id]).await.unwrap();
    }
    for request in receiver.wait_for_requests(2).await {
        assert_contains(&stdout, request.get_header("webhook-id"));
    }
    let expected = crlf_text.replace(EXAMPLE_PROJECT, &project.id);
    assert_eq!(list_sorted_bodies(&receiver), sort_strings([&expected, &expected]));
}

#[tokio::test]
async fn send_deduplicates_by_idempotency_key() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let webhook = project.create_webhook(&receiver.url()).await;
    let file = TempFile::with_content(project.build_task_event("once"));
    for _ in 0..2 {
        let stdout = run_taskhook(&["send", file.path(), "--idempotency-key", "鍵-1"]).await.unwrap();
        project.wait_until_idle().await;
        assert_contains(&stdout, expect_single(webhook.list_deliveries().await)["event_id"].as_str().unwrap());
    }
}

#[tokio::test]
async fn send_accepts_custom_event_type_after_registration() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    project.create_webhook_with(&receiver.url(), json!({"events": ["*"]})).await;
    let name = format!("sent.type_{}", fastrand::u32(..));
    let event = TempFile::with_content(project.build_event(&name, json!({})));
    assert_contains(
        &run_taskhook(&["send", event.path()]).await.unwrap_err(),
        &format!("unknown event name \"{name}\""),
    );

    let definition = project.build_event("event_type.updated", json!({"name": name, "description": {"en": "Added"}}));
    assert_contains(&run_taskhook(&["send", TempFile::with_content(definition).path()]).await.unwrap(), &name);
    project.wait_until_idle().await;
    run_taskhook(&["send", event.path()]).await.unwrap();
    assert_eq!(expect_single(receiver.wait_for_requests(1).await).get_header("x-task-event"), name);
}

#[tokio::test]
async fn listen_verifies_real_delivery() {
    let (project, output) = (Project::new(), CapturedOutput::default());
    let deliver_future = async {
        project.create_webhook(&output.wait_for_listening_url().await).await;
        project.publish_task().await
    };
    let (exit, body) =
        tokio::join!(output.run_command(&["listen", "--port=0", "--count=1", "--secret", SECRET]), deliver_future);
    assert_eq!((exit, output.get_text().matches(": valid").count()), (Ok(()), 2));
    assert_contains(&output.get_text(), &body);
}

mod on_aws {
    use serde_json::Value;

    use super::*;
    use crate::e2e::cli::on_aws::proxy::{Override, start_proxy};

    #[tokio::test]
    async fn minted_token_has_stack_issuer_and_read_only_claim() {
        let stack = start_proxy(vec![Override::Parameter("JwtIssuer", "the tracker".into())]).await;
        let token = run_taskhook(&["token", "--read-only", "--local", stack.path()]).await.unwrap();
        let claims = jsonwebtoken::dangerous::insecure_decode::<Value>(token.trim_end()).unwrap().claims;
        assert_has_fields(&claims, json!({"iss": "the tracker", "webhooks_access": "read"}));
    }
}
