//! One embed for a Discord webhook. User-supplied text is used only in fields where Markdown can be escaped.

use serde_json::json;

use crate::summary::Summary;

pub fn render_body(summary: &Summary) -> String {
    let mut lines = Vec::new();
    lines.extend(summary.render_subject(escape_markdown).map(|subject| format!("**{subject}**")));
    lines.extend(summary.render_excerpt(escape_markdown).map(|excerpt| format!("> {excerpt}")));
    lines.extend(summary.render_details(escape_markdown));
    lines.push(format!("[{}]({})", summary.link_label, summary.project_url));

    let embed = json!({"title": summary.render_heading(escape_markdown), "description": lines.join("\n")});
    json!({"embeds": [embed], "allowed_mentions": {"parse": []}}).to_string()
}

/// Escapes Markdown with a backslash. The colon is escaped because of `:emoji:`, and the dash and the dot because of
/// lists.
fn escape_markdown(character: char, out: &mut String) {
    if r"\*_~`|<>[]#:-.".contains(character) {
        out.push('\\');
    }
    out.push(character);
}
