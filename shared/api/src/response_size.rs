//! The response size limit. It comes from Lambda, and the server applies it too so that both paginate identically.

/// Lambda's 6 MB limit, minus a margin for the headers.
const MAX_ENCODED_BYTES: usize = 5_950_000;

/// Tracks the encoded size of a response that is built incrementally: JSON-escaped or base64, whichever is shorter.
#[derive(Default)]
pub struct ResponseSize {
    byte_count: usize,
    escape_count: usize,
}

impl ResponseSize {
    /// Adds the size of `text`, and returns whether the response is still within `MAX_ENCODED_BYTES`.
    pub fn try_add(&mut self, text: &str) -> bool {
        self.byte_count += text.len();
        self.escape_count += count_escapes(text);
        self.byte_count + self.escape_count.min(self.byte_count / 3) <= MAX_ENCODED_BYTES
    }
}

pub fn count_escapes(text: &str) -> usize {
    text.bytes().filter(|byte| matches!(byte, b'"' | b'\\' | b'\n' | b'\r' | b'\t')).count()
}
