//! Real TLS, against an authority that the test makes.

use std::process::Stdio;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use taskhook_rules::request::attempt::Fault;
use taskhook_rules::request::attempt::Outcome::{self, Unanswered};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;
use tokio_rustls::TlsAcceptor;

use super::server::{Server, keep_answering};
use super::{LOOPBACK, Names, answered, post, transport_with};
use crate::cli::TempFile;
use crate::pki::{Authority, Identity};

impl Authority {
    async fn server(&self, name: &str, expiry_year: i32) -> Server {
        serve(&self.issue(name, expiry_year), None).await
    }

    /// Posts to `receiver.test`, trusting this authority alone.
    async fn post(&self, port: u16) -> Outcome {
        let transport = transport_with(self.roots(), Names::giving(&[LOOPBACK]));
        post(&transport, &format!("https://receiver.test:{port}/")).await
    }
}

/// With `clients`, it takes only a client that they have issued a certificate to.
pub async fn serve(identity: &Identity, clients: Option<&Authority>) -> Server {
    let provider = Arc::new(default_provider());
    let verifier = clients.map_or_else(WebPkiClientVerifier::no_client_auth, |clients| {
        WebPkiClientVerifier::builder_with_provider(clients.roots().into(), provider.clone()).build().unwrap()
    });
    let key = PrivateKeyDer::Pkcs8(identity.key.serialize_der().into());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![identity.certificate.der().clone()], key);
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    Server::start(LOOPBACK, move |socket, _| {
        let handshake = acceptor.accept(socket);
        async { keep_answering(handshake.await?).await }
    })
    .await
}

pub async fn self_signed_server() -> Server {
    serve(&Identity::self_signed("127.0.0.1", 2999), None).await
}

/// Posts to `openssl_server.py`, which can be set up in ways that rustls cannot.
async fn post_to_openssl(options: &[&str]) -> Outcome {
    post_to_script(["python3", "-c", include_str!("openssl_server.py")], options).await
}

/// The script gets the path of its key and certificate, then `options`, and prints its port.
async fn post_to_script([interpreter, flag, script]: [&str; 3], options: &[&str]) -> Outcome {
    let authority = Authority::new();
    let Identity { certificate, key } = authority.issue("receiver.test", 2999);
    let identity = TempFile::holding(key.serialize_pem() + &certificate.pem());
    let mut server = Command::new(interpreter)
        .args([flag, script, identity.path()])
        .args(options)
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap();
    authority.post(port.expect("the server starts").parse().unwrap()).await
}

#[tokio::test]
async fn renegotiation_is_the_cause_whether_the_server_then_sends_an_alert_or_closes() {
    for behaviour in ["alert", "close"] {
        let outcome = post_to_script(["node", "-e", include_str!("renegotiating_server.cjs")], &[behaviour]).await;
        assert_eq!(outcome, Unanswered(Fault::TlsRenegotiation), "{behaviour}");
    }
}

#[tokio::test]
async fn a_good_certificate_is_accepted() {
    let ours = Authority::new();
    assert_eq!(ours.post(ours.server("receiver.test", 2999).await.port).await, answered(200, "ok"));
}

#[tokio::test]
async fn each_bad_certificate_has_its_own_fault() {
    let ours = Authority::new();
    let stranger = Authority::new();
    let cases = [
        (ours.server("receiver.test", 2001).await, Fault::CertificateExpired),
        (ours.server("other.test", 2999).await, Fault::CertificateWrongName),
        (stranger.server("receiver.test", 2999).await, Fault::CertificateUntrusted),
    ];
    for (server, fault) in cases {
        assert_eq!(ours.post(server.port).await, Unanswered(fault));
    }
}

#[tokio::test]
async fn a_server_with_only_cbc_ciphers_has_none_in_common() {
    let with_cipher = async |cipher| post_to_openssl(&["--version", "TLSv1_2", "--ciphers", cipher]).await;
    assert_eq!(with_cipher("ECDHE-ECDSA-AES128-SHA256").await, Unanswered(Fault::TlsNoCommonCipher));
    assert_eq!(with_cipher("ECDHE-ECDSA-AES128-GCM-SHA256").await, answered(200, "ok"));
}

#[tokio::test]
async fn a_client_certificate_is_named_as_the_cause_only_where_it_is_required() {
    for version in ["TLSv1_2", "TLSv1_3"] {
        let asking = async |mode| post_to_openssl(&["--version", version, "--client-certificate", mode]).await;
        assert_eq!(asking("CERT_REQUIRED").await, Unanswered(Fault::TlsClientCertificateRequired), "{version}");
        assert_eq!(asking("CERT_OPTIONAL").await, answered(200, "ok"), "{version}");
    }
}

#[tokio::test]
async fn a_port_that_does_not_speak_tls_fails_the_handshake() {
    for answer in ["HTTP/1.1 400 Bad Request\r\n\r\n", ""] {
        let server = Server::start(LOOPBACK, move |mut socket, _| async move {
            socket.read_u8().await?;
            socket.write_all(answer.as_bytes()).await
        });
        assert_eq!(Authority::new().post(server.await.port).await, Unanswered(Fault::TlsHandshake), "{answer:?}");
    }
}
