//! How `ingest` processes a batch from the FIFO queue.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::json;
use taskhook_ingest::Ingest;
use taskhook_rules::time::{MINUTE, SECOND};
use taskhook_services::Services;
use taskhook_services::batch::{BatchHandler, ReceivedMessage};
use taskhook_services::ports::{Message, Ports, Queue, Table, Unavailable};
use taskhook_tests::environment::{Project, build_default_config};
use taskhook_tests::fakes::{MemoryQueue, MemoryTable, MemoryVault};
use tokio::time::{Instant, sleep};

use super::{HOST, set_up_webhook};

/// A deliveries queue whose calls take one second, and fail if a message body contains `refused`.
#[derive(Default)]
struct SlowDeliveriesQueue(Mutex<Vec<String>>);

#[async_trait]
impl Queue for SlowDeliveriesQueue {
    async fn send_batch(&self, batch: Vec<Message>) -> Result<Vec<usize>, Unavailable> {
        sleep(SECOND).await;
        if batch.iter().any(|message| message.body.contains("refused")) {
            return Err(Unavailable::new("SendMessageBatch", "down"));
        }
        self.0.lock().unwrap().extend(batch.into_iter().map(|message| message.body));
        Ok(Vec::new())
    }
}

struct Harness {
    project: Project,
    ingest: Ingest,
    deliveries: Arc<SlowDeliveriesQueue>,
    ordered_dead_letters: Arc<MemoryQueue>,
}

impl Harness {
    /// Always creates an unordered webhook, whose jobs reveal the processing order. An ordered webhook enqueues only
    /// wake-up jobs.
    async fn new(has_ordered_webhook: bool) -> Self {
        let (project, _) = set_up_webhook(200, json!({})).await;
        if has_ordered_webhook {
            project.create_webhook(HOST, json!({"ordered": true})).await;
        }
        let system = project.env.infra.system.clone();
        let table = Arc::new(MemoryTable::new(system.clone()));
        table.insert_items(project.env.infra.table.list_items()).await;
        let (deliveries, ordered_dead_letters) = (Arc::<SlowDeliveriesQueue>::default(), Arc::<MemoryQueue>::default());
        let vault = Arc::new(MemoryVault::new("unused", "unused"));
        let ports = Ports { table, deliveries: deliveries.clone(), slow_deliveries: deliveries.clone(), vault, system };
        let ingest = Ingest {
            services: Services::new(ports, build_default_config()),
            dead_letters: Arc::<MemoryQueue>::default(),
            ordered_dead_letters: ordered_dead_letters.clone(),
        };
        Self { project, ingest, deliveries, ordered_dead_letters }
    }

    /// Builds an event message in `group` whose title and message id are `title`.
    fn build_received_message(&self, group: &str, title: &str) -> ReceivedMessage {
        ReceivedMessage {
            message_id: title.into(),
            body: self.project.build_event("task.created", title),
            queued_at: self.project.env.now(),
            attributes: Default::default(),
            fifo_group: Some(group.into()),
        }
    }

    /// Runs `ingest` on `records`. Returns the ids of the released messages, and the ids of the enqueued events in
    /// enqueue order.
    async fn handle_batch(&self, records: Vec<ReceivedMessage>) -> (Vec<String>, Vec<String>) {
        let unfinished = self.ingest.handle_batch(records.clone(), Instant::now() + MINUTE).await;
        let id = |job: &String| Some(records.iter().find(|record| job.ends_with(&record.body))?.message_id.clone());
        (unfinished, self.deliveries.0.lock().unwrap().iter().filter_map(id).collect())
    }
}

#[tokio::test(start_paused = true)]
async fn groups_run_concurrently_with_messages_in_sequence() {
    let harness = Harness::new(true).await;
    let records = ["a3", "a2", "a1", "b3", "b2", "b1"].map(|title| harness.build_received_message(&title[..1], title));
    let started_at = Instant::now();
    let (unfinished, queued) = harness.handle_batch(records.into()).await;
    assert_eq!((unfinished.len(), started_at.elapsed().as_secs()), (0, 3));
    assert_eq!(queued, ["a3", "b3", "a2", "b2", "a1", "b1"]);
}

#[tokio::test(start_paused = true)]
async fn group_is_batched_when_no_webhook_is_ordered() {
    let harness = Harness::new(false).await;
    let records = ["a3", "a2", "a1"].map(|title| harness.build_received_message("a", title));
    let started_at = Instant::now();
    let (unfinished, queued) = harness.handle_batch(records.into()).await;
    assert_eq!((unfinished.len(), queued.len(), started_at.elapsed().as_secs()), (0, 3, 1));
}

#[tokio::test(start_paused = true)]
async fn unfinished_message_blocks_later_messages_in_group() {
    let harness = Harness::new(true).await;
    let records =
        ["a1", "a2 refused", "b1", "a3", "b2", "b3"].map(|title| harness.build_received_message(&title[..1], title));
    let (unfinished, queued) = harness.handle_batch(records.into()).await;
    assert_eq!(unfinished, ["a2 refused", "a3"]);
    assert_eq!(queued, ["a1", "b1", "b2", "b3"]);
}

#[tokio::test(start_paused = true)]
async fn invalid_message_is_dead_lettered_without_blocking_group() {
    let harness = Harness::new(true).await;
    let invalid = ReceivedMessage { body: "nonsense".into(), ..harness.build_received_message("a", "invalid") };
    let (unfinished, queued) = harness.handle_batch(vec![invalid, harness.build_received_message("a", "valid")]).await;
    assert_eq!((unfinished.len(), queued), (0, vec!["valid".to_owned()]));
    let [dead_letter] = harness.ordered_dead_letters.take_messages().try_into().unwrap();
    assert_eq!((dead_letter.group.as_deref(), dead_letter.deduplication_id.as_deref()), (Some("a"), Some("invalid")));
    assert!(dead_letter.body == "nonsense" && dead_letter.attributes.contains_key("reason"));
}
