//! A receiver that meters request sizes, and responds with 200 unless the body contains `REJECTED_TITLE`.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::serve::Listener;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::PrivateKeyDer;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::function::get_target_directory;
use crate::loopback;
use crate::usage::{Meter, Unit};

pub const REJECTED_TITLE: &str = "Answer this with a 500";
const REQUEST_LINE: &str = "POST /hook HTTP/1.1\r\n\r\n";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Plain,
    Tls,
    /// Closes the connection after each response, so that every delivery needs a TLS handshake.
    TlsWithoutKeepAlive,
}

pub struct Receiver {
    pub url: String,
    /// The certificate file that a sender must trust, if the transport is TLS.
    pub certificate: Option<PathBuf>,
}

impl Receiver {
    pub async fn start(transport: Transport, meter: Meter) -> Result<Self> {
        let connection = if transport == Transport::TlsWithoutKeepAlive { "close" } else { "keep-alive" };
        let routes = Router::new().fallback(async move |headers: HeaderMap, body: String| {
            let header_bytes: usize = headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 4).sum();
            meter.add(Unit::ReceiverRequests, 1.0);
            meter.add(Unit::EgressBytes, (REQUEST_LINE.len() + header_bytes + body.len()) as f64);
            let status = if body.contains(REJECTED_TITLE) { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::OK };
            (status, [("connection", connection)], status.canonical_reason().unwrap_or_default())
        });
        let tcp = loopback::bind().await?;
        if transport == Transport::Plain {
            return Ok(Self { url: format!("http://{}/hook", loopback::serve(tcp, routes)?), certificate: None });
        }
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()])?;
        let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
        let config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key)?;
        let address = loopback::serve(TlsListener { tcp, acceptor: Arc::new(config).into() }, routes)?;
        let certificate = get_target_directory().join(format!("bench-{}.pem", address.port()));
        fs::write(&certificate, identity.cert.pem())?;
        Ok(Self { url: format!("https://{address}/hook"), certificate: Some(certificate) })
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        let _ = self.certificate.as_ref().map(fs::remove_file);
    }
}

struct TlsListener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (socket, peer) = Listener::accept(&mut self.tcp).await;
            if socket.set_nodelay(true).is_ok()
                && let Ok(stream) = self.acceptor.accept(socket).await
            {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
