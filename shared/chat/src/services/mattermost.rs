//! Markdown for a Mattermost incoming webhook. No line starts with user-supplied text, so that text cannot start a list
//! or heading.

use serde_json::json;

use crate::summary::Summary;
use crate::text::ZERO_WIDTH_SPACE;

pub fn render_body(summary: &Summary) -> String {
    let details = summary.details.iter().map(|detail| {
        format!("**{}**: {}", detail.render_label(escape_markdown), detail.render_value(escape_markdown))
    });
    let mut closing_lines: Vec<_> = details.chain(summary.footer.clone()).collect();
    closing_lines.push(format!("[{}]({})", summary.link_label, summary.project_url));

    let mut paragraphs = vec![format!("#### {}", summary.render_heading(escape_markdown))];
    paragraphs.extend(summary.render_subject(escape_markdown).map(|subject| format!("**{subject}**")));
    paragraphs.extend(summary.render_excerpt(escape_markdown).map(|excerpt| format!("> {ZERO_WIDTH_SPACE}{excerpt}")));
    paragraphs.push(closing_lines.join("\n"));
    json!({"text": paragraphs.join("\n\n")}).to_string()
}

fn escape_markdown(character: char, out: &mut String) {
    match character {
        // The server rewrites Slack's `<address|label>` before it reads any backslash.
        '<' => out.push_str("&lt;"),
        // `~channel` and `#tag` become links even when they are escaped.
        '~' | '#' => out.extend(['\\', character, ZERO_WIDTH_SPACE]),
        '\\' | '*' | '_' | '`' | '|' | '[' | ']' | '$' => out.extend(['\\', character]),
        other => out.push(other),
    }
}
