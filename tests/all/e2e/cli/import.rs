//! `import`.

use serde_json::json;

use super::run_taskhook_json;
use crate::cli::{TempFile, assert_contains, run_taskhook};
use crate::e2e::harness::*;

#[tokio::test]
async fn imports_utf16_crlf_file_only_if_all_lines_are_valid() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    let record = json!({
        "id": "a", "project_id": project.id, "tenant_id": project.tenant_id, "created_by": project.user_id,
        "url": receiver.url(), "secret": SECRET, "events": ["task.created"], "description": "請求",
    });
    let write_utf16_file = |text: String| {
        TempFile::with_content(Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes)))
    };
    let list_webhooks = async || project.api.get("/webhooks").await.parse_json()["items"].take();

    let invalid_file = write_utf16_file(format!(
        "{record}\r\n\r\n{}",
        merge_objects(record.clone(), json!({"id": "b", "url": "ftp://x"}))
    ));
    assert_contains(&run_taskhook(&["import", invalid_file.path(), "--yes"]).await.unwrap_err(), "line 3");
    let valid_file = write_utf16_file(format!("{record}\r\n"));
    assert_contains(&run_taskhook(&["import", valid_file.path()]).await.unwrap(), "Would create 1 ");
    assert_eq!(list_webhooks().await, json!([]));

    let report = expect_single(run_taskhook_json(&["import", valid_file.path(), "--yes"]).await);
    assert_has_fields(
        &list_webhooks().await[0],
        json!({"id": report["webhook_id"], "external_id": "a", "description": "請求"}),
    );
    project.publish_task().await;
    signatures::assert_signed(&receiver.wait_for_requests(1).await[0], SECRET);
}
