//! The functions' adapters for the queues, Scheduler and SES, which inject faults and record calls in the journal.

use std::sync::Arc;

use async_trait::async_trait;
use taskhook_rules::time::{MINUTE, Time};
use taskhook_services::jobs::Job;
use taskhook_services::ports::{Mailer, Message, Queue, Scheduler, System, Unavailable};

use super::invocation::get_current_invocation_index;
use super::journal::SentMail;
use super::{Infrastructure, InjectedBug, JobChannel, QueueName};
use crate::fakes::MemoryQueue;

pub struct FaultyAdapter(pub Arc<Infrastructure>);

/// The sending side of a queue that the dispatcher reads.
pub struct JobQueue {
    pub infra: Arc<Infrastructure>,
    pub name: QueueName,
}

#[async_trait]
impl Scheduler for FaultyAdapter {
    async fn create_schedule(&self, name: &str, at: Time, body: &str) -> Result<(), Unavailable> {
        let schedule = async {
            self.0.journal.lock().unwrap().record_posted_job(body, JobChannel::Scheduler { at });
            self.0.wake_up.notify_one();
            self.0.scheduler.create_schedule(name, at - self.0.sample_fault_delay(MINUTE), body).await
        };
        self.0.call_with_faults("schedule", schedule).await
    }
}

#[async_trait]
impl Mailer for FaultyAdapter {
    async fn send_mail(&self, to: &str, subject: &str, text: &str) -> Result<(), Unavailable> {
        let send = async {
            self.0.mailer.send_mail(to, subject, text).await?;
            let mails = &mut self.0.journal.lock().unwrap().mails;
            mails.push(SentMail {
                invocation: get_current_invocation_index(),
                at: self.0.system.now(),
                to: to.into(),
                subject: subject.into(),
                text: text.into(),
                confirmed: false,
            });
            Ok(mails.len() - 1)
        };
        let index = self.0.call_with_faults("mail", send).await?;
        self.0.journal.lock().unwrap().mails[index].confirmed = true;
        Ok(())
    }
}

#[async_trait]
impl Queue for JobQueue {
    async fn send_batch(&self, batch: Vec<Message>) -> Result<Vec<usize>, Unavailable> {
        let send = async {
            let limits = MemoryQueue::default();
            assert_eq!(limits.send_batch(batch).await.expect("the batch is within SQS's limits"), [0; 0]);
            let mut rejected_indexes = Vec::new();
            for (index, message) in limits.take_messages().into_iter().enumerate() {
                if self.infra.should_inject_fault(|faults| faults.error_probability) {
                    rejected_indexes.push(index);
                } else {
                    self.accept_message(message);
                }
            }
            if self.infra.has_injected_bug(InjectedBug::RejectedEntriesAreIgnored) {
                rejected_indexes.clear();
            }
            Ok(rejected_indexes)
        };
        self.infra.call_with_faults("send", send).await
    }
}

impl JobQueue {
    fn accept_message(&self, mut message: Message) {
        // Skips a worker's short delays: shortening those would loop forever, and mask the violation that this bug
        // should cause.
        if self.infra.has_injected_bug(InjectedBug::JobsLoseDueTime) && message.delay_seconds > 3 {
            let job = Job::decode(&message.body).unwrap();
            message.body = Job::new(job.task).with_slow_queue(job.slow).encode();
            message.delay_seconds = message.delay_seconds.saturating_sub(1);
        }
        let channel = JobChannel::Queue { delay_seconds: message.delay_seconds, group: message.group.clone() };
        self.infra.journal.lock().unwrap().record_posted_job(&message.body, channel);
        self.infra.enqueue_message(self.name, message);
    }
}
