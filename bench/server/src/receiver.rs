//! A receiver that responds immediately and counts requests.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::Bytes;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::timeout;

const RECEIVE_TIMEOUT: Duration = Duration::from_mins(10);

pub struct Receiver {
    pub url: String,
    count: watch::Receiver<usize>,
}

impl Receiver {
    pub async fn start() -> Result<Self> {
        let (counter, count) = watch::channel(0);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}/hook", listener.local_addr()?);
        let routes = Router::new().fallback(async move |_: Bytes| counter.send_modify(|count| *count += 1));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, count })
    }

    pub fn count(&self) -> usize {
        *self.count.borrow()
    }

    pub async fn wait_for_count(&self, expected_count: usize) -> Result<()> {
        let mut count = self.count.clone();
        timeout(RECEIVE_TIMEOUT, count.wait_for(|count| *count >= expected_count))
            .await
            .context("timed out waiting for events")??;
        Ok(())
    }
}
