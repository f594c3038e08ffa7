//! Where the database is and how to connect to it, from a libpq connection string and libpq's environment variables.

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::time::Duration;

use tokio_postgres::Config;

use crate::connection_string::{self, Options};
use crate::tls::TlsPolicy;

const DEFAULT_POOL_SIZE: NonZeroUsize = NonZeroUsize::new(10).unwrap();
const DEFAULT_PORT: u16 = 5432;
const DEFAULT_SOCKET_DIRECTORY: &str = "/var/run/postgresql";
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Each variable supplies its option where the connection string omits it.
const ENVIRONMENT_DEFAULTS: [(&str, &str); 5] = [
    ("password", "PGPASSWORD"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];
/// Ignoring these weakens nothing. The last two are not libpq's, but providers add them to their URLs.
const IGNORED_OPTIONS: [&str; 9] = [
    "client_encoding",
    "fallback_application_name",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "sslcompression",
    "sslsni",
    "pgbouncer",
    "supa",
];

#[derive(Clone)]
pub struct Address {
    /// The options that apply to every host, and that tokio-postgres implements.
    pub(crate) config: Config,
    pub(crate) hosts: Vec<Host>,
    pub(crate) tls: TlsPolicy,
    pub(crate) session_target: SessionTarget,
    /// For each IP address of each host, up to the end of authentication.
    pub(crate) connect_timeout: Duration,
    pub(crate) pool_size: NonZeroUsize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Host {
    /// A DNS name, an IP address, or the directory of a Unix socket.
    pub name: String,
    /// `hostaddr`, which replaces the DNS lookup.
    pub ip_address: Option<IpAddr>,
    pub port: u16,
}

/// `target_session_attrs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SessionTarget {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

/// No variant includes the URL, which may contain a password.
#[derive(Debug, thiserror::Error)]
pub enum AddressError {
    #[error("it must be a URL such as postgres://user:password@host/database")]
    NotAUrl,
    #[error("{0}")]
    InvalidConfig(String),
}

impl Address {
    pub fn parse(text: &str, get_variable: impl Fn(&str) -> Option<String>) -> Result<Self, AddressError> {
        let mut options = connection_string::parse(text)?;
        for (name, variable) in ENVIRONMENT_DEFAULTS {
            if let Some(value) = get_variable(variable).filter(|value| !value.is_empty()) {
                options.entry(name.into()).or_insert(value);
            }
        }
        options.retain(|name, value| {
            !IGNORED_OPTIONS.contains(&name.as_str()) && (name != "gssencmode" || value == "require")
        });
        if let Some(count) = options.remove("keepalives_count") {
            options.insert("keepalives_retries".into(), count);
        }
        // A dead peer is then detected on an idle connection too.
        options.entry("keepalives_idle".into()).or_insert("15".into());
        options.entry("tcp_user_timeout".into()).or_insert("15000".into());

        let hosts = take_hosts(&mut options)?;
        let session_target = take_session_target(&mut options)?;
        let tls = TlsPolicy::take_from(&mut options)?;
        let config: Config = connection_string::format_pairs(&options)
            .parse()
            .map_err(|error| AddressError::InvalidConfig(crate::error::describe(&error)))?;
        let connect_timeout = config.get_connect_timeout().copied().unwrap_or(DEFAULT_CONNECT_TIMEOUT);
        Ok(Self { config, hosts, tls, session_target, connect_timeout, pool_size: DEFAULT_POOL_SIZE })
    }

    /// `None` keeps the default.
    pub fn with_pool_size(self, pool_size: Option<NonZeroUsize>) -> Self {
        Self { pool_size: pool_size.unwrap_or(self.pool_size), ..self }
    }
}

impl FromStr for Address {
    type Err = AddressError;

    /// Reads no environment variable.
    fn from_str(text: &str) -> Result<Self, AddressError> {
        Self::parse(text, |_| None)
    }
}

impl AddressError {
    pub(crate) fn from_option(name: &str, requirement: impl std::fmt::Display) -> Self {
        Self::InvalidConfig(format!("{name} {requirement}"))
    }
}

fn take_hosts(options: &mut Options) -> Result<Vec<Host>, AddressError> {
    let [names, ip_addresses, ports] = ["host", "hostaddr", "port"].map(|name| {
        options.remove(name).map_or_else(Vec::new, |list| list.split(',').map(str::to_owned).collect::<Vec<_>>())
    });
    let host_count = names.len().max(ip_addresses.len()).max(1);
    if ![0, host_count].contains(&names.len()) || ![0, host_count].contains(&ip_addresses.len()) {
        return Err(AddressError::from_option("hostaddr", "must have one entry for each host"));
    }
    if ![0, 1, host_count].contains(&ports.len()) {
        return Err(AddressError::from_option("port", "must have one entry, or one for each host"));
    }
    let parse_host = |index: usize| {
        let [name, ip_address, port] = [names.get(index), ip_addresses.get(index), ports.get(index).or(ports.first())]
            .map(|entry| entry.map(String::as_str).filter(|entry| !entry.is_empty()));
        Ok(Host {
            name: name.or(ip_address).unwrap_or(DEFAULT_SOCKET_DIRECTORY).into(),
            ip_address: (ip_address.map(str::parse).transpose())
                .map_err(|_| AddressError::from_option("hostaddr", "must be an IP address"))?,
            port: (port.map_or(Ok(DEFAULT_PORT), str::parse))
                .map_err(|_| AddressError::from_option("port", "must be a number up to 65535"))?,
        })
    };
    (0..host_count).map(parse_host).collect()
}

fn take_session_target(options: &mut Options) -> Result<SessionTarget, AddressError> {
    match options.remove("target_session_attrs").as_deref() {
        None | Some("read-write") => Ok(SessionTarget::ReadWrite),
        Some("any" | "prefer-standby") => Ok(SessionTarget::Any),
        Some("read-only") => Ok(SessionTarget::ReadOnly),
        Some("primary") => Ok(SessionTarget::Primary),
        Some("standby") => Ok(SessionTarget::Standby),
        Some(_) => Err(AddressError::from_option(
            "target_session_attrs",
            "must be read-write, primary, any, prefer-standby, read-only or standby",
        )),
    }
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::SslMode;

    use super::*;

    fn parse(text: &str) -> Address {
        text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
    }

    fn list_hosts(text: &str) -> Vec<String> {
        parse(text).hosts.iter().map(|host| format!("{} {}", host.name, host.port)).collect()
    }

    #[test]
    fn hosts_and_ports_are_paired_as_in_libpq() {
        assert_eq!(list_hosts("postgres://u@a:1,[::1]:2,b/d"), ["a 1", "::1 2", "b 5432"]);
        assert_eq!(list_hosts("postgresql:///d?host=a,b&port=7"), ["a 7", "b 7"]);
        assert_eq!(list_hosts("postgres://u@a:7/d?host=/tmp"), ["/tmp 7"]);
        assert_eq!(list_hosts("postgres://u@%2Ftmp/d"), ["/tmp 5432"]);
        assert_eq!(list_hosts("postgres:///d"), ["/var/run/postgresql 5432"]);
        assert_eq!(list_hosts("hostaddr=127.0.0.1 port = 7"), ["127.0.0.1 7"]);
    }

    #[test]
    fn passwords_keep_special_characters() {
        for (text, expected) in [
            ("postgres://u:a%27%5C+b@h/d", r"a'\+b"),
            ("postgres://u:a/b@h/d?options=x@y", "a/b"),
            ("postgres://u:a?b@h/d", "a?b"),
            (r"host=h password='a \'b' dbname=d", "a 'b"),
        ] {
            let config = parse(text).config;
            assert_eq!((config.get_password(), config.get_dbname()), (Some(expected.as_bytes()), Some("d")), "{text}");
        }
    }

    #[test]
    fn tls_is_required_by_default_except_on_loopback() {
        let get_modes = |text: &str, environment_mode: Option<&str>| {
            let get_variable = |name: &str| environment_mode.filter(|_| name == "PGSSLMODE").map(str::to_owned);
            let tls = Address::parse(text, get_variable).unwrap().tls;
            ["127.0.0.2", "::1", "192.0.2.1"].map(|address| tls.select(address.parse().unwrap()).0)
        };
        assert_eq!(get_modes("postgres://h", None), [SslMode::Prefer, SslMode::Prefer, SslMode::Require]);
        assert_eq!(get_modes("postgres://h?sslrootcert=system", None), [SslMode::Require; 3]);
        assert_eq!(get_modes("postgres://h?ssl=true", None), [SslMode::Require; 3]);
        assert_eq!(get_modes("postgres://h", Some("verify-full")), [SslMode::Require; 3]);
        assert_eq!(get_modes("postgres://h?sslmode=disable", Some("verify-full")), [SslMode::Disable; 3]);
    }

    #[test]
    fn provider_options_are_accepted() {
        let query = "channel_binding=require&gssencmode=disable&keepalives_count=3&pgbouncer=true&connect_timeout=9";
        let address = parse(&format!("postgres://h/d?{query}"));
        assert_eq!((address.connect_timeout.as_secs(), address.session_target), (9, SessionTarget::ReadWrite));
    }

    #[test]
    fn errors_name_the_option_and_omit_the_password() {
        for (suffix, expected) in [
            (":x/d", "port"),
            ("/d?sslmode=always", "sslmode"),
            ("/d?sslmode=prefer&sslrootcert=system", "sslmode=verify-full"),
            ("/d?sslcert=/nonexistent", "sslkey"),
            ("/d?sslrootcert=/nonexistent", "sslrootcert"),
            ("/d?target_session_attrs=best", "target_session_attrs"),
            ("/d?connect_timeout=soon", "connect_timeout"),
            ("/d?gssencmode=require", "gssencmode"),
            ("/d?sslcrl=list.pem", "sslcrl"),
        ] {
            let error = format!("postgres://u:hush@h{suffix}").parse::<Address>().err().unwrap().to_string();
            assert!(error.contains(expected) && !error.contains("hush"), "{error}");
        }
        assert!(matches!("mysql://u:hush@h/d?a=b".parse::<Address>(), Err(AddressError::NotAUrl)));
    }
}
