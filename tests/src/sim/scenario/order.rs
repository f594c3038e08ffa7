//! A scenario in which the publisher uses the FIFO queue, with one ordered and one unordered webhook.

use serde_json::{Value, json};

use super::Scenario;
use crate::sim::checks::parse_event_number;

impl Scenario {
    pub(super) async fn add_ordered_and_unordered_webhooks(&mut self) {
        self.uses_ordered_queue = true;
        let fields = match self.rng.u8(..4) {
            0 => json!({"ordered": true, "mode": "pull"}),
            _ => json!({"ordered": true, "rate_limit_per_minute": self.generate_limits()["rate_limit_per_minute"]}),
        };
        let host = self.add_webhook(0, fields).await.hosts[0].clone();
        self.set_up_random_receiver(&host);
        self.add_random_webhook(0).await;
    }

    pub(super) async fn cancel_queue_head(&mut self, hook_index: usize) {
        let first = self.call_webhook_route(hook_index, "GET", "/line", Value::Null).await.parse_json()["first"].take();
        let Some(id) = first["id"].as_str().filter(|_| first["is_test"] != true) else { return };
        self.hooks[hook_index].skipped.insert(parse_event_number(&first["payload"].to_string()));
        self.post_action(hook_index, &format!("deliveries/{id}/cancel"), Value::Null).await;
    }
}
