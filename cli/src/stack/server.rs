//! Servers on PostgreSQL. Their settings are in the database, and their secrets are not.

use std::collections::BTreeMap;
use std::env;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use clap::ValueEnum;
use serde::Deserialize;
use taskhook_postgres::{Address, Database, DeadLetters, FixedVault, PgQueue, PgTable, QueueName};
use taskhook_services::Services;
use taskhook_services::config::Config;
use taskhook_services::ports::{Attribute, Backlog, Directory, Ports, Queue, Vault};
use taskhook_services::store::Store;

use super::{Backend, QueueKind};

pub struct ServerStack {
    pub database: Database,
    table: Arc<PgTable>,
    pub config: Config,
    is_local: bool,
    vault: Arc<FixedVault>,
}

/// The fields of `stack.json` that describe a local server.
#[derive(Deserialize)]
pub struct LocalServerConfig {
    database_url: String,
    token_secret: String,
    #[serde(default)]
    sealing_keys: Vec<String>,
}

impl ServerStack {
    pub async fn open_deployed(url: &str) -> Result<Self> {
        Self::open(url, FixedVault::from_variables(|name| env::var(name).ok()), false).await
    }

    pub async fn open_local(
        LocalServerConfig { database_url, token_secret, sealing_keys }: LocalServerConfig,
    ) -> Result<Self> {
        Self::open(&database_url, FixedVault { sealing_keys, token_secrets: vec![token_secret] }, true).await
    }

    async fn open(url: &str, vault: FixedVault, is_local: bool) -> Result<Self> {
        let address = Address::parse(url.trim(), |name| env::var(name).ok());
        let address = address.map_err(|error| anyhow!("the database URL is invalid: {error}"))?;
        let database = Database::new(address, "taskhook");
        database.check_schema().await.context("cannot use the database")?;
        database.synchronize_clock().await?;
        let settings = database.load_settings().await?;
        let config =
            Config::from_variables(&|name| settings.get(name).cloned()).context("no server has started here yet")?;
        Ok(Self { table: Arc::new(PgTable::new(&database)), vault: Arc::new(vault), database, config, is_local })
    }

    /// Builds the services without the dead-letter store.
    pub fn build_base_services(&self) -> Services {
        let ports = Ports {
            table: self.table.clone(),
            deliveries: Arc::new(PgQueue::new(&self.database, QueueName::Deliveries)),
            slow_deliveries: Arc::new(PgQueue::new(&self.database, QueueName::Slow)),
            vault: self.vault.clone(),
            system: self.database.get_clock(),
        };
        Services::new(ports, self.config.clone())
    }

    /// Fails if a running server lacks the newest sealing key. Unlike a function, a server cannot fetch it, so it could
    /// decrypt nothing after a rekey.
    pub async fn check_servers_have_newest_key(&self) -> Result<()> {
        let names = self.database.list_client_names().await?;
        ensure!(
            !names.iter().any(|name| self.vault.is_server_with_other_keys(name)),
            "a server is running whose SEALING_KEYS end in another key than these: restart each with the new key first"
        );
        Ok(())
    }
}

#[async_trait(?Send)]
impl Backend for ServerStack {
    fn is_local(&self) -> bool {
        self.is_local
    }

    fn get_backup_days(&self) -> Option<u32> {
        None
    }

    fn get_api_url(&self) -> Result<&str> {
        Ok(&self.config.public_api_url)
    }

    fn get_jwks_url(&self) -> Option<&str> {
        self.config.jwks_url.as_deref()
    }

    fn get_jwt_issuer(&self) -> Option<&str> {
        self.config.jwt_issuer.as_deref()
    }

    async fn fetch_token_secret(&self) -> Result<String> {
        Ok(self.vault.get_token_secrets().await?.remove(0))
    }

    fn build_store(&self) -> Result<Store> {
        Ok(self.build_base_services().store)
    }

    async fn build_services(&self) -> Result<(Services, Arc<dyn Directory>)> {
        let services = self.build_base_services().with_dead_letter_store(Arc::new(self.database.clone()));
        Ok((services, self.table.clone() as Arc<dyn Directory>))
    }

    fn build_events_queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(PgQueue::new(&self.database, QueueName::Events)))
    }

    fn list_queue_kinds(&self) -> Vec<QueueKind> {
        QueueKind::value_variants().iter().copied().filter(|kind| get_queue_name(*kind).is_some()).collect()
    }

    fn build_dead_letter_ports(&self, kind: QueueKind) -> Result<(Box<dyn Backlog>, Box<dyn Queue>)> {
        let queue = get_queue_name(kind).context("on PostgreSQL the queues are events, deliveries and slow")?;
        let dead_letters = DeadLetters { database: self.database.clone(), queue };
        Ok((Box::new(dead_letters), Box::new(PgQueue::new(&self.database, queue))))
    }

    async fn publish_message(&self, body: &str, _: &str, attributes: &BTreeMap<String, Attribute>) -> Result<String> {
        Ok(self.database.publish_event(body, attributes).await?)
    }

    async fn count_unread_events(&self) -> Result<u32> {
        Ok(PgQueue::new(&self.database, QueueName::Events).get_depth().await?.messages as u32)
    }
}

fn get_queue_name(kind: QueueKind) -> Option<QueueName> {
    match kind {
        QueueKind::Events => Some(QueueName::Events),
        QueueKind::Deliveries => Some(QueueName::Deliveries),
        QueueKind::Slow => Some(QueueName::Slow),
        QueueKind::Ordered | QueueKind::Scheduler => None,
    }
}
