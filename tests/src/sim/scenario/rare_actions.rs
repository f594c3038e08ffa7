//! The rarer actions of a scenario: an operator pause, an unreadable item, and the reuse of an idempotency key.

use taskhook_rules::time::{DAY, SECOND};
use taskhook_services::keys;
use tokio::time::sleep;

use super::Scenario;

impl Scenario {
    /// Pauses and resumes the webhook as the operator, publishing events before, during and right after the pause.
    pub(super) async fn pause_and_resume_webhook(&mut self, hook_index: usize) {
        let (project, path) = (self.hooks[hook_index].project, self.hooks[hook_index].build_path());
        let operator = self.projects[project].clone();
        self.publish_events_and_sleep(project).await;
        operator.pause_webhook(&path).await;
        // A try whose response was lost may have paused the webhook, so the state is read from the journal.
        let is_paused = {
            let journal = self.env.infra.journal.lock().unwrap();
            journal.webhooks[&self.hooks[hook_index].id].last().unwrap().1.is_paused_by_operator()
        };
        self.publish_events_and_sleep(project).await;
        operator.resume_webhook(&path).await;
        self.hooks[hook_index].resume_count += usize::from(is_paused);
        self.publish_event(project, "after the pause");
    }

    /// Makes the record or payload of a queued delivery unreadable until the scenario's final phase.
    pub(super) async fn corrupt_queued_delivery(&mut self, hook_index: usize) {
        // The corrupted delivery is delayed, which would violate the delay bounds of the fault-free profile.
        if self.fault_profile.is_fault_free {
            return;
        }
        let (project, webhook) = (self.hooks[hook_index].project, self.hooks[hook_index].id);
        (0..3).for_each(|_| self.publish_event(project, &"long ".repeat(1000)));
        sleep(SECOND).await;
        let queued = self
            .env
            .infra
            .table
            .list_keys()
            .into_iter()
            .filter(|key| key.partition == keys::build_queue_partition(webhook));
        let Some(entry) = queued.filter_map(|key| keys::parse_entry(&key)).next_back() else { return };
        let key = self.choose_random([keys::build_delivery_key, keys::build_payload_key])(webhook, entry.delivery);
        self.items_to_restore.extend(self.env.corrupt_item(&key).await);
        self.corrupted_deliveries.insert(entry.delivery);
    }

    pub(super) async fn restore_corrupted_items(&mut self) {
        for item in std::mem::take(&mut self.items_to_restore) {
            self.env.restore_item(item).await;
        }
    }

    pub(super) async fn reuse_expired_idempotency_key(&mut self, project: usize) {
        let key = format!("reused key {}", self.events.len());
        self.publish_with_key(project, "poison", Some(key.clone()));
        sleep(5 * DAY).await;
        self.publish_with_key(project, "poison again", Some(key));
    }

    async fn publish_events_and_sleep(&mut self, project: usize) {
        (0..self.rng.u8(..4)).for_each(|_| self.publish_event(project, "around a pause"));
        sleep((2 * SECOND).mul_f64(self.rng.f64())).await;
    }
}
