//! A request body that reveals whether its request has been written to a connection.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};

/// hyper takes the bytes right after it has encoded the request's head, and drops an empty body at that point.
struct TrackedBody(Option<Arc<Bytes>>);

pub struct BodyTracker(Weak<Bytes>);

pub fn create_tracked_body(text: &Arc<str>) -> (reqwest::Body, BodyTracker) {
    let bytes = Arc::new(Bytes::from_owner(Arc::<[u8]>::from(text.clone())));
    let tracker = BodyTracker(Arc::downgrade(&bytes));
    (reqwest::Body::wrap(TrackedBody(Some(bytes))), tracker)
}

impl BodyTracker {
    pub fn is_unsent(&self) -> bool {
        self.0.strong_count() > 0
    }
}

impl Body for TrackedBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.take().map(|bytes| Ok(Frame::data(Arc::unwrap_or_clone(bytes)))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.as_ref().map_or(0, |bytes| bytes.len() as u64))
    }
}
