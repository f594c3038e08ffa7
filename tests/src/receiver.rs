//! A webhook receiver on loopback that records requests and responds from a script.
//!
//! It writes HTTP directly to the socket, because it must also produce protocol errors that no server library allows.

use std::{
    future, io,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex},
    time::Duration,
};

use http::{HeaderMap, HeaderName, HeaderValue};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::{JoinHandle, JoinSet},
    time::{Instant, sleep, timeout},
};

/// The timeout of [`Receiver::wait_for_requests`]. Only a failing test reaches it, so it is long enough for a heavily
/// loaded machine.
const WAIT_TIMEOUT: Duration = Duration::from_secs(150);

/// Listens until it is dropped. Each connection carries one request.
pub struct Receiver {
    address: SocketAddr,
    shared: Arc<SharedState>,
    listener_task: JoinHandle<()>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and query, as they were on the wire.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub arrived_at: Instant,
}

#[derive(Clone, Debug)]
pub enum Reply {
    /// Writes these bytes, then closes the connection.
    Bytes(Vec<u8>),
    /// Writes these bytes, then one more byte every 200 ms until the sender disconnects.
    Trickle(Vec<u8>),
    /// Waits for the duration, then sends the inner reply.
    After(Duration, Box<Reply>),
    /// Keeps the connection open without responding.
    Hang,
    /// Aborts the connection with a TCP reset.
    Reset,
}

impl Receiver {
    /// Starts a receiver that sends `reply`, a status code or any [`Reply`], to every request.
    pub async fn with_reply(reply: impl Into<Reply>) -> Self {
        let reply = reply.into();
        Self::with_script(move |_| reply.clone()).await
    }

    pub async fn with_script<R: Into<Reply>>(script: impl Fn(&Request) -> R + Send + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a free port on loopback");
        let address = listener.local_addr().expect("a bound listener has an address");
        let script: Script = Box::new(move |request| script(request).into());
        let shared = Arc::new(SharedState { script: Mutex::new(script), requests: watch::Sender::default() });
        Self { address, listener_task: tokio::spawn(accept_connections(listener, shared.clone())), shared }
    }

    /// Replaces the script, so that every later request gets `reply`.
    pub fn set_reply(&self, reply: impl Into<Reply>) {
        let reply = reply.into();
        *self.shared.script.lock().unwrap() = Box::new(move |_| reply.clone());
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("http://{}/hook", self.address)
    }

    /// Returns every request received so far, in order of arrival.
    pub fn list_requests(&self) -> Vec<Request> {
        self.shared.requests.borrow().clone()
    }

    /// Waits until at least `count` requests have arrived, and returns all received requests.
    pub async fn wait_for_requests(&self, count: usize) -> Vec<Request> {
        let mut requests = self.shared.requests.subscribe();
        let in_time = timeout(WAIT_TIMEOUT, requests.wait_for(|all| all.len() >= count)).await.is_ok();
        let arrived = self.list_requests();
        assert!(in_time, "the receiver got {} of {count} requests in {WAIT_TIMEOUT:?}", arrived.len());
        arrived
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.listener_task.abort();
    }
}

impl Request {
    /// Returns the value of the header `name`. Panics if the header is missing.
    pub fn get_header(&self, name: &str) -> &str {
        let value = self.headers.get(name).unwrap_or_else(|| panic!("no {name} among {:?}", self.headers));
        str::from_utf8(value.as_bytes()).expect("a header in UTF-8")
    }

    pub fn as_text(&self) -> &str {
        str::from_utf8(&self.body).expect("a body in UTF-8")
    }

    pub fn parse_json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).expect("a body in JSON")
    }
}

impl Reply {
    /// Builds a well-formed HTTP response.
    pub fn http(status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Self {
        let body = body.as_ref();
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head =
            format!("HTTP/1.1 {status} \r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n", body.len());
        Self::Bytes([head.as_bytes(), body].concat())
    }
}

impl From<u16> for Reply {
    fn from(status: u16) -> Self {
        Self::http(status, &[], "")
    }
}

type Script = Box<dyn Fn(&Request) -> Reply + Send>;

struct SharedState {
    script: Mutex<Script>,
    requests: watch::Sender<Vec<Request>>,
}

async fn accept_connections(listener: TcpListener, shared: Arc<SharedState>) {
    // Dropping this set with the receiver aborts the connections. Their errors are ignored, since a sender may
    // disconnect at any time.
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        connections.spawn(serve_connection(socket, shared.clone()));
    }
}

async fn serve_connection(mut socket: TcpStream, shared: Arc<SharedState>) -> io::Result<()> {
    let request = read_request(&mut socket).await?;
    let reply = shared.script.lock().unwrap()(&request);
    shared.requests.send_modify(|all| all.push(request));
    send_reply(reply, &mut socket).await
}

async fn read_request(socket: &mut TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(socket);
    // A TLS handshake may contain no line break, so it is detected by its first byte.
    if !reader.fill_buf().await?.first().is_some_and(u8::is_ascii_uppercase) {
        reader.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await?;
        return Err(io::Error::other("not an HTTP request"));
    }
    let request_line = read_line(&mut reader).await?;
    let [method, target, _version] = request_line.split(' ').collect::<Vec<_>>()[..] else {
        return Err(io::Error::other("a malformed request line"));
    };

    let mut headers = HeaderMap::new();
    while let Some((name, value)) = read_line(&mut reader).await?.split_once(':') {
        let name = HeaderName::try_from(name).map_err(io::Error::other)?;
        headers.append(name, HeaderValue::try_from(value.trim()).map_err(io::Error::other)?);
    }

    let length = headers.get("content-length").and_then(|value| value.to_str().ok()?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).await?;
    Ok(Request { method: method.into(), target: target.into(), headers, body, arrived_at: Instant::now() })
}

async fn read_line(reader: &mut BufReader<&mut TcpStream>) -> io::Result<String> {
    let mut line = String::new();
    match reader.read_line(&mut line).await? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(line.trim_end().into()),
    }
}

async fn send_reply(reply: Reply, socket: &mut TcpStream) -> io::Result<()> {
    match reply {
        Reply::Bytes(bytes) => socket.write_all(&bytes).await,
        Reply::Trickle(start) => {
            socket.write_all(&start).await?;
            loop {
                sleep(Duration::from_millis(200)).await;
                socket.write_all(b".").await?;
            }
        }
        Reply::After(delay, reply) => {
            sleep(delay).await;
            Box::pin(send_reply(*reply, socket)).await
        }
        Reply::Hang => future::pending().await,
        Reply::Reset => socket.set_zero_linger(),
    }
}
