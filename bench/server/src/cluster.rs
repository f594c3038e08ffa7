//! The PostgreSQL cluster that `make bench-server` starts.

use std::env;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio_postgres::{Client, NoTls};
use uuid::Uuid;

use crate::process;

pub struct Cluster {
    url: String,
    pid: u32,
    client: Client,
}

impl Cluster {
    pub async fn from_env() -> Result<Self> {
        let variable = |name| env::var(name).with_context(|| format!("{name} is not set: run `make bench-server`"));
        let url = variable("TASKHOOK_POSTGRES_URL")?;
        Ok(Self { pid: variable("TASKHOOK_POSTGRES_PID")?.parse()?, client: connect(&url).await?, url })
    }

    /// Creates a database with a random name, and returns the name.
    pub async fn create_database(&self) -> Result<String> {
        let name = format!("bench_{}", Uuid::new_v4().simple());
        self.client.batch_execute(&format!("CREATE DATABASE {name}")).await?;
        Ok(name)
    }

    pub fn build_database_url(&self, database: &str) -> String {
        format!("{}/{database}", self.url.rsplit_once('/').expect("the URL names a database").0)
    }

    pub async fn count_transactions(&self, database: &str) -> Result<i64> {
        let sql = "SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = $1";
        Ok(self.client.query_one(sql, &[&database]).await?.get(0))
    }

    /// Returns the CPU time of all the cluster's processes, including those that have exited.
    pub fn read_cpu_time(&self) -> Result<Duration> {
        process::read_process_tree_cpu_time(self.pid)
    }
}

pub async fn connect(url: &str) -> Result<Client> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}
