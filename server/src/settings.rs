//! Parses and validates the server's environment variables. On Lambda the template supplies the defaults and validation.

use std::collections::HashMap;
use std::error::Error;
use std::iter;
use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgMatches, Command};
use taskhook_postgres::{Address, FixedVault};
use taskhook_rules::event::incoming::parse_mail_address;
use taskhook_services::config::Config;
use url::Url;

use crate::SmtpMailer;

const MIN_SECRET_LENGTH: usize = 32;
/// Properties of the PostgreSQL queues, which are not configurable.
const FIXED_VARIABLES: [(&str, &str); 2] = [("MAX_QUEUE_DELAY", "900"), ("ORDERED_EVENTS", "true")];

pub struct Settings {
    pub database: Address,
    pub listen: SocketAddr,
    pub metrics_listen: SocketAddr,
    pub vault: Arc<FixedVault>,
    pub mailer: Arc<SmtpMailer>,
    pub config: Config,
    /// The variables from which `config` was parsed.
    pub shared: HashMap<String, String>,
}

/// The variables that only the server reads.
fn define_private_variables() -> [Arg; 8] {
    [
        define_variable("DATABASE_URL", |url| Ok(Address::parse(url, get_variable)?)).required(true),
        define_variable("DATABASE_POOL_SIZE", |size| {
            size.parse::<NonZeroU16>().ok().context("expected an integer from 1 to 65535")
        }),
        define_variable("LISTEN", parse_socket_address).default_value("127.0.0.1:8080"),
        define_variable("METRICS_LISTEN", parse_socket_address).default_value("127.0.0.1:9464"),
        define_variable("SEALING_KEYS", parse_text).required(true),
        define_variable("TOKEN_SECRET", parse_secret).required_unless_present("JWKS_URL"),
        define_variable("NEXT_TOKEN_SECRET", parse_secret),
        define_variable("SMTP_URL", parse_text).required(true),
    ]
}

/// The variables that are stored in the database for the `taskhook` command, with the template's defaults.
fn define_shared_variables() -> [Arg; 13] {
    [
        define_variable("APP_URL", parse_origin).required(true),
        define_variable("MAIL_FROM", parse_bare_address).required(true),
        define_variable("OPERATOR_EMAIL", parse_bare_address).required(true),
        define_variable("PUBLIC_API_URL", |url| parse_url(url, &["https", "http"])),
        define_variable("JWKS_URL", |url| parse_url(url, &["https"])),
        define_variable("JWT_ISSUER", parse_text),
        define_variable("SOURCE_ADDRESSES", parse_text),
        define_variable("ALLOWED_NETWORKS", parse_text),
        define_variable("DEFAULT_LOCALE", parse_text).default_value("en"),
        define_variable("RETRY_DELAYS", |text| parse_integers(text, 1..=99_999)).default_value("30,300,1800,7200"),
        define_variable("REQUEST_TIMEOUT", |text| parse_integers(text, 1..=30)).default_value("15"),
        define_variable("RETENTION_DAYS", |text| parse_integers(text, 1..=999)).default_value("90"),
        define_variable("EVENT_LOG_DAYS", |text| parse_integers(text, 0..=999)).default_value("30"),
    ]
}

impl Settings {
    /// An error is one line that names the variable, and never contains a value that may be secret.
    pub fn from_env() -> Result<Self> {
        let shared_variables = define_shared_variables();
        let parser = Command::new("environment").args(define_private_variables()).args(&shared_variables);
        // The parser gets no command line, so no variable can be passed as a flag.
        let matches = parser.try_get_matches_from(iter::empty::<String>()).map_err(convert_error)?;
        let get_text = |name: &str| matches.get_one::<String>(name).cloned();

        let listen: SocketAddr = get_required(&matches, "LISTEN");
        let names = shared_variables.iter().map(|variable| variable.get_id().as_str());
        let mut shared: HashMap<_, _> = names.filter_map(|name| Some((name.to_owned(), get_text(name)?))).collect();
        shared.extend(FIXED_VARIABLES.map(|(name, value)| (name.to_owned(), value.to_owned())));
        shared.entry("PUBLIC_API_URL".into()).or_insert_with(|| format!("http://{listen}"));
        let config = Config::from_variables(&|name| shared.get(name).cloned())?;

        let vault = FixedVault::from_variables(get_text);
        ensure!(!vault.sealing_keys.is_empty(), "{}: it contains no key", describe_invalid("SEALING_KEYS"));
        for key in &vault.sealing_keys {
            parse_secret(key).context(describe_invalid("SEALING_KEYS"))?;
        }

        let mailer = SmtpMailer::new(&get_required::<String>(&matches, "SMTP_URL"), &shared["MAIL_FROM"])
            .map_err(|_| anyhow!("expected a URL such as smtps://user:password@host or smtp://user:password@host:587"))
            .context(describe_invalid("SMTP_URL"))?;
        let pool_size = matches.get_one::<NonZeroU16>("DATABASE_POOL_SIZE").copied();
        Ok(Self {
            database: get_required::<Address>(&matches, "DATABASE_URL").with_pool_size(pool_size.map(Into::into)),
            metrics_listen: get_required(&matches, "METRICS_LISTEN"),
            mailer: Arc::new(mailer),
            vault: Arc::new(vault),
            listen,
            config,
            shared,
        })
    }
}

/// `parse` gets the trimmed value. A blank variable counts as unset.
fn define_variable<T: Clone + Send + Sync + 'static>(name: &'static str, parse: fn(&str) -> Result<T>) -> Arg {
    let parse_trimmed = move |text: &str| parse(text.trim()).map_err(|error| format!("{error:#}"));
    Arg::new(name).long(name).env(get_variable(name).and(Some(name))).value_parser(parse_trimmed)
}

fn get_variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

fn get_required<T: Clone + Send + Sync + 'static>(matches: &ArgMatches, name: &str) -> T {
    matches.get_one::<T>(name).cloned().expect("the variable is required or has a default")
}

/// Replaces clap's message, which has several lines and quotes the value.
fn convert_error(error: clap::Error) -> anyhow::Error {
    // clap formats a variable as `--NAME <NAME>`.
    let usage = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let name = usage.split(['<', '>']).nth(1).unwrap_or_default();
    match error.kind() {
        ErrorKind::MissingRequiredArgument => anyhow!("the environment variable {name} is not set"),
        kind => anyhow!("{}: {}", describe_invalid(name), error.source().map_or(kind.to_string(), ToString::to_string)),
    }
}

fn describe_invalid(name: &str) -> String {
    format!("the environment variable {name} is invalid")
}

fn parse_text(text: &str) -> Result<String> {
    Ok(text.into())
}

fn parse_secret(text: &str) -> Result<String> {
    ensure!(text.len() >= MIN_SECRET_LENGTH, "a secret needs at least {MIN_SECRET_LENGTH} characters");
    Ok(text.into())
}

fn parse_socket_address(text: &str) -> Result<SocketAddr> {
    text.parse().ok().context("expected an IP address and a port, such as 127.0.0.1:8080")
}

fn parse_integers(text: &str, range: RangeInclusive<u32>) -> Result<String> {
    let is_in_range = |number: &str| number.trim().parse().is_ok_and(|number| range.contains(&number));
    ensure!(text.split(',').all(is_in_range), "expected integers from {} to {}", range.start(), range.end());
    Ok(text.into())
}

fn parse_url(text: &str, schemes: &[&str]) -> Result<String> {
    let is_valid = Url::parse(text).is_ok_and(|url| schemes.contains(&url.scheme()));
    ensure!(is_valid, "expected a URL that begins with {}://", schemes.join(":// or "));
    Ok(text.into())
}

fn parse_origin(text: &str) -> Result<String> {
    let origin = Url::parse(&parse_url(text, &["https", "http"])?)?.origin().ascii_serialization();
    let is_origin = origin.eq_ignore_ascii_case(text.trim_end_matches('/'));
    ensure!(is_origin, "expected an origin, such as https://tasks.example.com");
    Ok(text.into())
}

fn parse_bare_address(text: &str) -> Result<String> {
    let is_valid = parse_mail_address(text).is_some() && text.parse::<lettre::Address>().is_ok();
    ensure!(is_valid, "expected an address without a display name, such as webhooks@example.com");
    Ok(text.into())
}
