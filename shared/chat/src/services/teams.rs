//! An Adaptive Card for a Teams workflow. All text is in `TextRun`s, which unlike `TextBlock`s are not parsed as
//! Markdown.

use serde_json::{Value, json};

use crate::summary::Summary;
use crate::text::push_verbatim;

pub fn render_body(summary: &Summary) -> String {
    let heading =
        json!({"type": "TextRun", "text": summary.render_heading(push_verbatim), "weight": "Bolder", "size": "Medium"});
    let mut lines = vec![build_rich_text_block(&[heading])];
    lines.extend(
        summary
            .render_subject(push_verbatim)
            .map(|subject| build_rich_text_block(&[build_text_run(&subject, "Bolder")])),
    );
    lines.extend(
        summary
            .render_excerpt(push_verbatim)
            .map(|excerpt| build_rich_text_block(&[build_text_run(&excerpt, "Default")])),
    );
    for detail in &summary.details {
        let label = format!("{}: ", detail.render_label(push_verbatim));
        lines.push(build_rich_text_block(&[
            build_text_run(&label, "Bolder"),
            build_text_run(&detail.render_value(push_verbatim), "Default"),
        ]));
    }
    lines.extend(summary.footer.as_deref().map(|remark| build_rich_text_block(&[build_text_run(remark, "Default")])));

    // A workflow may forward the card without the enclosing message, so both contain the notification text.
    let notification = summary.render_notification(push_verbatim);
    let card = json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "fallbackText": notification,
        "body": lines,
        "actions": [{"type": "Action.OpenUrl", "title": summary.link_label, "url": summary.project_url}],
    });
    let attachment = json!({"contentType": "application/vnd.microsoft.card.adaptive", "content": card});
    json!({"type": "message", "summary": notification, "attachments": [attachment]}).to_string()
}

fn build_rich_text_block(runs: &[Value]) -> Value {
    json!({"type": "RichTextBlock", "spacing": "Small", "inlines": runs})
}

fn build_text_run(text: &str, weight: &str) -> Value {
    json!({"type": "TextRun", "text": text, "weight": weight})
}
