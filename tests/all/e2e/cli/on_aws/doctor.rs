//! `doctor`.

use serde_json::json;

use super::parse_json_lines;
use super::proxy::{Override, start_proxy};
use crate::cli::{CapturedOutput, assert_contains};
use crate::e2e::harness::{Project, Receiver, Reply, expect_single, expect_str, pluck_field};

#[tokio::test]
async fn healthy_stack_passes_every_check() {
    // Other tests leave dead letters.
    let (exit, report) = run_doctor(vec![stub_queue_depth(0)], "180").await;
    assert_eq!((exit, report.lines().filter(|line| line.starts_with("ok")).count()), (Ok(()), 12), "{report}");
}

#[tokio::test]
async fn reports_each_misconfiguration_with_remedy() {
    let overrides = vec![
        stub_ses_response("GetIdentityVerificationAttributes", "<VerificationAttributes/>"),
        stub_ses_response("GetIdentityDkimAttributes", "<DkimAttributes/>"),
        stub_ses_response("GetSendQuota", "<Max24HourSend>200.0</Max24HourSend>"),
        Override::Response(
            "DescribeTimeToLive",
            r#"{"TimeToLiveDescription": {"TimeToLiveStatus": "DISABLED"}}"#.into(),
        ),
        Override::Response("GetSecretValue", r#"{"SecretString": "another key"}"#.into()),
        stub_event_source_mappings(r#"{"UUID": "m1", "State": "Disabled"}"#),
        stub_queue_depth(2),
        Override::Response("/schedules/", r#"{"ScheduleArn": "accepted, but it never fires"}"#.into()),
    ];
    // The table records a key fingerprint only after a secret has been stored.
    Project::new().create_webhook("http://127.0.0.1/unused").await;
    let (exit, report) = run_doctor(overrides, "3").await;
    assert_eq!(exit.unwrap_err(), "11 of the checks failed", "{report}");
    for remedy in [
        "aws ses verify-email-identity",
        "aws sesv2 create-email-identity --email-identity example.com",
        "FAIL  Slow deliveries mapping",
        "FAIL  Ordered events mapping",
        "2 from slow",
        "2 from ordered",
        "Request production access",
        "aws dynamodb update-time-to-live",
        "AWSCURRENT",
        "--uuid m1 --enabled",
        "taskhook dead-letters",
        "trust policy",
    ] {
        assert_contains(&report, remedy);
    }
}

#[tokio::test]
async fn detects_missing_or_misconfigured_event_source_mapping() {
    let windowed = r#"{"State": "Enabled", "FunctionResponseTypes": ["ReportBatchItemFailures"],
                       "MaximumBatchingWindowInSeconds": 5}"#;
    for (mapping, problem) in
        [("", "nothing hands"), (r#"{"State": "Enabled"}"#, "ignores partial"), (windowed, "batching window")]
    {
        assert_contains(&run_doctor(vec![stub_event_source_mappings(mapping)], "0").await.1, problem);
    }
}

#[tokio::test]
async fn check_fails_when_aws_response_is_unreadable() {
    let (_, report) = run_doctor(vec![Override::Response("GetSendQuota", "<nonsense/>".into())], "0").await;
    assert_contains(&report, "FAIL  SES sandbox: not checked");
}

#[tokio::test]
async fn dkim_check_requires_verified_and_enabled() {
    for (is_enabled, status, expected) in [
        (true, "Pending", "FAIL  DKIM: SES has found no DKIM records for example.com"),
        (false, "Success", "aws ses set-identity-dkim-enabled --identity example.com"),
    ] {
        let value =
            format!("<DkimEnabled>{is_enabled}</DkimEnabled><DkimVerificationStatus>{status}</DkimVerificationStatus>");
        let result =
            format!("<DkimAttributes><entry><key>example.com</key><value>{value}</value></entry></DkimAttributes>");
        let (_, report) = run_doctor(vec![stub_ses_response("GetIdentityDkimAttributes", &result)], "0").await;
        assert_contains(&report, "ok    SES identity");
        assert_contains(&report, expected);
    }
}

#[tokio::test]
async fn key_set_check_requires_signing_key() {
    let rsa_key = |purpose| json!({"keys": [{"kty": "new"}, {"kty": "RSA", "use": purpose, "n": "AQAB", "e": "AQAB"}]});
    for (status, body, expected) in [
        (200, rsa_key("sig").to_string(), "ok    Key set"),
        (200, rsa_key("enc").to_string(), "no signing key"),
        (200, "<h1>Sign in</h1>".into(), "not a key set"),
        (403, String::new(), "client error (403"),
    ] {
        let provider = Receiver::with_reply(Reply::http(status, &[], body)).await;
        let (_, report) = run_doctor(vec![Override::Parameter("JwksUrl", provider.url())], "0").await;
        assert_contains(&report, expected);
        assert_contains(expect_single(provider.list_requests()).get_header("user-agent"), "Taskhook");
    }
}

#[tokio::test]
async fn quota_check_requires_concurrency_for_queues_and_api() {
    for (limit, expected) in [(10, "Of the 100 invocations a second, 250 idle pullers"), (9, "FAIL  Lambda quota")] {
        let quota = json!({"AccountLimit": {"ConcurrentExecutions": limit, "UnreservedConcurrentExecutions": limit}});
        let mapping_override = stub_event_source_mappings(r#"{"ScalingConfig": {"MaximumConcurrency": 4}}"#);
        let (_, report) =
            run_doctor(vec![Override::Response("/account-settings", quota.to_string()), mapping_override], "0").await;
        assert_contains(&report, expected);
    }
}

#[tokio::test]
async fn event_check_passes_only_if_all_events_arrive() {
    let run_last_two_checks = async |overrides, wait| {
        let (file, output) = (start_proxy(overrides).await, CapturedOutput::default());
        // Other tests leave dead letters, so the command as a whole may fail.
        let _ =
            output.run_command(&["doctor", "--local", file.path(), "--wait", wait, "--events", "12", "--json"]).await;
        let mut checks = parse_json_lines(&output.get_text());
        checks.split_off(checks.len() - 2)
    };
    let healthy = run_last_two_checks(Vec::new(), "120").await;
    assert_eq!(pluck_field(&healthy, "is_ok"), json!([true, true]), "{healthy:?}");
    assert_contains(expect_str(&healthy[1]["found"]), "12 of 12 arrived");

    let accepted: Vec<_> =
        (0..10).map(|id| json!({"Id": id.to_string(), "MessageId": "", "MD5OfMessageBody": ""})).collect();
    let drop_events = Override::Response("idempotency_key", json!({"Successful": accepted, "Failed": []}).to_string());
    let lost = run_last_two_checks(vec![drop_events], "2").await;
    assert_eq!((&lost[1]["is_ok"], expect_str(&lost[1]["found"])), (&json!(false), "0 of 12 arrived"));
}

fn stub_ses_response(action: &'static str, result: &str) -> Override {
    Override::Response(
        action,
        format!("<{action}Response><{action}Result>{result}</{action}Result></{action}Response>"),
    )
}

fn stub_event_source_mappings(list: &str) -> Override {
    Override::Response("/event-source-mappings", format!(r#"{{"EventSourceMappings": [{list}]}}"#))
}

fn stub_queue_depth(count: u32) -> Override {
    let response = json!({"Attributes": {"ApproximateNumberOfMessages": count.to_string()}});
    Override::Response("ApproximateNumberOfMessages", response.to_string())
}

async fn run_doctor(overrides: Vec<Override>, wait: &str) -> (Result<(), String>, String) {
    let file = start_proxy(overrides).await;
    let output = CapturedOutput::default();
    (output.run_command(&["doctor", "--local", file.path(), "--wait", wait]).await, output.get_text())
}
