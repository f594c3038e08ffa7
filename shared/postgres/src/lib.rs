//! The ports on PostgreSQL, for the server and the command.

mod address;
mod batcher;
mod clock;
mod connection_string;
mod connector;
mod database;
mod dead_letters;
mod error;
mod expiry;
mod notices;
mod queue;
mod schema;
mod settings;
mod table;
mod tls;
mod transaction;
mod vault;
mod view_columns;

pub use address::{Address, AddressError};
pub use database::Database;
pub use dead_letters::DeadLetters;
pub use error::Error;
pub use notices::Notices;
pub use queue::{Batch, Depth, Lease, LeasedMessage, PgQueue, QueueName, ReceiveRequest};
pub use schema::MIGRATIONS;
pub use table::PgTable;
pub use vault::FixedVault;
