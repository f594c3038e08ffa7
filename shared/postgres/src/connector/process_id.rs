//! Reads the process id that the peer announced at login.
//!
//! tokio-postgres exposes it only in a cancel request, so one is written to memory. Nothing is sent to the database.

use std::future::{Ready, ready};
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::Client;
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};

/// A stream that records what is written, and accepts a request for TLS without encrypting anything.
#[derive(Clone, Default)]
struct RecordingStream(Arc<Mutex<Vec<u8>>>);

pub async fn get_announced_process_id(client: &Client) -> Option<i32> {
    let stream = RecordingStream::default();
    client.cancel_token().cancel_query_raw(stream.clone(), stream.clone()).await.ok()?;
    // The request ends with the process id and the secret key, of 4 bytes each.
    let bytes = *stream.0.lock().last_chunk::<8>()?;
    Some(i32::from_be_bytes(*bytes.first_chunk()?))
}

impl AsyncRead for RecordingStream {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        buffer.put_slice(b"S");
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for RecordingStream {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.lock().extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl TlsStream for RecordingStream {
    fn channel_binding(&self) -> ChannelBinding {
        ChannelBinding::none()
    }
}

impl TlsConnect<Self> for RecordingStream {
    type Stream = Self;
    type Error = io::Error;
    type Future = Ready<io::Result<Self>>;

    fn connect(self, stream: Self) -> Self::Future {
        ready(Ok(stream))
    }
}
