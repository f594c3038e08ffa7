//! Recognizes responses whose headers or body indicate a specific failure that the status alone does not.

use serde::{Deserialize, Serialize};
use url::Url;

use super::Format;
use super::attempt::Outcome;
use super::oauth::TokenError;
use super::response::ReceiverResponse;
use crate::json::Json;

/// The headers that indicate a bot challenge from AWS WAF, Cloudflare and SiteGround.
const CHALLENGE_HEADERS: [&str; 3] = ["x-amzn-waf-action", "cf-mitigated", "sg-captcha"];
const TEAMS_FAILURE: &str = "Webhook message delivery failed";

// These names are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rejection {
    WebhookRemoved,
    ChannelNotFound,
    ChannelArchived,
    /// A Discord forum channel accepts messages only inside one of its posts.
    ForumNeedsThread,
    /// A firewall responded instead of the receiver, with a bot challenge for browsers.
    Challenge,
    /// A chat service returned an error body with a success status.
    NotPosted,
    /// Google redirected the request to its sign-in page instead of running the script.
    SignIn,
}

struct KnownResponse {
    service: Format,
    /// The identifying part of the response body.
    body: &'static str,
    rejection: Rejection,
}

const KNOWN_RESPONSES: [KnownResponse; 5] = [
    KnownResponse { service: Format::Slack, body: "no_service", rejection: Rejection::WebhookRemoved },
    KnownResponse { service: Format::Slack, body: "channel_not_found", rejection: Rejection::ChannelNotFound },
    KnownResponse { service: Format::Slack, body: "channel_is_archived", rejection: Rejection::ChannelArchived },
    KnownResponse { service: Format::Discord, body: r#"{"code":10015}"#, rejection: Rejection::WebhookRemoved },
    KnownResponse { service: Format::Discord, body: r#"{"code":220001}"#, rejection: Rejection::ForumNeedsThread },
];

impl Rejection {
    /// Ignores the webhook's format, which may have changed since the attempt.
    pub fn from_outcome(outcome: &Outcome) -> Option<Self> {
        match outcome {
            Outcome::Rejected(.., rejection) => Some(*rejection),
            _ => find_known_response(outcome).map(|known| known.rejection),
        }
    }

    /// Detects a rejection in a `response` that has a success status. `redirect` is its redirect target, if any.
    pub fn from_success_response(response: &ReceiverResponse, format: Format, redirect: Option<&Url>) -> Option<Self> {
        if CHALLENGE_HEADERS.iter().any(|name| response.headers.contains_key(*name)) {
            return Some(Self::Challenge);
        }
        if redirect.is_some_and(is_google_sign_in) {
            return Some(Self::SignIn);
        }
        let was_not_posted = match format {
            Format::Slack => has_ok_false(&response.decode_body()),
            Format::Teams => response.decode_body().contains(TEAMS_FAILURE),
            _ => false,
        };
        was_not_posted.then_some(Self::NotPosted)
    }
}

/// A Workspace domain's sign-in is under `www.google.com/a/`.
fn is_google_sign_in(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "accounts.google.com" || (host.ends_with(".google.com") && url.path().ends_with("/ServiceLogin"))
}

/// Whether `body` has `"ok": false`. Slack puts `ok` first, so a prefix check also works on a truncated body.
fn has_ok_false(body: &str) -> bool {
    body.split_whitespace().collect::<String>().starts_with(r#"{"ok":false"#)
        || Json::from_validated(body).to_object().get("ok").is_some_and(|ok| ok.source() == "false")
}

/// Whether `outcome` is the response with which the service of `format` reports that the URL is permanently gone.
pub fn is_url_gone(format: Format, outcome: &Outcome) -> bool {
    find_known_response(outcome)
        .is_some_and(|known| known.service == format && known.rejection != Rejection::ForumNeedsThread)
}

/// Returns `outcome` without the receiver's body text, keeping only what is needed to explain the failure.
pub fn redact_outcome(outcome: &Outcome) -> Outcome {
    match outcome {
        Outcome::Response(status, _) => {
            Outcome::Response(*status, find_known_response(outcome).map_or("", |known| known.body).into())
        }
        Outcome::Rejected(status, _, rejection) => Outcome::Rejected(*status, String::new(), *rejection),
        Outcome::NoToken(request) if let Outcome::Response(status, body) = &**request => {
            let kept = TokenError::from_body(body).map(TokenError::to_body).unwrap_or_default();
            Outcome::NoToken(Box::new(Outcome::Response(*status, kept)))
        }
        Outcome::NoToken(_) | Outcome::NoResponse(_) => outcome.clone(),
    }
}

fn find_known_response(outcome: &Outcome) -> Option<&'static KnownResponse> {
    #[derive(Deserialize)]
    struct CodedError {
        code: u32,
    }

    let Outcome::Response(400..500, body) = outcome else { return None };
    let identifying_part = match serde_json::from_str(body) {
        Ok(CodedError { code }) => format!(r#"{{"code":{code}}}"#),
        Err(_) => body.trim().to_owned(),
    };
    KNOWN_RESPONSES.iter().find(|known| known.body == identifying_part)
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNKNOWN_WEBHOOK: &str = r#"{"message": "Unknown Webhook", "code": 10015}"#;
    const FORUM: &str = r#"{"message": "Webhooks posted to forum channels must have a thread_id", "code": 220001}"#;

    #[test]
    fn url_is_gone_only_for_matching_service_error() {
        for (format, status, body, is_gone) in [
            (Format::Discord, 404, UNKNOWN_WEBHOOK, true),
            (Format::Slack, 404, "no_service", true),
            (Format::Slack, 404, "channel_not_found\n", true),
            (Format::Slack, 410, "channel_is_archived", true),
            (Format::Json, 404, UNKNOWN_WEBHOOK, false),
            (Format::Slack, 404, UNKNOWN_WEBHOOK, false),
            (Format::Discord, 404, "no_service", false),
            (Format::Teams, 404, "no_service", false),
            (Format::Slack, 200, "no_service", false),
            (Format::Slack, 503, "no_service", false),
            (Format::Slack, 404, "<h1>no_service</h1>", false),
            (Format::Slack, 400, "invalid_payload", false),
            (Format::Discord, 404, "", false),
            (Format::Discord, 404, r#"{"message": "10015", "code": 100150}"#, false),
            (Format::Discord, 400, FORUM, false),
        ] {
            let outcome = Outcome::Response(status, body.into());
            assert_eq!(is_url_gone(format, &outcome), is_gone, "{format:?} {status} {body}");
        }
    }

    #[test]
    fn redacted_outcome_preserves_rejection() {
        let forum = redact_outcome(&Outcome::Response(400, FORUM.into()));
        assert_eq!(forum.body(), Some(r#"{"code":220001}"#));
        assert_eq!(Rejection::from_outcome(&forum), Some(Rejection::ForumNeedsThread));
        assert_eq!(redact_outcome(&Outcome::Response(400, "key abc is wrong".into())).body(), Some(""));
    }
}
