//! A listener that passes each connection to a handler, for receivers that use keep-alive or TLS.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::timeout;

use super::SHORT_TIMEOUT;

pub const OK_RESPONSE: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

/// Listens until the test's runtime ends.
pub struct Server {
    pub port: u16,
    accepted_count: Arc<AtomicUsize>,
    closed_count: watch::Sender<usize>,
}

impl Server {
    /// Listens on `address`, and calls `serve` with each connection and its zero-based index.
    pub async fn start<F>(address: IpAddr, serve: impl Fn(TcpStream, usize) -> F + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let listener = TcpListener::bind((address, 0)).await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let server = Self { port, accepted_count: Arc::default(), closed_count: watch::Sender::default() };
        let accepted_count = server.accepted_count.clone();
        let closed_count = server.closed_count.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let connection_future = serve(socket, accepted_count.fetch_add(1, SeqCst));
                let closed_count = closed_count.clone();
                tokio::spawn(async move {
                    // An error here means that the client disconnected.
                    let _ = connection_future.await;
                    closed_count.send_modify(|closed_count| *closed_count += 1);
                });
            }
        });
        server
    }

    pub async fn start_healthy(address: IpAddr) -> Self {
        Self::start(address, |socket, _| serve_ok_responses(socket)).await
    }

    pub fn build_url(&self, host: &str) -> String {
        format!("http://{host}:{}/hook", self.port)
    }

    pub fn accepted_count(&self) -> usize {
        self.accepted_count.load(SeqCst)
    }

    /// Waits until at most `limit` connections are open. The wait is shorter than the pool's idle timeout.
    pub async fn wait_until_open_at_most(&self, limit: usize) {
        let mut closed_count = self.closed_count.subscribe();
        let within_limit = closed_count.wait_for(|closed_count| self.accepted_count() - closed_count <= limit);
        assert!(timeout(SHORT_TIMEOUT, within_limit).await.is_ok(), "more than {limit} connections stayed open");
    }
}

pub async fn serve_ok_responses(mut socket: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
    loop {
        read_request(&mut socket).await?;
        socket.write_all(OK_RESPONSE).await?;
        socket.flush().await?;
    }
}

pub async fn read_request(socket: &mut (impl AsyncRead + Unpin)) -> io::Result<()> {
    let mut request = Vec::new();
    // Every request body in these tests is one JSON object with no nested object.
    while !request.trim_ascii_end().ends_with(b"}") {
        if socket.read_buf(&mut request).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(())
}
