//! The requests and mails that a release produced from its pending work. Every later release must produce the same.

use serde::{Deserialize, Serialize};
use taskhook_tests::environment::{ReceivedRequest, TestEnvironment};

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    requests: Vec<Request>,
    mail_recipients: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Request {
    url: String,
    event_id: String,
    attempt: u8,
    /// Values of the headers that come from sealed values.
    credentials: Vec<String>,
    /// Also covers the body. `None` for a chat message, whose wording may change.
    signature: Option<String>,
}

impl Outcome {
    /// Runs `env` until it is idle, and returns the outcome of the remaining work.
    pub async fn run_remaining_work(env: &TestEnvironment) -> Self {
        let initial_request_count = env.list_requests().len();
        env.wait_until_idle().await;
        assert_eq!(env.count_dead_letters(), 0);
        // Exclude OAuth token requests: they are not deliveries, and they depend on the token cache.
        let deliveries = env
            .list_requests()
            .into_iter()
            .skip(initial_request_count)
            .filter(|request| request.headers.contains_key("webhook-id"));
        let mut requests: Vec<_> = deliveries.map(|request| Request::from_received(&request)).collect();
        requests.sort();
        let mut mail_recipients: Vec<_> = env.infra.mailer.list_sent_mails().into_iter().map(|mail| mail.to).collect();
        mail_recipients.sort();
        Self { requests, mail_recipients }
    }
}

impl Request {
    fn from_received(request: &ReceivedRequest) -> Self {
        let credentials = ["authorization", "x-key", "x-chatworktoken"].into_iter();
        let is_raw_event = request.body.contains(r#""project_id":"#);
        Self {
            url: request.url.to_string(),
            event_id: request.get_header("webhook-id").into(),
            attempt: request.get_attempt_number(),
            credentials: credentials
                .filter(|name| request.headers.contains_key(*name))
                .map(|name| request.get_header(name).into())
                .collect(),
            signature: is_raw_event.then(|| request.get_header("x-task-signature").into()),
        }
    }
}
