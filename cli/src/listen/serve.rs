//! Listens on a port, and prints what is posted to it.

use std::io::Write;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::Options;
use super::delivery::{Delivery, Printer};

pub async fn run_listener(options: &Options, out: &mut dyn Write) -> Result<()> {
    let Options { host, port, status, .. } = *options;
    let listener = TcpListener::bind((host, port))
        .await
        .with_context(|| format!("cannot listen on {host} port {port}; choose another with --port"))?;
    writeln!(out, "Listening on http://{}/", listener.local_addr()?)?;

    let (sender, receiver) = mpsc::channel(16);
    let printer = sender.clone();
    let app = Router::new().fallback(post(async move |headers: HeaderMap, body: Bytes| {
        sender.send(Delivery { headers, body }).await.map_or(StatusCode::SERVICE_UNAVAILABLE, |()| status)
    }));
    // The shutdown is graceful so that the last delivery still gets its response.
    let serving = axum::serve(listener, app).with_graceful_shutdown(async move { printer.closed().await });
    let (served, printed) = tokio::join!(serving, print_deliveries(receiver, options, out));
    served?;
    printed
}

async fn print_deliveries(
    mut receiver: mpsc::Receiver<Delivery>,
    options: &Options,
    out: &mut dyn Write,
) -> Result<()> {
    let mut printer = Printer::new(&options.secrets);
    for _ in 0..options.get_delivery_limit() {
        let delivery = receiver.recv().await.context("the listener stopped")?;
        printer.print_delivery(&delivery, out)?;
    }
    printer.ensure_signatures_valid()
}
