//! Importing webhooks from a file.

use serde_json::{Value, json};
use taskhook_services::admin::{Import, Mode};
use taskhook_tests::environment::{Project, TestEnvironment};
use uuid::Uuid;

use crate::scenarios::{HOST, collect_field};

/// Imports `lines` in `mode`, and returns each line's effect or validation error.
async fn import_lines(env: &TestEnvironment, lines: &[Value], mode: Mode) -> Vec<String> {
    let operator = env.create_operator();
    let key = operator.services.load_key().await.unwrap();
    let text: Vec<_> = lines.iter().map(|line| line.as_str().map_or_else(|| line.to_string(), Into::into)).collect();
    let outcomes = Import { operator: &operator, key: &key, mode }.import_lines(&text.join("\r\n")).await.unwrap();
    let descriptions = outcomes.into_iter().map(|outcome| match outcome {
        Ok(imported) => format!("{:?}", imported.effect),
        Err(bad) => format!("{}: {}", bad.line, bad.error),
    });
    descriptions.collect()
}

fn build_import_line(project: &Project, fields: Value) -> Value {
    let mut import_line = json!({
        "project_id": project.id, "tenant_id": project.tenant, "created_by": Uuid::from_u128(9),
        "url": format!("https://{HOST}/hook"), "secret": "kept from before", "events": ["task.created"],
        "is_active": true, "created_at": "2020-05-27T19:00:00.123456+09:00",
    });
    import_line.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    import_line
}

#[tokio::test(start_paused = true)]
async fn repeated_import_applies_only_changed_lines() {
    let project = TestEnvironment::without_faults().create_project();
    let (env, duplicate) = (&project.env, build_import_line(&project, json!({"description": "no id"})));
    let mut lines = [
        build_import_line(&project, json!({"id": "a"})),
        duplicate.clone(),
        duplicate,
        build_import_line(&project, json!({"id": "a", "project_id": null})),
    ];
    assert_eq!(import_lines(env, &lines, Mode::DryRun).await, ["Created"; 4]);
    assert_eq!(env.infra.capacity.lock().unwrap().write_units, 0);
    assert_eq!(import_lines(env, &lines, Mode::Commit).await, ["Created"; 4]);
    assert_eq!(import_lines(env, &lines, Mode::Commit).await, ["Unchanged"; 4]);
    lines[0]["is_active"] = json!(false);
    assert_eq!(import_lines(env, &lines, Mode::Commit).await, ["Updated", "Unchanged", "Unchanged", "Unchanged"]);

    let webhooks = project.list_all_items("/webhooks?").await;
    assert_eq!(collect_field(&webhooks, "external_id"), json!(["a", null, null]));
    assert_eq!(webhooks[0]["created_by"], json!(Uuid::from_u128(9)));
    assert_eq!(collect_field(&project.list_all_items("/audit?").await, "user_id"), json!([null, null, null, null]));
    env.wait_until_idle().await;
    assert!(env.infra.journal.lock().unwrap().mails.is_empty());
}

#[tokio::test(start_paused = true)]
async fn invalid_lines_are_reported_with_number_and_cause() {
    let project = TestEnvironment::without_faults().create_project();
    let cases = [
        (build_import_line(&project, json!({"id": "a"})), "Created"),
        (
            build_import_line(&project, json!({"external_id": "a"})),
            "2: It has the same `id` or `external_id` as line 1.",
        ),
        (build_import_line(&project, json!({"url": "https://10.0.0.1/"})), "3: `url` must be a public address"),
        (build_import_line(&project, json!({"tenant_id": null})), "4: `tenant_id` is required."),
        (build_import_line(&project, json!({"project_id": "PROJ-1"})), "5: `project_id` must be a UUID."),
        (build_import_line(&project, json!({"contact_email": "anybody@tenant.test"})), "6: `contact_email`"),
        (build_import_line(&project, json!({"evnets": []})), "7: `evnets` is not a known field."),
        (json!("[{"), "8: It is not one whole JSON object"),
        (json!("x".repeat(65_537)), "9: It is over the API's limit"),
    ];
    let outcomes = import_lines(&project.env, &cases.clone().map(|(line, _)| line), Mode::DryRun).await;
    assert_eq!(outcomes.len(), cases.len());
    for (outcome, (_, expected)) in outcomes.iter().zip(cases) {
        assert!(outcome.starts_with(expected), "{outcome}");
    }
}

#[tokio::test(start_paused = true)]
async fn webhook_limit_counts_existing_webhooks_and_earlier_lines() {
    let project = TestEnvironment::without_faults().create_project();
    project.create_webhook(HOST, json!({})).await;
    let lines: Vec<_> = (0..50).map(|number| build_import_line(&project, json!({"id": format!("{number}")}))).collect();
    let outcomes = import_lines(&project.env, &lines, Mode::DryRun).await;
    assert_eq!(outcomes[48..], ["Created", "50: It would be over the limit of 50 webhooks there."]);
}

#[tokio::test(start_paused = true)]
async fn plaintext_token_url_is_rejected() {
    let project = TestEnvironment::without_faults().create_project();
    let oauth = json!({"token_url": "http://issuer.test/token", "client_id": "app", "client_secret": "secret"});
    let outcomes =
        import_lines(&project.env, &[build_import_line(&project, json!({"oauth": oauth}))], Mode::Commit).await;
    assert!(outcomes[0].contains("must start with https://"), "{outcomes:?}");
}
