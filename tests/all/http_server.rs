//! The server's timeouts and connection limit, on in-memory streams and a virtual clock.

use std::io;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use taskhook_rules::time::SECOND;
use taskhook_server::http::serve_streams;
use taskhook_tests::environment::TestEnvironment;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

const MAX_CONNECTIONS: usize = 8;

struct TestServer {
    streams: mpsc::UnboundedSender<DuplexStream>,
    token: String,
}

struct Client(DuplexStream);

/// Serves the real API, a `/healthz`, and a `/slow` that takes 3 s.
async fn run_with_server(test: impl AsyncFnOnce(TestServer)) {
    let env = TestEnvironment::without_faults();
    let router = Router::new()
        .route("/healthz", get(async || ()))
        .route("/slow", get(|| sleep(3 * SECOND)))
        .fallback_service(env.get_functions().api.clone());
    let (streams, mut incoming) = mpsc::unbounded_channel();
    let accept = async move || incoming.recv().await.ok_or_else(|| io::Error::other("the test has ended"));
    tokio::select! {
        () = serve_streams(accept, MAX_CONNECTIONS, router, CancellationToken::new()) => unreachable!(),
        () = test(TestServer { streams, token: env.create_project().create_token() }) => {}
    }
}

impl TestServer {
    fn connect(&self) -> Client {
        let (client, server) = duplex(4096);
        self.streams.send(server).unwrap();
        Client(client)
    }
}

impl Client {
    async fn send(&mut self, text: &str) -> io::Result<()> {
        self.0.write_all(text.as_bytes()).await
    }

    async fn send_request(&mut self, path: &str, token: &str) {
        let _ = self.send(&format!("GET {path} HTTP/1.1\r\nHost: any\r\nAuthorization: Bearer {token}\r\n\r\n")).await;
    }

    /// `None` if the connection is closed.
    async fn read_status(&mut self) -> Option<u16> {
        let mut response = [0; 4096];
        let length = self.0.read(&mut response).await.ok()?;
        str::from_utf8(&response[..length]).unwrap().split(' ').nth(1)?.parse().ok()
    }

    async fn get_status(&mut self, path: &str, token: &str) -> Option<u16> {
        self.send_request(path, token).await;
        self.read_status().await
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_connection_is_reusable_after_75_seconds_and_closed_after_90() {
    run_with_server(async |server| {
        let mut client = server.connect();
        for _ in 0..4 {
            sleep(76 * SECOND).await;
            assert_eq!(client.get_status("/webhooks", &server.token).await, Some(200));
        }
        let idle_since = Instant::now();
        assert_eq!(client.read_status().await, None);
        assert_eq!(idle_since.elapsed().as_secs(), 90);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn headers_time_out_10_seconds_after_their_first_byte() {
    run_with_server(async |server| {
        let mut client = server.connect();
        assert_eq!(client.get_status("/healthz", "").await, Some(200));
        sleep(33 * SECOND).await;
        let started_at = Instant::now();
        client.send("GET /healthz HTTP/1.1\r\n").await.unwrap();
        while client.send("X-Slow: 1\r\n").await.is_ok() {
            sleep(Duration::from_millis(700)).await;
        }
        assert_eq!(started_at.elapsed().as_secs(), 10);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn unauthenticated_connections_lock_out_no_request_and_evict_no_authenticated_connection() {
    // Silent, incomplete headers, idle after a 200, idle after a 401, and a response that is never read.
    for request in [
        "",
        "GET /healthz HTTP/1.1\r\n",
        "GET /healthz HTTP/1.1\r\nAuthorization: Bearer invalid\r\n\r\n",
        "GET /webhooks HTTP/1.1\r\n\r\n",
        "GET /openapi.json HTTP/1.1\r\n\r\n",
    ] {
        run_with_server(async |server| {
            let mut authenticated = server.connect();
            assert_eq!(authenticated.get_status("/webhooks", &server.token).await, Some(200));
            let mut others = Vec::new();
            for _ in 0..10 * MAX_CONNECTIONS {
                let mut client = server.connect();
                client.send(request).await.unwrap();
                others.push(client);
                sleep(SECOND / 4).await;
            }
            for path in ["/healthz", "/webhooks"] {
                let status = timeout(SECOND, server.connect().get_status(path, &server.token)).await;
                assert_eq!(status, Ok(Some(200)), "{request:?}");
            }
            assert_eq!(authenticated.get_status("/webhooks", &server.token).await, Some(200), "{request:?}");
            assert_eq!(others[0].send(" ").await.map_err(|error| error.kind()), Err(io::ErrorKind::BrokenPipe));
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn idle_authenticated_connections_lock_out_no_request() {
    run_with_server(async |server| {
        let mut clients = Vec::new();
        for _ in 0..3 * MAX_CONNECTIONS {
            let mut client = server.connect();
            assert_eq!(timeout(SECOND, client.get_status("/webhooks", &server.token)).await, Ok(Some(200)));
            clients.push(client);
            sleep(SECOND).await;
        }
        assert_eq!(clients[0].read_status().await, None);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn eviction_interrupts_no_running_request() {
    run_with_server(async |server| {
        let mut clients = Vec::new();
        for _ in 0..=MAX_CONNECTIONS {
            let mut client = server.connect();
            client.send_request("/slow", "").await;
            clients.push(client);
            sleep(SECOND / 100).await;
        }
        for client in &mut clients {
            assert_eq!(client.read_status().await, Some(200));
        }
    })
    .await;
}
