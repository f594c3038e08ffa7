//! The progress of a chain of purge jobs.

use serde::{Deserialize, Serialize};
use taskhook_rules::ids::JobId;
use uuid::Uuid;

use super::record;

/// One job of a chain. A job that is processed twice queues two successors, and only one of them may continue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PurgePass {
    pub chain_id: Uuid,
    pub number: u32,
    pub job_id: JobId,
}

record!(PurgePass, PurgePass);
