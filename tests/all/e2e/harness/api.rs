//! Calls to the HTTP API.

use http::{HeaderMap, Method};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use taskhook_tests::stack::Stack;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use super::{assert_has_fields, expect_array, pluck_field};

/// Limits concurrent API calls, because the emulator starts a process for each.
static CALL_PERMITS: Semaphore = Semaphore::const_new(8);

#[derive(Clone)]
pub struct Api {
    client: Client,
    base_url: String,
    token: Option<String>,
}

pub struct ApiResponse {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Api {
    pub fn anonymous() -> Self {
        Self {
            client: build_loopback_client(),
            base_url: Stack::from_env().api_url.trim_end_matches('/').into(),
            token: None,
        }
    }

    pub fn with_token(token: String) -> Self {
        Self { token: Some(token), ..Self::anonymous() }
    }

    pub async fn get(&self, path: &str) -> ApiResponse {
        self.send_request(Method::GET, path, |request| request).await
    }

    /// Sends `path` unescaped, which curl does and reqwest cannot, and returns the raw HTTP response.
    pub async fn get_unescaped(&self, path: &str) -> String {
        let (host, prefix) = self.base_url.trim_start_matches("http://").split_once('/').unwrap();
        let token = self.token.as_deref().unwrap_or_default();
        let headers = format!("Host: {host}\r\nAuthorization: Bearer {token}\r\nConnection: close\r\n");
        let (mut connection, mut response) = (TcpStream::connect(host).await.unwrap(), String::new());
        connection.write_all(format!("GET /{prefix}{path} HTTP/1.1\r\n{headers}\r\n").as_bytes()).await.unwrap();
        connection.read_to_string(&mut response).await.unwrap();
        response
    }

    pub async fn post(&self, path: &str, body: Value) -> ApiResponse {
        self.send_request(Method::POST, path, |request| request.json(&body)).await
    }

    pub async fn post_empty(&self, path: &str) -> ApiResponse {
        self.send_request(Method::POST, path, |request| request).await
    }

    pub async fn put(&self, path: &str, body: Value) -> ApiResponse {
        self.send_request(Method::PUT, path, |request| request.json(&body)).await
    }

    pub async fn delete(&self, path: &str) -> ApiResponse {
        self.send_request(Method::DELETE, path, |request| request).await
    }

    pub async fn send_request(
        &self,
        method: Method,
        path: &str,
        configure: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> ApiResponse {
        let mut request = self.client.request(method, format!("{}{path}", self.base_url));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let _permit = CALL_PERMITS.acquire().await.unwrap();
        let response = configure(request).send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        ApiResponse { status, headers, body: response.bytes().await.unwrap().into() }
    }
}

impl ApiResponse {
    #[track_caller]
    pub fn expect_status(&self, status: u16) -> &Self {
        assert_eq!(self.status, status, "{}", String::from_utf8_lossy(&self.body));
        self
    }

    /// Asserts that the response is an RFC 9457 problem with `status`, and returns its body.
    #[track_caller]
    pub fn expect_problem(&self, status: u16) -> Value {
        let problem = self.expect_status(status).parse_json();
        assert_eq!(self.get_header("content-type"), "application/problem+json");
        assert_has_fields(&problem, json!({"status": status}));
        assert!(["title", "detail", "code"].iter().all(|field| problem[field].is_string()), "{problem}");
        problem
    }

    /// Asserts status 422, and returns the names of the invalid fields.
    #[track_caller]
    pub fn expect_invalid_fields(&self) -> Value {
        pluck_field(expect_array(&self.expect_problem(422)["errors"]), "field")
    }

    #[track_caller]
    pub fn get_header(&self, name: &str) -> &str {
        let Some(value) = self.headers.get(name) else { panic!("no {name} among {:?}", self.headers) };
        value.to_str().unwrap()
    }

    pub fn as_text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    #[track_caller]
    pub fn parse_json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

/// Builds a client that loads no certificates and keeps no idle connections, which the emulator may close during reuse.
pub(super) fn build_loopback_client() -> Client {
    Client::builder().no_proxy().pool_max_idle_per_host(0).tls_certs_only([]).build().unwrap()
}
