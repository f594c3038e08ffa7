//! Resolves a redirect's target, and masks it for the history.

use url::{Position, Url};

use super::Format;
use super::masking::MaskedValues;
use super::receiver_url::MAX_CHARS;

/// Resolves a `Location` against the request's URL. `None` if it is not an HTTP URL.
pub fn resolve(location: &str, request_url: &Url) -> Option<Url> {
    let target = request_url.join(location).ok()?;
    (!location.is_empty() && matches!(target.scheme(), "http" | "https")).then_some(target)
}

/// Formats `target` for the history, omitting every part that can be a credential.
pub fn redact_url(target: &Url, format: Format, masked: &MaskedValues) -> String {
    let host_and_port = &target[Position::BeforeHost..Position::AfterPort];
    let path = if format.should_mask_url() { "" } else { target.path() };
    let path = masked.mask_prefix(path, path.len().min(MAX_CHARS));
    let mut recorded = format!("{}://{host_and_port}{path}", target.scheme());
    // A parsed URL is ASCII, so its bytes are its characters.
    if recorded.len() > MAX_CHARS {
        recorded.truncate(MAX_CHARS - 1);
        recorded.push('…');
    }
    recorded
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve_and_redact(location: &str, format: Format) -> Option<String> {
        let target = resolve(location, &"https://old.example:8443/hooks/in?key=1".parse().unwrap())?;
        Some(redact_url(&target, format, &MaskedValues::default()))
    }

    #[test]
    fn location_is_absolute_without_credentials_query_or_fragment() {
        for (location, expected) in [
            ("http://user:pass@new.example/in?token=abc#key", "http://new.example/in"),
            ("//new.example:444", "https://new.example:444/"),
            ("/login?next=/hooks/in", "https://old.example:8443/login"),
            ("in/", "https://old.example:8443/hooks/in/"),
            ("?key=2", "https://old.example:8443/hooks/in"),
            ("/移転 <b>", "https://old.example:8443/%E7%A7%BB%E8%BB%A2%20%3Cb%3E"),
        ] {
            assert_eq!(resolve_and_redact(location, Format::Json).unwrap(), expected);
        }
    }

    #[test]
    fn chat_location_omits_path() {
        assert_eq!(resolve_and_redact("https://new.example/hooks/key", Format::Slack).unwrap(), "https://new.example");
        assert_eq!(resolve_and_redact("?key=2", Format::Discord).unwrap(), "https://old.example:8443");
    }

    #[test]
    fn non_http_location_is_not_recorded() {
        for location in ["", "javascript:alert(1)", "ftp://new.example/", "http://new.example:99999/", "https://"] {
            assert_eq!(resolve_and_redact(location, Format::Json), None, "{location}");
        }
    }

    #[test]
    fn long_location_is_truncated() {
        let long = resolve_and_redact(&"あ".repeat(5000), Format::Json).unwrap();
        assert_eq!(long.chars().count(), MAX_CHARS);
        assert!(long.ends_with('…'));
    }
}
