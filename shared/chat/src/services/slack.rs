//! A Block Kit message for an incoming webhook. User-supplied text is used only in fields where Slack does not parse
//! `mrkdwn`.

use serde_json::{Value, json};

use crate::summary::Summary;
use crate::text::{escape_html, push_verbatim};

pub fn render_body(summary: &Summary) -> String {
    let mut blocks = vec![build_plain_text_block("header", summary.render_heading(push_verbatim))];
    let paragraphs = [
        summary.render_subject(push_verbatim),
        summary.render_excerpt(push_verbatim),
        summary.render_details(push_verbatim),
    ];
    blocks.extend(paragraphs.into_iter().flatten().map(|text| build_plain_text_block("section", text)));
    let link = json!({"type": "mrkdwn", "text": render_link(summary), "verbatim": true});
    blocks.push(json!({"type": "context", "elements": [link]}));

    json!({"text": summary.render_notification(escape_html), "mrkdwn": false, "unfurl_links": false, "blocks": blocks})
        .to_string()
}

fn build_plain_text_block(kind: &str, text: String) -> Value {
    json!({"type": kind, "text": {"type": "plain_text", "text": text, "emoji": false}})
}

fn render_link(summary: &Summary) -> String {
    let mut url = String::new();
    summary.project_url.chars().for_each(|character| escape_html(character, &mut url));
    format!("<{url}|{}>", summary.link_label)
}
