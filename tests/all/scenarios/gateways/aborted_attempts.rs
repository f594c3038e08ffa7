//! Attempts that are aborted without being recorded: for a change made during a slow response, or for a local failure.

use std::time::Duration;

use serde_json::{Value, json};
use taskhook_rules::time::{MINUTE, SECOND};
use taskhook_tests::environment::Project;
use tokio::time::sleep;

use super::{HOST, ISSUER, build_oauth_settings, issue_token, set_up_webhook};

const SLOW_RESPONSE: Duration = Duration::from_secs(11);

/// Settings for the direct path, the webhook queue and the ordered webhook queue.
fn list_path_settings() -> [Value; 3] {
    [json!({}), json!({"max_in_flight": 1}), json!({"ordered": true})].map(|mut settings| {
        settings["oauth"] = build_oauth_settings();
        settings
    })
}

fn publish_event(project: &Project, title: &str) {
    project.env.publish_fifo_message(project.id, &project.build_event("task.created", title), None);
}

/// Returns while the first attempt for the event "confidential" waits for a response from `slow_host`.
async fn start_slow_attempt(settings: Value, slow_host: &str) -> (Project, String) {
    let (project, webhook) = set_up_webhook(200, settings).await;
    issue_token(&project.env, "the-access-token");
    if slow_host == HOST {
        publish_event(&project, "caches the token");
        sleep(MINUTE).await;
        let mut statuses = [401].into_iter();
        project.env.set_responder(HOST, Box::new(move |_| Some((statuses.next().unwrap_or(200), None))));
    }
    project.env.set_response_latency(slow_host, SLOW_RESPONSE);
    let request_count = project.env.list_requests_to(slow_host).len();
    publish_event(&project, "confidential");
    sleep(2 * SECOND).await;
    assert_eq!(project.env.list_requests_to(slow_host).len(), request_count + 1);
    project.env.set_response_latency(HOST, SECOND / 10);
    (project, webhook)
}

async fn apply_change(project: &Project, webhook: &str, change: &str) {
    let event = &project.list_all_items("/events?").await[0];
    let [event_id, delivery_id] = [&event["id"], &event["webhooks"][0]["delivery_id"]].map(|id| id.as_str().unwrap());
    let (route, body) = match change {
        "erase" => (format!("DELETE /events/{event_id}"), json!(null)),
        "cancel" => (format!("POST {webhook}/deliveries/{delivery_id}/cancel"), json!(null)),
        "delete" => (format!("DELETE {webhook}"), json!(null)),
        "deactivate" => (format!("POST {webhook}/toggle"), json!({"is_active": false})),
        "edit" => (format!("PUT {webhook}"), json!({"url": "https://new.test/hook", "oauth": null})),
        _ => unreachable!("unknown change {change}"),
    };
    let response = project.call_api(&route, body).await;
    assert!(response.status < 300, "{route}: {response:?}");
}

#[tokio::test(start_paused = true)]
async fn no_request_starts_after_a_change_made_during_a_slow_response() {
    for settings in list_path_settings() {
        for slow_host in [ISSUER, HOST] {
            for change in ["erase", "cancel", "delete", "deactivate", "edit"] {
                let (project, webhook) = start_slow_attempt(settings.clone(), slow_host).await;
                let count_requests = || [ISSUER, HOST].map(|host| project.env.list_requests_to(host).len());
                let counts_before = count_requests();
                apply_change(&project, &webhook, change).await;
                sleep(5 * MINUTE).await;

                let case = format!("{change}, slow {slow_host}, {settings}");
                assert_eq!(count_requests(), counts_before, "{case}");
                assert_eq!(project.env.list_requests_to("new.test").len(), usize::from(change == "edit"), "{case}");
                if change == "edit" {
                    let delivery = &project.list_deliveries(&webhook, "").await[0];
                    assert_eq!((&delivery["status"], &delivery["attempt"]), (&json!("succeeded"), &json!(1)), "{case}");
                }
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn permanently_slow_token_endpoint_delivers_at_the_first_attempt() {
    for settings in list_path_settings() {
        let (project, webhook) = set_up_webhook(200, settings).await;
        // The token has expired by the time it arrives, so a deferred attempt would never find one in the cache.
        project.env.set_response_body(ISSUER, r#"{"access_token": "the-access-token", "expires_in": 1}"#);
        project.env.set_response_latency(ISSUER, SLOW_RESPONSE);
        for title in ["first", "second"] {
            publish_event(&project, title);
            sleep(MINUTE).await;
        }
        let history = project.list_deliveries(&webhook, "status=succeeded").await;
        assert!(history.len() == 2 && history.iter().all(|delivery| delivery["attempt"] == 1), "{history:?}");
        assert_eq!([ISSUER, HOST].map(|host| project.env.list_requests_to(host).len()), [2, 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn local_failure_uses_no_attempt_and_causes_no_dead_letter() {
    for settings in list_path_settings() {
        for host in [ISSUER, HOST] {
            let (project, webhook) = set_up_webhook(200, settings.clone()).await;
            issue_token(&project.env, "the-access-token");
            project.env.set_local_failure(host, true);
            publish_event(&project, "deferred");
            sleep(70 * MINUTE).await;
            assert_eq!(project.get_json(&webhook).await["failing_since"], json!(null));

            project.env.set_local_failure(host, false);
            sleep(MINUTE).await;
            let delivery = &project.list_deliveries(&webhook, "").await[0];
            assert_eq!((&delivery["status"], &delivery["attempt"]), (&json!("succeeded"), &json!(1)), "{settings}");
            assert_eq!(project.env.count_dead_letters(), 0);
        }
    }
}
