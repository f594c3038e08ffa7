//! Serves HTTP with no gateway in front. At the connection limit a new connection evicts an old one, so idle or
//! unauthenticated clients cannot lock others out.

mod connection;
mod state;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use rlimit::Resource;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::{self, AbortHandle, JoinError, JoinSet};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::connection::serve_connection;
use self::state::ConnectionState;

const MAX_CONNECTIONS: u64 = 1024;
/// If an evicted connection has not finished its response by then, another is evicted.
const EVICTION_TIMEOUT: Duration = Duration::from_millis(100);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    states: HashMap<task::Id, (Arc<ConnectionState>, AbortHandle)>,
}

/// Returns once the shutdown has begun and the last response has been sent.
pub async fn serve(listener: TcpListener, router: Router, shutdown: CancellationToken) {
    // Clients must not take the file descriptors that deliveries and the database need.
    let max_connections = MAX_CONNECTIONS.min(Resource::NOFILE.get_soft().unwrap_or(u64::MAX) / 4);
    let accept = async move || {
        let (stream, _) = listener.accept().await?;
        let _ = stream.set_nodelay(true);
        Ok(stream)
    };
    serve_streams(accept, max_connections as usize, router, shutdown).await;
}

/// Like [`serve`], for any source of streams.
pub async fn serve_streams<Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static>(
    mut accept: impl AsyncFnMut() -> io::Result<Stream>,
    max_connections: usize,
    router: Router,
    shutdown: CancellationToken,
) {
    let mut connections = Connections::default();
    let accept_loop = async {
        while !shutdown.is_cancelled() {
            match accept().await {
                Ok(stream) => {
                    connections.evict_until_below(max_connections).await;
                    let state = Arc::new(ConnectionState::new(Instant::now()));
                    let connection = serve_connection(stream, router.clone(), state.clone(), shutdown.clone());
                    let task = connections.tasks.spawn(connection);
                    connections.states.insert(task.id(), (state, task));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_RETRY_DELAY).await;
                }
            }
        }
    };
    shutdown.run_until_cancelled(accept_loop).await;
    drop(accept);
    while connections.tasks.join_next().await.is_some() {}
}

impl Connections {
    async fn evict_until_below(&mut self, max_connections: usize) {
        while let Some(result) = self.tasks.try_join_next_with_id() {
            self.remove_finished(result);
        }
        while self.tasks.len() >= max_connections {
            self.evict_one();
            if let Ok(Some(result)) = timeout(EVICTION_TIMEOUT, self.tasks.join_next_with_id()).await {
                self.remove_finished(result);
            }
        }
    }

    fn evict_one(&self) {
        let now = Instant::now();
        let candidates =
            self.states.values().filter(|(state, _)| state.is_abortable() || !state.eviction.is_cancelled());
        match candidates.min_by_key(|(state, _)| state.get_eviction_order(now)) {
            Some((state, task)) if state.is_abortable() => task.abort(),
            Some((state, _)) => state.eviction.cancel(),
            None => {}
        }
    }

    fn remove_finished(&mut self, result: Result<(task::Id, ()), JoinError>) {
        self.states.remove(&result.map_or_else(|error| error.id(), |(id, ())| id));
    }
}
