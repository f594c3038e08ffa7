//! A webhook's custom certificate authorities and client certificate, over real TLS.

use std::sync::Arc;

use rustls::RootCertStore;
use taskhook_dispatcher::Limits;
use taskhook_dispatcher::http::HttpTransport;
use taskhook_dispatcher::transport::Request;
use taskhook_rules::request::attempt::Outcome::{self, NoResponse};
use taskhook_rules::request::attempt::TransportError::*;
use taskhook_rules::request::tls::Tls;
use taskhook_rules::secret::Secret;

use super::server::Server;
use super::tls::start_tls_server;
use super::{
    LOOPBACK, StubResolver, build_request, build_response_outcome, build_transport, build_transport_with, send_request,
};
use crate::pki::{Authority, Identity};

const HOSTNAME: &str = "receiver.test";

fn build_tls_with_ca(pem: String) -> Tls {
    Tls { ca_certificates: Some(pem), ..Tls::default() }
}

fn add_client_certificate(identity: &Identity, tls: &Tls) -> Tls {
    let client_key = Some(Secret::new(identity.key.serialize_pem()));
    Tls { client_certificate: Some(identity.certificate.pem()), client_key, ..tls.clone() }
}

async fn post_with_tls(transport: &HttpTransport, server: &Server, tls: Option<&Tls>) -> Outcome {
    let url = format!("https://{HOSTNAME}:{}/", server.port);
    send_request(transport, Request { tls: tls.cloned().map(Arc::new), ..build_request(&url) }).await
}

#[tokio::test]
async fn custom_ca_extends_public_roots_for_its_webhook_only() {
    let [public, private, untrusted_ca] = [(); 3].map(|()| Authority::new());
    let transport = build_transport_with(public.build_root_store(), StubResolver::with_addresses(&[LOOPBACK]));
    let tls = build_tls_with_ca(private.to_pem());
    for (identity, expected) in [
        (public.issue_identity(HOSTNAME, 2999), build_response_outcome(200, "ok")),
        (untrusted_ca.issue_identity(HOSTNAME, 2999), NoResponse(CertificateUntrusted)),
        (private.issue_identity("other.test", 2999), NoResponse(CertificateWrongName)),
        (private.issue_identity(HOSTNAME, 2001), NoResponse(CertificateExpired)),
    ] {
        assert_eq!(post_with_tls(&transport, &start_tls_server(&identity, None).await, Some(&tls)).await, expected);
    }
    let server = start_tls_server(&private.issue_identity(HOSTNAME, 2999), None).await;
    assert_eq!(post_with_tls(&transport, &server, Some(&tls)).await, build_response_outcome(200, "ok"));
    assert_eq!(post_with_tls(&transport, &server, None).await, NoResponse(CertificateUntrusted));
}

#[tokio::test]
async fn checks_hostname_and_expiry_of_trusted_self_signed_certificate() {
    for (name, expiry_year, expected) in [
        (HOSTNAME, 2999, build_response_outcome(200, "ok")),
        ("other.test", 2999, NoResponse(CertificateWrongName)),
        (HOSTNAME, 2001, NoResponse(CertificateExpired)),
    ] {
        let identity = Identity::self_signed(name, expiry_year);
        let tls = build_tls_with_ca(identity.certificate.pem());
        assert_eq!(
            post_with_tls(&build_transport(), &start_tls_server(&identity, None).await, Some(&tls)).await,
            expected
        );
    }
}

#[tokio::test]
async fn reuses_mutual_tls_connection_only_with_same_settings() {
    let [server_ca, client_ca, untrusted_ca] = [(); 3].map(|()| Authority::new());
    let server = start_tls_server(&server_ca.issue_identity(HOSTNAME, 2999), Some(&client_ca)).await;
    let (transport, anonymous) = (build_transport(), build_tls_with_ca(server_ca.to_pem()));
    let authenticated = add_client_certificate(&client_ca.issue_identity("taskhook.test", 2999), &anonymous);
    for _ in 0..3 {
        assert_eq!(post_with_tls(&transport, &server, Some(&authenticated)).await, build_response_outcome(200, "ok"));
    }
    assert_eq!(server.accepted_count(), 1);

    let rejected_identities =
        [untrusted_ca.issue_identity("taskhook.test", 2999), client_ca.issue_identity("taskhook.test", 2001)];
    for tls in rejected_identities
        .iter()
        .map(|identity| add_client_certificate(identity, &anonymous))
        .chain([anonymous.clone()])
    {
        assert_eq!(post_with_tls(&transport, &server, Some(&tls)).await, NoResponse(TlsClientCertificateRequired));
    }
}

#[tokio::test]
async fn idle_connections_are_bounded_across_tls_settings() {
    let authority = Authority::new();
    let server = start_tls_server(&authority.issue_identity(HOSTNAME, 2999), None).await;
    let transport = build_transport();
    for _ in 0..50 {
        let tls = build_tls_with_ca(authority.to_pem() + &Authority::new().to_pem());
        assert_eq!(post_with_tls(&transport, &server, Some(&tls)).await, build_response_outcome(200, "ok"));
    }
    assert_eq!(server.accepted_count(), 50);
    server.wait_until_open_at_most(16).await;
}

#[tokio::test]
async fn server_limits_keep_a_connection_while_other_webhooks_use_their_own_settings() {
    let authority = Authority::new();
    let server = start_tls_server(&authority.issue_identity(HOSTNAME, 2999), None).await;
    let names = StubResolver::with_addresses(&[LOOPBACK]);
    let transport =
        HttpTransport::with_network("127.0.0.1".parse().unwrap(), RootCertStore::empty(), names, Limits::SERVER);
    let tls = build_tls_with_ca(authority.to_pem());
    let other_server = start_tls_server(&authority.issue_identity(HOSTNAME, 2999), None).await;
    assert_eq!(post_with_tls(&transport, &server, Some(&tls)).await, build_response_outcome(200, "ok"));
    for newline_count in 1..=20 {
        let other_tls = build_tls_with_ca(authority.to_pem() + &"\n".repeat(newline_count));
        assert_eq!(post_with_tls(&transport, &other_server, Some(&other_tls)).await, build_response_outcome(200, "ok"));
    }
    assert_eq!(post_with_tls(&transport, &server, Some(&tls)).await, build_response_outcome(200, "ok"));
    assert_eq!((server.accepted_count(), other_server.accepted_count()), (1, 20));
}
