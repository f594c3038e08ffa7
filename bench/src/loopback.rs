//! Helpers for the harness's loopback servers.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::serve::Listener;
use tokio::net::TcpListener;

pub async fn bind() -> Result<TcpListener> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?)
}

/// Serves until the benchmark ends.
pub fn serve(listener: impl Listener<Addr = SocketAddr>, routes: Router) -> Result<SocketAddr> {
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, routes.layer(DefaultBodyLimit::disable())).into_future());
    Ok(address)
}
