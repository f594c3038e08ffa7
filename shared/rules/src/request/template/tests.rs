use std::collections::BTreeMap;

use serde_json::json;

use super::*;
use crate::request::Format;
use crate::secret::Secret;

const EVENT: &str =
    r#"{"task":{"title":"\"A\" & {{$secrets.key}} \ud800","n":1.50,"none":null,"tags":["x",{"0":true}]}}"#;
const EVENT_ID: &str = "0b6f6a3e-6d0c-4f0e-9a55-3f1f6f0c2a11";

fn parse_template(template: &str) -> Result<Template, TemplateError> {
    Template::parse(Json::parse(template).unwrap())
}

fn render_template(format: Format, template: &str, event: &str) -> Result<String, TooLarge> {
    let secrets = &BTreeMap::from([("key".to_owned(), Secret::new("k\"1"))]);
    let inputs = Inputs { event, event_id: EVENT_ID.parse().unwrap(), summary: "Task\ncreated", secrets };
    parse_template(template).unwrap().render(format, &inputs)
}

#[test]
fn whole_string_placeholder_keeps_type_and_others_become_text() {
    for (string, expected) in [
        ("{{task.n}}", "1.50"),
        ("{{ task.tags }}", r#"["x",{"0":true}]"#),
        ("{{task.tags.1.0}}", "true"),
        ("{{task.tags.2}}", "null"),
        ("{{task.title.length}}", "null"),
        ("{{$event}}", EVENT),
        ("{{$event_id}}", &format!("\"{EVENT_ID}\"")),
        ("{{$summary}}", r#""Task\ncreated""#),
        ("{{$secrets.key}}", r#""k\"1""#),
        ("", r#""""#),
        (" {{task.n}}", r#"" 1.50""#),
        ("{{task.none}}{{nowhere}}", r#""""#),
        ("{{{task.tags.1}}} }}", r#""{{\"0\":true}} }}""#),
    ] {
        assert_eq!(
            render_template(Format::Template, &json!([string]).to_string(), EVENT).unwrap(),
            format!("[{expected}]")
        );
    }
}

#[test]
fn event_text_is_escaped_and_not_expanded() {
    let body = render_template(Format::Template, r#"{"{{a}}": "> {{task.title}}", "n": 1e3}"#, EVENT).unwrap();
    assert!(
        body.starts_with("{\"{{a}}\":\"> \\\"A\\\" & {{$secrets.key}} \u{fffd}") && body.ends_with(r#"","n":1e3}"#)
    );
    let form =
        render_template(Format::Form, r#"{"a b[]": "{{task.tags}}", "n": "{{task.n}}", "z": "{{task.none}}"}"#, EVENT);
    assert_eq!(form.unwrap(), "a+b%5B%5D=%5B%22x%22%2C%7B%220%22%3Atrue%7D%5D&n=1.50&z=");
}

#[test]
fn invalid_template_returns_specific_error() {
    use TemplateError::*;
    for (template, expected) in [
        (r#""{{a}}""#, NotObjectOrArray),
        (r#"["x {{task.title"]"#, Unclosed("{{task.title".into())),
        (r#"["{{a} {{b}}"]"#, Unclosed("{{a} {{b}}".into())),
        (r#"["{{$event.task}}"]"#, UnknownName("$event.task".into())),
        (r#"["{{}}"]"#, InvalidPath(String::new())),
        (r#"["{{task..title}}"]"#, InvalidPath("task..title".into())),
        (r#"{"a":1,"\u0061":2}"#, DuplicateMember("a".into())),
        (&format!("{}{}", "[".repeat(8000), "]".repeat(8000)), TooDeep),
    ] {
        assert_eq!(parse_template(template), Err(expected));
    }
}

#[test]
fn size_limit_applies_to_compact_form() {
    let parse_with_length = |bytes: usize| parse_template(&format!("[ \"{}\" ]\n", r"\u0078".repeat(bytes - 4)));
    assert_eq!(parse_with_length(MAX_BYTES).unwrap().to_json().get().len(), MAX_BYTES);
    assert_eq!(parse_with_length(MAX_BYTES + 1), Err(TemplateError::TooLong));
}

#[test]
fn rendered_body_is_limited_to_one_mebibyte() {
    let event = |bytes| json!({"a": "x".repeat(bytes)}).to_string();
    let quarter = MAX_BODY_BYTES / 4 - 1;
    let fourfold = r#"["{{a}}{{a}}{{a}}{{a}}"]"#;
    assert_eq!(render_template(Format::Template, fourfold, &event(quarter)).unwrap().len(), MAX_BODY_BYTES);
    assert_eq!(render_template(Format::Template, fourfold, &event(quarter + 1)), Err(TooLarge));
    for format in [Format::Template, Format::Form] {
        assert_eq!(
            render_template(format, &json!({"a": "{{a}}".repeat(3000)}).to_string(), &event(quarter)),
            Err(TooLarge)
        );
    }
}

#[test]
fn equivalence_ignores_member_order_and_number_format() {
    let stored = parse_template(r#"{"a":1.0,"b":["{{x}}"]}"#).unwrap();
    assert!(stored.is_equivalent_to(&parse_template(r#"{"b": ["{{x}}"], "a": 1}"#).unwrap()));
    assert!(!stored.is_equivalent_to(&parse_template(r#"{"a":1.0,"b":["{{y}}"]}"#).unwrap()));
    assert!(!parse_template("[1e999]").unwrap().is_equivalent_to(&parse_template("[2e999]").unwrap()));
}
