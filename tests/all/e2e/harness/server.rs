//! The stack on PostgreSQL.

use std::thread;

use async_trait::async_trait;
use taskhook_tests::stack::ServerStack;
use tokio::process::Command;
use tokio::runtime;
use tokio::sync::{OnceCell, oneshot};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, NoTls};

use super::platform::{DeadLetter, Mail, Platform, StoredItem};

/// Shared by all tests, which would otherwise exhaust PostgreSQL's connections.
static CLIENT: OnceCell<Client> = OnceCell::const_new();

pub struct Server {
    stack: ServerStack,
}

impl Server {
    pub fn connect() -> Self {
        Self { stack: ServerStack::from_env() }
    }

    pub async fn run_query(&self, sql: &str, parameters: &[&(dyn ToSql + Sync)]) -> Vec<tokio_postgres::Row> {
        let client = CLIENT.get_or_init(|| connect_shared_client(self.stack.database_url.clone())).await;
        client.query(sql, parameters).await.unwrap()
    }

    pub async fn read_mailbox(&self) -> Vec<Mail> {
        let mut reader = Command::new("python3");
        let output =
            reader.args(["-c", include_str!("read_mail.py")]).arg(&self.stack.mail_dir).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    async fn query_strings(&self, sql: &str) -> Vec<String> {
        self.run_query(sql, &[]).await.iter().map(|row| row.get(0)).collect()
    }
}

#[async_trait]
impl Platform for Server {
    async fn send_events(&self, bodies: &[String]) {
        self.run_query("SELECT taskhook.publish(body) FROM unnest($1::text[]) AS body", &[&bodies]).await;
    }

    async fn send_event_with_key(&self, body: &str, idempotency_key: &str) {
        self.run_query("SELECT taskhook.publish($1, $2)", &[&body, &idempotency_key]).await;
    }

    async fn list_queued_bodies(&self) -> Vec<String> {
        self.query_strings("SELECT body FROM taskhook.messages").await
    }

    async fn list_event_dead_letters(&self) -> Vec<DeadLetter> {
        let rows = self.run_query("SELECT body, reason FROM taskhook.dead_letters WHERE queue = 'events'", &[]).await;
        rows.iter().map(|row| DeadLetter { body: row.get(0), reason: row.get(1) }).collect()
    }

    async fn list_notices(&self) -> Vec<String> {
        self.query_strings("SELECT body::text FROM taskhook.notices").await
    }

    async fn find_mail_containing(&self, needle: &str) -> Vec<Mail> {
        self.read_mailbox().await.into_iter().filter(|mail| mail.body_text.contains(needle)).collect()
    }

    async fn find_items_containing(&self, needle: &str) -> Vec<StoredItem> {
        let sql = "SELECT sk, encode(doc, 'escape'), payload IS NOT NULL, expires, text
                   FROM taskhook.items,
                        concat_ws(' ', pk, sk, ix, encode(doc, 'escape'), encode(payload, 'escape'), shown) AS text
                   WHERE strpos(text, $1) > 0";
        let to_stored_item = |row: &tokio_postgres::Row| StoredItem {
            sort_key: row.get(0),
            doc: row.get(1),
            has_payload: row.get(2),
            expires: row.get(3),
            text: row.get(4),
        };
        self.run_query(sql, &[&needle]).await.iter().map(to_stored_item).collect()
    }

    fn get_log_file_name(&self) -> &'static str {
        "server.log"
    }
}

/// Connects to `url` on a dedicated thread and runtime, because each test's runtime ends with the test.
async fn connect_shared_client(url: String) -> Client {
    let (sender, client) = oneshot::channel();
    thread::spawn(move || {
        runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let (client, connection) = tokio_postgres::connect(&url, NoTls).await.unwrap();
            sender.send(client).unwrap();
            connection.await.unwrap();
        });
    });
    client.await.unwrap()
}
