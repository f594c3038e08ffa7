use super::*;

const ID: &str = "0b6f6a3e-6d0c-4f0e-9a55-3f1f6f0c2a11";

fn build_message(event: &str, rest: &str) -> String {
    format!(r#"{{"event":"{event}","timestamp":"2026-05-27T19:00:00+0900",{rest}}}"#)
}

fn build_event_type_message(name: &str, rest: &str) -> String {
    build_message("event_type.updated", &format!(r#""name":"{name}","description":{{"en":"Moved"}}{rest}"#))
}

fn parse_owner(rest: &str) -> Owner {
    match parse(&build_message("tenant.updated", &format!(r#""tenant_id":"{ID}",{rest}"#))) {
        Ok(IncomingMessage::TenantUpdated { owner, .. }) => owner,
        other => panic!("{other:?}"),
    }
}

#[test]
fn unused_fields_are_not_validated() {
    let deep = format!(r#""x":{}{}"#, "[".repeat(5000), "]".repeat(5000));
    for other in [r#""locale":7,"locale":"ja""#, r#""tenant_id":1,"tenant_id":2"#, r#""\ud800":1e999"#, &deep] {
        let body = build_message("task.created", &format!(r#""project_id":"{}",{other}"#, ID.to_uppercase()));
        let name = EventName::parse("task.created").unwrap();
        assert_eq!(parse(&body), Ok(IncomingMessage::Event { name, project: ID.parse().unwrap() }));
    }
}

#[test]
fn error_message_states_each_cause() {
    let project = format!(r#""project_id":"{ID}""#);
    for (body, reason) in [
        ("nonsense".to_owned(), "not JSON"),
        ("[1]".to_owned(), "not a JSON object"),
        (format!("\u{feff}{}", build_message("task.created", &project)), "byte order mark"),
        (r#"{"Type":"Notification","TopicArn":"arn:aws:sns:…","Message":"{}"}"#.to_owned(), "raw message delivery"),
        (" ".repeat(MAX_BYTES + 1), "256 KiB"),
        (build_message("ping", &project), "unknown event name \"ping\""),
        (build_message("task.created", r#""x":1"#), "`project_id` is missing"),
        (build_message("task.created", r#""project_id":42"#), "`project_id` must be a UUID"),
        (build_message("task.created", &format!("{project},{project}")), "duplicate field `project_id`"),
        (format!(r#"{{"event":"task.created",{project},"timestamp":"2026-05-27"}}"#), "`timestamp` must be"),
        (build_message("tenant.updated", &format!(r#""tenant_id":"{ID}""#)), "`owner_email` is missing"),
        (build_message("tenant.updated", &format!(r#""tenant_id":"{ID}","owner_email":"a@b\nBcc: c""#)), "ASCII"),
        (build_message("project.moved", &project), "`tenant_id` is missing"),
        (build_event_type_message("moved", ""), "dotted parts"),
        (build_event_type_message("task.created", ""), "built-in"),
        (build_event_type_message("project.moved", ""), "control message"),
        (build_event_type_message("tenant.deleted", ""), "control message"),
        (build_message("tenant.deleted", &format!(r#""tenant_id":"{ID}",{project}"#)), "`project_id` must be absent"),
        (build_event_type_message("tenant.deleted", ""), "control message"),
        (build_message("tenant.deleted", &format!(r#""tenant_id":"{ID}",{project}"#)), "`project_id` must be absent"),
        (build_event_type_message("task.moved", r#","schema":[]"#), "`schema` must be a JSON object"),
        (build_event_type_message("task.moved", &format!(r#","example":{{"a":"{}"}}"#, "x".repeat(16_384))), "16 KiB"),
        (build_message("event_type.updated", r#""name":"task.moved","description":"Moved""#), "`description` must be"),
        (
            build_message("event_type.updated", r#""name":"a.b","description":{"en":" ","ja":"移動"}"#),
            "`description` must be",
        ),
    ] {
        let actual = parse(&body).unwrap_err().to_string();
        assert!(actual.contains(reason), "{actual}");
    }
}

#[test]
fn null_owner_email_erases_address() {
    let owner = parse_owner(r#""owner_email":null,"locale":"ja""#);
    assert_eq!((owner.email, owner.locale), (None, Some(Locale::Ja)));
}

#[test]
fn invalid_time_zone_does_not_affect_other_fields() {
    let with_zone = |zone| parse_owner(&format!(r#""owner_email":"a@b.test","time_zone":{zone}"#));
    assert_eq!(with_zone(r#""Asia/Tokyo""#).time_zone.unwrap().name(), "Asia/Tokyo");
    for zone in [r#""Mars/Olympus""#, "9", "null"] {
        assert_eq!((with_zone(zone).time_zone, with_zone(zone).email.as_deref()), (None, Some("a@b.test")));
    }
}

#[test]
fn custom_event_type_requires_only_english_description() {
    let Ok(IncomingMessage::EventTypeUpdated(custom)) = parse(&build_event_type_message("task.moved", "")) else {
        panic!()
    };
    let listed = catalog::EventType::from(custom);
    assert_eq!(listed.label.ja, "Moved");
    assert!(matches!(parse(listed.example.get()), Ok(IncomingMessage::Event { name, .. }) if name == listed.name));
}

#[test]
fn idempotency_key_limit_counts_characters() {
    assert!(validate_idempotency_key(&"鍵".repeat(128)).is_ok());
    assert!(validate_idempotency_key(&"k".repeat(129)).is_err());
}

#[test]
fn sequence_accepts_integers_up_to_2_pow_53() {
    let accepted = ["0", " 042\n", "42.0", "9007199254740992"].map(parse_sequence);
    assert_eq!(accepted, [Some(0), Some(42), Some(42), Some(1 << 53)]);
    assert_eq!(["", "-1", "1.5", ".0", "9007199254740993", "0x10", "４２", "1,000"].map(parse_sequence), [None; 8]);
}
