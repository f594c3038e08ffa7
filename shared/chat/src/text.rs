//! Escapes and truncates user-supplied text.

pub const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// Appends one character to the output, escaped so that a service displays it literally.
pub type Escape = fn(char, &mut String);

/// Returns `text` on one line, with links and mentions disabled, escaped with `escape` and truncated to `limit`.
///
/// Length is in UTF-16 code units after escaping, which is never less than a service's own character count.
pub fn sanitize_text(text: &str, limit: usize, escape: Escape) -> String {
    let mut sanitized = String::new();
    let mut length = 0;
    // The end of the last character after which the ellipsis still fits within `limit`.
    let mut truncation_index = 0;
    let mut previous = ' ';
    for current in collapse_whitespace(text) {
        let start = sanitized.len();
        if forms_link_or_mention(previous, current) {
            sanitized.push(ZERO_WIDTH_SPACE);
        }
        escape(current, &mut sanitized);
        length += sanitized[start..].encode_utf16().count();
        if length > limit {
            sanitized.truncate(truncation_index);
            sanitized.push('…');
            break;
        }
        if length < limit {
            truncation_index = sanitized.len();
        }
        previous = current;
    }
    sanitized
}

/// Appends `character` unescaped, for fields in which a service parses no markup.
pub fn push_verbatim(character: char, out: &mut String) {
    out.push(character);
}

/// Escapes `&`, `<` and `>`, for fields in which a service parses `<…>` as a tag, a link or a mention.
pub fn escape_html(character: char, out: &mut String) {
    match character {
        '&' => out.push_str("&amp;"),
        '<' => out.push_str("&lt;"),
        '>' => out.push_str("&gt;"),
        other => out.push(other),
    }
}

/// Returns `false` for white space, control characters and bidirectional control characters.
pub fn is_visible(character: char) -> bool {
    let is_bidi_control = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    !(character.is_whitespace() || character.is_control() || is_bidi_control)
}

fn collapse_whitespace(text: &str) -> impl Iterator<Item = char> {
    let words = text.split(|character| !is_visible(character)).filter(|word| !word.is_empty());
    words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1)
}

/// Chat clients detect links, mentions and emoji even in plain text. A zero-width space between `previous` and
/// `current` prevents that.
fn forms_link_or_mention(previous: char, current: char) -> bool {
    match previous {
        // `https://`, `mailto:a`, `:smile:`; but not a time of day.
        ':' => current.is_ascii_graphic() && !current.is_ascii_digit(),
        // `example.com`; but not a version number.
        '.' => current.is_alphabetic(),
        // `@here`, `<!channel>`, `<at>`.
        '@' | '<' => current != ' ',
        // `[label](address)`.
        ']' => current == '(',
        // `&lt;`, which Slack would decode.
        '&' => current.is_ascii_alphabetic() || current == '#',
        // `{{DATE(…)}}` and `${…}` in an Adaptive Card.
        '{' | '$' => current == '{',
        _ => false,
    }
}
