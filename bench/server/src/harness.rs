//! The server or the baseline, with its own database, receiver and publishers.

use std::env;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::AddAssign;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, bail};
use chrono::Utc;
use futures_util::future::try_join_all;
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tokio_postgres::{Client, Statement};
use uuid::Uuid;

use crate::baseline;
use crate::cluster::{Cluster, connect};
use crate::process::Process;
use crate::receiver::Receiver;

const PROJECT_COUNT: usize = 100;
const PUBLISHER_COUNT: usize = 16;
const SECRET: &str = "a-secret-that-only-this-benchmark-ever-uses";
const POLL_INTERVAL: Duration = Duration::from_millis(20);

static EXAMPLE_EVENT: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../events/examples/task.created.json")).expect("the example is JSON")
});

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Server,
    Baseline,
}

pub struct Harness<'a> {
    pub database: String,
    kind: Subject,
    cluster: &'a Cluster,
    command: Command,
    process: Process,
    receiver: Receiver,
    /// Each project has its own tenant, with the same id.
    projects: Vec<Uuid>,
    publishers: Vec<(Client, Statement)>,
}

/// The elapsed and CPU time used to deliver and record `event_count` events, measured from their commits.
#[derive(Clone, Copy, Default)]
pub struct ResourceUsage {
    event_count: usize,
    elapsed: Duration,
    process_cpu: Duration,
    postgres_cpu: Duration,
}

impl<'a> Harness<'a> {
    pub async fn start(cluster: &'a Cluster, kind: Subject) -> Result<Self> {
        let (database, receiver) = (cluster.create_database().await?, Receiver::start().await?);
        let (url, address) = (cluster.build_database_url(&database), find_free_address()?);
        let mut command = Command::new(env::current_exe()?);
        match kind {
            Subject::Server => command = build_server_command(&url, &address)?,
            Subject::Baseline => {
                connect(&url).await?.batch_execute(baseline::SCHEMA).await?;
                command.args([baseline::ROLE, &url, &receiver.url]);
            }
        }
        let process = Process::start(&mut command)?;
        let projects: Vec<_> = (0..PROJECT_COUNT).map(|_| Uuid::new_v4()).collect();
        let publish = match kind {
            Subject::Server => {
                create_webhooks(&address, &projects, &receiver.url).await?;
                "SELECT taskhook.publish($1, tenant_id => $2, sequence => $3)"
            }
            Subject::Baseline => {
                "INSERT INTO queue (body) SELECT $1::text WHERE $2::uuid IS NOT NULL AND $3::bigint >= 0"
            }
        };
        let mut publishers = Vec::new();
        for _ in 0..PUBLISHER_COUNT {
            let client = connect(&url).await?;
            let statement = client.prepare(publish).await?;
            publishers.push((client, statement));
        }
        Ok(Self { database, kind, cluster, command, process, receiver, projects, publishers })
    }

    /// Fills the history to `rows` rows by copying each webhook's real delivery and log entry to past timestamps.
    pub async fn with_history(self, rows: usize) -> Result<Self> {
        self.measure_events(PROJECT_COUNT).await?;
        let copy = format!(
            "INSERT INTO taskhook.items
             SELECT pk, '018' || substr(lpad(to_hex(copy), 8, '0'), 4) || substr(sk, 9), version, revision, doc, payload,
                    packed, ix, expires, shown
             FROM generate_series(2, {}) AS copy, taskhook.items WHERE left(pk, 2) IN ('D#', 'E#') ORDER BY copy",
            rows / PROJECT_COUNT
        );
        for statement in [&copy, "VACUUM ANALYZE", "CHECKPOINT"] {
            self.client().batch_execute(statement).await?;
        }
        Ok(self)
    }

    pub async fn measure_events(&self, event_count: usize) -> Result<ResourceUsage> {
        let (started_at, process_cpu, postgres_cpu) =
            (Instant::now(), self.process.read_cpu_time()?, self.cluster.read_cpu_time()?);
        let expected_count = self.receiver.count() + event_count;
        self.publish_events(event_count).await?;
        self.receiver.wait_for_count(expected_count).await?;
        let elapsed = started_at.elapsed();
        // The CPU time includes recording the last deliveries and vacuuming the queue, regardless of autovacuum's
        // schedule.
        let queue = if self.kind == Subject::Server { "taskhook.messages" } else { "queue" };
        while self.client().query_one(&format!("SELECT EXISTS (SELECT FROM {queue})"), &[]).await?.get(0) {
            sleep(POLL_INTERVAL).await;
        }
        self.client().batch_execute(&format!("VACUUM {queue}")).await?;
        let postgres_cpu = self.cluster.read_cpu_time()? - postgres_cpu;
        Ok(ResourceUsage {
            event_count,
            elapsed,
            process_cpu: self.process.read_cpu_time()? - process_cpu,
            postgres_cpu,
        })
    }

    pub async fn measure_latency(&self) -> Result<Duration> {
        let next = self.receiver.count() + 1;
        self.publish_events(1).await?;
        let committed_at = Instant::now();
        self.receiver.wait_for_count(next).await?;
        Ok(committed_at.elapsed())
    }

    /// Publishes `event_count` events while the server is stopped, restarts it, and returns its peak RSS after delivering
    /// them.
    pub async fn measure_backlog_peak_rss_mb(&mut self, event_count: usize) -> Result<f64> {
        self.process.stop();
        let expected_count = self.receiver.count() + event_count;
        self.publish_events(event_count).await?;
        self.process = Process::start(&mut self.command)?;
        self.receiver.wait_for_count(expected_count).await?;
        self.process.read_peak_rss_mb()
    }

    /// Publishes `event_count` events, one per transaction.
    async fn publish_events(&self, event_count: usize) -> Result<()> {
        let publish_partition = async |(first, (client, publish)): (usize, &(Client, Statement))| {
            for number in (first..event_count).step_by(PUBLISHER_COUNT) {
                let project = self.projects[number % PROJECT_COUNT];
                let mut event = EXAMPLE_EVENT.clone();
                event["project_id"] = json!(project);
                event["task"]["id"] = json!(Uuid::new_v4());
                client.execute(publish, &[&event.to_string(), &project, &(number as i64)]).await?;
            }
            anyhow::Ok(())
        };
        try_join_all(self.publishers.iter().enumerate().map(publish_partition)).await.map(drop)
    }

    fn client(&self) -> &Client {
        &self.publishers[0].0
    }
}

impl ResourceUsage {
    pub fn compute_cpu_ms_per_event(&self) -> f64 {
        self.compute_ms_per_event(self.process_cpu + self.postgres_cpu)
    }

    pub fn compute_events_per_second(&self) -> f64 {
        self.event_count as f64 / self.elapsed.as_secs_f64()
    }

    pub fn to_json(self) -> Value {
        json!({
            "deliveries_per_second": self.compute_events_per_second(),
            "own_cpu_ms": self.compute_ms_per_event(self.process_cpu),
            "postgres_cpu_ms": self.compute_ms_per_event(self.postgres_cpu),
        })
    }

    fn compute_ms_per_event(&self, cpu: Duration) -> f64 {
        cpu.as_secs_f64() * 1000.0 / self.event_count as f64
    }
}

impl AddAssign for ResourceUsage {
    fn add_assign(&mut self, other: Self) {
        self.event_count += other.event_count;
        self.elapsed += other.elapsed;
        self.process_cpu += other.process_cpu;
        self.postgres_cpu += other.postgres_cpu;
    }
}

fn build_server_command(database_url: &str, address: &str) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?.with_file_name("taskhook-server"));
    command.env_clear().envs([
        ("DATABASE_URL", database_url),
        ("LISTEN", address),
        ("METRICS_LISTEN", "127.0.0.1:0"),
        ("SEALING_KEYS", SECRET),
        ("TOKEN_SECRET", SECRET),
        ("APP_URL", "https://tasks.example.com"),
        ("ALLOWED_NETWORKS", "127.0.0.1/32"),
        // No delivery fails, so no mail is sent.
        ("SMTP_URL", &format!("smtp://{address}")),
        ("MAIL_FROM", "webhooks@example.com"),
        ("OPERATOR_EMAIL", "operator@example.com"),
    ]);
    Ok(command)
}

async fn create_webhooks(address: &str, projects: &[Uuid], receiver_url: &str) -> Result<()> {
    let (http, deadline) = (reqwest::Client::builder().no_proxy().build()?, Instant::now() + Duration::from_secs(30));
    while !http
        .get(format!("http://{address}/healthz"))
        .send()
        .await
        .is_ok_and(|response| response.status().is_success())
    {
        if Instant::now() > deadline {
            bail!("the server did not start");
        }
        sleep(POLL_INTERVAL).await;
    }
    for project in projects {
        let expiry = Utc::now().timestamp() + 600;
        let claims =
            json!({"sub": project, "tenant_id": project, "project_id": project, "aud": "webhooks", "exp": expiry});
        let token = jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(SECRET.as_bytes())?)?;
        let request = http.post(format!("http://{address}/webhooks")).bearer_auth(token);
        request.json(&json!({"url": receiver_url, "events": ["*"]})).send().await?.error_for_status()?;
    }
    Ok(())
}

fn find_free_address() -> Result<String> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.to_string())
}
