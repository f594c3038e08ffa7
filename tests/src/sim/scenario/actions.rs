//! The actions that a scenario can perform at each step.

use std::time::Duration;

use serde_json::{Value, json};
use taskhook_rules::time::DAY;

use super::{Scenario, gateway};
use crate::environment::START;

pub const NEW_SECRET: &str = "the secret after rotation";
pub const ROTATION_OVERLAP: Duration = Duration::from_mins(20);

impl Scenario {
    /// Performs a random action on one of the webhooks or its project.
    pub(super) async fn perform_random_action(&mut self) {
        let hook_index = self.rng.usize(..self.hooks.len());
        let project = self.hooks[hook_index].project;
        let is_pulled = self.hooks[hook_index].puller.is_some();
        match self.rng.u8(..120) {
            0..2 | 40..48 if self.hooks[hook_index].is_ordered => self.cancel_queue_head(hook_index).await,
            0..2 => self.corrupt_queued_delivery(hook_index).await,
            2..5 => self.pause_and_resume_webhook(hook_index).await,
            5 => self.reuse_expired_idempotency_key(project).await,
            6..48 => (0..self.choose_random([1, 1, 1, 2, 4])).for_each(|_| self.publish_random_event(project)),
            // More events than the lowest rate limit allows to be queued.
            48 => (0..18).for_each(|_| self.publish_event(project, "burst")),
            49..55 => self.republish_keyed_event(),
            55..62 => self.publish_during_degradation(project),
            62..74 => self.toggle_webhook(hook_index).await,
            74..78 => self.post_action(hook_index, "test", Value::Null).await,
            78..83 => self.redeliver_newest_delivery(hook_index).await,
            83..92 => self.post_action(hook_index, "recover", Value::Null).await,
            92..96 => self.start_and_stop_bulk_redelivery(hook_index).await,
            96..99 => self.start_replay(hook_index).await,
            99..102 => self.delete_webhook(hook_index).await,
            102..104 => self.delete_project(project),
            _ if is_pulled => drop(self.pull_deliveries(hook_index, 2).await),
            104..110 => self.change_host(hook_index).await,
            110..114 => self.rotate_secret(hook_index).await,
            _ => self.change_limits(hook_index).await,
        }
    }

    pub(super) async fn start_replay(&mut self, hook_index: usize) {
        self.post_action(hook_index, "replay", json!({"since": START.to_string()})).await;
    }

    fn republish_keyed_event(&mut self) {
        let oldest = self.env.now() - DAY / 2;
        let keyed: Vec<_> = self.events.iter().filter(|event| event.key.is_some() && event.sent_at > oldest).collect();
        if let Some(event) = self.rng.choice(keyed) {
            self.enqueue_event(event.project, &event.body, event.key.as_deref());
        }
    }

    fn publish_during_degradation(&mut self, project: usize) {
        self.publish_random_event(project);
        self.start_degradation();
    }

    async fn toggle_webhook(&mut self, hook_index: usize) {
        let body = match self.rng.u8(..6) {
            0 => json!({"is_active": false}),
            1 => json!({"is_active": false, "hold": true}),
            // An empty body inverts `is_active`, so a retry that was applied again would revert the change.
            2 => Value::Null,
            _ => json!({"is_active": true}),
        };
        self.post_action(hook_index, "toggle", body).await;
    }

    async fn change_host(&mut self, hook_index: usize) {
        let host = format!("{}-{}.test", self.hooks[hook_index].name, self.hooks[hook_index].hosts.len());
        self.set_up_random_receiver(&host);
        let mut fields = json!({"url": format!("https://{host}/hook")});
        if self.hooks[hook_index].has_options {
            gateway::add_options(&mut fields, &self.hooks[hook_index].name);
        }
        self.call_webhook_route(hook_index, "PUT", "", fields).await;
        self.hooks[hook_index].hosts.push(host);
    }

    async fn change_limits(&mut self, hook_index: usize) {
        let limits = self.generate_limits();
        self.call_webhook_route(hook_index, "PUT", "", limits).await;
    }

    async fn rotate_secret(&mut self, hook_index: usize) {
        if self.hooks[hook_index].rotated.is_some() || self.hooks[hook_index].deleted {
            return;
        }
        let start = self.env.now();
        self.post_action(
            hook_index,
            "rotate-secret",
            json!({"secret": NEW_SECRET, "overlap_seconds": ROTATION_OVERLAP.as_secs()}),
        )
        .await;
        self.hooks[hook_index].rotated = Some(start..self.env.now());
    }

    async fn redeliver_newest_delivery(&mut self, hook_index: usize) {
        let history = self.call_webhook_route(hook_index, "GET", "/deliveries?limit=1", Value::Null).await.parse_json();
        if let Some(id) = history["items"][0]["id"].as_str() {
            self.post_action(hook_index, &format!("deliveries/{id}/redeliver"), Value::Null).await;
        }
    }

    async fn start_and_stop_bulk_redelivery(&mut self, hook_index: usize) {
        if self.rng.bool() {
            self.start_replay(hook_index).await;
        } else {
            self.post_action(hook_index, "recover", Value::Null).await;
        }
        tokio::time::sleep(Duration::from_millis(self.rng.u64(..3000))).await;
        self.call_webhook_route(hook_index, "DELETE", "/recovery", Value::Null).await;
    }

    async fn delete_webhook(&mut self, hook_index: usize) {
        self.call_webhook_route(hook_index, "DELETE", "", Value::Null).await;
        self.hooks[hook_index].deleted = true;
    }

    fn delete_project(&mut self, project: usize) {
        self.env.publish_message(&self.projects[project].build_event("project.deleted", ""), None);
        self.deleted_projects.insert(project);
        self.hooks
            .iter_mut()
            .filter(|hook_index| hook_index.project == project)
            .for_each(|hook_index| hook_index.deleted = true);
    }
}
