//! Request bodies rendered from a template.

use serde_json::{Value, json};
use taskhook_rules::time::SECOND;
use tokio::time::sleep;

use super::{HOST, get_validation_errors, publish_and_get_first_attempt, set_up_webhook};

fn build_template_fields_with_secret() -> Value {
    json!({"format": "template", "template": {"key": "{{$secrets.key}}"}, "template_secrets": {"key": "routing-key"}})
}

#[tokio::test(start_paused = true)]
async fn template_preview_matches_request_and_history_stores_event() {
    for (format, content_type) in [("template", "application/json"), ("form", "application/x-www-form-urlencoded")] {
        let template = json!({"text": "{{$summary}}", "whole": "{{$event}}"});
        let (project, webhook) = set_up_webhook(200, json!({"format": format, "template": template})).await;
        let event = project.build_event("task.created", "A&B \"対応\"");
        let draft = json!({"webhook": {"events": ["*"], "format": format, "template": template}, "event": event});
        let preview = project.call_api_ok("POST /preview", draft).await;
        project.env.publish_message(&event, None);
        project.env.wait_until_idle().await;

        let request = &project.env.list_requests()[0];
        assert_eq!((&json!(request.body), request.get_header("content-type")), (&preview["body"], content_type));
        assert!(request.body.contains("tracker.test"), "the summary ends with the project's link");
        assert_eq!(project.list_deliveries(&webhook, "").await[0]["payload"], event.parse::<Value>().unwrap());
        let read = project.get_json(&webhook).await;
        assert_eq!(
            (&read["url"], &read["rate_limit_per_minute"]),
            (&json!("https://receiver.test/********"), &json!(null))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn oversized_body_fails_attempt_and_retry_uses_fixed_template() {
    let (project, webhook) =
        set_up_webhook(200, json!({"format": "template", "template": vec!["{{$event}}"; 1000]})).await;
    let error = &publish_and_get_first_attempt(&project, &webhook, &"x".repeat(200_000)).await["error"];
    assert_eq!((&error["code"], &error["cause"]), (&json!("connection"), &json!("template")));

    project.call_api_ok(&format!("PUT {webhook}"), json!({"template": ["{{$event_id}}"]})).await;
    sleep(20 * SECOND).await;
    let [request] = &project.env.list_requests_to(HOST)[..] else { panic!("expected only the retry to be sent") };
    assert_eq!(*request.body, json!([request.get_header("webhook-id")]).to_string());
}

#[tokio::test(start_paused = true)]
async fn changing_template_requires_reentering_secrets() {
    let (project, webhook) = set_up_webhook(200, build_template_fields_with_secret()).await;
    let route = format!("PUT {webhook}");
    let mut edit = json!({"template": {"shown": "{{$secrets.key}}"}});
    assert_eq!(get_validation_errors(&project, &route, edit.clone()).await, ["template_secrets masked_value"]);
    edit["template_secrets"] = json!({"key": "********"});
    assert_eq!(get_validation_errors(&project, &route, edit.clone()).await, ["template_secrets masked_value"]);
    edit["template_secrets"] = json!({"key": "typed-again"});
    project.call_api_ok(&route, edit).await;
    publish_and_get_first_attempt(&project, &webhook, "one").await;
    assert_eq!(&*project.env.list_requests()[0].body, r#"{"shown":"typed-again"}"#);
}

#[tokio::test(start_paused = true)]
async fn template_is_validated_against_format() {
    let (project, webhook) = set_up_webhook(200, build_template_fields_with_secret()).await;
    let route = format!("PUT {webhook}");
    let eleven = Value::from_iter((0..11).map(|number| (number.to_string(), "value")));
    for (edit, expected) in [
        (json!({"template": null}), "template required"),
        (json!({"template_secrets": {}}), "template invalid_template"),
        (json!({"template_secrets": eleven}), "template_secrets too_many"),
        (json!({"template_secrets": {"key": "x".repeat(2049)}}), "template_secrets too_long"),
        (json!({"template": "{}"}), "template wrong_type"),
        (json!({"format": "form", "template": {"number": 1}}), "template invalid_template"),
        (json!({"format": "slack", "template": {}}), "template invalid_value"),
        (json!({"format": "json"}), "url masked_value"),
    ] {
        assert_eq!(get_validation_errors(&project, &route, edit).await, [expected]);
    }
    let read = project.call_api_ok(&route, json!({"format": "slack"})).await;
    assert_eq!((&read["template"], &read["template_secrets"]), (&json!(null), &json!({})));
}
