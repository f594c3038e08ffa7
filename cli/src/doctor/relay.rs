//! Whether the server could send mail through the relay at `SMTP_URL`.

use std::env;

use anyhow::{Context, Result};
use taskhook_smtp::SmtpMailer;

use super::CheckResult;
use crate::stack::ServerStack;

/// `SMTP_URL` may hold a password, so it is not among the settings that the server stores.
pub async fn check_relay(server: &ServerStack) -> Result<CheckResult> {
    let Some(url) = env::var("SMTP_URL").ok().filter(|url| !url.trim().is_empty()) else {
        return Ok(CheckResult::Skipped("set SMTP_URL to the server's value".into()));
    };
    let sender =
        server.database.load_settings().await?.remove("MAIL_FROM").context("no server has stored its MAIL_FROM")?;
    let mailer = SmtpMailer::new(url.trim(), &sender).context("SMTP_URL is invalid")?;
    Ok(match mailer.check_connection().await {
        Ok(()) => CheckResult::Passed("it accepted a connection, with any credentials in SMTP_URL".into()),
        Err(error) => CheckResult::Failed {
            problem: error.to_string(),
            remedy: "Correct SMTP_URL's host, port or credentials. For a relay without STARTTLS, add `?tls=none`."
                .into(),
        },
    })
}
