//! libpq's two connection string formats: a URL, and `name=value` pairs.
//!
//! tokio-postgres has its own parser, but that rejects a string with any option that it does not implement.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

use crate::AddressError;

/// Option values by name. A later value replaces an earlier one.
pub(crate) type Options = BTreeMap<String, String>;

pub(crate) fn parse(text: &str) -> Result<Options, AddressError> {
    let url = ["postgres://", "postgresql://"].iter().find_map(|scheme| text.strip_prefix(scheme));
    let mut options = url.map_or_else(|| parse_pairs(text), parse_url).ok_or(AddressError::NotAUrl)?;
    // Errors quote option names, and any other text may be part of a password.
    if !options.keys().all(|name| name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')) {
        return Err(AddressError::NotAUrl);
    }
    options.retain(|_, value| !value.is_empty());
    Ok(options)
}

pub(crate) fn format_pairs(options: &Options) -> String {
    let escape = |value: &str| value.replace('\\', r"\\").replace('\'', r"\'");
    options.iter().map(|(name, value)| format!("{name}='{}' ", escape(value))).collect()
}

/// Parses `[user[:password]@][host[:port][,...]][/dbname][?name=value[&...]]`.
fn parse_url(url: &str) -> Option<Options> {
    let decode = |text: &str| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
    // Generated passwords often contain an unescaped `/` or `?`.
    let find_at_sign = |delimiter| url.split(delimiter).next()?.rfind('@');
    let (credentials, rest) = match find_at_sign('/').or_else(|| find_at_sign('?')) {
        Some(index) => (&url[..index], &url[index + 1..]),
        None => ("", url),
    };
    let (user, password) = split_at_first(credentials, ':');
    let (rest, query) = split_at_first(rest, '?');
    let (authority, database_name) = split_at_first(rest, '/');
    let (hosts, ports): (Vec<_>, Vec<_>) = authority.split(',').map(split_host_and_port).collect::<Option<_>>()?;
    let (hosts, ports) = (hosts.join(","), ports.join(","));

    let mut pairs =
        vec![("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database_name)];
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        // libpq accepts JDBC's spelling too.
        pairs.push(if parameter == "ssl=true" { ("sslmode", "require") } else { parameter.split_once('=')? });
    }
    pairs.into_iter().map(|(name, value)| Some((decode(name)?, decode(value)?))).collect()
}

fn split_host_and_port(text: &str) -> Option<(&str, &str)> {
    let Some(bracketed) = text.strip_prefix('[') else { return Some(split_at_first(text, ':')) };
    let (host, rest) = bracketed.split_once(']')?;
    Some((host, if rest.is_empty() { rest } else { rest.strip_prefix(':')? }))
}

fn split_at_first(text: &str, delimiter: char) -> (&str, &str) {
    text.split_once(delimiter).unwrap_or((text, ""))
}

/// A value ends at white space unless it is in single quotes. A backslash escapes the next character.
fn parse_pairs(mut text: &str) -> Option<Options> {
    let mut options = Options::new();
    loop {
        let (name, rest) = text.split_once('=')?;
        let quoted = rest.trim_start().strip_prefix('\'');
        let (mut characters, mut value) = (quoted.unwrap_or(rest.trim_start()).chars(), String::new());
        loop {
            match characters.next() {
                Some('\\') => value.push(characters.next()?),
                Some('\'') if quoted.is_some() => break,
                Some(character) if quoted.is_some() || !character.is_whitespace() => value.push(character),
                None if quoted.is_some() => return None,
                _ => break,
            }
        }
        options.insert(name.trim().to_owned(), value);
        text = characters.as_str().trim_start();
        if text.is_empty() {
            return Some(options);
        }
    }
}
