//! A proxy that overrides selected AWS responses, because tests must not modify the shared stack.

use axum::Router;
use axum::body::Bytes;
use http::StatusCode;
use http::request::Parts;
use taskhook_tests::stack::AwsStack;
use tokio::net::TcpListener;

use super::write_stack_file;
use crate::cli::TempFile;

#[derive(Clone)]
pub enum Override {
    /// A request that contains the first string receives the second as its response body.
    Response(&'static str, String),
    /// The stack's description reports this parameter name and value.
    Parameter(&'static str, String),
}

/// Starts a proxy to the stack that applies `overrides`, and returns a `--local` file that points to the proxy.
pub async fn start_proxy(overrides: Vec<Override>) -> TempFile {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let file =
        write_stack_file(&AwsStack::from_env().stack_name, &format!("http://{}", listener.local_addr().unwrap()));
    let router =
        Router::new().fallback(async move |head: Parts, body: Bytes| handle_request(&overrides, head, body).await);
    tokio::spawn(axum::serve(listener, router).into_future());
    file
}

async fn handle_request(overrides: &[Override], head: Parts, body: Bytes) -> (StatusCode, String) {
    let request = format!("{head:?} {body:?}");
    for stub in overrides {
        if let Override::Response(pattern, response_body) = stub
            && request.contains(pattern)
        {
            return (StatusCode::OK, response_body.clone());
        }
    }
    let (status, mut response_body) = forward_request(head, body).await;
    for stub in overrides {
        if let Override::Parameter(name, value) = stub {
            // The command uses the first parameter with a matching name.
            let member =
                format!("<member><ParameterKey>{name}</ParameterKey><ParameterValue>{value}</ParameterValue></member>");
            response_body = response_body.replace("<Parameters>", &format!("<Parameters>{member}"));
        }
    }
    (status, response_body)
}

async fn forward_request(head: Parts, body: Bytes) -> (StatusCode, String) {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let request = client.request(head.method, format!("{}{}", AwsStack::from_env().aws_endpoint, head.uri));
    let response = request.headers(head.headers).body(body).send().await.unwrap();
    (response.status(), response.text().await.unwrap())
}
