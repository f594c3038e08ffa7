//! The address guard, applied at connection time. Only 127.0.0.1 is allowed, so 127.0.0.2 represents any blocked
//! address.

use std::env;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use rustls::RootCertStore;
use taskhook_dispatcher::Limits;
use taskhook_dispatcher::http::HttpTransport;
use taskhook_rules::request::attempt::Outcome::NoResponse;
use taskhook_rules::request::attempt::TransportError;
use taskhook_rules::request::guard::AddressGuard;
use taskhook_tests::receiver::Receiver;
use tokio::process::Command;

use super::server::Server;
use super::{LOOPBACK, StubResolver, build_response_outcome, build_transport, build_transport_with, post_to_url};

const BLOCKED_ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 2));

fn build_transport_with_resolver(resolver: Arc<StubResolver>) -> HttpTransport {
    build_transport_with(RootCertStore::empty(), resolver)
}

#[tokio::test]
async fn blocks_ip_literal_in_any_notation() {
    let blocked_server = Server::start_healthy(BLOCKED_ADDRESS).await;
    for host in ["127.0.0.2", "2130706434", "0x7f.2", "127.0.0.2.", "[::ffff:127.0.0.2]"] {
        assert_eq!(
            post_to_url(&build_transport(), &blocked_server.build_url(host)).await,
            NoResponse(TransportError::BlockedAddress),
            "{host}"
        );
    }
    assert_eq!(blocked_server.accepted_count(), 0);
}

#[tokio::test]
async fn blocks_hostname_resolving_to_blocked_address() {
    let blocked_server = Server::start_healthy(BLOCKED_ADDRESS).await;
    for address in [BLOCKED_ADDRESS, "::ffff:127.0.0.2".parse().unwrap()] {
        let outcome = post_to_url(
            &build_transport_with_resolver(StubResolver::with_addresses(&[address])),
            &blocked_server.build_url("receiver.test"),
        )
        .await;
        assert_eq!(outcome, NoResponse(TransportError::BlockedAddress));
    }
    assert_eq!(blocked_server.accepted_count(), 0);
}

#[tokio::test]
async fn connects_only_to_allowed_addresses_of_hostname() {
    let server = Server::start_healthy(LOOPBACK).await;
    let blocked_server =
        tokio::net::TcpListener::bind((BLOCKED_ADDRESS, server.port)).await.unwrap().into_std().unwrap();
    let outcome = post_to_url(
        &build_transport_with_resolver(StubResolver::with_addresses(&[BLOCKED_ADDRESS, LOOPBACK])),
        &server.build_url("receiver.test"),
    )
    .await;
    assert_eq!(outcome, build_response_outcome(200, "ok"));
    assert!(blocked_server.accept().is_err());
}

#[tokio::test]
async fn rechecks_hostname_after_dns_change() {
    let receiver = Receiver::with_reply(200).await;
    let port = receiver.address().port();
    let blocked_server = tokio::net::TcpListener::bind((BLOCKED_ADDRESS, port)).await.unwrap().into_std().unwrap();
    let resolver = StubResolver::with_addresses(&[LOOPBACK]);
    let transport = build_transport_with_resolver(resolver.clone());
    let url = format!("http://receiver.test:{port}/");
    assert_eq!(post_to_url(&transport, &url).await, build_response_outcome(200, ""));

    *resolver.0.lock().unwrap() = Some(vec![BLOCKED_ADDRESS]);
    assert_eq!(post_to_url(&transport, &url).await, NoResponse(TransportError::BlockedAddress));
    assert!(blocked_server.accept().is_err());
}

#[tokio::test]
async fn hostname_without_address_reports_name_not_found() {
    for addresses in [None, Some(vec![])] {
        let transport = build_transport_with_resolver(Arc::new(StubResolver(addresses.into())));
        assert_eq!(post_to_url(&transport, "http://receiver.test/").await, NoResponse(TransportError::NameNotFound));
    }
}

#[tokio::test]
async fn guard_applies_to_system_resolver() {
    let server = Server::start_healthy(LOOPBACK).await;
    let strict = HttpTransport::new(AddressGuard::default(), Limits::LAMBDA);
    assert_eq!(post_to_url(&strict, &server.build_url("localhost")).await, NoResponse(TransportError::BlockedAddress));
    let lenient = HttpTransport::new("127.0.0.1".parse().unwrap(), Limits::LAMBDA);
    assert_eq!(post_to_url(&lenient, &server.build_url("localhost")).await, build_response_outcome(200, "ok"));
    assert_eq!(server.accepted_count(), 1);
}

/// Runs another test in a child process with the proxy variables set, because test threads share one environment.
#[tokio::test]
async fn proxy_variables_do_not_bypass_guard() {
    let proxy = Receiver::with_reply(200).await;
    let variables = ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];
    let run = Command::new(env::current_exe().unwrap())
        .args(["--exact", "transport::guard::blocks_hostname_resolving_to_blocked_address"])
        .env_clear()
        .envs(variables.map(|name| (name, format!("http://{}", proxy.address()))))
        .output();
    let report = String::from_utf8(run.await.unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
    assert!(proxy.list_requests().is_empty());
}
