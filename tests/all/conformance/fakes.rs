//! Runs the suite on the fakes, and tests the AWS lags and validation that the emulator lacks.

use std::sync::Arc;

use taskhook_rules::time::{DAY, HOUR, MINUTE, SECOND, Time};
use taskhook_services::ports::{Expect, Item, Mailer, Message, Queue, RealSystem, Scheduler, System, Table};
use taskhook_tests::fakes::{Mail, MemoryMailer, MemoryQueue, MemoryScheduler, MemoryTable, VirtualSystem};
use tokio::time::advance;

use super::table::{build_item, build_key, build_partition_query, insert_items};
use super::{Backend, suite};

suite!(Fakes::new(), true, like_aws);

struct Fakes {
    system: Arc<VirtualSystem>,
    table: Arc<MemoryTable>,
    queue: Arc<MemoryQueue>,
    scheduler: Arc<MemoryScheduler>,
    mailer: Arc<MemoryMailer>,
}

impl Fakes {
    fn new() -> Self {
        let system = Arc::new(VirtualSystem::new(RealSystem.now(), 0));
        let table = Arc::new(MemoryTable::new(system.clone()));
        table.set_index_lag(SECOND);
        Self { system, table, queue: Arc::default(), scheduler: Arc::default(), mailer: Arc::default() }
    }
}

impl Backend for Fakes {
    fn table(&self) -> Arc<dyn Table> {
        self.table.clone()
    }

    fn queue(&self) -> Arc<dyn Queue> {
        self.queue.clone()
    }

    fn scheduler(&self) -> Arc<dyn Scheduler> {
        self.scheduler.clone()
    }

    fn mailer(&self) -> Arc<dyn Mailer> {
        self.mailer.clone()
    }

    async fn receive_messages(&self) -> Vec<Message> {
        let fired = self.scheduler.take_due_schedules(self.system.now()).into_iter();
        fired
            .map(|schedule| Message { body: schedule.body, ..Message::default() })
            .chain(self.queue.take_messages())
            .collect()
    }

    async fn list_mail_to(&self, address: &str) -> Vec<Mail> {
        self.mailer.list_sent_mails().into_iter().filter(|mail| mail.to == address).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn index_lags_behind_inserts_and_deletes() {
    let table = Fakes::new().table;
    let query_index = async || table.query_index(build_partition_query("i")).await.unwrap().items;
    insert_items(&*table, [Item { index: Some("i".into()), ..build_item("p", "a", 1) }]).await;
    assert_eq!(query_index().await, []);
    advance(SECOND).await;
    table.delete_items(vec![build_key("p", "a")]).await.unwrap();
    assert_eq!(query_index().await, [build_key("p", "a")]);
    advance(SECOND).await;
    assert_eq!(query_index().await, []);
}

#[tokio::test(start_paused = true)]
async fn deletes_expired_item_after_ttl_lag_unless_overwritten() {
    let Fakes { table, system, .. } = Fakes::new();
    table.set_ttl_lag(DAY);
    let build_expiring_item =
        |sort| Item { expires: Some((system.now() + HOUR).seconds()), ..build_item("p", sort, 1) };
    insert_items(&*table, [build_expiring_item("a"), build_expiring_item("b")]).await;
    table.put_item(build_item("p", "b", 2), Expect::Revision(1)).await.unwrap();
    advance(DAY).await;
    assert_eq!(table.list_items().len(), 2);
    advance(HOUR + SECOND).await;
    assert_eq!(table.list_items(), [build_item("p", "b", 2)]);
}

#[tokio::test]
async fn rejects_delay_over_15_minutes() {
    let batch = [900, 901].map(|delay_seconds| Message { body: "a".into(), delay_seconds, ..Message::default() });
    assert_eq!(MemoryQueue::default().send_batch(batch.into()).await.unwrap(), [1]);
}

#[tokio::test]
async fn scheduler_validates_name_and_input() {
    let (scheduler, at) = (MemoryScheduler::default(), Time::default() + MINUTE);
    let (max_length_name, too_long, too_large) = ("n".repeat(64), "n".repeat(65), "x".repeat(256 * 1024 + 1));
    for (name, body) in [("", "a"), (&too_long, "a"), ("a:b", "a"), ("a", &too_large), ("a", "<aws.scheduler.x>")] {
        assert!(scheduler.create_schedule(name, at, body).await.is_err(), "{name}");
    }
    assert_eq!(scheduler.get_next_due_time(), None);
    scheduler.create_schedule(&max_length_name, at, "a").await.unwrap();
    assert_eq!(scheduler.get_next_due_time(), Some(at));
}

#[tokio::test(start_paused = true)]
async fn virtual_system_is_deterministic_and_follows_tokio_clock() {
    let [a, same, other] = [1, 1, 2].map(|seed| Arc::new(VirtualSystem::new(Time::default(), seed)) as Arc<dyn System>);
    let random_bytes = a.generate_random_bytes::<16>();
    assert!(
        random_bytes == same.generate_random_bytes()
            && random_bytes != other.generate_random_bytes()
            && random_bytes != a.generate_random_bytes()
    );
    advance(DAY).await;
    assert_eq!(a.now(), Time::default() + DAY);
}
