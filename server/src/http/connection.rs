//! Serves one connection, and keeps its [`ConnectionState`] up to date.

use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use taskhook_services::config::API_TIMEOUT;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf, join, split};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::state::{ConnectionState, HEADER_TIMEOUT, Phase};

const MAX_HEADER_BYTES: usize = 64 * 1024;

/// Records when a request's first byte arrives. hyper's own header timeout also counts the idle time before that.
struct ObservedReader<Reader> {
    reader: Reader,
    state: Arc<ConnectionState>,
}

/// Serves one connection. Connection errors concern only the client, and are not logged.
pub async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    router: Router,
    state: Arc<ConnectionState>,
    shutdown: CancellationToken,
) {
    let service = service_fn(|mut request: Request<Incoming>| {
        let (router, state) = (router.clone(), state.clone());
        state.set_phase(Phase::Handling, Instant::now());
        request.extensions_mut().insert(state.authentication.clone());
        async move {
            let response = router.oneshot(request).await;
            state.set_phase(Phase::Idle, Instant::now());
            response
        }
    });
    let (reader, writer) = split(stream);
    let stream = TokioIo::new(join(ObservedReader { reader, state: state.clone() }, writer));
    let mut builder = http1::Builder::new();
    builder.header_read_timeout(None).max_buf_size(MAX_HEADER_BYTES);
    let mut connection = pin!(builder.serve_connection(stream, service));
    tokio::select! {
        _ = connection.as_mut() => {}
        _ = shutdown.run_until_cancelled(state.eviction.cancelled()) => {
            connection.as_mut().graceful_shutdown();
            let _ = timeout(API_TIMEOUT, connection).await;
        }
        () = wait_for_deadline(&state) => {}
    }
}

async fn wait_for_deadline(state: &ConnectionState) {
    while Instant::now() < state.get_deadline() {
        // A change of phase sets a deadline that is at least `HEADER_TIMEOUT` away, so none is missed.
        sleep_until(state.get_deadline().min(Instant::now() + HEADER_TIMEOUT)).await;
    }
}

impl<Reader: AsyncRead + Unpin> AsyncRead for ObservedReader<Reader> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.reader).poll_read(context, buffer).map_ok(|()| self.state.record_read(Instant::now()))
    }
}
