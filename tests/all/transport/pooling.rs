//! Connection reuse saves handshakes, consumes no attempt, repeats no request to a failing receiver, and is bounded.

use std::io;

use futures_util::future::join_all;
use taskhook_dispatcher::transport::Request;
use taskhook_rules::request::attempt::Outcome::NoResponse;
use taskhook_rules::request::attempt::TransportError;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep};

use super::server::{OK_RESPONSE, Server, read_request};
use super::{
    LOOPBACK, SHORT_TIMEOUT, build_request, build_response_outcome, build_transport, post_to_url, send_request,
};

/// Responds to one request, then reads the next without responding. Closing the socket afterwards simulates a stale
/// connection, as seen by a sender that was frozen between requests.
async fn respond_once(socket: &mut TcpStream) -> io::Result<()> {
    read_request(socket).await?;
    socket.write_all(OK_RESPONSE).await?;
    read_request(socket).await
}

#[tokio::test]
async fn reuses_healthy_connection() {
    let server = Server::start_healthy(LOOPBACK).await;
    let transport = build_transport();
    for _ in 0..5 {
        assert_eq!(
            post_to_url(&transport, &server.build_url("receiver.test")).await,
            build_response_outcome(200, "ok")
        );
    }
    assert_eq!(server.accepted_count(), 1);
}

#[tokio::test]
async fn stale_connections_do_not_fail_attempts() {
    for reset in [false, true] {
        let server = Server::start(LOOPBACK, move |mut socket, _| async move {
            respond_once(&mut socket).await?;
            if reset { socket.set_zero_linger() } else { Ok(()) }
        })
        .await;
        let transport = build_transport();
        let url = server.build_url("receiver.test");
        // The batch leaves several stale connections, so a retry that used the pool would also fail.
        let mut outcomes = join_all((0..5).map(|_| post_to_url(&transport, &url))).await;
        for _ in 0..5 {
            outcomes.push(post_to_url(&transport, &url).await);
        }
        assert_eq!(outcomes, vec![build_response_outcome(200, "ok"); 10]);
    }
}

#[tokio::test]
async fn does_not_resend_when_new_connection_is_reset() {
    let server = Server::start(LOOPBACK, |mut socket, _| async move {
        read_request(&mut socket).await?;
        socket.set_zero_linger()
    })
    .await;
    let transport = build_transport();
    let url = server.build_url("receiver.test");
    let outcomes = join_all((0..10).map(|_| post_to_url(&transport, &url))).await;
    assert_eq!(outcomes, vec![NoResponse(TransportError::ConnectionClosed); 10]);
    assert_eq!(server.accepted_count(), 10);
}

#[tokio::test]
async fn resends_request_at_most_once() {
    let server = Server::start(LOOPBACK, |mut socket, connection_index| async move {
        if connection_index == 0 { respond_once(&mut socket).await } else { read_request(&mut socket).await }
    })
    .await;
    let transport = build_transport();
    let url = server.build_url("receiver.test");
    assert_eq!(post_to_url(&transport, &url).await, build_response_outcome(200, "ok"));
    assert_eq!(post_to_url(&transport, &url).await, NoResponse(TransportError::ConnectionClosed));
    assert_eq!(server.accepted_count(), 2);
}

#[tokio::test]
async fn resent_request_keeps_original_deadline() {
    let server = Server::start(LOOPBACK, |mut socket, connection_index| async move {
        if connection_index == 0 {
            respond_once(&mut socket).await?
        } else {
            std::future::pending().await
        }
        sleep(SHORT_TIMEOUT * 3 / 4).await;
        Ok(())
    })
    .await;
    let transport = build_transport();
    let url = server.build_url("receiver.test");
    assert_eq!(post_to_url(&transport, &url).await, build_response_outcome(200, "ok"));

    let started = Instant::now();
    assert_eq!(
        send_request(&transport, Request { timeout: SHORT_TIMEOUT, ..build_request(&url) }).await,
        NoResponse(TransportError::Timeout)
    );
    assert!(started.elapsed() < SHORT_TIMEOUT * 7 / 4, "{:?}", started.elapsed());
}

#[tokio::test]
async fn idle_connections_are_bounded_across_hosts() {
    let server = Server::start_healthy(LOOPBACK).await;
    let transport = build_transport();
    for host in 0..200 {
        assert_eq!(
            post_to_url(&transport, &server.build_url(&format!("host-{host}.test"))).await,
            build_response_outcome(200, "ok")
        );
    }
    assert_eq!(server.accepted_count(), 200);
    server.wait_until_open_at_most(32).await;
}
