//! A receiver's response: how much of the body is read, and how much is stored in the history.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use http::HeaderMap;
use http::header::{AsHeaderName, CONTENT_ENCODING, CONTENT_TYPE};
use mime::Mime;

use super::compression::{Compression, MAX_COMPRESSED_BYTES};
use super::masking::MaskedValues;

/// The maximum number of body bytes to read. Exceeds the stored excerpt, so that a secret that spans the excerpt's end
/// can be masked.
pub const MAX_READ_BYTES: usize = 4096;
/// Small, so that a typical delivery record fits in one write unit.
const MAX_SUCCESS_EXCERPT_BYTES: usize = 256;
const MAX_FAILURE_EXCERPT_BYTES: usize = 2048;

/// An unmasked response. Any part of it may contain a credential.
#[derive(Clone)]
pub struct ReceiverResponse {
    pub status: u16,
    pub headers: HeaderMap,
    /// The start of the body, decompressed.
    pub body: Vec<u8>,
}

/// Collects the start of a body as it arrives.
pub struct BodyReader {
    received: Vec<u8>,
    /// The maximum body size in bytes, after decompression.
    limit: usize,
    compression: Option<Compression>,
}

impl ReceiverResponse {
    pub fn get_header(&self, name: impl AsHeaderName) -> Option<Cow<'_, str>> {
        self.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
    }

    /// Decodes all of `body` as text.
    pub fn decode_body(&self) -> String {
        self.decode_prefix(self.body.len())
    }

    /// Returns the masked start of the body, as stored in the history.
    pub fn build_excerpt(&self, is_success: bool, masked: &MaskedValues) -> String {
        let prefix = self.decode_prefix(if is_success { MAX_SUCCESS_EXCERPT_BYTES } else { MAX_FAILURE_EXCERPT_BYTES });
        let text = self.decode_body();
        masked.mask_prefix(&text, text.floor_char_boundary(prefix.len()))
    }

    /// Decodes up to `max_bytes` in the declared charset, or else as UTF-8. A character split by the limit is omitted.
    fn decode_prefix(&self, max_bytes: usize) -> String {
        let start = &self.body[..self.body.len().min(max_bytes)];
        let charset = self.get_header(CONTENT_TYPE).and_then(|content_type| parse_charset(&content_type));
        let mut decoder = charset.unwrap_or(UTF_8).new_decoder();
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(start.len()).unwrap_or_default());
        // With `last` set to `false`, the decoder omits an incomplete final character.
        let _ = decoder.decode_to_string(start, &mut text, false);
        text
    }

    #[cfg(test)]
    pub(crate) fn example(status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Self {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        Self { status, headers, body: body.as_ref().into() }
    }
}

impl BodyReader {
    pub fn new(headers: &HeaderMap, limit: usize) -> Self {
        let encoding = headers.get(CONTENT_ENCODING).and_then(|value| value.to_str().ok());
        Self { received: Vec::new(), limit, compression: encoding.and_then(Compression::from_name) }
    }

    pub fn has_capacity(&self) -> bool {
        self.get_remaining_capacity() > 0
    }

    pub fn push(&mut self, chunk: &[u8]) {
        self.received.extend(chunk.iter().take(self.get_remaining_capacity()));
    }

    pub fn finish(self) -> Vec<u8> {
        match self.compression {
            Some(compression) => compression.decompress(&self.received, self.limit),
            None => self.received,
        }
    }

    fn get_remaining_capacity(&self) -> usize {
        let capacity = if self.compression.is_some() { MAX_COMPRESSED_BYTES } else { self.limit };
        capacity - self.received.len()
    }
}

fn parse_charset(content_type: &str) -> Option<&'static Encoding> {
    let media_type: Mime = content_type.parse().ok()?;
    Encoding::for_label_no_replacement(media_type.get_param(mime::CHARSET)?.as_str().as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode_text(body: &[u8], content_type: Option<&str>) -> String {
        let header = content_type.map(|value| ("content-type", value));
        ReceiverResponse::example(500, header.as_slice(), body).decode_body()
    }

    #[test]
    fn success_excerpt_is_shorter_than_failure_excerpt() {
        let response = ReceiverResponse::example(200, &[], [b'x'; 5000]);
        let kept = |is_success| response.build_excerpt(is_success, &MaskedValues::default()).len();
        assert_eq!([true, false].map(kept), [256, 2048]);
    }

    #[test]
    fn read_limit_is_independent_of_compression_ratio() {
        let page: String = (0..60_000_u32).map(|n| format!("{:x} ", n.wrapping_mul(2_654_435_761))).collect();
        let compressed = zstd::encode_all(page.as_bytes(), 1).unwrap();
        assert!(compressed.len() > MAX_COMPRESSED_BYTES);
        let headers = HeaderMap::from_iter([(CONTENT_ENCODING, "ZSTD".parse().unwrap())]);
        let mut reader = BodyReader::new(&headers, MAX_READ_BYTES);
        compressed.chunks(100).for_each(|chunk| reader.push(chunk));
        assert_eq!(reader.finish(), page.as_bytes()[..MAX_READ_BYTES]);
    }

    #[test]
    fn decodes_with_declared_charset() {
        assert_eq!(decode_text(b"\x8e\xb8\x94\x73", Some("text/html; charset=Shift_JIS")), "失敗");
        assert_eq!(decode_text(b"\xbc\xba\xc7\xd4", Some("text/plain;CHARSET=\"euc-jp\"")), "失敗");
        assert_eq!(decode_text(b"caf\xe9", Some("text/plain; charset=ISO-8859-1;")), "café");
    }

    #[test]
    fn missing_or_unknown_charset_falls_back_to_utf8() {
        for content_type in [None, Some("text/plain"), Some("text/plain; charset=klingon"), Some(";;")] {
            assert_eq!(decode_text("失敗".as_bytes(), content_type), "失敗");
        }
        assert_eq!(decode_text(b"\xef\xbb\xbfok", None), "ok");
        assert_eq!(decode_text(b"a\xffb", None), "a\u{fffd}b");
    }

    #[test]
    fn truncation_omits_incomplete_character() {
        for length in 1..5 {
            assert_eq!(decode_text(&"a😀".as_bytes()[..length], None), "a");
        }
        assert_eq!(decode_text(b"\x8e\xb8\x94", Some("text/html; charset=sjis")), "失");
    }
}
