//! Taskhook as a single process on PostgreSQL. It runs the functions' handlers on the polled queues, and serves the
//! API's router.

mod consumer;
mod health;
pub mod http;
mod key_check;
mod metrics;
mod routes;
mod settings;
pub mod supervision;

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use taskhook_api::App;
use taskhook_dispatcher::http::HttpTransport;
use taskhook_dispatcher::sender::Sender;
use taskhook_dispatcher::{Dispatcher, Limits};
use taskhook_ingest::Ingest;
use taskhook_postgres::{Database, DeadLetters, Error, Notices, PgQueue, PgTable, QueueName};
use taskhook_rules::sealing::SealingKey;
use taskhook_services::Services;
use taskhook_services::ports::Ports;
pub use taskhook_smtp::SmtpMailer;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::consumer::Consumer;
use crate::health::Health;
use crate::metrics::Exporter;
pub use crate::settings::Settings;
use crate::supervision::restart_on_panic;

const EXPIRY_INTERVAL: Duration = Duration::from_mins(1);
const EXPIRY_BATCH_DELAY: Duration = Duration::from_millis(100);
const RECONNECT_DELAY: Duration = Duration::from_secs(2);
/// A shutdown may take `REQUEST_TIMEOUT` and this long, in which the outcomes of the last requests are written.
const SHUTDOWN_GRACE_PERIOD: Duration = Duration::from_secs(8);

struct Server {
    settings: Settings,
    database: Database,
    queues: [Arc<PgQueue>; 3],
    ports: Ports,
    exporter: Arc<Exporter>,
    health: Arc<Health>,
    /// Unset until the database has been prepared.
    api: Arc<OnceLock<Router>>,
    shutdown: CancellationToken,
}

/// Returns after SIGTERM or SIGINT, once the work in progress is finished or the shutdown has timed out.
pub async fn run_server(settings: Settings) -> Result<()> {
    let server = Server::new(settings);
    let Server { settings, health, exporter, api, shutdown, .. } = &server;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let signals = async {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!("stopping");
        shutdown.cancel();
        sleep(settings.config.request_timeout + SHUTDOWN_GRACE_PERIOD).await;
        tracing::warn!("the shutdown timed out; unfinished messages are received again when their leases end");
    };
    let public = routes::build_public_router(health.clone(), api.clone(), exporter.clone());
    let public = http::serve(bind_listener("LISTEN", settings.listen).await?, public, shutdown.clone());
    let metrics = routes::build_metrics_router(exporter.clone());
    let metrics =
        http::serve(bind_listener("METRICS_LISTEN", settings.metrics_listen).await?, metrics, shutdown.clone());
    let serving = async {
        tokio::join!(public, metrics);
        Ok(())
    };
    tokio::select! {
        result = async { tokio::try_join!(serving, server.run_consumers()) } => result.map(drop),
        () = signals => Ok(()),
    }
}

async fn bind_listener(setting: &str, address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen at {address}, which is {setting}"))
}

impl Server {
    fn new(settings: Settings) -> Self {
        let database = Database::new(settings.database.clone(), &settings.vault.build_client_name());
        let queues = QueueName::ALL.map(|name| Arc::new(PgQueue::new(&database, name)));
        let [_, deliveries, slow_deliveries] = queues.clone();
        let table = Arc::new(PgTable::new(&database));
        let ports =
            Ports { table, deliveries, slow_deliveries, vault: settings.vault.clone(), system: database.get_clock() };
        let exporter = Arc::new(Exporter::new(database.clone(), queues.clone()));
        let health = Arc::new(Health::new(database.clone()));
        Self {
            settings,
            database,
            queues,
            ports,
            exporter,
            health,
            api: Arc::default(),
            shutdown: CancellationToken::new(),
        }
    }

    async fn run_consumers(&self) -> Result<()> {
        let Some((key, app)) = self.shutdown.run_until_cancelled(self.wait_for_database()).await.transpose()? else {
            return Ok(());
        };
        self.api.get_or_init(|| taskhook_api::build_router(app));
        tracing::info!(listen = %self.settings.listen, "ready");

        let [events, deliveries, slow] = self.queues.clone();
        let (ingest, dispatcher) = (Arc::new(self.build_ingest()), Arc::new(self.build_dispatcher(key)));
        tokio::join!(
            restart_on_panic(|| Consumer::new(events.clone(), ingest.clone()).run(&self.health, &self.shutdown)),
            restart_on_panic(|| Consumer::new(deliveries.clone(), dispatcher.clone()).run(&self.health, &self.shutdown)),
            restart_on_panic(|| Consumer::new(slow.clone(), dispatcher.clone()).run(&self.health, &self.shutdown)),
            self.shutdown.run_until_cancelled(restart_on_panic(|| self.health.monitor_database())),
            self.shutdown.run_until_cancelled(restart_on_panic(|| self.run_expiry_loop())),
        );
        Ok(())
    }

    /// Retries while the database is unavailable, and fails on any other error.
    async fn wait_for_database(&self) -> Result<(SealingKey, App)> {
        let is_transient =
            |cause: &(dyn std::error::Error + 'static)| matches!(cause.downcast_ref(), Some(Error::Away(_)));
        loop {
            match self.prepare_database().await {
                Err(error) if error.chain().any(is_transient) => {
                    tracing::warn!(cause = %error.root_cause(), "waiting for the database");
                }
                result => return result,
            }
            sleep(RECONNECT_DELAY).await;
        }
    }

    async fn prepare_database(&self) -> Result<(SealingKey, App)> {
        self.database.apply_migrations().await.context("cannot use the database of DATABASE_URL")?;
        self.database.synchronize_clock().await?;
        let key = key_check::load_checked_key(self.build_services(), &self.database).await?;
        self.database.save_settings(&self.settings.shared).await?;
        Ok((key, App::load(self.build_services()).await.map_err(anyhow::Error::from_boxed)?))
    }

    fn build_services(&self) -> Services {
        let services = Services::new(self.ports.clone(), self.settings.config.clone())
            .with_shutdown(self.shutdown.clone())
            .with_dead_letter_store(Arc::new(self.database.clone()));
        self.exporter.register_source(services.metrics.clone());
        services
    }

    fn build_ingest(&self) -> Ingest {
        let dead_letters = Arc::new(DeadLetters { database: self.database.clone(), queue: QueueName::Events });
        Ingest { services: self.build_services(), ordered_dead_letters: dead_letters.clone(), dead_letters }
    }

    fn build_dispatcher(&self, key: SealingKey) -> Dispatcher {
        let (services, [_, deliveries, _]) = (self.build_services(), &self.queues);
        let transport = HttpTransport::new(services.config.guard.clone(), Limits::SERVER);
        Dispatcher {
            sender: Sender::new(Arc::new(transport), &services, &key, Limits::SERVER),
            scheduler: deliveries.clone(),
            mailer: self.settings.mailer.clone(),
            notices: Arc::new(Notices(self.database.clone())),
            services,
            key,
        }
    }

    async fn run_expiry_loop(&self) {
        loop {
            let step = self.database.delete_expired_batch(self.settings.config.retention).await;
            let has_more = step.inspect_err(|error| tracing::warn!(%error, "expired rows were not removed"));
            sleep(if has_more.unwrap_or(false) { EXPIRY_BATCH_DELAY } else { EXPIRY_INTERVAL }).await;
        }
    }
}
