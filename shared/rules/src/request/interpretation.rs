//! Interprets a response for a webhook, and selects the parts that may be recorded.

use std::time::Duration;

use http::header::LOCATION;
use url::Url;

use super::attempt::Outcome;
use super::masking::MaskedValues;
use super::rejection::{self, Rejection};
use super::response::ReceiverResponse;
use super::retry_after::parse_retry_after;
use super::{Format, location};
use crate::time::Time;

/// The context needed to interpret the response to one request.
pub struct ResponseInterpreter<'a> {
    pub url: &'a Url,
    pub format: Format,
    pub accept_redirect: bool,
    pub masked: &'a MaskedValues,
    pub now: Time,
}

/// The interpreted response. Contains no unmasked secret value.
pub struct InterpretedResponse {
    pub outcome: Outcome,
    pub location: Option<String>,
    pub is_accepted_redirect: bool,
    pub is_url_gone: bool,
    pub retry_after: Option<Duration>,
}

impl ResponseInterpreter<'_> {
    pub fn interpret_response(&self, response: &ReceiverResponse) -> InterpretedResponse {
        let status = response.status;
        let may_be_accepted = self.accept_redirect && matches!(status, 302 | 303);
        let has_success_status = may_be_accepted || (200..300).contains(&status);
        let location = response.get_header(LOCATION).filter(|_| (300..400).contains(&status));
        let target = location.and_then(|location| location::resolve(&location, self.url));
        let rejection = has_success_status
            .then(|| Rejection::from_success_response(response, self.format, target.as_ref()))
            .flatten();

        let body = response.build_excerpt(has_success_status && rejection.is_none(), self.masked);
        let outcome = match rejection {
            Some(rejection) => Outcome::Rejected(status, body, rejection),
            None => Outcome::Response(status, body),
        };
        let service = self.format.detect_service(self.url);
        InterpretedResponse {
            location: target.map(|target| location::redact_url(&target, self.format, self.masked)),
            is_accepted_redirect: may_be_accepted && rejection.is_none(),
            is_url_gone: [self.format, service].into_iter().any(|service| rejection::is_url_gone(service, &outcome)),
            retry_after: parse_retry_after(response, service, self.now),
            outcome,
        }
    }

    /// Interprets a token endpoint's `response` that contained no usable token.
    pub fn interpret_token_rejection(&self, response: &ReceiverResponse) -> InterpretedResponse {
        let request = Outcome::Response(response.status, response.build_excerpt(false, self.masked));
        InterpretedResponse {
            retry_after: parse_retry_after(response, Format::Json, self.now),
            ..Outcome::NoToken(Box::new(request)).into()
        }
    }
}

/// Wraps an outcome that has no location, `Retry-After` or other metadata.
impl From<Outcome> for InterpretedResponse {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, location: None, is_accepted_redirect: false, is_url_gone: false, retry_after: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEAMS_ERROR: &str =
        "Webhook message delivery failed with error: Microsoft Teams endpoint returned HTTP error 429";

    fn interpret_response(format: Format, path: &str, response: &ReceiverResponse) -> InterpretedResponse {
        let url = &format!("https://a.example{path}").parse().unwrap();
        let mut masked = MaskedValues::default();
        masked.add_value("the-hidden-key");
        ResponseInterpreter { url, format, accept_redirect: true, masked: &masked, now: Time::default() }
            .interpret_response(response)
    }

    #[test]
    fn success_status_with_error_content_is_rejection() {
        let build_ok_response = |body: &str| ReceiverResponse::example(200, &[], body);
        let build_redirect = |to| ReceiverResponse::example(302, &[("location", to)], "");
        let long = format!(r#"{{ "ok": false, "errors": ["{}"#, "x".repeat(4000));
        for (format, response, expected) in [
            (
                Format::Json,
                ReceiverResponse::example(202, &[("x-amzn-waf-action", "challenge")], ""),
                Some(Rejection::Challenge),
            ),
            (
                Format::Slack,
                ReceiverResponse::example(200, &[("cf-mitigated", "challenge")], ""),
                Some(Rejection::Challenge),
            ),
            (
                Format::Json,
                ReceiverResponse::example(202, &[("SG-Captcha", "challenge")], ""),
                Some(Rejection::Challenge),
            ),
            (Format::Json, ReceiverResponse::example(403, &[("cf-mitigated", "challenge")], ""), None),
            (Format::Slack, build_ok_response(r#"{"error":"not_in_channel","ok":false}"#), Some(Rejection::NotPosted)),
            (Format::Slack, build_ok_response(&long), Some(Rejection::NotPosted)),
            (Format::Slack, build_ok_response(r#"{"ok":true,"message":{"ok":false}}"#), None),
            (Format::Json, build_ok_response(r#"{"ok":false}"#), None),
            (Format::Teams, build_ok_response(TEAMS_ERROR), Some(Rejection::NotPosted)),
            (Format::Teams, build_ok_response("1"), None),
            (Format::Slack, build_ok_response(TEAMS_ERROR), None),
            (Format::Json, build_redirect("https://accounts.google.com/v3/signin?continue=x"), Some(Rejection::SignIn)),
            (
                Format::Json,
                build_redirect("https://www.google.com/a/corp.example/ServiceLogin"),
                Some(Rejection::SignIn),
            ),
            (
                Format::Json,
                build_redirect("https://script.googleusercontent.com/macros/echo?accounts.google.com"),
                None,
            ),
            (Format::Json, build_redirect("https://accounts.google.com.example/ServiceLogin"), None),
        ] {
            let interpreted = interpret_response(format, "/", &response);
            let rejection =
                if let Outcome::Rejected(.., rejection) = interpreted.outcome { Some(rejection) } else { None };
            assert_eq!(rejection, expected, "{format:?} {:?}", interpreted.outcome);
            assert_eq!(interpreted.is_accepted_redirect, response.status == 302 && expected.is_none());
        }
    }

    #[test]
    fn excerpt_length_depends_on_outcome_not_status() {
        let excerpt_length = |response| interpret_response(Format::Json, "/", &response).outcome.body().unwrap().len();
        assert_eq!(excerpt_length(ReceiverResponse::example(202, &[("sg-captcha", "challenge")], [b'x'; 4000])), 2048);
        assert_eq!(excerpt_length(ReceiverResponse::example(303, &[], [b'x'; 4000])), 256);
    }

    #[test]
    fn location_is_recorded_only_for_redirect_and_is_masked() {
        let location = |status| {
            interpret_response(
                Format::Json,
                "/",
                &ReceiverResponse::example(status, &[("location", "/keys/the-hidden-key/in")], ""),
            )
            .location
        };
        assert_eq!([301, 201].map(location), [Some("https://a.example/keys/********/in".into()), None]);
    }

    #[test]
    fn detects_discord_gone_response_at_slack_compatible_url() {
        let gone = ReceiverResponse::example(404, &[], r#"{"message": "Unknown Webhook", "code": 10015}"#);
        let is_gone = |path| interpret_response(Format::Slack, path, &gone).is_url_gone;
        assert_eq!(["/api/webhooks/1/key/slack?wait=true", "/services/T/B/key"].map(is_gone), [true, false]);
    }
}
