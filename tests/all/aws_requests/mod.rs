//! Tests what the emulator does not cover: the exact requests that the adapters build, and AWS's rarer responses.
//!
//! The adapters are configured as in a Lambda function, with a scripted listener on loopback as their endpoint.

mod messaging;
mod startup;
mod table;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;

use serde_json::{Value, json};
use taskhook_aws::Aws;
use taskhook_tests::receiver::{Receiver, Reply, Request};

struct FakeAws {
    aws: Aws,
    listener: Receiver,
}

impl FakeAws {
    /// Responds with `replies` in order, then repeats the last reply.
    async fn with_replies(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(VecDeque::from_iter(replies));
        let listener = Receiver::with_script(move |_| {
            let mut replies = replies.lock().unwrap();
            if replies.len() > 1 { replies.pop_front().unwrap() } else { replies[0].clone() }
        })
        .await;
        let variables = build_variables(&format!("http://{}", listener.address()));
        Self { aws: Aws::from_variables(|name| variables.get(name).cloned()).unwrap(), listener }
    }

    fn list_requests(&self) -> Vec<Request> {
        self.listener.list_requests()
    }

    fn list_request_bodies(&self) -> Vec<Value> {
        self.list_requests().iter().map(Request::parse_json).collect()
    }
}

fn build_variables(endpoint: &str) -> BTreeMap<&'static str, String> {
    let variables = [
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_REGION", "eu-west-1"),
        ("AWS_ACCESS_KEY_ID", "dummy-id"),
        ("AWS_SECRET_ACCESS_KEY", "dummy-key"),
        ("AWS_SESSION_TOKEN", "dummy-session"),
        ("TABLE_NAME", "table"),
        ("DELIVERIES_QUEUE_URL", "deliveries-url"),
        ("SLOW_QUEUE_URL", "slow-url"),
        ("DELIVERIES_QUEUE_ARN", "deliveries-arn"),
        ("EVENTS_DEAD_LETTER_URL", "events-dead-letter-url"),
        ("ORDERED_EVENTS_DEAD_LETTER_URL", "ordered-dead-letter-url"),
        ("NOTICES_QUEUE_URL", "notices-url"),
        ("SCHEDULE_GROUP", "retries"),
        ("SCHEDULER_ROLE_ARN", "role-arn"),
        ("SCHEDULER_DEAD_LETTER_ARN", "dead-letter-arn"),
        ("MAIL_FROM", "hooks@example.com"),
        ("SEALING_KEY_ID", "sealing-key"),
        ("TOKEN_SECRET_ID", "token-secret"),
    ];
    variables.map(|(name, value)| (name, value.into())).into()
}

fn build_ok_reply(body: Value) -> Reply {
    Reply::http(200, &[], body.to_string())
}

fn build_error_reply(status: u16, kind: &str) -> Reply {
    Reply::http(status, &[("X-Amzn-ErrorType", kind)], json!({ "__type": kind }).to_string())
}
