//! The check of `SEALING_KEYS` at the server's start.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use taskhook_postgres::{Database, PgTable};
use taskhook_rules::sealing::SealingKey;
use taskhook_services::Services;
use taskhook_services::admin::{MissingKey, Operator};
use taskhook_services::ports::Progress;

struct NoProgress;

impl Progress for NoProgress {
    fn begin_stage(&self, _: &str, _: Option<usize>) {}
    fn advance_steps(&self, _: usize) {}
}

/// Fails if the ring lacks a key that the database needs.
pub async fn load_checked_key(services: Services, database: &Database) -> Result<SealingKey> {
    let key = services.load_key().await?;
    let operator = Operator::new(services, Arc::new(PgTable::new(database)), Arc::new(NoProgress));
    if let Some(missing_key) = operator.find_missing_key(&key).await? {
        bail!("{}. {}", missing_key.describe_problem("SEALING_KEYS"), MissingKey::REMEDY);
    }
    operator.services.store.keys.adopt_key(&key).await.context("cannot use SEALING_KEYS")?;
    Ok(key)
}
