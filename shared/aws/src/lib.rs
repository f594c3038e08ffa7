//! The AWS implementations of the ports, and the startup code that the functions share.

pub mod lambda;

mod backlog;
mod environment;
mod lazy;
mod mailer;
mod queue;
mod scheduler;
mod sdk;
mod table;
mod vault;

pub use environment::{Aws, MissingVariable};
pub use lazy::Lazy;
pub use mailer::SesMailer;
pub use queue::SqsQueue;
pub use scheduler::{EventBridgeScheduler, ScheduleTarget};
pub use table::DynamoTable;
pub use vault::SecretsVault;
