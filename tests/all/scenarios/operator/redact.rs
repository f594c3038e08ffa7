//! Redaction of one person's data.

use serde_json::json;
use taskhook_rules::delivery::search::Fragment;
use taskhook_rules::ids::{ProjectId, TenantId};
use taskhook_rules::time::{DAY, SECOND};
use taskhook_services::admin::{Mode, Redaction, Selector};
use taskhook_tests::environment::{Project, TestEnvironment};
use tokio::time::sleep;

use crate::scenarios::api::support::dump_table;
use crate::scenarios::{HOST, collect_field, set_up_webhook};

const PERSON: &str = "Yamada Taro";

async fn redact_person(env: &TestEnvironment, selector: Selector, mode: Mode) -> Vec<usize> {
    let operator = env.create_operator();
    let (key, text) = (operator.services.load_key().await.unwrap(), Fragment::new(PERSON).unwrap());
    let counts = Redaction { operator: &operator, key: &key, text: &text, mode }.redact_events(selector).await.unwrap();
    counts.into_iter().map(|(_, count)| count).collect()
}

fn build_project_selector(project: &Project) -> Selector {
    Selector { project: Some(ProjectId(project.id)), ..Selector::default() }
}

#[tokio::test(start_paused = true)]
async fn redaction_removes_text_even_after_log_entry_expires() {
    let (project, webhook) = set_up_webhook(200, json!({})).await;
    let env = &project.env;
    env.infra.table.set_ttl_lag(2 * DAY);
    for age in [40 * DAY, 31 * DAY, SECOND] {
        project.publish_event(&format!("{PERSON} {}", "long ".repeat(1000)));
        project.publish_event("Yamada, but not Taro");
        sleep(age).await;
    }
    let oldest = project.list_deliveries(&webhook, "q=long").await.pop().unwrap();
    let redeliver = format!("POST {webhook}/deliveries/{}/redeliver", oldest["id"].as_str().unwrap());
    project.call_api_ok(&redeliver, json!(null)).await;
    sleep(SECOND).await;

    assert_eq!(redact_person(env, build_project_selector(&project), Mode::DryRun).await, [3]);
    assert!(dump_table(&project).contains(PERSON));
    for count in [3, 0] {
        assert_eq!(redact_person(env, build_project_selector(&project), Mode::Commit).await, [count]);
    }
    env.wait_until_idle().await;
    assert!(!dump_table(&project).contains(PERSON));
    assert_eq!(project.list_deliveries(&webhook, "q=Taro").await.len(), 3);
    let trail = project.list_all_items("/audit?").await;
    assert_eq!(
        collect_field(&trail[..4], "action"),
        json!(["event_erased", "event_erased", "event_erased", "redelivered"])
    );
}

#[tokio::test(start_paused = true)]
async fn project_redaction_includes_tenant_copy_but_not_sibling_project() {
    let (project, _) = set_up_webhook(200, json!({})).await;
    let env = &project.env;
    let sibling = env.create_project_with_ids(project.tenant, uuid::Uuid::from_u128(7));
    project.as_tenant().create_webhook(HOST, json!({})).await;
    for source_project in [&project, &sibling] {
        env.publish_tenant_message(
            Some(source_project.tenant),
            &source_project.build_event("task.created", PERSON),
            None,
        );
    }
    env.wait_until_idle().await;

    assert_eq!(redact_person(env, build_project_selector(&project), Mode::Commit).await, [1, 1]);
    assert!(dump_table(&project).contains(PERSON));
    let tenant = Selector { tenant: Some(TenantId(project.tenant)), ..Selector::default() };
    assert_eq!(redact_person(env, tenant, Mode::Commit).await, [0, 1]);
    assert!(!dump_table(&project).contains(PERSON));
}

#[tokio::test(start_paused = true)]
async fn erasing_head_unblocks_ordered_queue_before_retry() {
    let project = super::set_up_blocked_ordered_queue(PERSON).await;
    assert_eq!(redact_person(&project.env, build_project_selector(&project), Mode::Commit).await, [1]);
    sleep(5 * SECOND).await;
    assert!(project.env.list_requests().last().unwrap().succeeded);
}
