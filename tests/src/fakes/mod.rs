//! In-memory fakes of the ports. They enforce AWS's limits, are deterministic, and fail only where AWS always would.

mod mailer;
mod queue;
mod scheduler;
mod system;
mod table;
mod vault;

pub use mailer::{Mail, MemoryMailer};
pub use queue::MemoryQueue;
pub use scheduler::{MemoryScheduler, Schedule};
pub use system::VirtualSystem;
pub use table::{MemoryTable, compute_item_size};
pub use vault::MemoryVault;

use taskhook_services::ports::Unavailable;

/// Returns an error for `operation` that cites `rule` unless `condition` is true, as AWS does for an invalid request.
fn require_valid_request(condition: bool, operation: &'static str, rule: &'static str) -> Result<(), Unavailable> {
    if condition { Ok(()) } else { Err(Unavailable::new(operation, rule)) }
}
