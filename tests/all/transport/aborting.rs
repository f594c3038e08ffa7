//! Requests that fail on this side: their precondition no longer holds, or the process has no file descriptor left.

use std::env;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use async_trait::async_trait;
use reqwest::dns::{Name, Resolve, Resolving};
use rustls::RootCertStore;
use taskhook_dispatcher::Limits;
use taskhook_dispatcher::http::HttpTransport;
use taskhook_dispatcher::transport::{Precondition, Request, RequestError, Transport};
use taskhook_services::Error;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::server::{OK_RESPONSE, Server, read_request};
use super::{
    LOOPBACK, StubResolver, build_request, build_response_outcome, build_transport, post_to_url, send_request,
};

#[derive(Default)]
struct RevocablePrecondition {
    is_revoked: AtomicBool,
}

#[async_trait]
impl Precondition for RevocablePrecondition {
    async fn check(&self) -> Result<(), Error> {
        if self.is_revoked.load(SeqCst) { Err(Error::StaleRead) } else { Ok(()) }
    }
}

/// Revokes the precondition while a lookup is pending.
struct RevokingResolver(Arc<RevocablePrecondition>);

impl Resolve for RevokingResolver {
    fn resolve(&self, name: Name) -> Resolving {
        self.0.is_revoked.store(true, SeqCst);
        Box::pin(async {
            tokio::task::yield_now().await;
            StubResolver::with_addresses(&[LOOPBACK]).resolve(name).await
        })
    }
}

fn build_guarded_request(server: &Server, precondition: &Arc<RevocablePrecondition>) -> Request {
    Request { precondition: Some(precondition.clone()), ..build_request(&server.build_url("receiver.test")) }
}

#[tokio::test]
async fn request_is_aborted_if_its_precondition_fails_while_connecting() {
    let (server, precondition) = (Server::start_healthy(LOOPBACK).await, Arc::<RevocablePrecondition>::default());
    let resolver = Arc::new(RevokingResolver(precondition.clone()));
    let transport =
        HttpTransport::with_network("127.0.0.1".parse().unwrap(), RootCertStore::empty(), resolver, Limits::LAMBDA);
    let result = transport.post(build_guarded_request(&server, &precondition)).await;
    assert!(matches!(result, Err(RequestError::Local(Error::StaleRead))));
    assert_eq!(server.accepted_count(), 0);
}

#[tokio::test]
async fn failed_precondition_prevents_a_resend_but_keeps_the_response_to_a_sent_request() {
    let precondition = Arc::<RevocablePrecondition>::default();
    let server_precondition = precondition.clone();
    // Revokes the precondition on each request, responds to the first, and closes the connection on the second.
    let server = Server::start(LOOPBACK, move |mut socket, _| {
        let precondition = server_precondition.clone();
        async move {
            read_request(&mut socket).await?;
            precondition.is_revoked.store(true, SeqCst);
            socket.write_all(OK_RESPONSE).await?;
            read_request(&mut socket).await?;
            precondition.is_revoked.store(true, SeqCst);
            Ok(())
        }
    })
    .await;
    let transport = build_transport();
    assert_eq!(
        send_request(&transport, build_guarded_request(&server, &precondition)).await,
        build_response_outcome(200, "ok")
    );

    precondition.is_revoked.store(false, SeqCst);
    let result = transport.post(build_guarded_request(&server, &precondition)).await;
    assert!(matches!(result, Err(RequestError::Local(Error::StaleRead))));
    assert_eq!(server.accepted_count(), 1);
}

/// Threads share the descriptor table, so the test runs itself in a child process with a low limit.
#[tokio::test]
async fn descriptor_exhaustion_is_a_local_failure_in_lookup_and_connect() {
    const CHILD_MARKER: &str = "TASKHOOK_TEST_CHILD";
    if env::var_os(CHILD_MARKER).is_none() {
        let child = Command::new("sh")
            .args(["-c", r#"ulimit -n 64 && exec "$@""#, "sh"])
            .arg(env::current_exe().unwrap())
            .args(["--exact", "transport::aborting::descriptor_exhaustion_is_a_local_failure_in_lookup_and_connect"])
            .env(CHILD_MARKER, "1")
            .output();
        let report = String::from_utf8(child.await.unwrap().stdout).unwrap();
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    let transport = HttpTransport::new("127.0.0.1".parse().unwrap(), Limits::LAMBDA);
    // glibc reports another error for `localhost` once it has loaded its configuration.
    for host in ["localhost", "localhost", "127.0.0.1"] {
        let url = Server::start_healthy(LOOPBACK).await.build_url(host);
        let open_files = Vec::from_iter(std::iter::from_fn(|| File::open("/dev/null").ok()));
        let error = transport.post(build_request(&url)).await.err();
        assert!(matches!(&error, Some(RequestError::Local(cause)) if cause.is_throttled()), "{host}: {error:?}");
        drop(open_files);
        assert_eq!(post_to_url(&transport, &url).await, build_response_outcome(200, "ok"));
    }
}
