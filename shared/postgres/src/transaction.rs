//! A transaction on a pooled connection. Every statement runs in one, under a client-side timeout.
//!
//! Its settings are local, and behind a pooler its statements are unnamed. So the pooler may give the next transaction
//! another backend, and this backend to another application.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use deadpool::managed::Object;
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use crate::connector::{Connection, Connector};
use crate::error::{is_caused_by_input, is_write_rejection};
use crate::{Database, Error};

/// It exceeds `statement_timeout`, so that PostgreSQL cancels a slow statement and the connection survives.
pub(crate) const RESPONSE_TIMEOUT: Duration = Duration::from_secs(11);

/// Forces index scans, which every statement is written for. The queues are nearly always empty when analysed, and a
/// plan based on those statistics would scan a whole backlog.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_hashjoin = off;
    SET LOCAL enable_mergejoin = off; SET LOCAL enable_sort = off; SET LOCAL plan_cache_mode = force_generic_plan;
    SET LOCAL jit = off; SET LOCAL statement_timeout = '10s'; SET LOCAL idle_in_transaction_session_timeout = '5s';
    SET LOCAL tcp_user_timeout = '15s'";

pub(crate) type Parameters<'a> = [&'a (dyn ToSql + Sync)];

/// Dropping it unfinished closes its connection, which rolls it back.
pub(crate) struct Transaction<'a> {
    database: &'a Database,
    /// `None` only during `drop`.
    connection: Option<Object<Connector>>,
    /// Set from sending `BEGIN` until PostgreSQL confirms the end of the transaction.
    is_open: AtomicBool,
}

impl<'a> Transaction<'a> {
    /// `BEGIN` is sent with the first statement.
    pub fn new(database: &'a Database, connection: Object<Connector>) -> Self {
        Self { database, connection: Some(connection), is_open: AtomicBool::new(false) }
    }

    pub async fn query(&self, sql: &str, parameters: &Parameters<'_>) -> Result<Vec<Row>, Error> {
        self.send_query(sql, parameters, None).await
    }

    /// Takes one round trip, including `BEGIN` and `COMMIT`.
    pub async fn query_and_commit(self, sql: &str, parameters: &Parameters<'_>) -> Result<Vec<Row>, Error> {
        self.send_query(sql, parameters, Some("COMMIT")).await
    }

    /// Executes any number of statements that have no parameters.
    pub async fn execute_script(&self, sql: &str, response_timeout: Duration) -> Result<(), Error> {
        self.send(self.client().batch_execute(sql), None, response_timeout).await
    }

    pub async fn commit(self) -> Result<(), Error> {
        self.send(async { Ok(()) }, Some("COMMIT"), RESPONSE_TIMEOUT).await
    }

    pub async fn rollback(self) -> Result<(), Error> {
        self.send(async { Ok(()) }, Some("ROLLBACK"), RESPONSE_TIMEOUT).await
    }

    async fn send_query(&self, sql: &str, parameters: &Parameters<'_>, end: Option<&str>) -> Result<Vec<Row>, Error> {
        if let Some(cache) = &self.connection().prepared_statements {
            let cached_statement = cache.lock().get(sql).cloned();
            let statement = match cached_statement {
                Some(statement) => statement,
                None => {
                    let statement = self.send(self.client().prepare(sql), None, RESPONSE_TIMEOUT).await?;
                    cache.lock().insert(sql.into(), statement.clone());
                    statement
                }
            };
            return self.send(self.client().query(&statement, parameters), end, RESPONSE_TIMEOUT).await;
        }
        let types = self.get_parameter_types(sql).await?;
        let typed_parameters: Vec<_> = parameters.iter().copied().zip(types.iter().cloned()).collect();
        self.send(self.client().query_typed(sql, &typed_parameters), end, RESPONSE_TIMEOUT).await
    }

    /// The first use of `sql` prepares it to learn the types, and closes it again within this transaction.
    async fn get_parameter_types(&self, sql: &str) -> Result<Arc<[Type]>, Error> {
        let cache = &self.database.shared.parameter_types;
        if let Some(types) = cache.read().get(sql) {
            return Ok(types.clone());
        }
        let types = Arc::<[Type]>::from(self.send(self.client().prepare(sql), None, RESPONSE_TIMEOUT).await?.params());
        cache.write().insert(sql.into(), types.clone());
        Ok(types)
    }

    /// Pipelines `BEGIN` if it has not been sent, `request`, and the statement `end`.
    async fn send<T>(
        &self,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
        end: Option<&str>,
        response_timeout: Duration,
    ) -> Result<T, Error> {
        let begin = (!self.is_open.swap(true, Ordering::Relaxed)).then_some(BEGIN);
        // Each future sends its request when it is first polled.
        let pipeline = async { tokio::join!(biased; self.execute_if_some(begin), request, self.execute_if_some(end)) };
        let Ok((begin_result, result, end_result)) = timeout(response_timeout, pipeline).await else {
            self.discard_connections();
            return Err(self.database.record_timeout("a response from PostgreSQL", response_timeout));
        };
        if end.is_some() && end_result.is_ok() {
            self.is_open.store(false, Ordering::Relaxed);
        }
        begin_result.and(result).and_then(|value| end_result.map(|()| value)).map_err(|error| self.record_error(error))
    }

    async fn execute_if_some(&self, sql: Option<&str>) -> Result<(), tokio_postgres::Error> {
        let Some(sql) = sql else { return Ok(()) };
        self.client().batch_execute(sql).await
    }

    fn record_error(&self, error: tokio_postgres::Error) -> Error {
        if error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION) {
            self.discard_connections();
        }
        if is_write_rejection(&error) {
            self.database.record_write_rejection();
        }
        if !is_caused_by_input(&error) {
            self.database.record_failure();
        }
        error.into()
    }

    /// Discards this connection, and the idle ones too: they lead to the same host, and each would fail in turn.
    fn discard_connections(&self) {
        self.is_open.store(true, Ordering::Relaxed);
        let pool = &self.database.shared.pool;
        pool.manager().deprioritize_host(self.connection());
        drop(pool.retain(|_, _| false));
    }

    fn connection(&self) -> &Connection {
        self.connection.as_ref().expect("only `drop` takes the connection")
    }

    fn client(&self) -> &Client {
        &self.connection().client
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take_if(|_| *self.is_open.get_mut()) {
            drop(Object::take(connection));
        }
    }
}
