//! Renders events as messages for chat services.
//!
//! A payload is first parsed into a service-independent `Summary`, which a module in `services` then renders. Those
//! modules get user-supplied text only through `text::sanitize_text`, which escapes it and truncates it to the
//! service's limits.

mod detail;
mod localizer;
mod payload;
mod services;
mod summary;
#[cfg(test)]
mod tests;
mod text;

use taskhook_rules::event::EventName;
use taskhook_rules::locale::{Locale, Zone};
use taskhook_rules::request::Format;

use crate::summary::Summary;
use crate::text::push_verbatim;

pub struct Event<'a> {
    pub name: &'a EventName,
    /// The heading for a custom event type, in the locale of the `RenderContext`.
    pub description: Option<&'a str>,
    pub payload: &'a str,
}

/// The locale, time zone and project link to render a message with.
pub struct RenderContext<'a> {
    pub locale: Locale,
    pub time_zone: &'a Zone,
    pub project_url: &'a str,
}

/// Returns the request body for `event`, or `None` if `format` is not a chat format. Fields that the payload lacks are
/// omitted.
pub fn render_message(format: Format, event: &Event, context: &RenderContext) -> Option<String> {
    let renderer = services::get_renderer(format)?;
    Some(renderer(&Summary::from_event(event, context)))
}

/// Renders the same message as `render_message` without markup, one line for each part.
pub fn render_plain_text(event: &Event, context: &RenderContext) -> String {
    let summary = Summary::from_event(event, context);
    let mut lines = vec![summary.render_heading(push_verbatim)];
    lines.extend(summary.render_subject(push_verbatim));
    lines.extend(summary.render_excerpt(push_verbatim));
    lines.extend(summary.render_details(push_verbatim));
    lines.push(format!("{}: {}", summary.link_label, summary.project_url));
    lines.join("\n")
}
