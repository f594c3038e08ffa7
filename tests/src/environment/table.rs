//! The functions' table adapter, which injects faults and throttling, and records writes in the journal.

use std::time::Duration;

use async_trait::async_trait;
use taskhook_rules::delivery::webhook_queue::{QueueState, WorkerState};
use taskhook_services::jobs::Task;
use taskhook_services::keys;
use taskhook_services::ports::{Expect, Insertion, Item, Key, Page, Put, Query, System, Table, Unavailable, Write};
use taskhook_services::store::Stored;

use super::capacity::compute_write_units;
use super::invocation::get_current_invocation_index;
use super::ports::FaultyAdapter;
use super::{Infrastructure, InjectedBug};

/// The number of items that the DynamoDB adapter inserts or deletes per call, and its retry delays for throttled
/// deletions.
const WRITE_BATCH_SIZE: usize = 25;
const PURGE_RETRY_DELAYS_MS: [u64; 6] = [25, 50, 100, 200, 400, 800];

#[async_trait]
impl Table for FaultyAdapter {
    async fn get_items(&self, keys: Vec<Key>) -> Result<Vec<Item>, Unavailable> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        self.0.capacity.lock().unwrap().items_read += keys.len();
        self.0.read_with_throttling("get", self.0.table.get_items(keys)).await
    }

    async fn put_item(&self, item: Item, expect: Expect) -> Result<Put, Unavailable> {
        self.0.call_with_faults("put", self.0.apply_put(item, expect)).await
    }

    async fn insert_items(&self, items: Vec<Item>) -> Insertion {
        let mut all = Insertion::default();
        for batch in items.chunks(WRITE_BATCH_SIZE) {
            let insert = async {
                let mut written = Vec::new();
                for item in batch {
                    written.push(matches!(self.0.apply_put(item.clone(), Expect::Absent).await, Ok(Put::Done)));
                }
                Ok(written)
            };
            match self.0.call_with_faults("insert_all", insert).await {
                Ok(written) => all.written.extend(written),
                Err(error) => {
                    all.written.extend(vec![false; batch.len()]);
                    all.error = Some(error).filter(|error| !error.is_throttled).or(all.error);
                }
            }
        }
        all
    }

    async fn transact_writes(&self, writes: Vec<Write>) -> Result<bool, Unavailable> {
        self.0.call_with_faults("transact", self.0.apply_transaction(writes)).await
    }

    async fn delete_items(&self, keys: Vec<Key>) -> Result<(), Unavailable> {
        for batch in keys.chunks(WRITE_BATCH_SIZE) {
            self.0.purge_batch(batch.to_vec()).await?;
        }
        Ok(())
    }

    async fn query_items(&self, query: Query) -> Result<Page<Item>, Unavailable> {
        let page = self.0.read_with_throttling("query", self.0.table.query_items(query)).await?;
        self.0.capacity.lock().unwrap().items_read += page.items.len();
        Ok(page)
    }

    async fn query_keys(&self, query: Query) -> Result<Page<Key>, Unavailable> {
        if self.0.has_injected_bug(InjectedBug::WorkerMissesFinalQueueRead)
            && self.0.is_running_only_worker_jobs()
            && self.0.has_idle_queue_state(&query.partition)
        {
            return Ok(Page { items: Vec::new(), has_more: false });
        }
        self.0.read_with_throttling("query", self.0.table.query_keys(query)).await
    }

    async fn query_index(&self, query: Query) -> Result<Page<Key>, Unavailable> {
        self.0.read_with_throttling("query", self.0.table.query_index(query)).await
    }
}

impl Infrastructure {
    async fn read_with_throttling<T>(
        &self,
        operation: &'static str,
        read: impl Future<Output = Result<T, Unavailable>>,
    ) -> Result<T, Unavailable> {
        let unless_throttled = async {
            if !self.capacity.lock().unwrap().admit_read(self.system.now()) {
                return Err(build_throttled_error(operation));
            }
            read.await
        };
        self.call_with_faults(operation, unless_throttled).await
    }

    fn is_running_only_worker_jobs(&self) -> bool {
        let invocations = &self.journal.lock().unwrap().invocations;
        let jobs = get_current_invocation_index().map_or(&[][..], |index| &invocations[index].jobs);
        !jobs.is_empty() && jobs.iter().all(|job| matches!(job.task, Task::Worker(_)))
    }

    fn has_idle_queue_state(&self, partition: &str) -> bool {
        let webhook = partition.rsplit('#').next().and_then(|id| id.parse().ok());
        let queue_state = webhook.map(keys::build_queue_state_key).filter(|key| key.partition == partition);
        let queue_state = queue_state.and_then(|key| self.table.get_item(&key));
        queue_state.is_some_and(|item| Stored::<QueueState>::decode_item(item).unwrap().worker == WorkerState::Idle)
    }

    /// Applies one conditional write that has reached DynamoDB.
    async fn apply_put(&self, item: Item, expect: Expect) -> Result<Put, Unavailable> {
        let old = self.admit_write("put", &item.key, Some(&item))?;
        let result = self.table.put_item(item.clone(), self.resolve_write_condition(expect, old.as_ref())).await?;
        if result == Put::Done {
            self.record_write(old.as_ref(), Some(&item));
        }
        Ok(result)
    }

    /// Applies a transaction that has reached DynamoDB.
    async fn apply_transaction(&self, mut writes: Vec<Write>) -> Result<bool, Unavailable> {
        let mut replacements = Vec::new();
        for write in &mut writes {
            let new = if let Write::Put(item, _) = write { Some(item.clone()) } else { None };
            // Each item is written twice, to prepare and to commit.
            self.admit_write("transact", write.key(), new.as_ref())?;
            let old = self.admit_write("transact", write.key(), new.as_ref())?;
            if let Write::Put(_, expect) = write {
                *expect = self.resolve_write_condition(*expect, old.as_ref());
            }
            replacements.push((old, new));
        }
        let is_committed = self.table.transact_writes(writes).await?;
        if is_committed {
            replacements.iter().for_each(|(old, new)| self.record_write(old.as_ref(), new.as_ref()));
        }
        Ok(is_committed)
    }

    fn resolve_write_condition(&self, expect: Expect, found: Option<&Item>) -> Expect {
        if !self.has_injected_bug(InjectedBug::UnconditionalWrites) {
            return expect;
        }
        found.map_or(Expect::Absent, |found| Expect::Revision(found.revision))
    }

    fn record_write(&self, old: Option<&Item>, new: Option<&Item>) {
        self.capacity.lock().unwrap().bill_index(old, new);
        if let Some(item) = new {
            self.journal.lock().unwrap().record_write(item, self.system.now());
        }
    }

    async fn purge_batch(&self, mut keys: Vec<Key>) -> Result<(), Unavailable> {
        let mut retry_delays = PURGE_RETRY_DELAYS_MS.into_iter().map(Duration::from_millis);
        loop {
            keys = self.call_with_faults("purge", self.try_purge_keys(keys)).await?;
            if keys.is_empty() {
                return Ok(());
            }
            tokio::time::sleep(retry_delays.next().ok_or_else(|| build_throttled_error("purge"))?).await;
        }
    }

    /// Deletes `keys`, and returns those left unprocessed by throttling or an injected error.
    async fn try_purge_keys(&self, keys: Vec<Key>) -> Result<Vec<Key>, Unavailable> {
        let mut processed = Vec::new();
        let mut unprocessed = Vec::new();
        for key in keys {
            if !self.should_inject_fault(|faults| faults.error_probability)
                && let Ok(old) = self.admit_write("purge", &key, None)
            {
                self.capacity.lock().unwrap().bill_index(old.as_ref(), None);
                if old.is_some() {
                    self.journal.lock().unwrap().record_purge(&key, self.system.now());
                }
                processed.push(key);
            } else {
                unprocessed.push(key);
            }
        }
        self.table.delete_items(processed).await?;
        Ok(unprocessed)
    }

    /// Consumes the write's units from the partition of `key`, and returns the item that the write would replace.
    fn admit_write(&self, operation: &'static str, key: &Key, new: Option<&Item>) -> Result<Option<Item>, Unavailable> {
        let old = self.table.get_item(key);
        let units = compute_write_units(old.as_ref(), new);
        let is_admitted = self.capacity.lock().unwrap().admit_write(&key.partition, units, self.system.now());
        if is_admitted { Ok(old) } else { Err(build_throttled_error(operation)) }
    }
}

fn build_throttled_error(operation: &'static str) -> Unavailable {
    Unavailable::throttled(operation, "throttled")
}
