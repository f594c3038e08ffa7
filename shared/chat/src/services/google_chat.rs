//! A card for a Google Chat webhook.
//!
//! A message's `text` has markup for mentions and bold that cannot be escaped. A card's text is HTML, which can be
//! escaped.

use serde_json::json;

use crate::summary::Summary;
use crate::text::{escape_html, push_verbatim};

pub fn render_body(summary: &Summary) -> String {
    let paragraphs = [
        Some(format!("<b>{}</b>", summary.render_heading(escape_html))),
        summary.render_subject(escape_html),
        summary.render_excerpt(escape_html),
        summary.render_details(escape_html).map(|lines| lines.replace('\n', "<br>")),
    ];
    let mut widgets: Vec<_> =
        paragraphs.into_iter().flatten().map(|text| json!({"textParagraph": {"text": text}})).collect();
    let button = json!({"text": summary.link_label, "onClick": {"openLink": {"url": summary.project_url}}});
    widgets.push(json!({"buttonList": {"buttons": [button]}}));

    let card = json!({"cardId": "event", "card": {"sections": [{"widgets": widgets}]}});
    json!({"fallbackText": summary.render_notification(push_verbatim), "cardsV2": [card]}).to_string()
}
