//! Opens the pool's connections, trying each address of each host in turn.

mod process_id;

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::atomic::{AtomicUsize, Ordering};

use deadpool::managed::{Manager, Metrics, RecycleError, RecycleResult};
use parking_lot::Mutex;
use rustls::CertificateError;
use tokio::net::lookup_host;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, SimpleQueryMessage, Statement};

use self::process_id::get_announced_process_id;
use crate::address::{Host, SessionTarget};
use crate::error::get_io_error;
use crate::{Address, Error};

pub(crate) struct Connector {
    address: Address,
    /// The host that is tried first. It is the last that worked, so a dead one does not delay every new connection.
    first_host_index: AtomicUsize,
}

pub(crate) struct Connection {
    pub client: Client,
    /// By SQL text. `None` behind a pooler, which may give each transaction another backend.
    pub prepared_statements: Option<Mutex<HashMap<String, Statement>>>,
    host_index: usize,
    /// Dropping it aborts the I/O task, and so closes the socket even if a response is outstanding.
    _io_task: JoinSet<()>,
}

impl Connector {
    pub fn new(address: Address) -> Self {
        Self { address, first_host_index: AtomicUsize::new(0) }
    }

    /// Makes new connections try the host of `connection` last.
    pub fn deprioritize_host(&self, connection: &Connection) {
        self.first_host_index.store(connection.host_index + 1, Ordering::Relaxed);
    }

    async fn connect_to_host(&self, host_index: usize) -> Result<Connection, Error> {
        let (host, connect_timeout) = (&self.address.hosts[host_index], self.address.connect_timeout);
        let timed_out = || Error::Away(format!("no response within connect_timeout={}", connect_timeout.as_secs()));
        let mut error = Error::Away("the host name has no address".into());
        for ip_address in timeout(connect_timeout, resolve_host(host)).await.map_err(|_| timed_out())?? {
            match timeout(connect_timeout, self.connect(host_index, ip_address)).await.unwrap_or(Err(timed_out())) {
                Err(unavailable @ Error::Away(_)) => error = unavailable,
                result => return result,
            }
        }
        Err(error)
    }

    /// `ip_address` is `None` for a Unix socket.
    async fn connect(&self, host_index: usize, ip_address: Option<IpAddr>) -> Result<Connection, Error> {
        let (host, mut config) = (&self.address.hosts[host_index], self.address.config.clone());
        let (ssl_mode, tls) = self.address.tls.select(ip_address.unwrap_or(Ipv4Addr::LOCALHOST.into()));
        config.host(&host.name).port(host.port).ssl_mode(SslMode::Disable);
        if let Some(ip_address) = ip_address {
            config.hostaddr(ip_address).ssl_mode(ssl_mode);
        }
        let (client, io) = config.connect(tls).await.map_err(add_remedy)?;
        let mut io_task = JoinSet::new();
        // An I/O error reaches the caller through the client.
        io_task.spawn(async { drop(io.await) });
        let backend_process_id = check_session(&client, self.address.session_target).await?;
        // A pooler announces an id of its own, since it handles cancel requests itself.
        let is_direct = get_announced_process_id(&client).await.is_some_and(|id| id.to_string() == backend_process_id);
        Ok(Connection { client, prepared_statements: is_direct.then(Mutex::default), host_index, _io_task: io_task })
    }
}

impl Manager for Connector {
    type Type = Connection;
    type Error = Error;

    async fn create(&self) -> Result<Connection, Error> {
        let (hosts, first_index) = (&self.address.hosts, self.first_host_index.load(Ordering::Relaxed));
        let (mut causes, mut is_transient) = (Vec::new(), false);
        for index in (0..hosts.len()).map(|offset| (first_index + offset) % hosts.len()) {
            match self.connect_to_host(index).await {
                Ok(connection) => {
                    self.first_host_index.store(index, Ordering::Relaxed);
                    return Ok(connection);
                }
                Err(error) => {
                    is_transient |= matches!(error, Error::Away(_));
                    causes.push(format!("{} port {}: {error}", hosts[index].name, hosts[index].port));
                }
            }
        }
        Err(if is_transient { Error::Away(causes.join("; ")) } else { Error::Rejected(causes.join("; ")) })
    }

    async fn recycle(&self, connection: &mut Connection, _: &Metrics) -> RecycleResult<Error> {
        if connection.client.is_closed() { Err(RecycleError::message("the connection is closed")) } else { Ok(()) }
    }
}

async fn resolve_host(host: &Host) -> Result<Vec<Option<IpAddr>>, Error> {
    if host.ip_address.is_some() || host.name.starts_with('/') {
        return Ok(vec![host.ip_address]);
    }
    let addresses = lookup_host((host.name.as_str(), host.port)).await;
    Ok(addresses.map_err(|error| Error::Away(error.to_string()))?.map(|address| Some(address.ip())).collect())
}

/// Returns the backend's process id, or fails if the session does not match `target`.
async fn check_session(client: &Client, target: SessionTarget) -> Result<String, Error> {
    let (condition, mismatch) = match target {
        SessionTarget::Any => ("true", "returned no row"),
        SessionTarget::ReadWrite => ("current_setting('transaction_read_only') = 'off'", "is read-only"),
        SessionTarget::ReadOnly => ("current_setting('transaction_read_only') = 'on'", "is writable"),
        SessionTarget::Primary => ("NOT pg_is_in_recovery()", "is a standby"),
        SessionTarget::Standby => ("pg_is_in_recovery()", "is a primary"),
    };
    let messages = client.simple_query(&format!("SELECT pg_backend_pid() WHERE {condition}")).await?;
    let process_id = messages.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    });
    process_id.ok_or_else(|| Error::Away(format!("the server {mismatch}, which target_session_attrs does not allow")))
}

/// Appends the option that would fix a failure to connect.
fn add_remedy(error: tokio_postgres::Error) -> Error {
    use CertificateError::{NotValidForName, NotValidForNameContext};
    let tls_error = get_io_error(&error).and_then(|error| error.get_ref()?.downcast_ref::<rustls::Error>()).cloned();
    let error = Error::from(error);
    let Error::Rejected(cause) = &error else { return error };
    let remedy = match tls_error {
        Some(rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) => {
            "use a host name that the certificate has, or set sslmode=verify-ca to skip the name"
        }
        Some(rustls::Error::InvalidCertificate(_)) => {
            "set sslrootcert to the server's CA or its own certificate, or sslmode=no-verify to skip verification"
        }
        Some(rustls::Error::AlertReceived(_)) => "check sslcert, sslkey and ssl_min_protocol_version",
        _ if cause.contains("does not support TLS") => "enable TLS in PostgreSQL, or set sslmode=disable",
        _ if cause.contains("certificate") => "set sslcert and sslkey to a certificate that the server accepts",
        _ if cause.contains("no encryption") => "check pg_hba.conf, or set sslmode=verify-full",
        _ if cause.contains("channel binding") => "set channel_binding=prefer",
        _ if cause.contains("password missing") => "put it in the URL or in PGPASSWORD",
        _ => return error,
    };
    Error::Rejected(format!("{cause} ({remedy})"))
}
