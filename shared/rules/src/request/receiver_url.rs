//! A receiver's URL: parsing, masking and the request target.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use url::{Host, Position, Url};

use crate::secret::MASK;

pub const MAX_CHARS: usize = 2048;
/// The first of these after the scheme ends the authority (credentials, host and port).
const AUTHORITY_TERMINATORS: [char; 4] = ['/', '\\', '?', '#'];

/// Stored as entered, unless parsing changes its path or query. In that case the normalized form is stored, so that the
/// API returns the URL that is requested.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ReceiverUrl {
    text: String,
    url: Url,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UrlError {
    #[error("must be at most 2,048 characters")]
    TooLong,
    #[error("must start with http:// or https://")]
    Scheme,
    #[error("must not contain line breaks or other control characters")]
    ControlCharacter,
    #[error("seems to have a password with #, / or ? in it; write those as %23, %2F and %3F, and \\ as %5C")]
    BarePassword,
    #[error("is not a valid URL: {0}")]
    Syntax(#[from] url::ParseError),
}

impl ReceiverUrl {
    pub fn parse(input: &str) -> Result<Self, UrlError> {
        Self::parse_edit(input, None)
    }

    /// Parses a URL that replaces `stored`. A URL equal to `stored` is accepted even if it would fail the
    /// `BarePassword` check.
    pub fn parse_edit(input: &str, stored: Option<&Self>) -> Result<Self, UrlError> {
        let input = input.trim();
        if input.chars().count() > MAX_CHARS {
            return Err(UrlError::TooLong);
        }
        if input.contains(char::is_control) {
            return Err(UrlError::ControlCharacter);
        }
        let (scheme, rest) = input.split_once("://").ok_or(UrlError::Scheme)?;
        if !["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known)) {
            return Err(UrlError::Scheme);
        }
        let (authority, tail) = rest.split_at(rest.find(AUTHORITY_TERMINATORS).unwrap_or(rest.len()));
        let parsed = Url::parse(input);
        let is_stored = stored.is_some_and(|stored| parsed.as_ref() == Ok(&stored.url));
        if !is_stored && has_bare_password(authority, tail) {
            return Err(UrlError::BarePassword);
        }
        let url = parsed?;
        let is_normalized = tail.is_empty() || tail == &url[Position::BeforePath..];
        let text = if is_normalized { input } else { url.as_str() };
        Ok(Self { text: text.to_owned(), url })
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    pub fn has_same_origin(&self, other: &Self) -> bool {
        self.url.origin() == other.url.origin()
    }

    /// Whether both URLs are equal after normalization.
    pub fn is_equivalent_to(&self, other: &Self) -> bool {
        self.url == other.url
    }

    /// Returns the URL to request, without credentials or fragment.
    pub fn to_target_url(&self) -> Url {
        let mut url = with_password(&self.url, None);
        url.set_username("").expect("an HTTP URL has a host");
        url.set_fragment(None);
        url
    }

    /// Builds the `Authorization` value for the URL's `user:password@`, if it has credentials.
    pub fn build_basic_authorization(&self) -> Option<String> {
        let user = self.url.username();
        let password = self.url.password().unwrap_or_default();
        if user.is_empty() && password.is_empty() {
            return None;
        }
        let pair: Vec<u8> = percent_decode_str(&format!("{user}:{password}")).collect();
        Some(format!("Basic {}", BASE64_STANDARD.encode(pair)))
    }

    /// Formats the URL for display with its password masked. `mask_path` also masks the path and query, which are a
    /// credential for a chat service.
    pub fn to_masked_string(&self, mask_path: bool) -> String {
        let url = with_password(&self.url, self.url.password().map(|_| MASK));
        if mask_path {
            return format!("{}/{MASK}", &url[..Position::BeforePath]);
        }
        if url.password().is_some() { url.into() } else { self.text.clone() }
    }

    /// Iterates over the path segments and query values, any of which may be a credential if the path is masked.
    pub fn iter_segments_and_query_values(&self) -> impl Iterator<Item = &str> {
        let pairs = self.url.query().unwrap_or_default().split('&');
        self.url.path().split('/').chain(pairs.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value)))
    }

    /// Replaces a masked password with that of `stored`, if the origin is the same. Returns `None` if a mask remains.
    pub fn unmask(self, stored: Option<&Self>) -> Option<Self> {
        if self.url[Position::BeforePath..].contains(MASK) {
            return None;
        }
        if self.url.password() != Some(MASK) {
            return Some(self);
        }
        let password = stored.filter(|stored| stored.has_same_origin(&self))?.url.password()?;
        let url = with_password(&self.url, Some(password));
        Some(Self { text: url.to_string(), url })
    }
}

impl TryFrom<String> for ReceiverUrl {
    type Error = url::ParseError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self { url: text.parse()?, text })
    }
}

impl From<ReceiverUrl> for String {
    fn from(url: ReceiverUrl) -> Self {
        url.text
    }
}

impl fmt::Debug for ReceiverUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

/// Whether an unescaped password has ended the authority early, so that `user:pass` is parsed as `host:port`.
///
/// An `@` is also valid in a path or query, so a second indication is required.
fn has_bare_password(authority: &str, tail: &str) -> bool {
    if !authority.contains(':') || authority.contains('@') || !tail.contains('@') {
        return false;
    }
    let has_at_in_fragment = tail.split_once('#').is_some_and(|(_, fragment)| fragment.contains('@'));
    has_at_in_fragment || tail.starts_with('\\') || !is_likely_host_and_port(authority)
}

fn is_likely_host_and_port(authority: &str) -> bool {
    let Ok(url) = Url::parse(&format!("http://{authority}")) else { return false };
    let is_single_label = matches!(url.host(), Some(Host::Domain(name)) if !name.contains('.') && name != "localhost");
    !is_single_label && !authority.ends_with(':')
}

fn with_password(url: &Url, password: Option<&str>) -> Url {
    let mut url = url.clone();
    url.set_password(password).expect("an HTTP URL has a host");
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_url_matches_requested_path_and_query() {
        for (input, saved) in [
            ("\u{3000}https://Example.com\n", "https://Example.com"),
            ("https://example.com:443/a%2Fb//c?x=%2f&y=a+b&z", "https://example.com:443/a%2Fb//c?x=%2f&y=a+b&z"),
            ("https://example.com/a/../b c?q='x'", "https://example.com/b%20c?q=%27x%27"),
        ] {
            assert_eq!(ReceiverUrl::parse(input).unwrap().to_masked_string(false), saved);
        }
    }

    #[test]
    fn url_credentials_become_basic_authorization_header() {
        let url = ReceiverUrl::parse("http://deploy:p%40ss@example.com/hook?k=v#part").unwrap();
        assert_eq!(url.to_target_url().as_str(), "http://example.com/hook?k=v");
        assert_eq!(url.build_basic_authorization().unwrap(), "Basic ZGVwbG95OnBAc3M=");
        assert_eq!(url.to_masked_string(false), "http://deploy:********@example.com/hook?k=v#part");
        assert_eq!(url.to_masked_string(true), "http://deploy:********@example.com/********");
    }

    #[test]
    fn rejects_unescaped_password_that_parses_as_port() {
        for input in [
            "https://deploy:2024#spring@hooks.example/in",
            "https://deploy:2024/spring@hooks.example/in",
            "https://deploy:2024?spring@hooks.example/in",
            "https://first.last:2024#spring@hooks.example/in",
            "https://first.last:2024\\spring@hooks.example/in",
            "https://first.last:spring/2024@hooks.example/in",
            "https://first.last:/spring@hooks.example/in",
            "https://localhost:2024#spring@hooks.example/in",
        ] {
            assert_eq!(ReceiverUrl::parse(input), Err(UrlError::BarePassword), "{input}");
        }
    }

    #[test]
    fn accepts_at_sign_in_path_or_query() {
        for input in [
            "https://hooks.example:8443/@team/in",
            "https://hooks.example/in#a@b",
            "http://intranet/in?to=a@b.example",
            "http://intranet:8080/in",
            "http://LOCALHOST:3000/in?to=a@b.example",
            "http://192.0.2.1:3000/@team",
            "http://[2001:db8::1]/@team",
            "http://[2001:db8::1]:3000/@team",
            "https://deploy:2024%23spring@hooks.example/@team",
        ] {
            assert!(ReceiverUrl::parse(input).is_ok(), "{input}");
        }
    }

    #[test]
    fn accepts_unchanged_stored_url() {
        let input = "https://deploy:2024#spring@hooks.example/in";
        let stored = ReceiverUrl::try_from("https://deploy:2024/#spring@hooks.example/in".to_owned()).unwrap();
        assert_eq!(ReceiverUrl::parse_edit(input, Some(&stored)), Ok(stored.clone()));
        assert_eq!(ReceiverUrl::parse_edit(&format!("{input}2"), Some(&stored)), Err(UrlError::BarePassword));
    }

    #[test]
    fn rejects_malformed_or_non_http_url() {
        assert_eq!(ReceiverUrl::parse("example.com/hook"), Err(UrlError::Scheme));
        assert_eq!(ReceiverUrl::parse("ftp://example.com/"), Err(UrlError::Scheme));
        assert_eq!(ReceiverUrl::parse("https://example.com/a\nb"), Err(UrlError::ControlCharacter));
        assert_eq!(ReceiverUrl::parse("https://"), Err(UrlError::Syntax(url::ParseError::EmptyHost)));
    }
}
