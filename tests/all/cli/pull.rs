//! Tests `taskhook listen --pull` against a mock of the pull route. `e2e::cli::pull` covers the real route and Ctrl-C.

use std::collections::VecDeque;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono::Utc;
use serde_json::{Value, json};
use taskhook_rules::request::signing::{compute_standard_signature, compute_task_signature};
use taskhook_tests::receiver::{Receiver, Reply, Request};
use tokio::net::TcpSocket;
use uuid::Uuid;

use super::{CapturedOutput, assert_contains, run_taskhook};
use crate::transport::tls::start_self_signed_server;

const SECRET: &str = "whsec_AAECAw==";
const POLL_DELAY: Duration = Duration::from_secs(5);

/// A mock pull route that returns deliveries, numbered from 0, until they are acknowledged.
struct MockPullRoute {
    server: Receiver,
    pending: Arc<Mutex<Vec<u128>>>,
}

impl MockPullRoute {
    async fn with_deliveries(count: u128) -> Self {
        Self::with_faults(count, []).await
    }

    async fn with_ordered_deliveries(count: u128) -> Self {
        let pending = Arc::new(Mutex::new((0..count).collect()));
        let shared = pending.clone();
        Self {
            server: Receiver::with_script(move |call| handle_pull(call, &mut shared.lock().unwrap(), true)).await,
            pending,
        }
    }

    /// Each element of `faults` applies to one call, in order. `Some(reply)` is returned without processing the call.
    async fn with_faults(count: u128, faults: impl Into<VecDeque<Option<Reply>>>) -> Self {
        let pending = Arc::new(Mutex::new((0..count).collect()));
        let shared = pending.clone();
        let faults = Mutex::new(faults.into());
        let script = move |call: &Request| {
            let fault = faults.lock().unwrap().pop_front().flatten();
            fault.unwrap_or_else(|| handle_pull(call, &mut shared.lock().unwrap(), false))
        };
        Self { server: Receiver::with_script(script).await, pending }
    }

    async fn run_listen(&self, options: &[&str]) -> Result<String, String> {
        run_taskhook(&[&["listen", "--pull", &self.server.url(), "--secret", SECRET], options].concat()).await
    }

    fn list_pending(&self) -> Vec<u128> {
        self.pending.lock().unwrap().clone()
    }
}

fn handle_pull(call: &Request, pending: &mut Vec<u128>, ordered: bool) -> Reply {
    if call.get_header("authorization") != format!("Bearer {SECRET}") {
        return 401.into();
    }
    let ack: Vec<Uuid> = serde_json::from_value(call.parse_json()["ack"].take()).unwrap();
    let limit = call.parse_json()["limit"].as_u64().unwrap();
    if ack.len() > 100 || !(1..=100).contains(&limit) {
        return 422.into();
    }
    pending.retain(|number| !ack.contains(&Uuid::from_u128(*number)));
    let items: Vec<_> = pending.iter().take(limit as usize).map(|number| build_item(*number)).collect();
    let poll_after_seconds = if pending.len() > items.len() { 0 } else { 5 };
    Reply::http(
        200,
        &[],
        json!({"items": items, "poll_after_seconds": poll_after_seconds, "ordered": ordered}).to_string(),
    )
}

fn build_item(number: u128) -> Value {
    let body = format!("{{\"title\":\"対応\",\r\n\"n\":{number}}}\n");
    let now = Utc::now().timestamp();
    let headers = json!({
        "Content-Type": "application/json",
        "X-Task-Event": "task.created",
        "X-Task-Signature": compute_task_signature(SECRET, body.as_bytes()),
        "webhook-id": "e1",
        "webhook-timestamp": now.to_string(),
        "webhook-signature": compute_standard_signature(SECRET, "e1", now, body.as_bytes()),
    });
    json!({"id": Uuid::from_u128(number), "headers": headers, "body": body})
}

fn parse_delivery_numbers(requests: &[Request]) -> Vec<u64> {
    requests.iter().map(|request| request.parse_json()["n"].as_u64().unwrap()).collect()
}

#[tokio::test]
async fn prints_then_acknowledges_each_delivery() {
    let route = MockPullRoute::with_deliveries(3).await;
    let output = route.run_listen(&["--count", "2"]).await.unwrap();
    assert_eq!(output.matches("webhook-signature: valid").count(), 2);
    assert_eq!(route.list_pending(), [2]);
}

#[tokio::test]
async fn forwards_backlog_unmodified_in_order_without_delay() {
    let route = MockPullRoute::with_deliveries(120).await;
    let local_receiver = Receiver::with_reply(204).await;
    let output = route.run_listen(&["--forward", &local_receiver.url(), "--count", "120"]).await.unwrap();

    let forwarded = local_receiver.list_requests();
    assert_eq!(parse_delivery_numbers(&forwarded), Vec::from_iter(0..120));
    assert!(forwarded[100].arrived_at - forwarded[99].arrived_at < POLL_DELAY);
    assert_eq!(forwarded[0].as_text(), build_item(0)["body"]);
    assert_eq!(forwarded[0].get_header("x-task-signature"), compute_task_signature(SECRET, &forwarded[0].body));
    assert!(!forwarded[0].headers.contains_key("authorization") && !output.contains(SECRET));
    assert!(route.list_pending().is_empty());
}

#[tokio::test]
async fn rejected_deliveries_stay_unacknowledged_without_blocking_others() {
    let route = MockPullRoute::with_deliveries(110).await;
    let local_receiver = Receiver::with_script(|request| match request.parse_json()["n"].as_u64().unwrap() {
        0 => 500.into(),
        1 => Reply::http(302, &[("Location", "/login")], ""),
        2 => Reply::Reset,
        _ => 200.into(),
    })
    .await;
    let output = route.run_listen(&["--forward", &local_receiver.url(), "--count", "107"]).await.unwrap();
    assert_eq!(route.list_pending(), [0, 1, 2]);
    assert_eq!(parse_delivery_numbers(&local_receiver.list_requests()), Vec::from_iter(0..110));
    assert_contains(&output, "it answered 500");
}

#[tokio::test]
async fn retries_rejected_delivery_after_delay() {
    let route = MockPullRoute::with_deliveries(1).await;
    let statuses = Mutex::new(vec![200, 503]);
    let local_receiver = Receiver::with_script(move |_| statuses.lock().unwrap().pop().unwrap()).await;
    let output = route.run_listen(&["--forward", &local_receiver.url(), "--count", "1"]).await.unwrap();

    let [first, second] = local_receiver.list_requests().try_into().unwrap();
    assert!(second.arrived_at - first.arrived_at >= POLL_DELAY);
    assert_eq!(route.server.list_requests().len(), 3, "two pulls and the acknowledgement");
    assert_eq!(output.matches("対応").count(), 1);
    assert!(route.list_pending().is_empty());
}

#[tokio::test]
async fn rejected_delivery_blocks_later_ones_when_ordered() {
    let route = MockPullRoute::with_ordered_deliveries(4).await;
    let statuses = Mutex::new(vec![503, 200]);
    let local_receiver = Receiver::with_script(move |_| statuses.lock().unwrap().pop().unwrap_or(200)).await;
    route.run_listen(&["--forward", &local_receiver.url(), "--count", "4"]).await.unwrap();

    let forwarded = local_receiver.list_requests();
    assert_eq!(parse_delivery_numbers(&forwarded), [0, 1, 1, 2, 3]);
    assert!(forwarded[2].arrived_at - forwarded[1].arrived_at >= POLL_DELAY);
    assert!(route.list_pending().is_empty());
}

#[tokio::test]
async fn keeps_polling_while_receiver_is_down() {
    let route = MockPullRoute::with_deliveries(2).await;
    let reserved_socket = TcpSocket::new_v4().unwrap();
    reserved_socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let local_receiver = format!("http://{}/", reserved_socket.local_addr().unwrap());
    let output = CapturedOutput::default();
    let arguments = ["listen", "--pull", &route.server.url(), "--secret", SECRET, "--forward", &local_receiver];
    tokio::select! {
        exit = output.run_command(&arguments) => panic!("the command exited: {exit:?}"),
        _ = route.server.wait_for_requests(2) => {}
    }
    assert_contains(&output.get_text(), "Cannot forward");
    assert_eq!(route.list_pending(), [0, 1]);
}

#[tokio::test]
async fn reports_self_signed_receiver_and_accepts_it_with_skip_verify() {
    let route = MockPullRoute::with_deliveries(1).await;
    let server = start_self_signed_server().await;
    let local_receiver = format!("https://127.0.0.1:{}/", server.port);
    let output = CapturedOutput::default();
    let arguments = ["listen", "--pull", &route.server.url(), "--secret", SECRET, "--forward", &local_receiver];
    tokio::select! {
        exit = output.run_command(&arguments) => panic!("the command exited: {exit:?}"),
        _ = route.server.wait_for_requests(2) => {}
    }
    for expected in ["is self-signed", "--skip-verify", "SSL_CERT_FILE"] {
        assert_contains(&output.get_text(), expected);
    }

    route.run_listen(&["--forward", &local_receiver, "--skip-verify", "--count", "1"]).await.unwrap();
    assert!(route.list_pending().is_empty());
}

#[tokio::test]
async fn skip_verify_does_not_apply_to_pull_requests() {
    let server = start_self_signed_server().await;
    let url = format!("https://127.0.0.1:{}/", server.port);
    let output = CapturedOutput::default();
    let arguments = ["listen", "--pull", &url, "--secret", SECRET, "--forward", &url, "--skip-verify"];
    tokio::select! {
        exit = output.run_command(&arguments) => panic!("the command exited: {exit:?}"),
        () = output.wait_for_text("Cannot pull") => assert_contains(&output.get_text(), "certificate"),
    }
}

#[tokio::test]
async fn recovers_from_failed_pull_without_forwarding_duplicates() {
    let assert_recovers = async |fault: Reply, expected_message: &str| {
        // The second call fails. It acknowledges the first 100 deliveries.
        let route = MockPullRoute::with_faults(101, [None, Some(fault)]).await;
        let local_receiver = Receiver::with_reply(200).await;
        let output = route.run_listen(&["--forward", &local_receiver.url(), "--count", "101"]).await.unwrap();
        assert_contains(&output, expected_message);
        assert_eq!(parse_delivery_numbers(&local_receiver.list_requests()), Vec::from_iter(0..101));
        assert!(route.list_pending().is_empty());
        let calls = route.server.list_requests();
        assert!(calls[2].arrived_at - calls[1].arrived_at >= POLL_DELAY);
    };
    tokio::join!(
        assert_recovers(Reply::Reset, "Cannot pull"),
        assert_recovers(429.into(), "responded with 429"),
        assert_recovers(409.into(), "switched off"),
        assert_recovers(Reply::http(200, &[], "<h1>Sign in to the Wi-Fi</h1>"), "not a list of deliveries"),
    );
}

#[tokio::test]
async fn tries_each_secret_and_trims_whitespace() {
    let route = MockPullRoute::with_deliveries(1).await;
    let pasted = format!(" {SECRET}\r\n");
    let arguments = ["listen", "--pull", &route.server.url(), "--count", "1", "--secret", "old", "--secret", &pasted];
    run_taskhook(&arguments).await.unwrap();
    assert!(route.list_pending().is_empty());
}

#[tokio::test]
async fn invalid_arguments_exit_with_cause() {
    let route = MockPullRoute::with_deliveries(1).await;
    let url = route.server.url();
    let other_server = Receiver::with_reply(404).await;
    for (options, cause) in [
        (&["--pull", &url, "--secret", "wrong"][..], "the secret is wrong"),
        (&["--pull", &other_server.url(), "--secret", SECRET], "not a pull webhook's URL"),
        (&["--pull", &url], "--secret"),
        (&["--forward", &url], "--pull"),
        (&["--pull", &url, "--secret", SECRET, "--forward", "localhost:3000"], "must start with http://"),
        (&["--pull", &url, "--secret", SECRET, "--port", "1"], "cannot be used with"),
    ] {
        assert_contains(&run_taskhook(&[&["listen"], options].concat()).await.unwrap_err(), cause);
    }
    assert_eq!(route.list_pending(), [0]);
}

#[tokio::test]
async fn tolerates_task_signature_mismatch_only_during_rotation() {
    let run_listen = async |is_in_overlap: bool| {
        let mut item = build_item(0);
        let (body, headers) = (item["body"].as_str().unwrap().to_owned(), &mut item["headers"]);
        headers["X-Task-Signature"] = json!(compute_task_signature("old", body.as_bytes()));
        if is_in_overlap {
            headers["webhook-signature"] = json!(format!("v1,b2xk {}", headers["webhook-signature"].as_str().unwrap()));
        }
        let response = Reply::http(200, &[], json!({"items": [item], "ordered": false}).to_string());
        MockPullRoute::with_faults(0, [Some(response)]).await.run_listen(&["--count", "1"]).await
    };
    assert_contains(&run_listen(true).await.unwrap(), "X-Task-Signature: not checked (it is made with the old secret");
    assert_contains(&run_listen(false).await.unwrap_err(), "signature did not hold");
}
