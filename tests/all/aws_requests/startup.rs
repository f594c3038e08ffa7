//! Environment variables and Secrets Manager.

use serde_json::json;
use taskhook_aws::{Aws, MissingVariable};

use super::{FakeAws, build_error_reply, build_ok_reply, build_variables};

#[test]
fn error_names_missing_or_empty_variable() {
    let variables = build_variables("");
    let optional = ["AWS_ENDPOINT_URL", "AWS_SESSION_TOKEN", "ORDERED_EVENTS_DEAD_LETTER_URL"];
    for omitted_name in variables.keys().filter(|name| !optional.contains(name)) {
        for replacement in [None, Some(String::new())] {
            let lookup =
                |name: &str| if name == *omitted_name { replacement.clone() } else { variables.get(name).cloned() };
            assert_eq!(Aws::from_variables(lookup).err(), Some(MissingVariable(omitted_name)));
        }
    }
}

#[tokio::test]
async fn reads_and_saves_sealing_keys_with_role_credentials() {
    let fake = FakeAws::with_replies([build_ok_reply(json!({ "SecretString": "one" }))]).await;
    let vault = fake.aws.build_ports().vault;
    assert_eq!(vault.get_sealing_keys().await.unwrap(), "one");
    vault.save_sealing_keys("one\ntwo").await.unwrap();
    let bodies = fake.list_request_bodies();
    assert_eq!(bodies[0], json!({ "SecretId": "sealing-key" }));
    assert_eq!([&bodies[1]["SecretId"], &bodies[1]["SecretString"]], ["sealing-key", "one\ntwo"]);

    let request = &fake.list_requests()[0];
    let authorization = request.get_header("authorization");
    assert!(authorization.contains("Credential=dummy-id/") && authorization.contains("/eu-west-1/secretsmanager/"));
    assert_eq!(request.get_header("x-amz-security-token"), "dummy-session");
}

#[tokio::test]
async fn rejects_binary_or_empty_secret_as_sealing_key() {
    for response in [json!({ "SecretBinary": "AP8=" }), json!({ "SecretString": "" })] {
        assert!(
            FakeAws::with_replies([build_ok_reply(response)])
                .await
                .aws
                .build_ports()
                .vault
                .get_sealing_keys()
                .await
                .is_err()
        );
    }
}

#[tokio::test]
async fn uses_pending_token_secret_only_if_newer_than_current() {
    let version = |text, date| build_ok_reply(json!({ "SecretString": text, "CreatedDate": date }));
    for (pending, expected) in [
        (version("pending", 3), Some(&["current", "pending"][..])),
        (version("pending", 1), Some(&["current"])),
        (build_error_reply(400, "ResourceNotFoundException"), Some(&["current"])),
        (build_error_reply(400, "DecryptionFailure"), None),
    ] {
        let fake = FakeAws::with_replies([version("current", 2), pending]).await;
        let secrets = fake.aws.build_ports().vault.get_token_secrets().await.ok();
        assert_eq!(json!(secrets), json!(expected));
        assert_eq!(fake.list_request_bodies()[1], json!({ "SecretId": "token-secret", "VersionStage": "AWSPENDING" }));
    }
}
