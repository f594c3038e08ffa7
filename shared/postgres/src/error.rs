//! How a database call can fail.

use std::io::{self, ErrorKind};

use taskhook_services::ports::Unavailable;
use tokio_postgres::error::SqlState;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A transient failure: a retry may succeed.
    #[error("{0}")]
    Away(String),
    #[error("{0}")]
    Rejected(String),
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        // Connection exception, invalid transaction state (such as read-only), transaction rollback, insufficient
        // resources, lock not available, operator intervention, and system error.
        const TRANSIENT_CODES: [&str; 7] = ["08", "25", "40", "53", "55P03", "57", "58"];
        // A TLS error comes as invalid data.
        let is_transient = error.is_closed()
            || has_code_prefix(&error, &TRANSIENT_CODES)
            || get_io_error(&error).is_some_and(|cause| cause.kind() != ErrorKind::InvalidData);
        if is_transient { Self::Away(describe(&error)) } else { Self::Rejected(describe(&error)) }
    }
}

impl From<Error> for Unavailable {
    fn from(error: Error) -> Self {
        Self::new("a call to PostgreSQL", error)
    }
}

/// Whether the statement's parameters caused it: a data exception, a constraint violation, or an exceeded limit.
pub(crate) fn is_caused_by_input(error: &tokio_postgres::Error) -> bool {
    has_code_prefix(error, &["22", "23", "54"])
}

/// Whether further writes will fail too: a read-only session, a missing privilege, a full disk, or an I/O error.
pub(crate) fn is_write_rejection(error: &tokio_postgres::Error) -> bool {
    has_code_prefix(error, &["25006", "42501", "53100", "58"])
}

pub(crate) fn get_io_error(error: &tokio_postgres::Error) -> Option<&io::Error> {
    std::error::Error::source(error)?.downcast_ref()
}

/// Formats `error` as one line. Omits PostgreSQL's `DETAIL`, which may quote a row.
pub(crate) fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(rejection), _) => rejection.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn has_code_prefix(error: &tokio_postgres::Error, prefixes: &[&str]) -> bool {
    error.code().map(SqlState::code).is_some_and(|code| prefixes.iter().any(|prefix| code.starts_with(prefix)))
}
