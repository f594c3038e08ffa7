//! Runs the suite on the server's adapters. Each test has a separate database, so no server consumes its messages.

use std::sync::Arc;

use taskhook_postgres::{Batch, Database, DeadLetters, LeasedMessage, PgQueue, PgTable, QueueName, ReceiveRequest};
use taskhook_rules::time::HOUR;
use taskhook_server::SmtpMailer;
use taskhook_services::ports::{Expect, Mailer, Message, Put, Queue, Scheduler, Table};
use taskhook_tests::fakes::Mail;
use taskhook_tests::stack::{ServerStack, Stack};
use tokio::sync::{Semaphore, SemaphorePermit};
use url::Url;

use crate::conformance::messaging::{build_message, wait_for_messages};
use crate::conformance::table::build_item;
use crate::conformance::{Backend, generate_unique_name, suite};
use crate::e2e::harness::Server;

suite!(Adapters::new().await, false);

/// Limits concurrent tests, because each has a connection pool and PostgreSQL accepts only 100 connections.
static TEST_PERMITS: Semaphore = Semaphore::const_new(3);

struct Adapters {
    stack: ServerStack,
    database: Database,
    queue: Arc<PgQueue>,
    _permit: SemaphorePermit<'static>,
}

impl Adapters {
    async fn new() -> Self {
        let (stack, name, permit) =
            (ServerStack::from_env(), generate_unique_name(), TEST_PERMITS.acquire().await.unwrap());
        Server::connect().run_query(&format!("CREATE DATABASE \"{name}\""), &[]).await;
        let url = Url::parse(&stack.database_url).unwrap().join(&name).unwrap();
        let database = Database::new(url.as_str().parse().unwrap(), "conformance");
        database.apply_migrations().await.unwrap();
        Self { stack, queue: Arc::new(PgQueue::new(&database, QueueName::Deliveries)), database, _permit: permit }
    }
}

impl Backend for Adapters {
    fn table(&self) -> Arc<dyn Table> {
        Arc::new(PgTable::new(&self.database))
    }

    fn queue(&self) -> Arc<dyn Queue> {
        self.queue.clone()
    }

    fn scheduler(&self) -> Arc<dyn Scheduler> {
        self.queue.clone()
    }

    fn mailer(&self) -> Arc<dyn Mailer> {
        Arc::new(SmtpMailer::new(&self.stack.smtp_url, &Stack::from_env().mail_from).unwrap())
    }

    async fn receive_messages(&self) -> Vec<Message> {
        let request =
            ReceiveRequest { from_group: "", busy_groups: Vec::new(), max_group_weight: 10, capacity: 10, lease: HOUR };
        let mut arrivals = Vec::new();
        for Batch { group, messages } in self.queue.receive_batches(request).await.unwrap() {
            arrivals.extend(messages.into_iter().map(|LeasedMessage { record, .. }| Message {
                group: Some(group.clone()).filter(|group| !group.is_empty()),
                attributes: record.attributes,
                ..build_message(&record.body)
            }));
        }
        arrivals
    }

    async fn list_mail_to(&self, address: &str) -> Vec<Mail> {
        let matching = Server::connect().read_mailbox().await.into_iter().filter(|mail| mail.to == [address]);
        matching.map(|mail| Mail { to: address.into(), subject: mail.subject, text: mail.body_text }).collect()
    }
}

#[tokio::test]
async fn backlog_hides_received_messages_until_released() {
    let adapters = Adapters::new().await;
    let dead_letters = DeadLetters { database: adapters.database.clone(), queue: QueueName::Events };
    super::assert_backlog_hides_received_messages_until_released(&dead_letters).await;
}

#[tokio::test]
async fn rejects_only_the_message_containing_nul() {
    let adapters = Adapters::new().await;
    assert_eq!(adapters.queue.send_batch(["a", "\0", "b"].map(build_message).into()).await.unwrap(), [1]);
    assert_eq!(wait_for_messages(&adapters, 2).await, [build_message("a"), build_message("b")]);
}

#[tokio::test]
async fn invalid_key_does_not_fail_concurrent_calls() {
    let adapters = Adapters::new().await;
    let table = adapters.table();
    let put = async |sort: &str| table.put_item(build_item("p", sort, 1), Expect::Absent).await.ok();
    let too_long = String::from_iter((0..4000).map(|_| fastrand::alphanumeric()));
    let outcomes = tokio::join!(put("a"), put("\0"), put(&too_long), put("b"));
    assert_eq!(outcomes, (Some(Put::Done), None, None, Some(Put::Done)));
}
