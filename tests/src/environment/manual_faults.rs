//! Faults that a test injects explicitly.

use std::sync::Weak;

use taskhook_services::ports::{Expect, Item, Key, Message, Table};

use super::{QueueName, TestEnvironment};

/// An item version that no release can read.
const UNKNOWN_VERSION: u8 = u8::MAX;

impl TestEnvironment {
    /// Crashes every running invocation, and returns their count.
    pub fn kill_running_functions(&self) -> usize {
        let running = self.infra.running.lock().unwrap();
        running.iter().filter_map(Weak::upgrade).map(|invocation| invocation.kill()).count()
    }

    /// Enqueues a duplicate of every visible job in `queue`.
    pub fn duplicate_visible_jobs(&self, queue: QueueName) {
        let due: Vec<_> = self.infra.bus.lock().unwrap()[queue].iter_messages().cloned().collect();
        for message in due.into_iter().filter(|message| message.visible_at <= self.now()) {
            self.infra.enqueue_message(
                queue,
                Message { body: message.record.body, group: message.group, ..Message::default() },
            );
        }
    }

    /// Makes the item at `key` unreadable, as if a later release had written it. Returns the original item.
    pub async fn corrupt_item(&self, key: &Key) -> Option<Item> {
        let item = self.infra.table.get_item(key).filter(|item| item.version != UNKNOWN_VERSION)?;
        self.overwrite_item(Item { version: UNKNOWN_VERSION, ..item.clone() }).await;
        Some(item)
    }

    /// Restores `original`, unless a worker that read the item before its corruption has overwritten it since.
    pub async fn restore_item(&self, original: Item) {
        if self.infra.table.get_item(&original.key).is_some_and(|item| item.version == UNKNOWN_VERSION) {
            self.overwrite_item(original).await;
        }
    }

    async fn overwrite_item(&self, item: Item) {
        let expect = Expect::Revision(item.revision);
        self.infra.table.put_item(item, expect).await.unwrap();
    }
}
