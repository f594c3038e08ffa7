//! The request that is sent, and the outcome recorded for each kind of response or transport error.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use http::{HeaderMap, HeaderValue};
use taskhook_dispatcher::transport::{Request, Transport};
use taskhook_rules::request::attempt::Outcome::{self, NoResponse, Response};
use taskhook_rules::request::attempt::TransportError;
use taskhook_tests::receiver::{Receiver, Reply};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpSocket;
use tokio::time::Instant;

use super::server::{Server, read_request};
use super::{
    LOOPBACK, SHORT_TIMEOUT, build_request, build_response_outcome, build_transport, post_to_url, send_request,
};

/// Posts to a receiver that sends `reply`, asserts that it received exactly one request, and returns the outcome.
async fn post_with_reply(reply: Reply) -> Outcome {
    let receiver = Receiver::with_reply(reply).await;
    let outcome = post_to_url(&build_transport(), &receiver.url()).await;
    assert_eq!(receiver.list_requests().len(), 1);
    outcome
}

fn build_raw_reply(bytes: impl AsRef<[u8]>) -> Reply {
    Reply::Bytes(bytes.as_ref().into())
}

#[tokio::test]
async fn request_arrives_unmodified() {
    let receiver = Receiver::with_reply(Reply::http(429, &[("Retry-After", "120")], "slow down")).await;
    let url = format!("{}/a%2Fb?sig=a%2Bb%3D&x=[1]|{{2}}", receiver.url());
    let headers = HeaderMap::from_iter([("x-task-event".parse().unwrap(), HeaderValue::from_static("ping"))]);
    let body = "{\r\n\"あ\": 1.10}\n".into();
    let response = build_transport().post(Request { headers, body, ..build_request(&url) }).await.unwrap();

    assert_eq!(
        (response.status, &*response.decode_body(), &*response.get_header("retry-after").unwrap()),
        (429, "slow down", "120")
    );
    let request = &receiver.list_requests()[0];
    assert_eq!((&*request.method, &*request.target), ("POST", "/hook/a%2Fb?sig=a%2Bb%3D&x=[1]|{2}"));
    assert_eq!((request.get_header("x-task-event"), request.as_text()), ("ping", "{\r\n\"あ\": 1.10}\n"));
    assert!(!request.headers.contains_key("accept-encoding"));
}

#[tokio::test]
async fn redirect_is_recorded_and_not_followed() {
    let target = Receiver::with_reply(200).await;
    for status in [301, 302, 303, 307, 308] {
        for location in [&target.url(), "/hook", "not a url", "", "http://127.0.0.1:99999/", "http://127.0.0.1.1/"] {
            assert_eq!(
                post_with_reply(Reply::http(status, &[("Location", location)], "")).await,
                build_response_outcome(status, "")
            );
        }
    }
    assert!(target.list_requests().is_empty());
}

#[tokio::test]
async fn response_body_is_truncated_to_4096_bytes() {
    assert_eq!(
        post_with_reply(Reply::http(500, &[], "x".repeat(5_000_000))).await,
        build_response_outcome(500, &"x".repeat(4096))
    );
    assert_eq!(
        post_with_reply(Reply::http(200, &[], "あ".repeat(2000))).await,
        build_response_outcome(200, &"あ".repeat(1365))
    );
}

#[tokio::test]
async fn response_body_is_decompressed_and_decoded_by_charset() {
    let shift_jis = ("Content-Type", "text/html; charset=Shift_JIS");
    assert_eq!(
        post_with_reply(Reply::http(500, &[shift_jis], b"\x8e\xb8\x94\x73")).await,
        build_response_outcome(500, "失敗")
    );

    let gzipped = hex::decode("1f8b0800000000000203ebdb31a5180024deae3b04000000").unwrap();
    let headers = [shift_jis, ("Content-Encoding", "gzip")];
    assert_eq!(post_with_reply(Reply::http(500, &headers, &gzipped)).await, build_response_outcome(500, "失敗"));
    assert_eq!(post_with_reply(Reply::http(200, &headers, &gzipped[..3])).await, build_response_outcome(200, ""));
}

#[tokio::test]
async fn status_is_recorded_when_body_is_malformed() {
    assert_eq!(
        post_with_reply(build_raw_reply("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\ncut")).await,
        build_response_outcome(200, "cut")
    );
    let bad_chunk = build_raw_reply("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\nzz\r\n");
    assert_eq!(post_with_reply(bad_chunk).await, build_response_outcome(200, "ok"));
}

#[tokio::test]
async fn informational_responses_are_skipped() {
    let reply = "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 204 \r\n\r\n";
    assert_eq!(post_with_reply(build_raw_reply(reply)).await, build_response_outcome(204, ""));
    assert_eq!(
        post_with_reply(build_raw_reply("HTTP/1.1 100 Continue\r\n\r\n")).await,
        NoResponse(TransportError::ConnectionClosed)
    );
}

#[tokio::test]
async fn parses_status_despite_malformed_headers() {
    let many = format!("HTTP/1.1 200 OK\r\n{}\r\n", "Set-Cookie: a=b\r\n".repeat(300));
    let heads: [&[u8]; 8] = [
        b"HTTP/1.0 200 OK\r\n\r\n",
        b"HTTP/1.1 200\r\n\r\n",
        b"HTTP/1.1 200 OK\nServer: bare-newlines\n\n",
        b"HTTP/1.1 200 OK\r\nContent-Type: caf\xe9\r\nRetry-After: \xff\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nX-Folded: one\r\n two\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nX-Spaced : one\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nno colon here\r\n\r\n",
        many.as_bytes(),
    ];
    for head in heads {
        assert_eq!(
            post_with_reply(build_raw_reply([head, b"ok"].concat())).await,
            build_response_outcome(200, "ok"),
            "{}",
            head.escape_ascii()
        );
    }
}

#[tokio::test]
async fn classifies_closed_connections_and_invalid_responses() {
    assert_eq!(post_with_reply(Reply::Reset).await, NoResponse(TransportError::ConnectionClosed));
    assert_eq!(post_with_reply(build_raw_reply("")).await, NoResponse(TransportError::ConnectionClosed));
    assert_eq!(post_with_reply(build_raw_reply("HTTP/1.1 20")).await, NoResponse(TransportError::ConnectionClosed));
    assert_eq!(
        post_with_reply(build_raw_reply("SSH-2.0-OpenSSH_9.2\r\n")).await,
        NoResponse(TransportError::InvalidResponse)
    );
}

#[tokio::test]
async fn closed_port_reports_connection_refused() {
    let reserved_socket = TcpSocket::new_v4().unwrap();
    reserved_socket.bind((LOOPBACK, 0).into()).unwrap();
    let url = format!("http://{}/", reserved_socket.local_addr().unwrap());
    assert_eq!(post_to_url(&build_transport(), &url).await, NoResponse(TransportError::ConnectionRefused));
}

#[tokio::test]
async fn slow_receiver_cannot_extend_attempt_past_timeout() {
    let attempt = |reply| async {
        let receiver = Receiver::with_reply(reply).await;
        send_request(&build_transport(), Request { timeout: SHORT_TIMEOUT, ..build_request(&receiver.url()) }).await
    };
    let started = Instant::now();
    let (no_response, slow_head, slow_body) = tokio::join!(
        attempt(Reply::Hang),
        attempt(Reply::Trickle(b"HTTP/1.1 200 OK\r\nX-Slow: ".into())),
        attempt(Reply::Trickle(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\nso far".into())),
    );
    assert!((SHORT_TIMEOUT..2 * SHORT_TIMEOUT).contains(&started.elapsed()), "{:?}", started.elapsed());
    assert_eq!([no_response, slow_head], [NoResponse(TransportError::Timeout), NoResponse(TransportError::Timeout)]);
    assert!(matches!(&slow_body, Response(200, text) if text.starts_with("so far.")), "{slow_body:?}");
}

#[tokio::test]
async fn closes_connection_without_reading_unbounded_body() {
    let written = Arc::new(AtomicUsize::new(0));
    let counter = written.clone();
    let server = Server::start(LOOPBACK, move |mut socket, _| {
        let counter = counter.clone();
        async move {
            read_request(&mut socket).await?;
            socket.write_all(b"HTTP/1.1 500 Oops\r\n\r\n").await?;
            loop {
                counter.fetch_add(socket.write(&[b'x'; 65_536]).await?, SeqCst);
            }
        }
    })
    .await;

    let transport = build_transport();
    assert_eq!(
        post_to_url(&transport, &server.build_url("127.0.0.1")).await,
        build_response_outcome(500, &"x".repeat(4096))
    );
    server.wait_until_open_at_most(0).await;
    // The kernel's socket buffers absorb a few megabytes, regardless of how much the client reads.
    assert!(written.load(SeqCst) < 32 << 20, "{written:?} bytes");
}
