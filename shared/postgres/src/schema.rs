//! Migrations of the schema `taskhook`.

use std::time::Duration;

use crate::transaction::{RESPONSE_TIMEOUT, Transaction};
use crate::{Database, Error};

/// The schema's version is the number of these that have been run.
pub const MIGRATIONS: [&str; 2] = [include_str!("../migrations/001.sql"), include_str!("../migrations/002.sql")];

/// For each migration, which may read a whole table.
const MIGRATION_TIMEOUT: Duration = Duration::from_mins(10);

/// Creates the schema only if it is missing, since it may have been created in advance for a role without that
/// privilege.
const BOOTSTRAP_SQL: &str = "
    SELECT pg_advisory_xact_lock(hashtext('taskhook'), hashtext('migrations'));
    DO $$ BEGIN IF to_regnamespace('taskhook') IS NULL THEN CREATE SCHEMA taskhook; END IF; END $$;
    CREATE TABLE IF NOT EXISTS taskhook.migrations (
        version integer PRIMARY KEY,
        run_at timestamptz NOT NULL DEFAULT now()
    );";

impl Database {
    /// Applies the pending migrations in one transaction. An advisory lock serialises servers that start concurrently.
    pub async fn apply_migrations(&self) -> Result<(), Error> {
        let transaction = self.begin_transaction().await?;
        check_server(&transaction).await?;
        transaction.execute_script(BOOTSTRAP_SQL, RESPONSE_TIMEOUT).await?;
        let applied_count = get_schema_version(&transaction).await?;
        let set_timeout = format!("SET LOCAL statement_timeout = {}", MIGRATION_TIMEOUT.as_millis());
        for (version, migration) in (1_i32..).zip(MIGRATIONS).skip(applied_count) {
            transaction.execute_script(&set_timeout, RESPONSE_TIMEOUT).await?;
            transaction.execute_script(migration, MIGRATION_TIMEOUT).await?;
            transaction.query("INSERT INTO taskhook.migrations (version) VALUES ($1)", &[&version]).await?;
        }
        transaction.commit().await
    }

    /// Fails unless the schema is at this release's version. Used by the command, which does not migrate.
    pub async fn check_schema(&self) -> Result<(), Error> {
        let transaction = self.begin_transaction().await?;
        let exists = transaction.query("SELECT to_regclass('taskhook.migrations') IS NOT NULL", &[]).await?[0].get(0);
        if exists && get_schema_version(&transaction).await? == MIGRATIONS.len() {
            return transaction.commit().await;
        }
        Err(Error::Rejected("no taskhook-server of this release has run on this database".into()))
    }
}

async fn check_server(transaction: &Transaction<'_>) -> Result<(), Error> {
    let sql = "SELECT current_setting('server_version_num')::integer >= 140000 AND getdatabaseencoding() = 'UTF8'";
    match transaction.query(sql, &[]).await?[0].get(0) {
        true => Ok(()),
        false => Err(Error::Rejected("it must be on PostgreSQL 14 or later, and have the encoding UTF8".into())),
    }
}

/// Returns the schema's version. Fails if it is newer than `MIGRATIONS`, since this release could violate its
/// invariants.
async fn get_schema_version(transaction: &Transaction<'_>) -> Result<usize, Error> {
    let version: i32 =
        transaction.query("SELECT coalesce(max(version), 0) FROM taskhook.migrations", &[]).await?[0].get(0);
    let known = MIGRATIONS.len();
    usize::try_from(version).ok().filter(|version| *version <= known).ok_or_else(|| {
        Error::Rejected(format!(
            "a later release has brought the schema to version {version}, and this one knows {known}"
        ))
    })
}
