//! Tests that user-supplied text is escaped and fits each service's limits.

use super::*;

#[test]
fn user_text_forms_no_link_or_mention() {
    let markup_samples = [
        "<!channel>",
        "<@U1>",
        "<users/all>",
        "@everyone",
        "<at>",
        "https://evil",
        "evil.example",
        "mailto:a",
        "[a](b)",
        "{{DATE",
        ":x:",
    ];
    for (format, event, message) in render_all_messages(&markup_samples.join(" ")) {
        let displayed = collect_strings(&message).concat().replace('\\', "");
        assert!(displayed.contains("channel"), "{format:?} {event} lost the text");
        for markup in markup_samples {
            assert!(!displayed.contains(markup), "{format:?} {event} has unescaped {markup}");
        }
    }
}

#[test]
fn slack_puts_user_text_only_in_plain_text_fields() {
    let message = render_with_title(Format::Slack, "*R & D* > 1");
    assert_eq!((&message["text"], &message["mrkdwn"]), (&json!("Task created: *R &amp; D* &gt; 1"), &json!(false)));
    assert_eq!(message["blocks"][1]["text"], json!({"type": "plain_text", "text": "*R & D* > 1", "emoji": false}));
}

#[test]
fn custom_event_type_description_is_escaped() {
    let message = |format| render_with_description(format, CUSTOM_EVENT_TYPE, Some("*a* [b] <"), "{}");
    let slack_heading = json!({"type": "plain_text", "text": "*a* [b] <", "emoji": false});
    assert_eq!(message(Format::Slack)["blocks"][0]["text"], slack_heading);
    assert_eq!(message(Format::Discord)["embeds"][0]["title"], r"\*a\* \[b\] \<");
    for (format, heading) in [
        (Format::GoogleChat, "<b>*a* [b] &lt;</b>"),
        (Format::Chatwork, "[title]*a* ［b］ <[/title]"),
        (Format::Mattermost, r"#### \*a\* \[b\] &lt;"),
    ] {
        assert!(collect_strings(&message(format)).concat().contains(heading), "{}", message(format));
    }
}

#[test]
fn discord_escapes_markdown() {
    let message = render_with_title(Format::Discord, "[a] (b) ||c|| `d`\n# e\r\n1. _f_ ~~g~~ *\\");
    let subject = message["embeds"][0]["description"].as_str().unwrap().lines().next().unwrap();
    assert_eq!(subject, r"**\[a\] (b) \|\|c\|\| \`d\` \# e 1\. \_f\_ \~\~g\~\~ \*\\**");
    assert_eq!(message["allowed_mentions"], json!({"parse": []}));
}

#[test]
fn google_chat_puts_html_escaped_user_text_only_in_card() {
    let message = render_with_title(Format::GoogleChat, "*R & D* < b >");
    let subject = &message["cardsV2"][0]["card"]["sections"][0]["widgets"][1];
    assert_eq!(subject["textParagraph"]["text"], "*R &amp; D* &lt; b &gt;");
    assert_eq!(message.get("text"), None);
}

#[test]
fn chatwork_escapes_tags_in_user_text() {
    let message = render_with_title(Format::Chatwork, "[/info][toall][To:1] A & B=(y)");
    let subject = "［/info］［toall］［To:1］ A & B=(y\u{200b})";
    let expected = format!("[info][title]Task created[/title]{subject}\nOpen the project: {PROJECT_URL} [/info]");
    assert_eq!(message, json!({"body": expected}));
}

#[test]
fn mattermost_escapes_markdown_and_prevents_autolinks() {
    let payload = json!({"comment": {"body": "1. *a* _b_ `c` $d$ \\ <e|f> ~town #tag @all\n---"}});
    let message = render_event(Format::Mattermost, "comment.created", &payload.to_string());
    let excerpt = message["text"].as_str().unwrap().lines().nth(2).unwrap().replace('\u{200b}', "·");
    assert_eq!(excerpt, r"> ·1. \*a\* \_b\_ \`c\` \$d\$ \\ &lt;·e\|f> \~·town \#·tag @·all ---");
}

#[test]
fn long_text_fits_each_service_limit_after_escaping() {
    for unit in ["a", "長", "😀", "&", "<", "*", "\"", "\\", ".a", "@", "#", ")"] {
        for (format, event, message) in render_all_messages(&unit.repeat(2000)) {
            let max_length = collect_strings(&message).iter().map(|text| text.encode_utf16().count()).max().unwrap();
            let serialized = message.to_string();
            let (size, limit) = match format {
                Format::Slack => (max_length, 3000),
                Format::Discord => (max_length, 4096),
                // Teams counts its bytes in UTF-16.
                Format::Teams => (serialized.len().max(2 * serialized.encode_utf16().count()), 28_000),
                Format::GoogleChat => (serialized.len(), 32_000),
                Format::Chatwork => (serialized.len(), 65_535),
                Format::Mattermost => (max_length, 16_383),
                Format::Json | Format::Template | Format::Form => unreachable!(),
            };
            assert!(size <= limit, "{format:?} {event} of {unit} takes {size}");
        }
    }
}

#[test]
fn truncation_never_splits_escape_sequence() {
    let escape: text::Escape = |character, out| out.extend(['\\', character]);
    assert_eq!(text::sanitize_text("abc", 6, escape), r"\a\b\c");
    assert_eq!(text::sanitize_text("abcd", 6, escape), r"\a\b…");
    assert_eq!(text::sanitize_text("😀😀", 3, text::push_verbatim), "😀…");
}

fn render_with_title(format: Format, title: &str) -> Value {
    render_event(format, "task.created", &json!({"task": {"title": title}}).to_string())
}

/// Renders every event for every service, with `text` in each user-supplied field.
fn render_all_messages(text: &str) -> Vec<(Format, &'static str, Value)> {
    let payload = build_filled_payload(text).to_string();
    let mut messages = Vec::new();
    for name in list_built_in().iter().map(|event| event.name.as_str()).chain([CUSTOM_EVENT_TYPE]) {
        messages
            .extend(SERVICES.map(|format| (format, name, render_with_description(format, name, Some(text), &payload))));
    }
    messages
}
