//! A form for Chatwork's `POST /rooms/{id}/messages`, with the message in an info box.

use url::form_urlencoded::Serializer;

use crate::summary::Summary;
use crate::text::ZERO_WIDTH_SPACE;

pub fn render_body(summary: &Summary) -> String {
    let mut lines = Vec::new();
    lines.extend(summary.render_subject(escape_tags));
    lines.extend(summary.render_excerpt(escape_tags));
    lines.extend(summary.render_details(escape_tags));
    // The space keeps the closing tag out of the link.
    lines.push(format!("{}: {} ", summary.link_label, summary.project_url));

    let message = format!("[info][title]{}[/title]{}[/info]", summary.render_heading(escape_tags), lines.join("\n"));
    Serializer::new(String::new()).append_pair("body", &message).finish()
}

/// Chatwork has no escape syntax, so the brackets of `[toall]` and every other tag are replaced with their full-width
/// forms.
fn escape_tags(character: char, out: &mut String) {
    match character {
        '[' => out.push('［'),
        ']' => out.push('］'),
        // Otherwise Chatwork renders `(y)` and `8-)` as emoticons.
        ')' => out.extend([ZERO_WIDTH_SPACE, ')']),
        other => out.push(other),
    }
}
