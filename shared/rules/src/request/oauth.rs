//! OAuth 2.0's client credentials grant: builds the token request and parses its response.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderValue};
use serde::{Deserialize, Serialize};
use url::form_urlencoded::{Serializer, byte_serialize};
use utoipa::ToSchema;

use super::Format;
use super::attempt::Outcome;
use super::headers::TASKHOOK_USER_AGENT;
use super::interpretation::InterpretedResponse;
use super::receiver_url::ReceiverUrl;
use super::response::{MAX_READ_BYTES, ReceiverResponse};
use crate::json::Json;
use crate::secret::Secret;
use crate::time::{DAY, MINUTE, Time};

/// The maximum number of bytes to read from a token response. A token that lists many groups can exceed 16 KiB.
pub const MAX_TOKEN_RESPONSE_BYTES: usize = 64 * 1024;
/// A token is discarded this long before it expires, or at half its lifetime if that is later.
const EXPIRY_MARGIN: Duration = MINUTE;
/// The lifetime of a token without `expires_in`. It is short, since not every gateway responds to an expired token with
/// 401.
const DEFAULT_LIFETIME: Duration = Duration::from_mins(5);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OAuth {
    pub token_url: ReceiverUrl,
    pub client_id: String,
    pub client_secret: Secret,
    pub scope: Option<String>,
    pub audience: Option<String>,
    pub client_auth: ClientAuth,
}

/// Where the token request carries the client's id and secret.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClientAuth {
    #[default]
    Basic,
    Body,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    pub value: Secret,
    pub valid_until: Time,
}

/// The `error` code in a token endpoint's response, grouped by what the client must fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenError {
    InvalidClient,
    #[serde(alias = "unsupported_grant_type", alias = "invalid_grant")]
    UnauthorizedClient,
    #[serde(alias = "invalid_target", alias = "invalid_resource", alias = "access_denied")]
    InvalidScope,
    InvalidRequest,
}

#[derive(Serialize, Deserialize)]
struct ErrorBody {
    error: TokenError,
}

impl OAuth {
    /// Builds the headers and the body of the token request to `token_url`.
    pub fn build_token_request(&self) -> (HeaderMap, String) {
        let mut headers = HeaderMap::from_iter([
            (CONTENT_TYPE, HeaderValue::from_static(Format::Form.content_type())),
            (ACCEPT, HeaderValue::from_static("application/json")),
            (USER_AGENT, HeaderValue::from_static(TASKHOOK_USER_AGENT)),
        ]);
        let mut form = Serializer::new(String::new());
        form.append_pair("grant_type", "client_credentials");
        form.extend_pairs(self.scope.iter().map(|scope| ("scope", scope)));
        form.extend_pairs(self.audience.iter().map(|audience| ("audience", audience)));
        match self.client_auth {
            ClientAuth::Basic => {
                headers.insert(AUTHORIZATION, self.build_basic_authorization().parse().expect("base64 fits a header"));
            }
            ClientAuth::Body => {
                form.append_pair("client_id", &self.client_id)
                    .append_pair("client_secret", self.client_secret.expose());
            }
        }
        (headers, form.finish())
    }

    /// RFC 6749 requires the id and the secret to be form-encoded first. A tilde decodes to itself, so it is left
    /// unencoded for servers that do not decode.
    pub fn build_basic_authorization(&self) -> String {
        let encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>().replace("%7E", "~");
        let pair = format!("{}:{}", encode(&self.client_id), encode(self.client_secret.expose()));
        format!("Basic {}", BASE64_STANDARD.encode(pair))
    }
}

impl Token {
    /// Returns `None` unless `response` is a success that contains a bearer token.
    pub fn from_response(response: &ReceiverResponse, requested_at: Time) -> Option<Self> {
        let text = response.decode_body();
        let fields = Json::from_validated(&text).to_object();
        let value = fields.get("access_token")?.decode_string()?;
        let is_valid_header_value = !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_graphic());
        // Apigee returns `BearerToken`, and some servers omit `token_type`.
        let kind = fields.get("token_type").and_then(Json::decode_string);
        let is_bearer = kind.is_none_or(|kind| kind.to_ascii_lowercase().starts_with("bearer"));
        if !(200..300).contains(&response.status) || !is_valid_header_value || !is_bearer {
            return None;
        }
        let lifetime = fields.get("expires_in").and_then(parse_lifetime).unwrap_or(DEFAULT_LIFETIME);
        Some(Self { value: Secret::new(value), valid_until: requested_at + lifetime - EXPIRY_MARGIN.min(lifetime / 2) })
    }

    pub fn to_authorization_header(&self) -> HeaderValue {
        format!("Bearer {}", self.value.expose()).try_into().expect("a token contains only visible ASCII")
    }
}

/// Whether the token that got this response must not be reused. Gateways reject a revoked token with 401, but also with
/// 400, 403, 404 or a redirect to a sign-in page.
pub fn should_discard_token(reading: &InterpretedResponse) -> bool {
    let (Outcome::Response(status, _) | Outcome::Rejected(status, ..)) = reading.outcome else { return false };
    (300..500).contains(&status) && status != 429 && !reading.is_accepted_redirect
}

/// Some servers write the number as a string.
fn parse_lifetime(expires_in: Json) -> Option<Duration> {
    let seconds: f64 = expires_in.source().trim_matches('"').parse().ok()?;
    Duration::try_from_secs_f64(seconds.clamp(0.0, DAY.as_secs_f64())).ok()
}

/// Truncates a `response` that gave no usable token so that it is safe to record. Clears the body if it may contain a
/// token anyway.
pub fn redact_token_response(mut response: ReceiverResponse) -> ReceiverResponse {
    let may_contain_token = (200..300).contains(&response.status) || response.decode_body().contains("access_token");
    response.body.truncate(if may_contain_token { 0 } else { MAX_READ_BYTES });
    response
}

impl TokenError {
    pub fn from_body(body: &str) -> Option<Self> {
        serde_json::from_str(body).ok().map(|ErrorBody { error }| error)
    }

    /// Serializes a body that contains only this error code.
    pub fn to_body(self) -> String {
        serde_json::to_string(&ErrorBody { error: self }).expect("an error body serialises")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_client(client_auth: ClientAuth) -> OAuth {
        OAuth {
            token_url: ReceiverUrl::parse("https://login.example/token").unwrap(),
            client_id: "urn:app".into(),
            client_secret: Secret::new("a+b~c 鍵"),
            scope: Some("api://orders/.default read".into()),
            audience: Some("https://api.example/".into()),
            client_auth,
        }
    }

    fn parse_validity_seconds(status: u16, body: &str) -> Option<i64> {
        Token::from_response(&ReceiverResponse::example(status, &[], body), Time::default())
            .map(|token| token.valid_until.seconds())
    }

    #[test]
    fn credentials_are_sent_in_either_header_or_body() {
        let grant = "grant_type=client_credentials&scope=api%3A%2F%2Forders%2F.default+read&audience=https%3A%2F%2Fapi.example%2F";
        let (headers, body) = build_client(ClientAuth::Basic).build_token_request();
        assert_eq!(body, grant);
        assert_eq!(headers[AUTHORIZATION], format!("Basic {}", BASE64_STANDARD.encode("urn%3Aapp:a%2Bb~c+%E9%8D%B5")));
        assert_eq!(headers[CONTENT_TYPE], "application/x-www-form-urlencoded");

        let (headers, body) = build_client(ClientAuth::Body).build_token_request();
        assert_eq!(body, format!("{grant}&client_id=urn%3Aapp&client_secret=a%2Bb%7Ec+%E9%8D%B5"));
        assert!(!headers.contains_key(AUTHORIZATION));
    }

    #[test]
    fn token_is_valid_until_expiry_margin() {
        for (rest, seconds) in [
            (r#","token_type":"Bearer","expires_in":3599,"ext_expires_in":3599"#, 3539),
            (r#","token_type":"BearerToken","expires_in":"1799""#, 1739),
            (r#","token_type":"bearer","expires_in":10"#, 5),
            (r#","expires_in":-1"#, 0),
            (r#","expires_in":1e999"#, 86_340),
            (r#","expires_in":"NaN""#, 240),
            ("", 240),
        ] {
            assert_eq!(
                parse_validity_seconds(200, &format!(r#"{{"access_token":"abc"{rest}}}"#)),
                Some(seconds),
                "{rest}"
            );
        }
    }

    #[test]
    fn accepts_only_bearer_token_in_success_response() {
        for (status, body) in [
            (400, r#"{"access_token":"abc"}"#),
            (200, r#"{"access_token":"abc","token_type":"DPoP"}"#),
            (200, r#"{"access_token":"abc\r\nX-Admin: 1"}"#),
            (200, r#"{"access_token":""}"#),
            (200, r#"{"access_token":7}"#),
            (200, "access_token=abc"),
        ] {
            assert_eq!(parse_validity_seconds(status, body), None, "{body}");
            assert_eq!(redact_token_response(ReceiverResponse::example(status, &[], body)).decode_body(), "");
        }
    }
}
