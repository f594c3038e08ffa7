//! The set of SQS queues, with operator actions and fault injection for them.

use std::ops::{Index, IndexMut};
use std::time::Duration;

use taskhook_rules::time::{MINUTE, SECOND, Time};
use taskhook_services::ports::{Message, System};

use super::{Infrastructure, QueueName, QueuedMessage, SqsQueue, TestEnvironment};

pub struct Bus([SqsQueue; 4]);

impl Default for Bus {
    fn default() -> Self {
        Self(QueueName::ALL.map(SqsQueue::new))
    }
}

impl Index<QueueName> for Bus {
    type Output = SqsQueue;

    fn index(&self, name: QueueName) -> &SqsQueue {
        &self.0[name as usize]
    }
}

impl IndexMut<QueueName> for Bus {
    fn index_mut(&mut self, name: QueueName) -> &mut SqsQueue {
        &mut self.0[name as usize]
    }
}

impl Bus {
    pub fn is_idle(&self) -> bool {
        self.0.iter().all(SqsQueue::is_idle)
    }
}

impl Infrastructure {
    pub fn enqueue_message(&self, queue: QueueName, message: Message) {
        let now = self.system.now();
        let visible_at = now + SECOND * message.delay_seconds + self.sample_fault_delay(2 * MINUTE);
        self.enqueue_message_at(queue, message, now, visible_at);
    }

    pub fn enqueue_message_at(&self, queue: QueueName, message: Message, queued_at: Time, visible_at: Time) {
        self.bus.lock().unwrap()[queue].add_message(message, queued_at, visible_at);
        self.wake_up.notify_one();
    }
}

impl TestEnvironment {
    /// Delivers no job to the dispatcher for `duration`. The events queues are unaffected.
    pub fn stall_jobs(&self, duration: Duration) {
        let mut bus = self.infra.bus.lock().unwrap();
        for queue in QueueName::JOB_QUEUES {
            bus[queue].stalled_until = self.now() + duration;
        }
    }

    /// Delays every job that is enqueued from now on by `lag`.
    pub fn set_job_lag(&self, lag: Duration) {
        let mut bus = self.infra.bus.lock().unwrap();
        for queue in QueueName::JOB_QUEUES {
            bus[queue].lag = lag;
        }
    }

    /// Counts the messages that exceeded their queue's maximum receive count.
    pub fn count_dead_letters(&self) -> usize {
        let bus = self.infra.bus.lock().unwrap();
        QueueName::ALL.iter().map(|queue| bus[*queue].dead_letters().len()).sum()
    }

    /// Moves every dead letter back to its source queue, as an operator would, and returns the moved messages.
    pub fn redrive_dead_letters(&self) -> Vec<QueuedMessage> {
        let mut bus = self.infra.bus.lock().unwrap();
        let mut redriven = Vec::new();
        for queue in QueueName::ALL {
            for message in bus[queue].take_dead_letters() {
                bus[queue].redrive_message(message.clone(), self.now());
                redriven.push(message);
            }
        }
        self.infra.wake_up.notify_one();
        redriven
    }
}
