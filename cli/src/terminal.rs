//! Escapes untrusted text for printing to a terminal.

/// Escapes the characters of `text` that could move the cursor, restyle the terminal or change the text direction.
pub fn escape_line(text: &str) -> String {
    let mut safe = String::new();
    for character in text.chars() {
        match character {
            '\t' => safe.push(character),
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => safe.extend(character.escape_default()),
            _ if character.is_control() => safe.extend(character.escape_default()),
            _ => safe.push(character),
        }
    }
    safe
}

/// Escapes and prefixes each line of `text`, so that none can be mistaken for the command's own output.
pub fn quote_lines(text: &str) -> String {
    text.lines().map(|text| format!("  | {}\n", escape_line(text))).collect()
}
