//! Runs the code samples in `docs/receiving.md` verbatim: the signature verifiers, on requests that Taskhook signs, and
//! the task mirrors.

use std::io::Write;
use std::process::{Command, Stdio};

use chrono::Utc;
use serde_json::{Value, json};
use taskhook_rules::request::signing::{compute_standard_signature, compute_task_signature, generate_secret};

const PAGE: &str = include_str!("../../docs/receiving.md");
const BODY: &str = include_str!("../../events/examples/task.created.json");

#[test]
fn python_sample_accepts_only_valid_signatures() {
    let driver = r#"
import json, sys
for case in json.load(sys.stdin.buffer):
    request = case["secrets"], case["headers"], case["body"].encode()
    print(json.dumps([verify_task_signature(*request), verify_webhook_signature(*request)]))
"#;
    assert_verifier_results(Command::new("python3").arg("-c").arg(extract_verifier_sample("python") + driver));
}

#[test]
fn node_sample_accepts_only_valid_signatures() {
    let driver = r#"
import { json } from "node:stream/consumers";
for (const { secrets, headers, body } of await json(process.stdin)) {
  const request = [secrets, headers, Buffer.from(body)];
  console.log(JSON.stringify([verifyTaskSignature(...request), verifyWebhookSignature(...request)]));
}
"#;
    assert_verifier_results(
        Command::new("node").args(["--input-type=module", "--eval"]).arg(extract_verifier_sample("js") + driver),
    );
}

#[test]
fn php_sample_accepts_only_valid_signatures() {
    let driver = r#"
foreach (json_decode(stream_get_contents(STDIN), true) as $case) {
    $request = [$case['secrets'], $case['headers'], $case['body']];
    echo json_encode([verifyTaskSignature(...$request), verifyWebhookSignature(...$request)]), "\n";
}
"#;
    assert_verifier_results(
        Command::new("php")
            .args(["-d", "display_errors=1", "-r"])
            .arg(extract_verifier_sample("php").replace("<?php", "") + driver),
    );
}

#[test]
fn ruby_sample_accepts_only_valid_signatures() {
    let driver = r#"
require "json"
JSON.parse($stdin.binmode.read).each do |sent|
  request = [sent["secrets"], sent["headers"], sent["body"].b]
  puts [verify_task_signature(*request), verify_webhook_signature(*request)].to_json
end
"#;
    assert_verifier_results(Command::new("ruby").arg("-e").arg(extract_verifier_sample("ruby") + driver));
}

#[test]
fn task_copy_sample_converges_for_any_event_order() {
    let program = extract_sample("### Keeping a copy of tasks", "python") + include_str!("mirror_driver.py");
    let output = Command::new("python3").arg("-c").arg(program).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "500 copies are right\n", "{output:?}");
}

#[test]
fn simple_mirror_sample_applies_ordered_events_with_duplicates() {
    let driver = r#"
tasks = {}
for name, fields in [
    ("created", {"task": {"id": "a", "title": "first"}}),
    ("created", {"task": {"id": "b"}}),
    ("updated", {"task_id": "a", "changes": [{"field": "title", "new_value": "second"}]}),
    ("archived", {"task_id": "a"}),
    ("archived", {"task_id": "older than the webhook"}),
    ("deleted", {"task_id": "a", "test": True}),
    ("deleted", {"task_id": "b"}),
]:
    for _ in range(2):
        mirror(tasks, {"event": f"task.{name}"} | fields)
print(tasks)
"#;
    let program = extract_sample("### A simple mirror", "python") + driver;
    let output = Command::new("python3").arg("-c").arg(program).output().unwrap();
    let expected = "{'a': {'id': 'a', 'title': 'second', 'archived': True}}\n";
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{output:?}");
}

/// Returns test cases, each with the expected validity of `X-Task-Signature` and `webhook-signature`.
fn build_cases() -> Vec<(Value, [bool; 2])> {
    let now = Utc::now().timestamp();
    let with_field = |pointer: &str, value: &str| {
        let mut case = build_delivery("old", now);
        *case.pointer_mut(pointer).unwrap() = value.into();
        case
    };
    let with_secrets = |secrets: &[&str], mut case: Value| {
        case["secrets"] = secrets.into();
        case
    };
    let both = ["new", "old"].map(|secret| compute_standard_signature(secret, "e1", now, BODY.as_bytes())).join(" ");
    let in_overlap = with_field("/headers/Webhook-Signature", &both);
    let lower_case_names = build_delivery("old", now).to_string().replace("Webhook-Id", "webhook-id");

    let generated = generate_secret([0xfb; 32]);
    let secrets = [generated.expose(), "my-secret-token", "秘密", "AAECAw==", "whsec_", "whsec_AAECAw", "whsec_秘 密"];
    let valid_cases = secrets.map(|secret| (build_delivery(secret, now), [true, true]));
    let other_cases = [
        (serde_json::from_str(&lower_case_names).unwrap(), [true, true]),
        (with_secrets(&["old"], in_overlap.clone()), [true, true]),
        (with_secrets(&["new"], in_overlap.clone()), [false, true]),
        (with_secrets(&["new", "old"], in_overlap), [true, true]),
        (with_secrets(&["new", "old"], build_delivery("old", now)), [true, true]),
        (with_secrets(&["new", "old"], build_delivery("new", now)), [true, true]),
        (with_secrets(&["wrong"], build_delivery("old", now)), [false, false]),
        (with_secrets(&[], build_delivery("old", now)), [false, false]),
        (with_field("/body", &BODY.replace("high", "low")), [false, false]),
        (with_field("/headers/Webhook-Id", "e2"), [true, false]),
        (with_field("/headers/Webhook-Id", "é"), [true, false]),
        (with_field("/headers/Webhook-Timestamp", &(now + 1).to_string()), [true, false]),
        (with_field("/headers/Webhook-Timestamp", "soon"), [true, false]),
        (with_field("/headers/Webhook-Timestamp", &"9".repeat(400)), [true, false]),
        (with_field("/headers/Webhook-Signature", "v1,é"), [true, false]),
        (with_field("/headers/X-Task-Signature", "sha256=é"), [false, true]),
        (build_delivery("old", now - 600), [true, false]),
        (build_delivery("old", now + 600), [true, false]),
        (json!({"secrets": ["old"], "headers": {}, "body": BODY}), [false, false]),
    ];
    valid_cases.into_iter().chain(other_cases).collect()
}

/// Builds a delivery signed with `secret` at `timestamp`. Header names have the same case as on the wire.
fn build_delivery(secret: &str, timestamp: i64) -> Value {
    let headers = json!({
        "X-Task-Signature": compute_task_signature(secret, BODY.as_bytes()),
        "Webhook-Id": "e1",
        "Webhook-Timestamp": timestamp.to_string(),
        "Webhook-Signature": compute_standard_signature(secret, "e1", timestamp, BODY.as_bytes()),
    });
    json!({"secrets": [secret], "headers": headers, "body": BODY})
}

fn extract_verifier_sample(language: &str) -> String {
    extract_sample("## Verifying", language)
}

fn extract_sample(heading: &str, language: &str) -> String {
    let (_, section) = PAGE.split_once(heading).expect("the page has this heading");
    let (_, rest) = section.split_once(&format!("```{language}\n")).expect("the page has a sample in this language");
    rest.split_once("```").unwrap().0.into()
}

fn assert_verifier_results(program: &mut Command) {
    let (deliveries, expected): (Vec<_>, Vec<_>) = build_cases().into_iter().unzip();
    let child = program.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.expect("the interpreter is installed: see `make interpreters`");
    child.stdin.take().unwrap().write_all(json!(deliveries).to_string().as_bytes()).unwrap();
    let output = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    let results: Vec<[bool; 2]> = output.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert_eq!(results, expected);
}
