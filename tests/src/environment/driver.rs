//! Simulates Lambda: fires schedules, polls the queues, and invokes the functions up to their concurrency limits.

use std::sync::Arc;
use std::time::Duration;

use taskhook_rules::time::{DAY, MINUTE, Time};
use taskhook_services::batch::BatchHandler;
use taskhook_services::jobs::Job;
use taskhook_services::ports::Message;
use tokio::time::{Instant, timeout};

use super::{InjectedBug, QueueName, QueuedMessage, TestEnvironment};

/// The time that the Lambda adapter reserves after a handler's deadline, to report unfinished records.
const DEADLINE_MARGIN: Duration = Duration::from_secs(1);

impl TestEnvironment {
    pub(super) async fn run_event_loop(self: Arc<Self>) {
        loop {
            self.fire_schedules();
            let next_batch = QueueName::ALL.into_iter().filter_map(|queue| self.poll_queue(queue)).min();
            let next = next_batch.into_iter().chain(self.infra.scheduler.get_next_due_time()).min();
            let wait = next.map_or(DAY, |next| next.duration_since(self.now()));
            let _ = timeout(wait, self.infra.wake_up.notified()).await;
        }
    }

    /// Enqueues the message of each due schedule. An injected fault may fire a schedule twice.
    fn fire_schedules(&self) {
        for schedule in self.infra.scheduler.take_due_schedules(self.now()) {
            let message = Message { body: schedule.body, ..Message::default() };
            if self.infra.should_inject_fault(|faults| faults.message_fault_probability) {
                self.infra.enqueue_message(QueueName::Deliveries, message.clone());
            }
            self.infra.enqueue_message(QueueName::Deliveries, message);
        }
    }

    /// Starts every batch of `queue` that can start, and returns the time of the next poll.
    fn poll_queue(self: &Arc<Self>, queue: QueueName) -> Option<Time> {
        let mut bus = self.infra.bus.lock().unwrap();
        let mut faults = self.infra.faults.lock().unwrap();
        while let Some(batch) = bus[queue].receive_batch(self.now(), &mut faults) {
            tokio::spawn(self.clone().invoke_function(queue, batch));
        }
        bus[queue].get_next_batch_time()
    }

    async fn invoke_function(self: Arc<Self>, queue: QueueName, batch: Vec<QueuedMessage>) {
        let functions = self.get_functions();
        let records = batch.iter().map(|message| message.record.clone()).collect();
        let function_timeout = queue.get_limits().function_timeout();
        let deadline = Instant::now() + function_timeout - DEADLINE_MARGIN;
        let work = async {
            match queue {
                QueueName::Events | QueueName::OrderedEvents => {
                    Box::pin(functions.ingest.handle_batch(records, deadline)).await
                }
                QueueName::Deliveries | QueueName::Slow => {
                    Box::pin(functions.dispatcher.handle_batch(records, deadline)).await
                }
            }
        };
        let jobs: Vec<_> = batch.iter().map(|message| decode_job(queue, message)).collect();
        let invocation = self.infra.begin_invocation(Some(queue), jobs.iter().flatten().cloned().collect());
        let released_ids = invocation.run_with_timeout(&self.infra, function_timeout, work).await;

        let ignores_batch_response = self.infra.has_injected_bug(InjectedBug::UnfinishedRecordsAreDeleted);
        let mut finished = Vec::new();
        for (message, job) in batch.iter().zip(jobs) {
            let id = &message.record.message_id;
            if released_ids.as_ref().is_some_and(|ids| ignores_batch_response || !ids.contains(id)) {
                self.delete_message(queue, message);
                finished.extend(job);
            } else {
                self.maybe_inject_redrive(queue, message);
            }
        }
        self.infra.journal.lock().unwrap().invocations[invocation.index].finished_jobs = finished;
        self.infra.bus.lock().unwrap()[queue].release_batch(&batch, self.now());
        self.infra.wake_up.notify_one();
    }

    /// Deletes `message` from `queue`, unless an injected fault keeps it for a duplicate delivery.
    fn delete_message(&self, queue: QueueName, message: &QueuedMessage) {
        let survives_deletion = self.infra.faults.lock().unwrap().should_duplicate_message();
        if !survives_deletion {
            self.infra.bus.lock().unwrap()[queue].remove_message(message);
        }
    }

    /// Few messages fail often enough to be dead-lettered, so this fault dead-letters and redrives `message` after a
    /// single failure.
    fn maybe_inject_redrive(&self, queue: QueueName, message: &QueuedMessage) {
        // An event without an idempotency key would be redriven as a new event.
        let keeps_its_identity =
            queue != QueueName::Events || message.record.attributes.contains_key("idempotency_key");
        // A redrive breaks FIFO order, which is allowed only for a message that reached its maximum receive count.
        if !keeps_its_identity
            || queue == QueueName::OrderedEvents
            || !self.infra.should_inject_fault(|faults| faults.message_fault_probability)
        {
            return;
        }
        let mut bus = self.infra.bus.lock().unwrap();
        if let Some(message) = bus[queue].remove_message(message) {
            bus[queue].redrive_message(message, self.now() + 15 * MINUTE);
        }
    }
}

fn decode_job(queue: QueueName, message: &QueuedMessage) -> Option<Job> {
    QueueName::JOB_QUEUES.contains(&queue).then(|| Job::decode(&message.record.body).ok())?
}
