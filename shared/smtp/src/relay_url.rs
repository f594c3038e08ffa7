//! Secure defaults for `SMTP_URL`, whose syntax is lettre's.

use std::net::IpAddr;

use anyhow::{Result, ensure};
use lettre::transport::smtp::SMTP_PORT;
use url::Url;

/// Returns the URL for lettre. Its path, which is the EHLO name, defaults to `sender_domain`.
pub fn apply_defaults(url: &str, sender_domain: &str) -> Result<Url> {
    let mut url = Url::parse(url)?;
    ensure!(url.has_host(), "the URL has no host");
    if url.path().trim_matches('/').is_empty() {
        url.set_path(&format!("/{sender_domain}"));
    }
    let needs_tls = url.password().is_some() || !is_loopback(url.host_str().unwrap_or_default());
    match (url.scheme(), url.query().unwrap_or_default()) {
        ("smtp", "tls=none") => url.set_query(None),
        ("smtp", "") if needs_tls => {
            // lettre's default port depends on `tls`.
            let _ = url.set_port(url.port().or(Some(SMTP_PORT)));
            url.set_query(Some("tls=required"));
        }
        ("smtp", "tls=opportunistic") if needs_tls => url.set_query(Some("tls=required")),
        ("smtp", query) => {
            let is_known = ["", "tls=opportunistic", "tls=required"].contains(&query);
            ensure!(is_known, "the only parameter is `tls`, as `required`, `opportunistic` or `none`");
        }
        _ => {}
    }
    Ok(url)
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn starttls_is_required_with_credentials_or_a_remote_host_unless_tls_is_none() {
        for (url, expected) in [
            ("smtp://127.0.0.1:2525", "smtp://127.0.0.1:2525/from.test"),
            ("smtp://LocalHost/", "smtp://LocalHost/from.test"),
            ("smtp://[::1]?tls=opportunistic", "smtp://[::1]/from.test?tls=opportunistic"),
            ("smtp://me:p%40ss@127.0.0.1:2525", "smtp://me:p%40ss@127.0.0.1:2525/from.test?tls=required"),
            ("smtp://relay.test", "smtp://relay.test:25/from.test?tls=required"),
            ("smtp://relay.test?tls=opportunistic", "smtp://relay.test/from.test?tls=required"),
            ("smtp://relay.test/ehlo.test?tls=required", "smtp://relay.test/ehlo.test?tls=required"),
            ("smtp://me:secret@relay.test?tls=none", "smtp://me:secret@relay.test/from.test"),
            ("smtps://me:secret@relay.test", "smtps://me:secret@relay.test/from.test"),
        ] {
            assert_eq!(apply_defaults(url, "from.test").unwrap().as_str(), expected);
        }
        assert!(apply_defaults("smtp://relay.test?&", "from.test").is_err());
    }
}
