//! Decodes URL, JSON and HTML escapes in a single pass, since a response may mix them and need not be well formed.

/// The length of a surrogate pair in JSON.
const MAX_ESCAPE_LENGTH: usize = 12;

/// The bytes of a text, each with its offset in the original text.
pub struct TracedText {
    pub bytes: Vec<u8>,
    /// Has one more element than `bytes`. The last is the original text's length.
    pub origins: Vec<usize>,
}

impl TracedText {
    pub fn new(text: &str) -> Self {
        Self { bytes: text.into(), origins: (0..=text.len()).collect() }
    }

    /// Decodes one layer of escapes. Returns `None` if there are none.
    pub fn unescape_once(&self) -> Option<Self> {
        if !self.bytes.iter().any(is_escape_start) {
            return None;
        }
        let (mut bytes, mut origins) = (Vec::new(), Vec::new());
        let mut index = 0;
        while index < self.bytes.len() {
            let length = unescape_first(&self.bytes[index..], &mut bytes).unwrap_or_else(|| {
                bytes.push(self.bytes[index]);
                1
            });
            origins.resize(bytes.len(), self.origins[index]);
            index += length;
        }
        origins.push(self.origins[index]);
        (bytes != self.bytes).then_some(Self { bytes, origins })
    }
}

/// Whether `rest` is empty, or may be a truncated escape sequence.
pub fn is_end_of_text(rest: &[u8]) -> bool {
    rest.len() < MAX_ESCAPE_LENGTH && rest.first().is_none_or(is_escape_start)
}

fn is_escape_start(byte: &u8) -> bool {
    b"%\\&".contains(byte)
}

/// If `text` starts with an escape sequence, appends its decoded bytes to `out` and returns the sequence's length.
fn unescape_first(text: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    let (character, length) = match text.first()? {
        b'%' => {
            out.extend(hex::decode(text.get(1..3)?).ok()?);
            return Some(3);
        }
        b'\\' => [2, 6, MAX_ESCAPE_LENGTH]
            .into_iter()
            .find_map(|length| Some((decode_json_escape(text.get(..length)?)?, length)))?,
        b'&' => {
            let end = text.iter().take(MAX_ESCAPE_LENGTH).position(|byte| *byte == b';')?;
            (decode_html_entity(str::from_utf8(&text[1..end]).ok()?)?, end + 1)
        }
        _ => return None,
    };
    out.extend(character.encode_utf8(&mut [0; 4]).bytes());
    Some(length)
}

fn decode_json_escape(escape: &[u8]) -> Option<char> {
    serde_json::from_slice(&[b"\"", escape, b"\""].concat()).ok()
}

fn decode_html_entity(name: &str) -> Option<char> {
    match name {
        "amp" => Some('&'),
        "lt" => Some('<'),
        "gt" => Some('>'),
        "quot" => Some('"'),
        "apos" => Some('\''),
        _ => {
            let number = name.strip_prefix('#')?;
            let (digits, radix) = number.strip_prefix(['x', 'X']).map_or((number, 10), |digits| (digits, 16));
            char::from_u32(u32::from_str_radix(digits, radix).ok()?)
        }
    }
}
