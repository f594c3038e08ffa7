//! The format of a request's body: the event itself, a chat message, or a rendered template.

use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

// These names are stored and public. A new chat service needs a variant here and a renderer in `taskhook-chat`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Json,
    Slack,
    Discord,
    Teams,
    GoogleChat,
    Chatwork,
    Mattermost,
    Template,
    Form,
}

impl Format {
    pub fn is_chat(self) -> bool {
        self != Self::Json && !self.has_template()
    }

    pub fn has_template(self) -> bool {
        matches!(self, Self::Template | Self::Form)
    }

    /// Whether to mask the URL's path and query, where third-party services often put a credential.
    pub fn should_mask_url(self) -> bool {
        self != Self::Json
    }

    /// Returns the service that handles `url`. Discord also accepts Slack's format, at a webhook URL that ends in
    /// `/slack`.
    pub fn detect_service(self, url: &Url) -> Self {
        if self == Self::Slack && url.path().trim_end_matches('/').ends_with("/slack") { Self::Discord } else { self }
    }

    pub fn content_type(self) -> &'static str {
        if matches!(self, Self::Chatwork | Self::Form) {
            "application/x-www-form-urlencoded"
        } else {
            "application/json"
        }
    }

    /// The custom header without which the service rejects every request.
    pub fn required_header(self) -> Option<&'static str> {
        (self == Self::Chatwork).then_some("X-ChatWorkToken")
    }
}
