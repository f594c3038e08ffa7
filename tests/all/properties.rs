//! Seeded property tests of the parsers of external input: events, URLs, templates, certificates, cursors and tokens.

use std::collections::BTreeMap;

use futures_util::FutureExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use taskhook_api::cursor;
use taskhook_rules::event::EventName;
use taskhook_rules::event::incoming::{self, IncomingMessage};
use taskhook_rules::ids::{EventId, ProjectId};
use taskhook_rules::json::Json;
use taskhook_rules::request::Format;
use taskhook_rules::request::receiver_url::ReceiverUrl;
use taskhook_rules::request::template::{Inputs, Template};
use taskhook_rules::request::tls::Certificate;
use taskhook_tests::environment::START;
use url::Position;
use uuid::Uuid;

use crate::pki::Identity;
use crate::tokens::{build_claims, build_shared_secret_verifier, sign_with_shared_secret};

fn any_uuid() -> impl Strategy<Value = Uuid> {
    any::<u128>().prop_map(Uuid::from_u128)
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<i64>().prop_map(Value::from),
        r#"[\\"\[\]{}a😀\x00]{0,8}"#.prop_map(Value::from),
        Just(Value::Null)
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        let members = prop::collection::vec(("event|timestamp|project_id|.{0,4}", inner.clone()), 0..4);
        prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), members.prop_map(Value::from_iter)]
    })
}

/// Returns `text` with the character at `index` replaced by `replacement`, which may be empty or longer.
fn corrupt_text(text: &str, index: prop::sample::Index, replacement: &str) -> String {
    let mut characters: Vec<_> = text.chars().map(String::from).collect();
    *index.get_mut(&mut characters) = replacement.to_owned();
    characters.concat()
}

/// Renders `template` for `event` in `format`. Returns `None` if `template` is invalid.
fn render_template(format: Format, template: &Value, event: &Value) -> Option<String> {
    let template = Template::parse(Json::parse(&template.to_string()).unwrap()).ok()?;
    let inputs =
        Inputs { event: &event.to_string(), event_id: EventId(Uuid::nil()), summary: "", secrets: &BTreeMap::new() };
    Some(template.render(format, &inputs).unwrap())
}

/// Returns `value` with `replace` applied to each string value.
fn map_strings(value: &Value, replace: &impl Fn(&str) -> Value) -> Value {
    match value {
        Value::String(text) => replace(text),
        Value::Array(items) => items.iter().map(|item| map_strings(item, replace)).collect(),
        Value::Object(members) => members.iter().map(|(name, item)| (name, map_strings(item, replace))).collect(),
        other => other.clone(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn event_parses_with_any_extra_fields(project in any_uuid(), extra in any_json(), pretty: bool) {
        let event = json!({"a": extra, "event": "task.created", "project_id": project, "timestamp": START.to_string(), "z": extra});
        let body = if pretty { format!("\r\n{event:#}\r\n") } else { event.to_string() };
        prop_assert_eq!(incoming::parse(&body), Ok(IncomingMessage::Event { name: EventName::parse("task.created").unwrap(), project: ProjectId(project) }));
    }

    #[test]
    fn corrupted_event_is_valid_json_or_has_printable_ascii_error(extra in any_json(), index: prop::sample::Index, replacement in "(?s).{0,2}") {
        let event = json!({"event": "task.created", "project_id": Uuid::nil(), "timestamp": START.to_string(), "x": extra});
        let body = corrupt_text(&event.to_string(), index, &replacement);
        match incoming::parse(&body) {
            Ok(_) => prop_assert!(serde_json::from_str::<&serde_json::value::RawValue>(&body).is_ok()),
            Err(invalid) => prop_assert!(invalid.to_string().bytes().all(|byte| (b' '..=b'~').contains(&byte))),
        }
    }

    #[test]
    fn masked_url_matches_target_and_omits_password(
        credentials in "(user:hunter2@)?",
        host in r"[a-zA-Z]{1,5}\.test(:[0-9]{1,4})?",
        tail in r#"([/?][a-z/?&=%2F.'" \\{}é+]{0,16})?"#,
    ) {
        let url = ReceiverUrl::parse(&format!("https://{credentials}{host}{tail}")).unwrap();
        let (masked_url, target) = (url.to_masked_string(false), url.to_target_url());
        prop_assert!(!masked_url.contains("hunter2") && !target.as_str().contains("hunter2"));
        prop_assert!(tail.trim().is_empty() || masked_url.ends_with(&target[Position::BeforePath..]));
        prop_assert!(ReceiverUrl::parse(&masked_url).unwrap().unmask(Some(&url)).unwrap().is_equivalent_to(&url));
    }

    #[test]
    fn accepted_url_can_be_serialized_and_masked(text in r"(https?://)?[a-z0-9.:@/\[\]%?#\\ 。０]{0,24}") {
        if let Ok(url) = ReceiverUrl::parse(&text) {
            prop_assert_eq!(&serde_json::from_value::<ReceiverUrl>(json!(url)).unwrap(), &url);
            prop_assert!(!url.host().is_empty() && url.to_target_url().username().is_empty() && url.to_masked_string(true).ends_with("/********"));
        }
    }

    #[test]
    fn template_preserves_structure_for_any_event(shape in any_json(), value in any_json(), text in r#"(["\\&=%+,:{}\n\x00é]|\{\{value\}\}){0,8}"#) {
        let event = json!({"value": value, "list": [null, {"text": text}]});
        let choose = |original: &str, whole: Value, inside: String| if original.len().is_multiple_of(2) { whole } else { inside.into() };
        let template = map_strings(&shape, &|original| choose(original, json!("{{value}}"), "<{{list.1.text}}{{list.0}}>".into()));
        let expected = map_strings(&shape, &|original| choose(original, value.clone(), format!("<{text}>")));
        let body = render_template(Format::Template, &json!([template]), &event).unwrap();
        prop_assert_eq!(body.parse::<Value>().unwrap(), json!([expected]));

        let form = render_template(Format::Form, &json!({&text: "{{list.1.text}}"}), &event).unwrap();
        prop_assert_eq!(Vec::from_iter(url::form_urlencoded::parse(form.as_bytes())), [((&text).into(), (&text).into())]);
    }

    #[test]
    fn accepted_template_round_trips_and_renders_all_placeholders(text in r#"(\{\{|\}\}|\$event|[{}$a0. "é]){0,10}"#) {
        let source = json!({"text": text});
        match Template::parse(Json::parse(&format!("{source:#}")).unwrap()) {
            Ok(template) => {
                prop_assert_eq!(template.to_json().to_string(), source.to_string());
                prop_assert_eq!(&serde_json::from_value::<Template>(json!(template)).unwrap(), &template);
                let body: Value = render_template(Format::Template, &source, &json!(1)).unwrap().parse().unwrap();
                prop_assert_eq!(body == source, !text.contains("{{"));
            }
            Err(_) => prop_assert!(text.contains("{{")),
        }
    }

    #[test]
    fn corrupted_certificate_is_rejected_or_has_printable_name(index: prop::sample::Index, byte: u8, truncate: bool) {
        let mut der = Identity::self_signed("client.test", 2999).certificate.der().to_vec();
        if truncate { der.truncate(index.index(der.len())) } else { *index.get_mut(&mut der) = byte }
        prop_assert!(Certificate::parse(der).is_none_or(|read| !truncate && !read.name.contains(char::is_control)));
    }

    #[test]
    fn cursor_decodes_only_for_its_owner(owner in any_uuid(), other_owner in any_uuid(), next in any_uuid(), random_text in ".{0,50}") {
        prop_assert_eq!(cursor::decode(owner, &cursor::encode(owner, next)), Some(next));
        prop_assert_eq!(cursor::decode(other_owner, &cursor::encode(owner, next)), None);
        prop_assert_eq!(cursor::decode(owner, &random_text), None);
    }

    #[test]
    fn token_is_valid_only_if_unmodified(index: prop::sample::Index, replacement in "[A-Za-z0-9_.=é -]{0,2}") {
        let valid_token = sign_with_shared_secret(&build_claims());
        let token = corrupt_text(&valid_token, index, &replacement);
        let verifier = build_shared_secret_verifier();
        prop_assert_eq!(verifier.verify_token(&token, START).now_or_never().unwrap().is_ok(), token == valid_token);
    }
}
