//! A fault-free scenario with more work than the functions' concurrency allows, for checking the delay bounds.

use serde_json::json;
use taskhook_rules::time::SECOND;
use tokio::time::sleep;

use super::{FaultProfile, Scenario};

impl Scenario {
    /// Sends bursts of events to one slow or failing webhook, alongside a webhook in the same project and another
    /// tenant's webhook.
    pub(super) async fn run_overload_scenario(&mut self) {
        let limits = self.generate_limits();
        let faulty_host = self.add_webhook(0, limits).await.hosts[0].clone();
        let mut rng = self.rng.fork();
        match self.rng.u8(..6) {
            4 => self.env.set_responder(&faulty_host, Box::new(move |_| (rng.u8(..20) > 0).then_some((200, None)))),
            5 => self.env.set_responder(
                &faulty_host,
                Box::new(|request| (request.at.seconds() % 10 < 5).then_some((200, None))),
            ),
            0 | 1 => self.env.make_host_hang(&faulty_host),
            2 => self.env.set_response_latency(&faulty_host, SECOND * self.rng.u32(2..10)),
            _ => self.env.set_response_status(&faulty_host, 500),
        }
        let other_tenant_rate = self.choose_random([None, Some(120)]);
        self.add_webhook(1, json!({"rate_limit_per_minute": other_tenant_rate})).await;
        self.add_webhook(0, json!({"filter": {"task.priority": ["urgent"]}, "events": ["task.created"]})).await;
        self.set_fault_profile(FaultProfile::FAULT_FREE);

        for _ in 0..2 {
            (0..self.rng.u8(20..50)).for_each(|_| self.publish_event(0, "crowd"));
            for _ in 0..3 {
                sleep((12 * SECOND).mul_f64(self.rng.f64())).await;
                self.publish_event(0, "straggler");
                self.publish_event(1, "neighbour");
            }
        }
        self.env.set_response_status(&faulty_host, 200);
    }
}
