//! The webhooks, receivers and events of a scenario.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};
use taskhook_rules::ids::WebhookId;
use taskhook_rules::time::{HOUR, SECOND, Time};

use super::calls::{AcceptedCall, Puller};
use super::{Scenario, gateway};
use crate::environment::{Responder, START};

pub struct SimulatedWebhook {
    pub id: WebhookId,
    pub project: usize,
    /// The webhook's initial secret, and the prefix of each of its host names.
    pub name: String,
    pub is_chat: bool,
    pub is_ordered: bool,
    /// The numbers of the events that were cancelled to unblock an ordered queue.
    pub skipped: BTreeSet<usize>,
    /// Whether the webhook has OAuth, certificates and a template.
    pub has_options: bool,
    /// The start and end time of the API call that rotated the secret.
    pub rotated: Option<Range<Time>>,
    pub deleted: bool,
    pub accepted_calls: Vec<AcceptedCall>,
    /// The number of times that the operator has paused and resumed the webhook.
    pub resume_count: usize,
    /// The start time of the scenario's final replay, which is never stopped.
    pub last_replay_at: Option<Time>,
    /// `Some` only for a pull webhook.
    pub puller: Option<Puller>,
    pub(super) hosts: Vec<String>,
    accepts_updates: bool,
    accepts_only_urgent: bool,
}

pub struct Event {
    pub project: usize,
    pub body: String,
    pub sent_at: Time,
    pub key: Option<String>,
    /// The number of times that the event was redriven from the dead-letter queue.
    pub redrive_count: usize,
    /// The number of redrives that created a new event, because the event had no idempotency key or the key's 24 hours
    /// had passed.
    pub renewal_count: usize,
    is_update: bool,
    is_urgent: bool,
}

impl SimulatedWebhook {
    pub fn is_subscribed_to(&self, event: &Event) -> bool {
        (self.accepts_updates || !event.is_update) && (event.is_urgent || !self.accepts_only_urgent)
    }

    pub(super) fn build_path(&self) -> String {
        format!("/webhooks/{}", self.id)
    }
}

impl Scenario {
    /// Creates a webhook in `project` from `fields`. Its receiver responds with 200 immediately until it is
    /// reconfigured.
    pub(super) async fn add_webhook(&mut self, project: usize, mut fields: Value) -> &SimulatedWebhook {
        let name = format!("hook{}", self.hooks.len());
        let host = format!("{name}-0.test");
        let is_pulled = fields["mode"] == "pull";
        if !is_pulled {
            fields["url"] = json!(format!("https://{host}/hook"));
            fields["secret"] = json!(name);
        }
        let has_options = fields["format"] == "template";
        if has_options {
            gateway::add_options(&mut fields, &name);
            self.set_up_random_issuer(&name);
        }
        if fields["events"].is_null() {
            fields["events"] = json!(["task.*"]);
        }
        let created = self.with_new_idempotency_key(project).call_api_ok("POST /webhooks", fields.clone()).await;
        self.hooks.push(SimulatedWebhook {
            id: created["id"].as_str().unwrap().parse().unwrap(),
            project,
            name,
            is_chat: fields["format"].is_string() && !has_options,
            has_options,
            is_ordered: fields["ordered"] == true,
            skipped: BTreeSet::new(),
            rotated: None,
            deleted: false,
            accepted_calls: Vec::new(),
            resume_count: 0,
            last_replay_at: None,
            puller: is_pulled.then(|| Puller::new(created["secret"].as_str().unwrap())),
            hosts: vec![host],
            accepts_updates: fields["events"] != json!(["task.created"]),
            accepts_only_urgent: fields["filter"].is_object(),
        });
        self.hooks.last().unwrap()
    }

    pub(super) async fn add_random_webhook(&mut self, project: usize) {
        let mut fields = match self.rng.u8(..12) {
            0 => json!({"mode": "pull"}),
            1 | 2 => json!({"format": self.choose_random(["slack", "discord", "teams", "google_chat", "mattermost"])}),
            3 | 4 => json!({"format": "template"}),
            _ => self.generate_limits(),
        };
        fields["events"] = json!([self.choose_random(["task.*", "task.created"])]);
        if self.rng.u8(..5) == 0 {
            fields["filter"] = json!({"task.priority": ["urgent"]});
        }
        let host = self.add_webhook(project, fields).await.hosts[0].clone();
        self.set_up_random_receiver(&host);
    }

    pub(super) fn generate_limits(&mut self) -> Value {
        // A worker wakes every 3 s while it waits for a permit, so low rates are expensive to simulate.
        let rate = match self.rng.u8(..32) {
            0 => Some(1),
            1..3 => Some(5),
            3..7 => Some(30),
            7..11 => Some(600),
            _ => None,
        };
        let max_in_flight = self.choose_random([None, None, None, None, None, Some(1), Some(3)]);
        json!({"rate_limit_per_minute": rate, "max_in_flight": max_in_flight})
    }

    pub(super) fn set_up_random_receiver(&mut self, host: &str) {
        self.env.set_responder(host, generate_responder(&mut self.rng));
        if self.rng.u8(..6) == 0 {
            let latency = self.choose_random([SECOND / 2, 2 * SECOND, 9 * SECOND]);
            self.env.set_response_latency(host, latency);
        }
    }

    pub(super) fn publish_random_event(&mut self, project: usize) {
        let text = match self.rng.u16(..400) {
            0 => self.generate_random_text(250_000),
            1..50 => self.generate_random_text(4000),
            50..130 => "poison".into(),
            _ => "plain".into(),
        };
        self.publish_event(project, &text);
    }

    pub(super) fn publish_event(&mut self, project: usize, text: &str) {
        let key = self.rng.bool().then(|| format!("key {}", self.events.len()));
        self.publish_with_key(project, text, key);
    }

    pub(super) fn publish_with_key(&mut self, project: usize, text: &str, key: Option<String>) {
        let number = self.events.len();
        let is_update = self.rng.u8(..4) == 0;
        let is_urgent = self.rng.u8(..3) > 0;
        let sent_at = self.env.now();
        let body = json!({
            "event": if is_update { "task.updated" } else { "task.created" },
            "timestamp": sent_at.to_string(),
            "project_id": self.projects[project].id,
            "task": {"title": format!("{number} {text}"), "priority": if is_urgent { "urgent" } else { "low" }},
        });
        let body = body.to_string();
        self.enqueue_event(project, &body, key.as_deref());
        self.events.push(Event {
            project,
            body,
            sent_at,
            key,
            redrive_count: 0,
            renewal_count: 0,
            is_update,
            is_urgent,
        });
    }

    pub(super) fn enqueue_event(&self, project: usize, body: &str, key: Option<&str>) {
        match self.uses_ordered_queue {
            true => self.env.publish_fifo_message(self.projects[project].id, body, key),
            false => self.env.publish_message(body, key),
        }
    }

    /// Generates `length` random characters, which compress poorly.
    fn generate_random_text(&mut self, length: usize) -> String {
        std::iter::repeat_with(|| self.rng.alphanumeric()).take(length).collect()
    }
}

pub(super) fn generate_responder(rng: &mut Rng) -> Responder {
    let mut responder_rng = rng.fork();
    let recovers_at = START + (6 * HOUR).mul_f64(rng.f64());
    let respond = |is_up: bool| Some((if is_up { 200 } else { 500 }, None));
    match rng.u8(..11) {
        0 | 1 => Box::new(move |_| respond(true)),
        2 => Box::new(move |_| respond(false)),
        3 => Box::new(move |request| respond(request.at > recovers_at)),
        4 => Box::new(move |request| respond(true).filter(|_| request.at > recovers_at)),
        5 => Box::new(move |request| respond(!request.body.contains("poison"))),
        6 => Box::new(move |request| respond(true).filter(|_| !request.body.contains("poison"))),
        7 => Box::new(move |_| respond(responder_rng.u8(..3) == 0)),
        8 => Box::new(move |_| respond(true).filter(|_| responder_rng.u8(..8) > 0)),
        // A flapping receiver: hangs for 50 s of every 200 s.
        9 => Box::new(move |request| respond(true).filter(|_| request.at.seconds() % 200 < 150)),
        _ => Box::new(move |_| {
            responder_rng.choice([None, respond(true), respond(false), Some((429, Some("1000")))]).unwrap()
        }),
    }
}
