//! The connection pool, and the record of its failures.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use deadpool::Runtime;
use deadpool::managed::{Pool, PoolError};
use parking_lot::{Mutex, RwLock};
use tokio::time::Instant;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use crate::clock::DatabaseClock;
use crate::connector::Connector;
use crate::transaction::{Parameters, Transaction};
use crate::{Address, Error};

/// The wait for a free slot in the pool. Opening a connection is bounded by `connect_timeout` instead.
pub(crate) const POOL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Database {
    pub(crate) shared: Arc<SharedState>,
}

pub(crate) struct SharedState {
    pub pool: Pool<Connector>,
    /// By SQL text.
    pub parameter_types: RwLock<HashMap<String, Arc<[Type]>>>,
    pub clock: Arc<DatabaseClock>,
    last_failure: Mutex<Option<Instant>>,
    last_write_rejection: Mutex<Option<Instant>>,
}

impl Database {
    /// Connects only when a call needs it. `client_name` shows in `pg_stat_activity`.
    pub fn new(mut address: Address, client_name: &str) -> Self {
        address.config.application_name(client_name);
        let pool_size = address.pool_size.get();
        let pool = Pool::builder(Connector::new(address)).max_size(pool_size).wait_timeout(Some(POOL_TIMEOUT));
        let shared = SharedState {
            pool: pool.runtime(Runtime::Tokio1).build().expect("it has a runtime for its timeout"),
            parameter_types: RwLock::default(),
            clock: Arc::default(),
            last_failure: Mutex::default(),
            last_write_rejection: Mutex::default(),
        };
        Self { shared: Arc::new(shared) }
    }

    /// Commits a write that leaves no row behind, and checks the privileges on the queues.
    pub async fn probe_write(&self) -> Result<(), Error> {
        let sql =
            "WITH inserted AS (INSERT INTO taskhook.messages (queue, group_id, body) SELECT '', '', '' WHERE false),
                        updated AS (UPDATE taskhook.messages SET receives = 0 WHERE false),
                        deleted AS (DELETE FROM taskhook.messages WHERE false)
                   INSERT INTO taskhook.items (pk, sk, version, revision, doc)
                   VALUES ('PROBE', gen_random_uuid(), 0, 0, '') RETURNING sk";
        let transaction = self.begin_transaction().await?;
        let sort_key: String = transaction.query(sql, &[]).await?[0].get(0);
        let sql = "DELETE FROM taskhook.items WHERE pk = 'PROBE' AND sk = $1";
        transaction.query_and_commit(sql, &[&sort_key]).await.map(drop)
    }

    /// Whether any call has failed since `time`, for a reason other than its own parameters.
    pub fn has_failed_since(&self, time: Instant) -> bool {
        self.shared.last_failure.lock().is_some_and(|failed_at| failed_at >= time)
    }

    /// Whether a call has found the disk full, the session read-only or a privilege missing in the last `period`.
    pub fn has_rejected_write_within(&self, period: Duration) -> bool {
        self.shared.last_write_rejection.lock().is_some_and(|time| time.elapsed() < period)
    }

    /// Returns the `application_name` of every client connected to this database.
    pub async fn list_client_names(&self) -> Result<Vec<String>, Error> {
        let sql = "SELECT DISTINCT application_name FROM pg_stat_activity WHERE datname = current_database()";
        Ok(self.query(sql, &[]).await?.iter().filter_map(|row| row.get(0)).collect())
    }

    pub(crate) async fn begin_transaction(&self) -> Result<Transaction<'_>, Error> {
        match self.shared.pool.get().await {
            Ok(connection) => Ok(Transaction::new(self, connection)),
            Err(PoolError::Backend(error)) => {
                self.record_failure();
                Err(error)
            }
            Err(_) => Err(self.record_timeout("one of the DATABASE_POOL_SIZE connections", POOL_TIMEOUT)),
        }
    }

    /// Runs one statement as a transaction of its own.
    pub(crate) async fn query(&self, sql: &str, parameters: &Parameters<'_>) -> Result<Vec<Row>, Error> {
        // Boxed, so that connecting and pipelining do not enlarge the future of every caller.
        Box::pin(async { self.begin_transaction().await?.query_and_commit(sql, parameters).await }).await
    }

    pub(crate) fn record_timeout(&self, awaited: &str, timeout: Duration) -> Error {
        self.record_failure();
        Error::Away(format!("timed out after {timeout:?} waiting for {awaited}"))
    }

    pub(crate) fn record_failure(&self) {
        *self.shared.last_failure.lock() = Some(Instant::now());
    }

    pub(crate) fn record_write_rejection(&self) {
        *self.shared.last_write_rejection.lock() = Some(Instant::now());
    }
}
