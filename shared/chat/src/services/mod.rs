//! The message layout and the escaping rules of each chat service.

mod chatwork;
mod discord;
mod google_chat;
mod mattermost;
mod slack;
mod teams;

use taskhook_rules::request::Format;

use crate::summary::Summary;

pub fn get_renderer(format: Format) -> Option<fn(&Summary) -> String> {
    match format {
        Format::Json | Format::Template | Format::Form => None,
        Format::Slack => Some(slack::render_body),
        Format::Discord => Some(discord::render_body),
        Format::Teams => Some(teams::render_body),
        Format::GoogleChat => Some(google_chat::render_body),
        Format::Chatwork => Some(chatwork::render_body),
        Format::Mattermost => Some(mattermost::render_body),
    }
}
