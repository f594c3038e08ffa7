//! Masks a webhook's secret values in the history, when a receiver echoes them in its response.

mod unescape;

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};

use self::unescape::TracedText;
use super::{Destination, Format, SendOptions};
use crate::secret::MASK;
use crate::time::Time;

/// A shorter value is too likely to be an ordinary word.
const MIN_CHARS: usize = 8;
/// A value may have been escaped twice, as in a URL inside another's query, or JSON inside a JSON string.
const MAX_UNESCAPES: usize = 2;

/// The values that must not be recorded, each in every encoding in which a receiver may echo it.
#[derive(Default)]
pub struct MaskedValues(Vec<Vec<u8>>);

impl MaskedValues {
    pub fn from_destination(destination: &Destination, format: Format, now: Time) -> Self {
        let mut values = Self::default();
        for secret in destination.secrets.iter_active(now) {
            values.add_value(secret.expose());
            values.add_value(secret.expose().strip_prefix("whsec_").unwrap_or_default());
        }
        destination.headers.values().for_each(|value| values.add_header(value.expose()));
        if let Some(url) = &destination.url {
            url.build_basic_authorization().iter().for_each(|value| values.add_header(value));
            if format.should_mask_url() {
                url.iter_segments_and_query_values().for_each(|part| values.add_value(part));
            }
        }
        values
    }

    /// Adds the secrets in `options`. The caller must add any OAuth tokens obtained with them.
    pub fn add_options(&mut self, options: &SendOptions) {
        options.template_secrets.values().for_each(|value| self.add_value(value.expose()));
        if let Some(oauth) = &options.oauth {
            self.add_value(oauth.client_secret.expose());
            self.add_header(&oauth.build_basic_authorization());
        }
    }

    pub fn add_value(&mut self, value: &str) {
        if value.chars().count() < MIN_CHARS {
            return;
        }
        self.0.push(value.into());
        if let Some(unescaped) = TracedText::new(value).unescape_once() {
            let is_long_enough = String::from_utf8_lossy(&unescaped.bytes).chars().count() >= MIN_CHARS;
            self.0.extend(is_long_enough.then_some(unescaped.bytes));
        }
        // Many servers read a header's bytes as Latin-1.
        if !value.is_ascii() {
            self.0.push(value.bytes().map(char::from).collect::<String>().into());
        }
    }

    /// Adds a header's value, the credential after its scheme, and the password inside a Basic one.
    pub fn add_header(&mut self, value: &str) {
        self.add_value(value);
        let Some((scheme, credential)) = value.split_once(' ') else { return };
        self.add_value(credential.trim_start());
        if scheme.eq_ignore_ascii_case("basic")
            && let Ok(pair) = BASE64_STANDARD.decode(credential.trim_start())
            && let Some((_, password)) = String::from_utf8_lossy(&pair).split_once(':')
        {
            self.add_value(password);
        }
    }

    pub fn mask(&self, text: &str) -> String {
        self.mask_prefix(text, text.len())
    }

    /// Returns the first `length` bytes of `text`, masked. A value that spans `length` is masked entirely.
    pub fn mask_prefix(&self, text: &str, length: usize) -> String {
        let mut masked = String::new();
        let mut copied_to = 0;
        for found in self.find_all(text, length) {
            if found.start >= copied_to {
                masked.push_str(&text[copied_to..text.floor_char_boundary(found.start)]);
                masked.push_str(MASK);
            }
            copied_to = copied_to.max(text.ceil_char_boundary(found.end));
        }
        masked.push_str(&text[copied_to.min(length)..length]);
        masked.truncate(masked.floor_char_boundary(length.max(MASK.len())));
        masked
    }

    /// Returns the ranges of the values that start before `limit` in `text`, sorted by start. The ranges may overlap.
    fn find_all(&self, text: &str, limit: usize) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for form in
            std::iter::successors(Some(TracedText::new(text)), TracedText::unescape_once).take(1 + MAX_UNESCAPES)
        {
            for start in (0..form.bytes.len()).take_while(|start| form.origins[*start] < limit) {
                let rest = &form.bytes[start..];
                let max_length = self.0.iter().filter_map(|value| match_prefix(rest, value)).max();
                found.extend(max_length.map(|length| form.origins[start]..form.origins[start + length]));
            }
        }
        found.sort_by_key(|range| range.start);
        found
    }
}

/// Returns the length of the match if `text` starts with `value`. Also matches if `text` is truncated inside `value`.
fn match_prefix(text: &[u8], value: &[u8]) -> Option<usize> {
    // Form encoding writes a space as `+`.
    let is_same = |(value_byte, text_byte): &(&u8, &u8)| {
        value_byte == text_byte || matches!((value_byte, text_byte), (b' ', b'+') | (b'+', b' '))
    };
    let common = value.iter().zip(text).take_while(is_same).count();
    if common == value.len() {
        return Some(common);
    }
    (common >= MIN_CHARS && unescape::is_end_of_text(&text[common..])).then_some(text.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::request::receiver_url::ReceiverUrl;
    use crate::request::signing::Secrets;
    use crate::secret::Secret;

    fn build_masked_values(values: &[&str]) -> MaskedValues {
        let mut masked = MaskedValues::default();
        values.iter().for_each(|value| masked.add_value(value));
        masked
    }

    #[test]
    fn masks_value_in_any_escaping() {
        let masked = build_masked_values(&["a/b+c \"鍵😀\"&=1"]);
        for form in [
            "a/b+c \"鍵😀\"&=1",
            r#"a\/b+c \"\u9375\ud83d\ude00\"\u0026=1"#,
            r#"a/b+c \\\"鍵😀\\\"&=1"#,
            "a%2Fb%2Bc%20%22%E9%8D%B5%F0%9F%98%80%22%26%3D1",
            "a%2fb%2bc+%22%e9%8d%b5%f0%9f%98%80%22%26%3d1",
            "a&#x2F;b&#43;c &quot;鍵😀&quot;&amp;=1",
            r#"a/b+c \"\u00e9\u008d\u00b5\u00f0\u009f\u0098\u0080\"&=1"#,
        ] {
            assert_eq!(masked.mask(&format!("100% 不正: <{form}> &c")), "100% 不正: <********> &c", "{form}");
        }
    }

    #[test]
    fn ignores_short_values_and_merges_overlapping_matches() {
        let masked = build_masked_values(&["1234567", "abcdefgh", "efghijklm"]);
        assert_eq!(masked.mask("1234567 abcdefghijklm abcdefgX abcdefgh."), "1234567 ******** abcdefgX ********.");
    }

    #[test]
    fn truncation_never_exposes_value_prefix() {
        let masked = build_masked_values(&["0123456789/abcdef"]);
        let text = "the key 0123456789%2Fabcdef is wrong";
        for length in 8..=text.len() {
            let start = masked.mask_prefix(text, length);
            assert!(start.len() <= length && "the key ******** is wrong".starts_with(&start), "{start}");
        }
        for truncated_length in 16..=27 {
            assert_eq!(masked.mask(&text[..truncated_length]), "the key ********");
        }
    }

    #[test]
    fn masks_all_secret_values_of_destination() {
        let headers = [("X-Key", "header-value"), ("X-Auth", "Bearer the-credential")];
        let destination = Destination {
            url: Some(
                ReceiverUrl::parse("https://deploy:p%40ssword@a.example/hooks/path-key-1?sig=query%2Fkey").unwrap(),
            ),
            secrets: Secrets::new(Secret::new("whsec_c2VjcmV0c2VjcmV0")),
            headers: headers.map(|(name, value)| (name.to_owned(), Secret::new(value))).into(),
        };
        let text = "whsec_c2VjcmV0c2VjcmV0 header-value the-credential p@ssword ZGVwbG95OnBAc3N3b3Jk; /hooks/path-key-1 query/key.";
        let mask = |format| {
            MaskedValues::from_destination(&destination, format, Time::default()).mask(text).replace(MASK, "*")
        };
        assert_eq!(mask(Format::Json), "* * * * *; /hooks/path-key-1 query/key.");
        assert_eq!(mask(Format::Slack), "* * * * *; /hooks/* *.");
    }
}
