//! The baseline: a plain queue, a POST and a history row, with no signing, retries, ordering or fairness.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use tokio::time::sleep;

use crate::cluster::connect;

/// The command-line argument that runs this program as the baseline.
pub const ROLE: &str = "baseline";
pub const SCHEMA: &str = "
    CREATE TABLE queue (id bigserial PRIMARY KEY, body text NOT NULL);
    CREATE TABLE history (id bigserial PRIMARY KEY, body text NOT NULL, status integer NOT NULL, at timestamptz DEFAULT now());";
const WORKER_COUNT: usize = 4;
const IDLE_INTERVAL: Duration = Duration::from_millis(50);

pub async fn run_workers(database_url: &str, receiver_url: &str) -> Result<()> {
    let http = reqwest::Client::builder().no_proxy().build()?;
    try_join_all((0..WORKER_COUNT).map(|_| run_worker(database_url, &http, receiver_url))).await.map(drop)
}

async fn run_worker(database_url: &str, http: &reqwest::Client, receiver_url: &str) -> Result<()> {
    let mut database = connect(database_url).await?;
    // As in the server, prevents a plan prepared on an empty queue from scanning the whole table later.
    database.batch_execute("SET enable_seqscan = off; SET enable_bitmapscan = off").await?;
    let dequeue =
        "DELETE FROM queue WHERE id = ANY (ARRAY(SELECT id FROM queue ORDER BY id LIMIT 50 FOR UPDATE SKIP LOCKED))
                RETURNING body";
    let dequeue = database.prepare(dequeue).await?;
    let record = "INSERT INTO history (body, status) SELECT * FROM unnest($1::text[], $2::integer[])";
    let record = database.prepare(record).await?;
    loop {
        let transaction = database.transaction().await?;
        let bodies: Vec<String> = transaction.query(&dequeue, &[]).await?.iter().map(|row| row.get(0)).collect();
        if bodies.is_empty() {
            transaction.commit().await?;
            sleep(IDLE_INTERVAL).await;
            continue;
        }
        let post = async |body: &String| {
            let response = http.post(receiver_url).header("content-type", "application/json").body(body.clone()).send();
            response.await.map(|response| i32::from(response.status().as_u16()))
        };
        let statuses = try_join_all(bodies.iter().map(post)).await?;
        transaction.execute(&record, &[&bodies, &statuses]).await?;
        transaction.commit().await?;
    }
}
