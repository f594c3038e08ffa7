//! The final phase of every scenario: receivers are fixed, and their owners recover all missed events. Fault injection
//! continues.

use serde_json::{Value, json};
use taskhook_rules::time::{DAY, SECOND};
use tokio::time::sleep;

use super::{MAX_DUPLICATES_PER_ACTION, Scenario};

impl Scenario {
    pub(super) async fn run_final_phase(&mut self) {
        self.restore_corrupted_items().await;
        self.redrive_until_idle().await;
        let remaining_hooks: Vec<_> =
            (0..self.hooks.len()).filter(|hook_index| !self.hooks[*hook_index].deleted).collect();
        for &hook_index in &remaining_hooks {
            self.fix_receiver_and_recover(hook_index).await;
        }
        self.redrive_until_idle().await;

        if let Some(&hook_index) = remaining_hooks.first()
            && self.rng.u8(..8) == 0
        {
            // The recovery's deliveries must be older than the replay request even on the slowest clock.
            sleep(SECOND).await;
            self.hooks[hook_index].last_replay_at = Some(self.env.now() - SECOND / 2);
            self.start_replay(hook_index).await;
            self.redrive_until_idle().await;
        }
        for hook_index in remaining_hooks {
            while self.hooks[hook_index].puller.is_some() && self.pull_deliveries(hook_index, 25).await {}
        }
        self.read_audit_trails().await;
    }

    /// Waits until the queues are empty, redriving dead letters as an operator would.
    pub(super) async fn redrive_until_idle(&mut self) {
        self.env.wait_until_idle().await;
        while self.env.count_dead_letters() > 0 {
            for dead_letter in self.env.redrive_dead_letters() {
                if let Some(event) = self.events.iter_mut().find(|event| event.body == dead_letter.record.body) {
                    event.redrive_count += 1;
                    event.renewal_count += usize::from(event.key.is_none() || self.env.now() > event.sent_at + DAY);
                }
            }
            self.env.wait_until_idle().await;
        }
        self.detect_orphaned_deliveries();
    }

    async fn fix_receiver_and_recover(&mut self, hook_index: usize) {
        self.env.infra.faults.lock().unwrap().remaining_duplicates = MAX_DUPLICATES_PER_ACTION;
        self.hooks[hook_index].hosts.iter().for_each(|host| self.env.set_response_status(host, 200));
        self.env.set_response_status(&self.hooks[hook_index].get_issuer_host(), 200);
        self.post_action(hook_index, "toggle", json!({"is_active": true})).await;
        // The operator's resume must be equivalent to a recovery, including for deliveries in flight.
        if self.rng.u8(..4) == 0 {
            return self.pause_and_resume_webhook(hook_index).await;
        }
        self.post_action(hook_index, "recover", Value::Null).await;
        // Sometimes requests the recovery twice.
        if self.rng.u8(..4) == 0 {
            sleep(2 * SECOND).await;
            self.post_action(hook_index, "recover", Value::Null).await;
        }
    }

    async fn read_audit_trails(&mut self) {
        for (index, project) in self.projects.iter().enumerate() {
            if self.deleted_projects.contains(&index) {
                continue;
            }
            self.audit_entries.extend(project.list_all_items("/audit?limit=100").await);
        }
    }
}
